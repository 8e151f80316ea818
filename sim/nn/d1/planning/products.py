"""Plans a `Product` as a blocked GEMM: for each block of rows and of K, pack A once, and stream B past it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest

from .....hw.d1.isa import LANES
from .....hw.numeric.formats import Format
from ....runtime.sizes import ceil_div, round_up
from ..steps import Product, Term, Weights
from ..tasks import Multiply, Role, Task
from ..views import Storage, Stored
from .boxes import Box, cut, cut_within, length
from .maps import TASK_CYCLES, MapTiles
from .memory import Scope
from .operands import Operand
from .packing import STEP_BYTES, LeftOperand, PackedOperand, StreamedOperand
from .planner import Planner, Tile
from .product_shapes import PAIR, Blocking, Depth, Team, product_cycles, teams

_GOOD_TASK_CYCLES = 4000
"""A task this long hides its overhead, and a longer one only delays its epilogue."""
_PAIR_CYCLES = 12
_RESUME_CYCLES = 60
"""About what it costs to begin a pair of tiles from zero, and from earlier sums."""


@dataclass(eq=False)
class _Band:
    """The rows that one node multiplies in one task, for each tile of B."""

    node: int
    item: int
    rows: slice
    halves: list[slice]
    """The parts in which it is packed. A node's first band has two, so that its product starts sooner."""
    patch: tuple[Box, Tile] | None
    packed: list[Tile] = field(default_factory=list)
    """Each half of A, for the present block of K. The second follows the first in SRAM."""
    sums: dict[int, Tile] = field(default_factory=dict)
    """What the earlier blocks of K have left, by the first column."""

    def parts(self, *, in_halves: bool) -> list[tuple[slice, Tile]]:
        if in_halves:
            return list(zip(self.halves, self.packed, strict=True))
        writers = (writer for half in self.packed for writer in half.writers)
        return [(self.rows, self.packed[0].written_by(*writers))]


class _ProductPlanner:
    def __init__(self, planner: Planner, step: Product, wanted: Mapping[Stored, bool], scope: Scope) -> None:
        self._planner = planner
        self._step = step
        self._blocking = Blocking(step, planner.stream_bytes, planner.scratch_bytes)
        self._depths = self._blocking.depths
        self.teams = list(teams(planner.machine, step))
        self._a = LeftOperand(planner, step, scope)
        if isinstance(step.b, Weights):
            self._b = StreamedOperand(planner, step.b, step.matrices)
            self._format = step.b.format, step.b.bias
        else:
            self._b = PackedOperand(planner, Operand(planner, step.b, scope))
            self._format = Format.BFLOAT16, 0
        blocks: dict[int, Box] = {
            node: (team.items, rows, team.columns) for team in self.teams for node, rows in team.rows.items()
        }
        self._epilogue = MapTiles(planner, step.epilogue, blocks, wanted, scope, supplied=1)
        self._is_bare = step.epilogue.formula == (Term("input"),) and len(self._epilogue.destinations) == 1
        """Whether the matrix units can store the result themselves."""
        self._kept: dict[tuple[int, int, int], dict[int, Tile]] = {}
        """The tiles of B that stay in SRAM, by their first row, and their columns."""
        self._keep_in: Scope | None = None

    def plan_team(self, team: Team) -> None:
        """Neighbouring items of the batch that have one matrix of weights share what is kept of it."""
        width = length(team.columns)
        most = self._blocking.block_rows(width)
        blocks = list(zip_longest(*(self._a.blocks(rows, most) for rows in team.rows.values())))
        matrices = self._step.matrices or range(team.items.stop)
        for _, neighbours in groupby(range(team.items.start, team.items.stop), matrices.__getitem__):
            items = list(neighbours)
            with Scope() as scope:
                self._kept = {}
                is_reused = len(items) * len(blocks) > 1
                self._keep_in = scope if is_reused and self._blocking.keeps_b(width) else None
                for item in items:
                    for block in blocks:
                        rows = {node: part for node, part in zip(team.rows, block, strict=True) if part}
                        self._plan_block(team, item, rows)

    def _plan_block(self, team: Team, item: int, rows: dict[int, slice]) -> None:
        tallest = max(map(length, rows.values()))
        width = self._blocking.block_columns(tallest, round_up(length(team.columns), PAIR))
        with Scope() as scope:
            bands = [band for node in rows for band in self._bands(team, node, item, rows[node], scope)]
            for columns in cut_within(team.columns, width, PAIR):
                with Scope() as sums_scope:
                    for depth in self._depths:
                        self._plan_depth(team, bands, depth, columns, sums_scope)

    def _bands(self, team: Team, node: int, item: int, rows: slice, scope: Scope) -> Iterator[_Band]:
        planner, blocking = self._planner, self._blocking
        width = min(blocking.tile_columns, round_up(length(team.columns), LANES))
        strip_cycles = product_cycles(planner.machine, LANES, width, blocking.depth)
        room = planner.scratch_bytes // 6 // (width * (4 + self._epilogue.bytes_per_element))
        height = min(round_up(int(LANES * _GOOD_TASK_CYCLES / strip_cycles), LANES), room)
        patch = self._a.fetch_patch(node, item, rows, scope)
        for part in cut_within(rows, height, LANES):
            yield _Band(node, item, part, cut(part, 1 + (part.start == team.rows[node].start), LANES), patch)

    def _rounds(self, depth: Depth, columns: slice) -> list[tuple[list[slice], bool]]:
        """The tiles of B that are used together, and whether each half of a band takes all of them in turn.

        At the product's start and end they are, which skews the halves. Then the vector work between two
        products, such as a norm, is done for one half while the other is being multiplied.
        """
        tiles = cut_within(columns, self._blocking.tile_columns, PAIR)
        count = self._blocking.tiles_at_once
        first = count * (depth is self._depths[0])
        last = max(first, len(tiles) - count * (depth is self._depths[-1]))
        rounds = [
            (tiles[:first], True),
            *(([tile], False) for tile in tiles[first:last]),
            (tiles[last:], True),
        ]
        return [(some, is_skewed) for some, is_skewed in rounds if some]

    def _plan_depth(
        self, team: Team, bands: list[_Band], depth: Depth, columns: slice, sums_scope: Scope
    ) -> None:
        with Scope() as scope:
            for band in bands:
                self._pack(band, depth, scope)
            for tiles, is_skewed in self._rounds(depth, columns):
                with Scope() as b_scope:
                    fetched = [self._tile_of_b(team, bands[0].item, depth, part, b_scope) for part in tiles]
                    for band in bands:
                        for rows, a in band.parts(in_halves=is_skewed):
                            for part, b in zip(tiles, fetched, strict=True):
                                box = slice(band.item, band.item + 1), rows, part
                                self._multiply(band, box, depth, a, b[band.node], sums_scope)

    def _pack(self, band: _Band, depth: Depth, scope: Scope) -> None:
        strip_bytes = depth.steps * STEP_BYTES
        buffer = scope.take(
            self._planner.scratch[band.node], ceil_div(length(band.rows), LANES) * strip_bytes
        )
        band.packed = []
        for rows in band.halves:
            address = buffer.address + (rows.start - band.rows.start) // LANES * strip_bytes
            strips = replace(Tile.filling(buffer, (), 2), address=address)
            band.packed.append(self._a.pack(band.node, band.item, rows, depth, band.patch, strips))

    def _tile_of_b(
        self, team: Team, item: int, depth: Depth, columns: slice, scope: Scope
    ) -> dict[int, Tile]:
        key = depth.start, columns.start, columns.stop
        tiles = self._kept.get(key) or self._b.fetch(
            list(team.rows), item, depth, columns, self._keep_in or scope
        )
        if self._keep_in:
            self._kept[key] = tiles
        return tiles

    def _new_sums(self, node: int, rows: slice, columns: slice, scope: Scope) -> Tile:
        shape = 1, length(rows), round_up(length(columns), LANES)
        return Tile.filling(scope.take(self._planner.scratch[node], 4 * shape[1] * shape[2]), shape, 4)

    def _multiply(self, band: _Band, box: Box, depth: Depth, a: Tile, b: Tile, sums_scope: Scope) -> None:
        """One tile, for one block of K."""
        planner, node = self._planner, band.node
        item, rows, columns = box
        is_first, is_last = depth is self._depths[0], depth is self._depths[-1]
        if is_first and not is_last and rows.start == band.rows.start:
            band.sums[columns.start] = self._new_sums(node, band.rows, columns, sums_scope)
        kept = (
            None if is_first and is_last else band.sums[columns.start].part(box, (item, band.rows, columns))
        )
        earlier = None if is_first else kept

        def add(result: Tile, storage: Storage) -> Task:
            call = Multiply(
                a=a.address,
                b=b.address,
                rows=length(rows),
                columns=length(columns),
                steps=depth.steps,
                format=self._format[0],
                bias=self._format[1],
                sums=earlier.address if earlier else 0,
                sums_stride=earlier.strides[1] if earlier else 0,
                result=result.address,
                result_stride=result.strides[1],
                storage=storage,
            )
            cycles = product_cycles(planner.machine, length(rows), length(columns), depth.padded)
            pairs = ceil_div(length(rows), LANES) * ceil_div(length(columns), PAIR)
            cycles += TASK_CYCLES + pairs * (_RESUME_CYCLES if earlier else _PAIR_CYCLES)
            reads = [a, b, earlier] if earlier else [a, b]
            return planner.add(node, Role.MATRIX, [call], cycles, reads=reads, writes=[result])

        with Scope() as scope:
            if is_last and self._is_bare:
                (destination,) = self._epilogue.destinations
                result = destination.open(node, box, scope)
                destination.close(box, result, add(result, destination.stored.storage))
                return
            sums = kept or self._new_sums(node, rows, columns, scope)
            task = add(sums, Storage.FLOAT32)
            if is_last:
                self._epilogue.add(node, box, sums.written_by(task))
            else:
                band.sums[columns.start] = band.sums[columns.start].written_by(task, *sums.writers)


def plan_product(planner: Planner, step: Product, wanted: Mapping[Stored, bool]) -> None:
    with Scope() as scope:
        product_planner = _ProductPlanner(planner, step, wanted, scope)
        for team in product_planner.teams:
            product_planner.plan_team(team)
