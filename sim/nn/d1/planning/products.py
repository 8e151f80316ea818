"""Plans a `Product`, as a blocked GEMM: for each block of rows and of K, pack A once, and stream B past it."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import NamedTuple

from .....hw.d1.isa import LANES
from .....hw.numeric.formats import Format
from ....runtime.sizes import round_up
from ..steps import Product, Term, Weights
from ..tasks import Multiply, Role, Task
from ..views import Storage, Stored
from .boxes import Box, cut_within, length
from .maps import TASK_CYCLES, MapTiles
from .memory import Scope
from .operands import Operand
from .packing import LeftOperand, PackedOperand, StreamedOperand
from .planner import Planner, Tile
from .product_shapes import PAIR, Blocking, Depth, Team, product_cycles, teams

_GOOD_TASK_CYCLES = 4000
"""A task this long hides its overhead, and a longer one only delays its epilogue."""


class _Band(NamedTuple):
    """The rows that one node packs in one task, and multiplies in one task for each tile of B."""

    node: int
    start: int
    stop: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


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

    def plan_team(self, team: Team) -> None:
        """Neighbouring items of the batch that have one matrix of weights share what is kept of it."""
        matrices = self._step.matrices or range(team.items.stop)
        item = team.items.start
        while item < team.items.stop:
            first = item
            self._kept = {}
            with Scope() as scope:
                while item < team.items.stop and matrices[item] == matrices[first]:
                    self._plan_item(team, item, scope, is_repeated=item + 1 < team.items.stop or item > first)
                    item += 1

    def _plan_item(self, team: Team, item: int, scope: Scope, *, is_repeated: bool) -> None:
        width = length(team.columns)
        most = self._blocking.block_rows(width)
        blocks = list(zip_longest(*(self._a.blocks(rows, most) for rows in team.rows.values())))
        keeps = self._blocking.keeps_b(width) and (len(blocks) > 1 or is_repeated)
        for block in blocks:
            rows = {node: part for node, part in zip(team.rows, block, strict=True) if part}
            self._plan_block(team, item, rows, scope if keeps else None)

    def _plan_block(self, team: Team, item: int, rows: dict[int, slice], keep_in: Scope | None) -> None:
        blocking = self._blocking
        width = min(blocking.tile_columns, round_up(length(team.columns), LANES))
        strip_cycles = product_cycles(self._planner.machine, LANES, width, blocking.depth)
        room = self._planner.scratch_bytes // 6 // (width * (4 + self._epilogue.bytes_per_element))
        height = min(round_up(int(LANES * _GOOD_TASK_CYCLES / strip_cycles), LANES), room)
        bands = [
            _Band(node, part.start, part.stop)
            for node in rows
            for part in cut_within(rows[node], height, LANES)
        ]
        tallest = max(map(length, rows.values()))
        with Scope() as scope:
            patches = {node: self._a.fetch_patch(node, item, part, scope) for node, part in rows.items()}
            for columns in cut_within(
                team.columns, blocking.block_columns(tallest, round_up(length(team.columns), PAIR)), PAIR
            ):
                sums: dict[tuple[_Band, int], Tile] = {}
                with Scope() as sums_scope:
                    for depth in self._depths:
                        with Scope() as a_scope:
                            a = {
                                band: self._a.pack(
                                    band.node, item, band.rows, depth, patches[band.node], a_scope
                                )
                                for band in bands
                            }
                            for part in cut_within(columns, blocking.tile_columns, PAIR):
                                with Scope() as b_scope:
                                    b = self._tile_of_b(team, item, depth, part, keep_in, b_scope)
                                    for band in bands:
                                        box = slice(item, item + 1), band.rows, part
                                        self._multiply(
                                            band, box, depth, a[band], b[band.node], sums, sums_scope
                                        )

    def _tile_of_b(
        self, team: Team, item: int, depth: Depth, columns: slice, keep_in: Scope | None, scope: Scope
    ) -> dict[int, Tile]:
        key = depth.start, columns.start, columns.stop
        tiles = self._kept.get(key) or self._b.fetch(list(team.rows), item, depth, columns, keep_in or scope)
        if keep_in:
            self._kept[key] = tiles
        return tiles

    def _multiply(
        self,
        band: _Band,
        box: Box,
        depth: Depth,
        a: Tile,
        b: Tile,
        waiting: dict[tuple[_Band, int], Tile],
        waiting_scope: Scope,
    ) -> None:
        """One tile, for one block of K. `waiting` has the sums that the blocks before it have left."""
        planner, node = self._planner, band.node
        _, rows, columns = map(length, box)
        key = band, box[2].start
        earlier = waiting.pop(key, None)
        is_last = depth is self._depths[-1]

        def add(result: Tile, storage: Storage) -> Task:
            sums = (earlier.address, earlier.strides[1]) if earlier else (0, 0)
            call = Multiply(
                *(a.address, b.address, rows, columns, depth.steps, *self._format),
                *(*sums, result.address, result.strides[1], storage),
            )
            cycles = TASK_CYCLES + product_cycles(planner.machine, rows, columns, depth.padded)
            reads = [a, b, earlier] if earlier else [a, b]
            return planner.add(node, Role.MATRIX, [call], cycles, reads=reads, writes=[result])

        with Scope() as scope:
            if is_last and self._is_bare:
                (destination,) = self._epilogue.destinations
                result = destination.open(node, box, scope)
                destination.close(box, result, add(result, destination.stored.storage))
                return
            if not (sums := earlier):
                shape = 1, rows, round_up(columns, LANES)
                buffer = (scope if is_last else waiting_scope).take(
                    planner.scratch[node], 4 * rows * shape[2]
                )
                sums = Tile.filling(buffer, shape, 4)
            sums = sums.written_by(add(sums, Storage.FLOAT32))
            if is_last:
                self._epilogue.add(node, box, sums)
            else:
                waiting[key] = sums


def plan_product(planner: Planner, step: Product, wanted: Mapping[Stored, bool]) -> None:
    with Scope() as scope:
        product_planner = _ProductPlanner(planner, step, wanted, scope)
        for team in product_planner.teams:
            product_planner.plan_team(team)
