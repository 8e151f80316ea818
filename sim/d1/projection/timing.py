"""An analytic model of the cycles that a `System` takes for a GEMM and an all-reduce."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.config import LINE_BYTES, DieConfig
from ....hw.d1.isa import LANES
from ..kernels.placed_matmul import SHELL_ENDS
from ..system.device import LARGEST_STAGES

DIE = DieConfig()
CHUNK_FLITS = LARGEST_STAGES // 4 // LINE_BYTES
CROSSING_CYCLES = DIE.link_latency + 3


class Patch(NamedTuple):
    """A rectangle of nodes that compute, whose first is at `x`, `y`."""

    columns: int
    rows: int
    x: int = 0
    y: int = 0

    @property
    def places(self) -> NDArray[np.int64]:
        """In a system's order: die by die, and then row by row."""
        y, x = np.mgrid[self.y : self.y + self.rows, self.x : self.x + self.columns].reshape(2, -1)
        return np.stack([x, y], axis=1)[np.lexsort((x // DIE.die_columns, y // DIE.die_rows))]

    @property
    def corners(self) -> NDArray[np.int64]:
        return np.array([[self.x, self.y], [self.x + self.columns - 1, self.y + self.rows - 1]])


def flight(start: NDArray[np.int64], end: NDArray[np.int64]) -> NDArray[np.int64]:
    """A lone flit's cycles along each axis."""
    die = DIE.die_columns, DIE.die_rows
    return abs(end - start) + CROSSING_CYCLES * abs(end // die - start // die)


def longest_climb(places: NDArray[np.int64]) -> int:
    """The most cycles in flight from any worker to the root of the all-reduce's tree."""
    starts, sizes, flown, longest = np.zeros(1, int), np.array([len(places)]), np.zeros(1, int), 0
    while len(sizes):
        longest, roots = max(longest, int(flown.max())), starts + sizes // 2
        starts, sizes = np.concatenate([starts, roots + 1]), np.concatenate([sizes // 2, (sizes - 1) // 2])
        starts, sizes, roots, flown = (
            each[sizes > 0] for each in (starts, sizes, *np.tile([roots, flown], 2))
        )
        flown = flown + flight(places[roots], places[starts + sizes // 2]).sum(axis=1)
    return longest


@dataclass(frozen=True)
class GemmTime:
    """Its fields are fitted to the RTL. All are cycles."""

    start: float
    a_shell: float
    a_flit: float

    def cycles(self, patch: Patch, rows: int, depth: int, columns: int, element_bytes: int) -> float:
        """For blocks of C of `rows` × `columns` strips on each node. Some shell's arrival sets the end."""
        strip = LANES * depth * element_bytes / LINE_BYTES
        others = np.array([1 - 1 / patch.columns, 1 - 1 / patch.rows])
        delays = flight(*patch.corners)
        slowness = np.where(delays >= CROSSING_CYCLES, 1 / DIE.link.flits_per_cycle, 1)
        tile = LANES * LANES * depth / DIE.vector.matmul.macs_per_cycle
        end, done = 0.0, 0
        for strips in SHELL_ENDS:
            have = np.minimum(strips, (rows, columns))
            flits = have * strip * others
            arrival = delays.max() + self.a_flit * max(flits.sum(), (flits * slowness).max())
            end, done = max(end, arrival) + self.a_shell + (have.prod() - done) * tile, have.prod()
            if done == rows * columns:
                break
        return self.start + float(end)


@dataclass(frozen=True)
class AllReduceTime:
    """Its fields are fitted to the RTL. All are cycles."""

    start: float
    a_level: float
    a_flit_a_level: float
    """Of the first chunk, which fills the pipeline."""
    a_later_flit: float

    def cycles(self, places: NDArray[np.int64], size: float) -> float:
        """For `size` bytes from each of `places`."""
        if len(places) == 1:
            return 0
        levels, flits = np.log2(len(places) + 1) - 1, size / LINE_BYTES
        first = min(flits, CHUNK_FLITS)
        filling = levels * (self.a_level + self.a_flit_a_level * first) + 2 * longest_climb(places)
        return float(self.start + filling + self.a_later_flit * (flits - first))
