"""Dimension-order (XY) routing on a mesh, with tree multicast to a rectangle.

A flit goes along its source's row first, and forks north and south at each column of its rectangle. It
never turns from a column into a row, so the channel dependency graph has no cycle, and routing cannot
deadlock.
"""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..link.flit import COORDINATE_BITS, RECTANGLE
from ..topology import Direction, Turn

LOCAL, EAST, WEST, SOUTH, NORTH = Direction

Exits = dict[Direction, tuple[tuple[Direction, ...], ...]]
"""The outputs that a flit may take from each input, in groups that share a read port."""

EXITS: Exits = {
    LOCAL: ((EAST, WEST), (LOCAL, SOUTH, NORTH)),
    EAST: ((WEST,), (LOCAL, SOUTH, NORTH)),
    WEST: ((EAST,), (LOCAL, SOUTH, NORTH)),
    SOUTH: ((NORTH,), (LOCAL,)),
    NORTH: ((SOUTH,), (LOCAL,)),
}
"""XY routing's. With two read ports, one serves the straight path, and the other serves the rest."""


def allowed_outputs(exits: Exits, entry: Direction) -> list[Direction]:
    """The outputs that a flit may take from `entry`, by any read port."""
    return [side for group in exits[entry] for side in group]


def xy_turns(*, channels: int, read_ports: int, exits: Exits = EXITS) -> list[Turn]:
    """The turns of a mesh router's switch. A flit stays in its virtual channel."""
    turns = []
    for entry, groups in exits.items():
        for group, sides in enumerate(groups):
            read_port = group % read_ports
            for side in sides:
                turns += [Turn(int(entry), vc, int(side), vc, read_port) for vc in range(channels)]
    return sorted(turns)


class XYRouting(wiring.Component):
    """Route computation for a flit that comes in at the port `entry`. Combinational."""

    x: Signal
    """This router's column."""
    y: Signal
    """This router's row."""
    columns: Signal
    """The mesh's width."""
    rows: Signal
    """The mesh's height."""
    dest: data.View
    """The flit's `RECTANGLE`."""
    skip_source: Signal
    """The flit's sender gets no copy."""
    outputs: Signal
    """A bit for each `Direction` that gets a copy. There is none if it is `outside` or `astray`."""
    outside: Signal
    """The rectangle is empty, or is not wholly in the mesh."""
    astray: Signal
    """The flit is misrouted: no router would have sent it this way."""

    def __init__(self, entry: Direction) -> None:
        self._entry = entry
        super().__init__(
            {
                "x": In(COORDINATE_BITS),
                "y": In(COORDINATE_BITS),
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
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
        corners_swapped = (dest.x0 > dest.x1) | (dest.y0 > dest.y1)
        in_column = Signal()
        in_rectangle = Signal()
        m.d.comb += [
            in_column.eq((dest.x0 <= self.x) & (self.x <= dest.x1)),
            in_rectangle.eq(in_column & (dest.y0 <= self.y) & (self.y <= dest.y1)),
            self.outside.eq(corners_swapped | (dest.x1 >= self.columns) | (dest.y1 >= self.rows)),
        ]
        wanted = {
            LOCAL: (in_rectangle & ~self.skip_source) if self._entry == LOCAL else in_rectangle,
            EAST: dest.x1 > self.x,
            WEST: dest.x0 < self.x,
            SOUTH: in_column & (dest.y1 > self.y),
            NORTH: in_column & (dest.y0 < self.y),
        }
        # The allowed turns also keep a multicast from going back over the part that it has covered.
        allowed = allowed_outputs(EXITS, self._entry)
        outputs = [(wanted[side] & ~self.outside) if side in allowed else 0 for side in Direction]
        m.d.comb += self.outputs.eq(Cat(outputs))
        # A local flit has no output only if it skips its own source, which is no fault.
        if self._entry != LOCAL:
            m.d.comb += self.astray.eq(~self.outside & ~self.outputs.any())
        return m
