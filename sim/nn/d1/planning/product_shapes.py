"""Chooses how a product is split among the nodes, and the sizes of the blocks that each works through."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .....hw.d1.isa import LANES
from .....hw.numeric.matmul.dot_lane import TERMS
from ....runtime.sizes import ceil_div, round_up
from ..machine import Machine
from ..steps import SUM_UNIT, Product, Weights
from .boxes import cut, cut_within, factorings, length

PAIR = 2 * LANES
"""The columns that the product's kernel works on at once."""
PACK_CYCLES = 0.15
"""About what packing costs, for each element."""
_PACK_SLOWDOWN = 1.3
"""It shares the issue slots with the product, and the vector thread with the epilogue."""
_MOST_DEPTH = 768
_MOST_COLUMNS = 256
_ROWS_IN_A_BLOCK = 112
"""About how many rows share one fetch of the weights."""
_MULTICAST_DUTY = 0.45
"""A router sends two branches of a multicast in turn, and its nodes must all have had the one before."""


class Team(NamedTuple):
    """Nodes that need the same parts of B, and that each have their own rows."""

    items: slice
    columns: slice
    rows: dict[int, slice]


class Depth(NamedTuple):
    """A block of K: `part` of each of some `runs`."""

    runs: slice
    part: slice
    start: int
    """Where it begins in the padded K."""

    @property
    def padded(self) -> int:
        return length(self.runs) * round_up(length(self.part), SUM_UNIT)

    @property
    def steps(self) -> int:
        return self.padded // TERMS


def product_cycles(machine: Machine, rows: int, columns: int, depth: int) -> float:
    """The matrix units' time. A short strip takes fewer beats, but a set takes four cycles a step."""
    beats = 8 // machine.config.rows_per_cycle
    full, rest = divmod(rows, LANES)
    short = ceil_div(min(rest, 8), machine.config.rows_per_cycle)
    return (full * max(2, beats) + (max(2, short) if rest else 0)) * ceil_div(columns, LANES) * depth / TERMS


def element_bytes(step: Product) -> int:
    return step.b.codes.itemsize if isinstance(step.b, Weights) else 2


def _cost(machine: Machine, step: Product, counts: tuple[int, ...]) -> float:
    batches, column_parts, row_parts = counts
    batch, rows, columns = step.sums.shape
    items, rows = ceil_div(batch, batches), ceil_div(rows, row_parts)
    columns = LANES * ceil_div(ceil_div(columns, LANES), column_parts)
    runs, run = step.runs
    depth = runs * round_up(run, SUM_UNIT)
    packed = round_up(rows, LANES // 2)
    pulled = rows if column_parts > 1 else rows / 4
    dram = 0.0
    if isinstance(step.b, Weights):
        is_rectangle = machine.mesh[0] % row_parts == 0 or row_parts % machine.mesh[0] == 0
        fetches = 1 if row_parts == 1 else 1 / _MULTICAST_DUTY if is_rectangle else row_parts
        nbytes = batch * column_parts * columns * depth * element_bytes(step)
        dram = nbytes * fetches * ceil_div(rows, _ROWS_IN_A_BLOCK) / (machine.ports * machine.dram_rate)
    else:
        packed, pulled = packed + columns, pulled + columns
    matrix = items * product_cycles(machine, rows, columns, depth)
    # The three overlap, but not perfectly.
    times = matrix, dram, items * depth * packed * PACK_CYCLES * _PACK_SLOWDOWN
    return max(times) + sum(times) / 8 + items * depth * pulled / 32


def teams(machine: Machine, step: Product) -> Iterator[Team]:
    """Splits the batch, N and M, in whichever way is estimated to be the quickest."""
    batch, rows, columns = step.sums.shape
    choices = factorings(machine.nodes, (batch, ceil_div(columns, LANES), rows))
    batches, column_parts, row_parts = min(choices, key=lambda counts: _cost(machine, step, counts))
    first = 0
    for items in cut(slice(0, batch), batches):
        for part in cut(slice(0, columns), column_parts, LANES):
            yield Team(items, part, dict(enumerate(cut(slice(0, rows), row_parts), first)))
            first += row_parts


@dataclass(frozen=True)
class Blocking:
    """The sizes of a product's blocks, for the room that the arenas have."""

    step: Product
    stream_bytes: int
    scratch_bytes: int

    @property
    def depths(self) -> list[Depth]:
        """A block is some whole runs, or else a part of one."""
        runs, run = self.step.runs
        padded = round_up(run, SUM_UNIT)
        most = max(SUM_UNIT, min(_MOST_DEPTH, self.b_bytes // 5 // (2 * PAIR)))
        parts = cut_within(slice(0, run), most, PAIR if most >= PAIR else SUM_UNIT)
        return [
            Depth(some, part, some.start * padded + part.start)
            for some in cut_within(slice(0, runs), most // padded)
            for part in parts
        ]

    @property
    def depth(self) -> int:
        return max(depth.padded for depth in self.depths)

    @property
    def b_bytes(self) -> int:
        """The room for tiles of B. Weights have the stream's ring, and what is packed shares the scratch."""
        return self.stream_bytes if isinstance(self.step.b, Weights) else self.scratch_bytes // 3

    @property
    def tile_columns(self) -> int:
        """The width of one fetch of B. There is room for four or more."""
        columns = min(
            self.b_bytes // 4 // (self.depth * element_bytes(self.step)), self.scratch_bytes // 1024
        )
        return min(_MOST_COLUMNS, max(PAIR, columns // PAIR * PAIR))

    @property
    def tiles_at_once(self) -> int:
        """How many tiles of B can be in use together, and leave room for the next."""
        return max(1, self.b_bytes * 3 // 4 // (self.tile_columns * self.depth * element_bytes(self.step)))

    def keeps_b(self, columns: int) -> bool:
        """Whether all of a node's B stays in SRAM, for each block of rows to use."""
        depth = sum(depth.padded for depth in self.depths)
        return round_up(columns, LANES) * depth * element_bytes(self.step) <= self.b_bytes // 2

    def block_rows(self, columns: int) -> int:
        """The rows that are packed at once. With more of them, B is fetched less often."""
        most = 128 if self.keeps_b(columns) else 256
        return max(LANES, min(most, self.scratch_bytes * 9 // 20 // (2 * self.depth)) // LANES * LANES)

    def block_columns(self, rows: int, columns: int) -> int:
        """If K has several blocks, the sums of this many columns wait in SRAM between them."""
        return columns if len(self.depths) == 1 else self.scratch_bytes // 5 // (4 * rows)
