"""A routing table in two levels: by die, and then by node."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...config import TableConfig
from ..link.flit import COORDINATE, RECTANGLE
from ..topology import Direction

ENTRY_BITS = 3
"""An entry is 1 + a `Direction`, or else there is no way. For a die, `LOCAL` means that it is this one."""
ROW_BITS = 5

MODE = data.StructLayout({"reach": RECTANGLE, "enabled": 1})
"""`reach` is how far a multicast can go whole: from x0 to x1 in this row, or from y0 to y1 in this column."""


class Part(enum.Enum, shape=2):
    NODES, DIES, MODE = range(3)


def write_layout(config: TableConfig) -> data.StructLayout:
    """A row of entries, the westernmost lowest; or the `MODE`."""
    width = max(ENTRY_BITS * config.die_columns, ENTRY_BITS * config.dies_across, MODE.size)
    return data.StructLayout({"part": Part, "row": ROW_BITS, "word": width})


def table_members(config: TableConfig) -> dict[str, wiring.Member]:
    """The inputs that a router with a table has beyond any other's."""
    return {"table": In(stream.Signature(write_layout(config), always_ready=True)), "core_off": In(1)}


class RoutingTable(wiring.Component):
    """Looks up five places a cycle. An `entry` is for the `place` that was last given with `look`.

    A reset clears `mode`, and keeps the entries. The dies have one more row, for a host.
    """

    write: Any
    mode: data.View
    look: Signal
    place: Any
    entry: Any

    def __init__(self, config: TableConfig) -> None:
        self._config = config
        super().__init__(
            {
                "write": table_members(config)["table"],
                "mode": Out(MODE),
                "look": In(len(Direction)),
                "place": In(COORDINATE).array(len(Direction)),
                "entry": Out(ENTRY_BITS).array(len(Direction)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        nodes = self._store(m, Part.NODES, config.die_columns, config.die_rows)
        dies = self._store(m, Part.DIES, config.dies_across, config.dies_down + 1)
        with m.If(self.write.valid & (self.write.payload.part == Part.MODE)):
            m.d.sync += self.mode.eq(self.write.payload.word)

        for side, place, entry in zip(Direction, self.place, self.entry, strict=True):
            with m.If(self.look[side]):
                die_x, x = self._divide(m, f"{side.label}_x", place.x, config.die_columns, config.dies_across)
                die_y, y = self._divide(m, f"{side.label}_y", place.y, config.die_rows, config.dies_down + 1)
            by_die, by_node = self._read(m, dies, die_x, die_y), self._read(m, nodes, x, y)
            m.d.comb += entry.eq(Mux(by_die == 1 + Direction.LOCAL, by_node, by_die))
        return m

    def _store(self, m: Module, part: Any, columns: int, rows: int) -> Memory:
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
        port = memory.read_port(domain="comb")
        m.d.comb += port.addr.eq(row)
        bits = [port.data[bit::ENTRY_BITS].bit_select(column, 1) for bit in range(ENTRY_BITS)]
        return Cat(bits)

    @staticmethod
    def _divide(m: Module, name: str, coordinate: Value, size: int, dies: int) -> tuple[Signal, Signal]:
        """Registers the die that a coordinate is in, and its place there."""
        die = Signal(range(max(dies, 2)), name=f"{name}_die")
        within = Signal(range(max(size, 2)), name=f"{name}_within")
        m.d.sync += [die.eq(0), within.eq(coordinate)]
        for number in range(1, dies):
            with m.If(coordinate >= number * size):
                m.d.sync += [die.eq(number), within.eq(coordinate - number * size)]
        return die, within
