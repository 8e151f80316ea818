"""The matrix engine's speed, accuracy and area."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...hw.config import MatmulConfig
from ...hw.numeric.matmul.dot_lane import TERMS, DotLane
from ...sim.golden.matmul import Floats, Operand
from ...sim.synthesis import and_graph
from ...sim.verilog.emit import emit
from ..harness.runner import figures
from ..kit import Rig, case
from ..numeric.matmul.driver import Driver
from ..numeric.matmul.programs import operand


def _normal(rig: Rig[MatmulConfig], *shape: int) -> Floats:
    return rig.rng.standard_normal(shape, np.float32)


async def _timed(
    rig: Rig[MatmulConfig], a: Operand, b: Operand, c: Floats | None = None
) -> tuple[Floats, float]:
    """The product, and its MACs a cycle from the first command taken to the last row drained."""
    result = await Driver(rig, idle=0, stall=0).multiply(a, b, c)
    cycles = rig.monitor("o").cycles[-1] - rig.monitor("i").cycles[0] + 1
    return result, result.size * len(b.codes) / cycles


@case(cycles=50_000)
async def long_stream(rig: Rig[MatmulConfig]) -> dict[str, float]:
    """128 × 128 × 128, so a block drains after every 32 multiplications."""
    _, rate = await _timed(rig, operand(_normal(rig, 128, 128)), operand(_normal(rig, 128, 128)))
    return {"matmul_macs_per_cycle": rate}


@case(cycles=50_000)
async def short_blocks(rig: Rig[MatmulConfig]) -> dict[str, float]:
    """256 × 32 × 512, with every block loaded and drained."""
    a, b = operand(_normal(rig, 256, 32)), operand(_normal(rig, 32, 512))
    _, rate = await _timed(rig, a, b, _normal(rig, 256, 512))
    return {"matmul_macs_per_cycle_rows4_k32": rate}


@case(cycles=50_000)
async def accuracy(rig: Rig[MatmulConfig]) -> dict[str, float]:
    """RMS error of 64 × 1024 × 64 on normal data, over that of a sequential FP32 FMA chain."""
    a, b = operand(_normal(rig, 64, 1024)), operand(_normal(rig, 1024, 64))
    result, _ = await _timed(rig, a, b)
    # float64 is exact for the products, and its sums err 2^29 times less than what is measured.
    x, y = a.values().astype(np.float64), b.values().astype(np.float64)
    exact, chain = x @ y, np.zeros_like(result)
    for column, row in zip(x.T, y, strict=True):
        chain = (chain + np.outer(column, row)).astype(np.float32)
    return {"matmul_error_vs_fp32": float(np.linalg.norm(result - exact) / np.linalg.norm(chain - exact))}


def measure(folder: Path) -> dict[str, float]:
    config = MatmulConfig()
    return {
        **figures("matmul", config, long_stream, folder),
        **figures("matmul", config, accuracy, folder),
        **figures("matmul", replace(config, rows_per_cycle=4), short_blocks, folder),
        "and_nodes_per_mac": and_graph.measure(emit(DotLane(), "dojix_matmul_dot_lane")).and_nodes / TERMS,
    }
