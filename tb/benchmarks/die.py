"""A GEMM on a whole die, checked bit for bit, and how fast a die simulates."""

import resource
import time
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...hw.config import DieConfig
from ...sim.d1 import Device, Run, System
from ...sim.d1.kernels import placed_matmul
from ...sim.engine.native.engine import default_threads
from ...sim.golden.matmul import matmul
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError

DIE = DieConfig()
BLOCK, DEPTH = 96, 512
"""A node's rows and columns of C, and K."""
ROWS_AT_ONCE = 64
"""Of the model's product, which takes much memory."""


def multiply(device: Device) -> tuple[Run, tuple[int, int, int]]:
    with device:
        m, n = BLOCK * len(device.nodes) // device.mesh[0], BLOCK * device.mesh[0]
        rng = np.random.default_rng(m)
        a, b = rng.standard_normal((m, DEPTH), np.float32), rng.standard_normal((DEPTH, n), np.float32)
        say(f"Multiplying {m}×{DEPTH}×{n} on {len(device.nodes)} nodes")
        c, run = placed_matmul.matmul(device, a, b)
    for top in tqdm(range(0, m, ROWS_AT_ONCE), "Checking", delay=2, mininterval=10, leave=False):
        rows = slice(top, top + ROWS_AT_ONCE)
        if wrong := np.count_nonzero(c[rows].view(np.uint32) != matmul(a[rows], b).view(np.uint32)):
            raise ToolError(f"{wrong} elements from row {top} differ from the golden model's")
    return run, (m, DEPTH, n)


def measure(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    runs = [
        multiply(device)
        for device in (Device((1, 1), DIE.node), Device((4, 4), DIE.node), System(config=DIE))
    ]
    run, (m, k, n) = runs[-1]
    speeds = {
        len(each.counters): len(each.counters) * each.simulated_cycles / each.seconds for each, _ in runs
    }
    a_thread = {nodes: speed / default_threads(nodes) for nodes, speed in speeds.items()}
    return {
        "die_nodes": len(run.counters),
        **{f"die_gemm_{name}": size for name, size in zip("mkn", (m, k, n), strict=True)},
        "die_cycles": run.cycles,
        "die_utilisation": run.utilisation,
        "die_macs_per_cycle": run.macs_done / run.cycles,
        **{f"die_node_cycles_per_second_{nodes}": speed for nodes, speed in speeds.items()},
        "die_speed_354_vs_16": speeds[len(run.counters)] / speeds[16],
        "die_speed_354_vs_16_a_thread": a_thread[len(run.counters)] / a_thread[16],
        "die_seconds": time.perf_counter() - started,
        "die_peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }
