"""Routing on a mesh: along the row first, forking up and down each column of the rectangle."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..link.flit import COORDINATE_BITS, RECTANGLE
from ..topology import Direction, Turn

LOCAL, EAST, WEST, SOUTH, NORTH = Direction

Exits = dict[Direction, tuple[tuple[Direction, ...], ...]]
EXITS: Exits = {
    LOCAL: ((EAST, WEST), (LOCAL, SOUTH, NORTH)),
    EAST: ((WEST,), (LOCAL, SOUTH, NORTH)),
    WEST: ((EAST,), (LOCAL, SOUTH, NORTH)),
    SOUTH: ((NORTH,), (LOCAL,)),
    NORTH: ((SOUTH,), (LOCAL,)),
}
"""Where a flit may go from each input. With two read ports, each of the two groups has its own."""


def xy_turns(*, channels: int, read_ports: int, exits: Exits = EXITS) -> list[Turn]:
    return sorted(
        Turn(int(entry), channel, int(side), channel, group % read_ports)
        for entry, groups in exits.items()
        for channel in range(channels)
        for group, sides in enumerate(groups)
        for side in sides
    )


class XYRouting(wiring.Component):
    """The `outputs`, a bit for each direction, of a flit that comes in at `entry`. Combinational.

    `outside`: the rectangle is empty or not wholly in the mesh. `astray`: no router would have sent
    the flit this way. Either leaves it no output.
    """

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    dest: data.View
    skip_source: Signal
    outputs: Signal
    outside: Signal
    astray: Signal

    def __init__(self, entry: Direction) -> None:
        self._entry = entry
        super().__init__(
            {
                **dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS)),
                "dest": In(RECTANGLE),
                "skip_source": In(1),
                "outputs": Out(len(Direction)),
                "outside": Out(1),
                "astray": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        dest = self.dest
        in_column = Signal()
        here = Signal()
        m.d.comb += [
            in_column.eq((dest.x0 <= self.x) & (self.x <= dest.x1)),
            here.eq(in_column & (dest.y0 <= self.y) & (self.y <= dest.y1)),
            self.outside.eq(
                (dest.x0 > dest.x1) | (dest.y0 > dest.y1) | (dest.x1 >= self.columns) | (dest.y1 >= self.rows)
            ),
        ]
        wanted = {
            LOCAL: here & ~self.skip_source if self._entry == LOCAL else here,
            EAST: dest.x1 > self.x,
            WEST: dest.x0 < self.x,
            SOUTH: in_column & (dest.y1 > self.y),
            NORTH: in_column & (dest.y0 < self.y),
        }
        exits = [side for group in EXITS[self._entry] for side in group]
        m.d.comb += self.outputs.eq(
            Cat(wanted[side] & ~self.outside if side in exits else 0 for side in Direction)
        )
        if self._entry != LOCAL:
            m.d.comb += self.astray.eq(~self.outside & ~self.outputs.any())
        return m
