"""A hierarchical routing table: by die, and then by node within this die.

Two levels need an entry for each die and for each node of one die, where a flat table would need one for
each node of the system.
"""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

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
    """An x or a y of the system, divided by the size of a die."""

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
            with m.If(self.lookup[side]):
                x = self._divide(m, f"{side.label}_x", dest.x, config.die_columns, config.dies_across)
                y = self._divide(m, f"{side.label}_y", dest.y, config.die_rows, rows_of_dies)
            by_die = self._read(m, dies, x.die, y.die)
            by_node = self._read(m, nodes, x.node, y.node)
            on_this_die = by_die == table_entry(Direction.LOCAL)
            m.d.comb += entry.eq(Mux(on_this_die, by_node, by_die))
        return m

    def _add_level(self, m: Module, part: Part, columns: int, rows: int) -> Memory:
        """One level's memory, with a row of entries in each word, and its write port."""
        write = self.write.payload
        memory = Memory(shape=ENTRY_BITS * columns, depth=max(rows, 2), init=[])
        m.submodules[part.name.lower()] = memory
        port = memory.write_port()
        m.d.comb += [
            port.en.eq(self.write.valid & (write.part == part) & (write.row < rows)),
            port.addr.eq(write.row),
            port.data.eq(write.word),
        ]
        return memory

    @staticmethod
    def _read(m: Module, memory: Memory, column: Value, row: Value) -> Value:
        """The entry at (`column`, `row`), from a combinational read port of its own."""
        port = memory.read_port(domain="comb")
        m.d.comb += port.addr.eq(row)
        # Each bit of the entry is selected by itself, so that `column` need not be multiplied by three.
        planes = [port.data[bit::ENTRY_BITS] for bit in range(ENTRY_BITS)]
        return Cat(plane.bit_select(column, 1) for plane in planes)

    @staticmethod
    def _divide(m: Module, name: str, coordinate: Value, die_size: int, dies: int) -> _Coordinate:
        """Registers the quotient and the remainder of `coordinate` by `die_size`."""
        die = Signal(range(max(dies, 2)), name=f"{name}_die")
        node = Signal(range(max(die_size, 2)), name=f"{name}_node")
        # The size need not be a power of two, so the coordinate is compared with the start of every die.
        m.d.sync += [die.eq(0), node.eq(coordinate)]
        for number in range(1, dies):
            start = number * die_size
            with m.If(coordinate >= start):
                m.d.sync += [die.eq(number), node.eq(coordinate - start)]
        return _Coordinate(die, node)
