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
"""What a link between two dies adds to a flit's flight."""


class Patch(NamedTuple):
    """A rectangle of nodes that compute, whose first is at `x`, `y`."""

    columns: int
    rows: int
    x: int = 0
    y: int = 0

    @property
    def places(self) -> NDArray[np.int64]:
        """Its nodes in a system's order: die by die, and then row by row."""
        y, x = np.mgrid[self.y : self.y + self.rows, self.x : self.x + self.columns].reshape(2, -1)
        return np.stack([x, y], axis=1)[np.lexsort((x // DIE.die_columns, y // DIE.die_rows))]

    @property
    def corners(self) -> NDArray[np.int64]:
        return np.array([[self.x, self.y], [self.x + self.columns - 1, self.y + self.rows - 1]])


def flight(start: NDArray[np.int64], end: NDArray[np.int64]) -> NDArray[np.int64]:
    """The cycles that a lone flit takes from `start` to `end`, along each axis."""
    die = DIE.die_columns, DIE.die_rows
    return abs(end - start) + CROSSING_CYCLES * abs(end // die - start // die)


def longest_climb(places: NDArray[np.int64]) -> int:
    """The most cycles in flight from any worker to the root of the all-reduce's tree.

    It goes down the tree a whole level at a time, as there may be a million workers.
    """
    # For each subtree of the level: its first worker, its size, and the cycles from its root to the tree's.
    starts = np.zeros(1, int)
    sizes = np.array([len(places)])
    climbs = np.zeros(1, int)
    longest = 0
    while len(sizes):
        longest = max(longest, int(climbs.max()))
        roots = starts + sizes // 2
        starts = np.concatenate([starts, roots + 1])
        sizes = np.concatenate([sizes // 2, (sizes - 1) // 2])
        exists = sizes > 0
        starts = starts[exists]
        sizes = sizes[exists]
        parents = np.tile(roots, 2)[exists]
        to_parent = flight(places[parents], places[starts + sizes // 2]).sum(axis=1)
        climbs = np.tile(climbs, 2)[exists] + to_parent
    return longest


@dataclass(frozen=True)
class GemmTime:
    """The model of `System.matmul`.

    Its fields are cycles, fitted to the RTL: once, per shell and per flit.
    """

    start: float
    a_shell: float
    a_flit: float

    def cycles(self, patch: Patch, rows: int, depth: int, columns: int, element_bytes: int) -> float:
        """For blocks of C of `rows` × `columns` strips on each node.

        A node starts a shell when it has finished the one before, and the shell's strips have arrived. Arrays
        here have an element for each axis: A's strips travel along x, and B's along y.
        """
        strip_flits = LANES * depth * element_bytes / LINE_BYTES
        from_others = np.array([1 - 1 / patch.columns, 1 - 1 / patch.rows])
        delays = flight(*patch.corners)
        cycles_per_flit = np.where(delays >= CROSSING_CYCLES, 1 / DIE.link.flits_per_cycle, 1)
        tile_cycles = LANES * LANES * depth / DIE.vector.matmul.macs_per_cycle
        end = 0.0
        tiles_done = 0
        for shell_end in SHELL_ENDS:
            strips = np.minimum(shell_end, (rows, columns))
            flits = strips * strip_flits * from_others
            arrival = delays.max() + self.a_flit * max(flits.sum(), (flits * cycles_per_flit).max())
            end = max(end, arrival) + self.a_shell + (strips.prod() - tiles_done) * tile_cycles
            tiles_done = strips.prod()
            if tiles_done == rows * columns:
                break
        return self.start + float(end)


@dataclass(frozen=True)
class AllReduceTime:
    """The model of `System.all_reduce`, which is pipelined in chunks.

    Its fields are cycles, fitted to the RTL.
    """

    start: float
    a_level: float
    a_flit_a_level: float
    """Per flit of the first chunk, which fills the pipeline, and per level of the tree."""
    a_later_flit: float

    def cycles(self, places: NDArray[np.int64], size: float) -> float:
        """For `size` bytes from each of `places`."""
        if len(places) == 1:
            return 0
        levels = np.log2(len(places) + 1) - 1
        flits = size / LINE_BYTES
        first = min(flits, CHUNK_FLITS)
        filling = levels * (self.a_level + self.a_flit_a_level * first) + 2 * longest_climb(places)
        return float(self.start + filling + self.a_later_flit * (flits - first))
