"""Accesses a cycle on five 64-byte ports of the full-size SRAM, with every response checked."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...hw.config import LINE_BYTES, SramConfig
from ..common.sram.clients import Clients
from ..harness.runner import figures
from ..kit import Rig, case

CONFIG = SramConfig(ports=(LINE_BYTES,) * 5)
LINES = CONFIG.size // LINE_BYTES
DRAWS = 8
"""How many sets of random starting addresses a stride is averaged over."""


async def rate(clients: Clients, lines: NDArray[np.int64]) -> float:
    """Runs a row of `lines` on each port, half reads and half writes, until the first port runs out."""
    rig = clients.rig
    for port, row in enumerate((lines * LINE_BYTES).tolist()):
        for address in row:
            if clients.bits(1):
                clients.read(port, address)
            else:
                clients.write(port, address, rig.rng.bytes(LINE_BYTES))
    start = rig.cycle
    await rig.until(lambda: not all(source.pending for source in clients.sources))
    accesses = lines.size - sum(source.pending for source in clients.sources)
    cycles = rig.cycle - start
    await rig.drain()
    return accesses / cycles


async def strided_rate(clients: Clients, stride: int, length: int) -> float:
    """Each port walks down the columns of a matrix that fills memory and has `stride` lines to a row."""
    order = np.argsort(np.arange(LINES) % stride, kind="stable")
    starts = clients.rig.rng.integers(LINES, size=(DRAWS, len(clients.ports), 1))
    return float(np.mean([await rate(clients, order[(draw + np.arange(length)) % LINES]) for draw in starts]))


@case(cycles=100_000)
async def throughput(rig: Rig[SramConfig]) -> dict[str, float]:
    clients = Clients(rig, idle=0, stall=0)
    await clients.load(range(0, CONFIG.size, LINE_BYTES))

    offered = rig.cycle + 1
    clients.read(0, 0)
    await rig.drain()
    latency = clients.responses[0].cycles[-1] - offered

    strides = [1 << shift for shift in range((LINES - 1).bit_length())]
    return {
        "sram_streaming": await strided_rate(clients, 1, 256),
        "sram_random": await rate(clients, rig.rng.integers(LINES, size=(len(clients.ports), 4000))),
        "sram_strided": min([await strided_rate(clients, stride, 128) for stride in strides]),
        "sram_read_latency": latency,
    }


def measure(folder: Path) -> dict[str, float]:
    return dict(figures("sram", CONFIG, throughput, folder))
