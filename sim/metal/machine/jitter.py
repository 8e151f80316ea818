"""Seeded timing perturbation: what a seed makes of a grid's latencies, and of when its processors start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ....hw.tensix.torus.topology import torus_links
from ...engine.native.delays import NO_DELAYS, Delays
from .grid import GridMachine

LARGEST_SEED = (1 << 64) - 1

# The most cycles that are added to each.
CORE_SKEW = 1000
PROCESSOR_SKEW = 1000
DRAM_DELAY = 400
LINK_DELAY = 8
"""A link's buffers do not grow with it, so this also takes up to two thirds of its bandwidth. Much more would
make a transfer slower than the watchdog allows for."""


@dataclass(frozen=True)
class Jitter:
    """The timing of one run. By default it is the grid's own."""

    delays: Delays = NO_DELAYS
    skews: Mapping[tuple[Place, Processor], int] = field(default_factory=dict)
    """How many cycles late each processor starts."""


def draw_jitter(machine: GridMachine, seed: int) -> Jitter:
    """It depends only on the grid and the seed, so a program that is edited meets the same timing."""
    random = Random(seed)

    def up_to(most: int) -> int:
        # Squaring favours small values: a large skew swaps two accesses, but only a small one overlaps them.
        return int((most + 1) * random.random() ** 2)

    skews = {}
    for core in machine.floorplan.cores:
        core_skew = up_to(CORE_SKEW)
        skews |= {(core, processor): core_skew + up_to(PROCESSOR_SKEW) for processor in Processor}
    columns = machine.floorplan.columns
    flits = [
        (y * columns + x, f"{out}_flit") for (x, y), out, _, _ in torus_links(columns, machine.floorplan.rows)
    ]
    delays = Delays(
        streams={stream: up_to(LINK_DELAY) for stream in flits},
        memories={(node, "axi"): up_to(DRAM_DELAY) for node in machine.bank_nodes},
    )
    return Jitter(delays, skews)
