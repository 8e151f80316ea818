"""The matrix peripheral's speed, from memory to memory."""

from pathlib import Path

from ...hw.config import MatmulAxiConfig
from ..harness.runner import figures
from ..kit import case
from ..numeric.matmul_axi.bench import Bench
from ..numeric.matmul_axi.host import AxiRig

LATENCY = 100


def _share_bandwidth(bench: Bench) -> None:
    """A leaky bucket holds reads and writes together to a beat a cycle, though AXI gives each a channel."""
    debt = 0

    def throttle() -> None:
        nonlocal debt
        debt = max(debt + sum(bench.monitors[name].transferred for name in "rw") - 1, 0)
        bench.memory.stall |= dict.fromkeys("rw", float(debt > 0))

    bench.rig.each_cycle(throttle)


async def _utilisation(rig: AxiRig, size: int) -> tuple[int, float]:
    """The cycles of a dense BF16 product, by the block's own count, and its share of the peak rate."""
    bench = Bench(rig)
    bench.memory.latency = LATENCY
    _share_bandwidth(bench)
    await bench.run(bench.jobs.dense(size, size, size))
    [cycles] = await bench.host.get("cycles")
    assert cycles <= rig.cycle < cycles + 200, "the block's count is not the simulator's"
    return cycles, size**3 / rig.config.engine.macs_per_cycle / cycles


@case(cycles=200_000)
async def aligned(rig: AxiRig) -> dict[str, float]:
    cycles, utilisation = await _utilisation(rig, 256)
    return {"matmul_axi_256_cycles": cycles, "matmul_axi_256_utilisation": utilisation}


@case(cycles=200_000)
async def unaligned(rig: AxiRig) -> dict[str, float]:
    """Nearly every row starts within a beat, and the last tiles are partly empty."""
    _, utilisation = await _utilisation(rig, 125)
    return {"matmul_axi_125_utilisation": utilisation}


def measure(folder: Path) -> dict[str, float]:
    config = MatmulAxiConfig()
    return {
        **figures("matmul_axi", config, aligned, folder),
        **figures("matmul_axi", config, unaligned, folder),
    }
