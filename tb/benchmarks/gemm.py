"""GEMM and the other kernels on whole nodes, and how fast a node simulates. Every result is checked."""

import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from ...hw.config import NodeConfig
from ...hw.d1.isa import LANES
from ...hw.numeric.matmul.dot_lane import TERMS
from ...hw.numeric.matmul.ports import Geometry, Op
from ...sim.catalogue import BLOCKS
from ...sim.d1 import Device, Run
from ...sim.d1.kernels.operands import element_bytes
from ...sim.engine.native import Engine, Topology
from ...sim.golden.matmul import Command, matmul
from ...sim.tools.cache import say
from ...sim.tools.errors import ToolError
from ..kit import unpack
from ..numeric.matmul.driver import payload
from ..numeric.matmul.programs import operand
from .charts.roofline import plot_roofline
from .workloads import kernels
from .workloads.kernels import Point

CONFIG = NodeConfig()
REPEATS = 3
BARE_CYCLES = 200_000


class Cube(NamedTuple):
    """A product of two square matrices of normal random numbers."""

    size: int
    mesh: tuple[int, int] = (1, 1)
    format: str = "bfloat16"
    row_major: bool = False


CUBES = {
    "gemm_256": Cube(256),
    "gemm_64": Cube(64),
    "gemm_256_cfloat8": Cube(256, format="cfloat8_143"),
    "gemm_256_row_major": Cube(256, row_major=True),
    "gemm_mesh": Cube(512, mesh=(4, 4)),
}


def multiply(name: str) -> tuple[Run, Point]:
    size, mesh, format, row_major = CUBES[name]
    a, b = np.random.default_rng(size).standard_normal((2, size, size))
    with Device(mesh, CONFIG) as device:
        c, run = device.matmul(a, b, format=format, row_major=row_major)
    if wrong := np.count_nonzero(c.view(np.uint32) != matmul(a, b, format=format).view(np.uint32)):
        raise ToolError(f"{name} differs from the golden model in {wrong} of {c.size} elements")
    moved = (a.size + b.size) * element_bytes(format) + c.nbytes
    return run, Point(name, 2 * run.macs_done, moved, run.cycles, len(run.counters), "matrix")


def bare_cycles_per_second() -> float:
    """Of the node's `matmul` block alone, as it multiplies without a pause, on one thread of the engine."""
    config, rng = CONFIG.vector.matmul, np.random.default_rng(0)
    a, b = (operand(rng.standard_normal(shape, np.float32)) for shape in ((LANES, TERMS), (TERMS, LANES)))
    topology = Topology()
    block = topology.add(BLOCKS["matmul"].design(config))
    with Engine(topology, threads=1, skip_idle=False) as engine:

        def hold(command: Command) -> None:
            for field, value in {"valid": 1, **payload(command)}.items():
                engine.set(block, f"i_{field}", int(getattr(value, "value", value)))

        hold(Command(Op.MULTIPLY_ADD, 0, a=a, b=b))
        started = time.perf_counter()
        engine.run(BARE_CYCLES)
        seconds = time.perf_counter() - started
        hold(Command(Op.DRAIN, 0, [0]))
        engine.run(100)
        row = unpack(engine.get(block, "o_data"), 32, LANES).view(np.float32)
    expected = BARE_CYCLES / Geometry(config).beats * (a.values() @ b.values())[0]
    if not np.allclose(row, expected, rtol=0.01):
        raise ToolError(f"the bare matmul block summed {row} while it was timed, not {expected}")
    return BARE_CYCLES / seconds


def speeds() -> dict[str, float]:
    """The two take turns, because a shared host's speed drifts. A lone node always gets one thread."""
    nodes, bare = [], []
    for _ in range(REPEATS):
        run, _ = multiply("gemm_256")
        nodes.append(run.simulated_cycles / run.seconds)
        bare.append(bare_cycles_per_second())
    return {
        "node_cycles_per_second": median(nodes),
        "matmul_cycles_per_second": median(bare),
        "node_speed_vs_matmul": median(nodes) / median(bare),
    }


def measure(folder: Path) -> dict[str, float]:
    runs = {name: multiply(name) for name in CUBES}
    figures = {f"{name}_utilisation": run.utilisation for name, (run, _) in runs.items()}
    figures |= {f"{name}_cycles": run.cycles for name, (run, _) in runs.items()}
    others, points = kernels.measure()
    chart = plot_roofline([*(point for _, point in runs.values()), *points], CONFIG, folder / "roofline.png")
    say(f"Chart: {chart}")
    return figures | others | speeds()
