"""A hierarchical routing table: by die, and then by node within this die.

Two levels need an entry for each die and for each node of one die, where a flat table would need one for
each node of the system.
"""

from functools import reduce
from operator import or_
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...config import TableConfig
from ..link.flit import COORDINATE, RECTANGLE
from ..topology import Direction

ENTRY_BITS = 3
"""An entry is 1 + a `Direction`. Other values mean no route. For a die, `LOCAL` means this die."""
ROW_BITS = 5

MODE = data.StructLayout(
    {
        "reach": RECTANGLE,  # How far XY takes a multicast: x0 to x1 in this row, or y0 to y1 in this column.
        "enabled": 1,  # Unicasts are routed by the table.
    }
)


class Part(enum.Enum, shape=2):
    """What a write is to."""

    NODES = 0  # A row of the table by node.
    DIES = 1  # A row of the table by die.
    MODE = 2  # The `MODE` register.


def table_entry(direction: Direction) -> int:
    """The entry that routes a flit in `direction`."""
    return 1 + direction


def write_layout(config: TableConfig) -> data.StructLayout:
    """A write to the table. `word` is a row of entries, the westernmost lowest; or the `MODE`."""
    width = max(ENTRY_BITS * config.die_columns, ENTRY_BITS * config.dies_across, MODE.size)
    return data.StructLayout({"part": Part, "row": ROW_BITS, "word": width})


def table_members(config: TableConfig) -> dict[str, wiring.Member]:
    """The inputs that a `TableRouter` has beyond a `Router`'s."""
    return {"table": In(stream.Signature(write_layout(config), always_ready=True)), "core_off": In(1)}


class _Coordinate(NamedTuple):
    """An x or a y of the system, divided by the size of a die. Both parts are one-hot."""

    die: Signal
    node: Signal
    """Within that die."""


class RoutingTable(wiring.Component):
    """Looks up a destination for each of a router's five inputs in every cycle, with a latency of one.

    The first cycle divides the coordinates by the die's size, and the second reads both levels in parallel.
    The table by die has one more row than there are dies, for a host. A reset keeps the entries.
    """

    write: stream.Interface
    """Of `write_layout`, with no back-pressure. A row that does not exist is ignored."""
    mode: data.View
    """The `MODE`, as last written. A reset clears it."""
    lookup: Signal
    """A bit for each input, which starts a lookup of its `dest`."""
    dest: list[data.View]
    """A `COORDINATE` for each input."""
    entry: list[Signal]
    """For each input, the result of its latest lookup."""

    def __init__(self, config: TableConfig) -> None:
        self._config = config
        super().__init__(
            {
                "write": table_members(config)["table"],
                "mode": Out(MODE),
                "lookup": In(len(Direction)),
                "dest": In(COORDINATE).array(len(Direction)),
                "entry": Out(ENTRY_BITS).array(len(Direction)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        rows_of_dies = config.dies_down + 1
        nodes = self._add_level(m, Part.NODES, config.die_columns, config.die_rows)
        dies = self._add_level(m, Part.DIES, config.dies_across, rows_of_dies)
        with m.If(self.write.valid & (self.write.payload.part == Part.MODE)):
            m.d.sync += self.mode.eq(self.write.payload.word)

        for side, dest, entry in zip(Direction, self.dest, self.entry, strict=True):
            start = self.lookup[side]
            x = self._divide(
                m, f"{side.label}_x", dest.x, config.die_columns, config.dies_across, enable=start
            )
            y = self._divide(m, f"{side.label}_y", dest.y, config.die_rows, rows_of_dies, enable=start)
            by_die = Signal(ENTRY_BITS, name=f"{side.label}_by_die")
            m.d.comb += by_die.eq(self._read(m, f"{side.label}_row_of_dies", dies, x.die, y.die))
            by_node = self._read(m, f"{side.label}_row_of_nodes", nodes, x.node, y.node)
            on_this_die = by_die == table_entry(Direction.LOCAL)
            m.d.comb += entry.eq(Mux(on_this_die, by_node, by_die))
        return m

    def _add_level(self, m: Module, part: Part, columns: int, rows: int) -> list[Signal]:
        """One level's registers, each with a row of entries, and their write port."""
        write = self.write.payload
        name = part.name.lower()
        level = [Signal(ENTRY_BITS * columns, name=f"{name}_{row}", reset_less=True) for row in range(rows)]
        for row, entries in enumerate(level):
            with m.If(self.write.valid & (write.part == part) & (write.row == row)):
                m.d.sync += entries.eq(write.word)
        return level

    @staticmethod
    def _read(m: Module, name: str, level: list[Signal], column: Signal, row: Signal) -> Value:
        """The entry at the one-hot `column` and `row`."""
        entries = Signal.like(level[0], name=name)
        m.d.comb += entries.eq(one_hot_select(row, level))
        return one_hot_select(column, [entries.word_select(n, ENTRY_BITS) for n in range(len(column))])

    @staticmethod
    def _divide(
        m: Module, name: str, coordinate: Value, die_size: int, dies: int, *, enable: Value
    ) -> _Coordinate:
        """Registers the quotient and the remainder of `coordinate` by `die_size`."""
        die = Signal(dies, name=f"{name}_die", reset_less=True)
        node = Signal(die_size, name=f"{name}_node", reset_less=True)
        # The size need not be a power of two. So the coordinate is decoded, and the code is cut into dies.
        decoded = Signal(dies * die_size, name=f"{name}_decoded")
        m.d.comb += decoded.eq(Const(1) << coordinate)
        pieces = [decoded.word_select(number, die_size) for number in range(dies)]
        with m.If(enable):
            m.d.sync += [die.eq(Cat(piece.any() for piece in pieces)), node.eq(reduce(or_, pieces))]
        return _Coordinate(die, node)
