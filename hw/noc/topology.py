"""How routers are connected: the links of a mesh, and the turns within a switch."""

from enum import IntEnum
from typing import NamedTuple


class Direction(IntEnum):
    """A mesh router's ports. x grows eastward, and y southward."""

    LOCAL = 0
    EAST = 1
    WEST = 2
    SOUTH = 3
    NORTH = 4

    @property
    def label(self) -> str:
        """As it appears in the names of ports."""
        return self.name.lower()

    @property
    def step(self) -> tuple[int, int]:
        """The change in (x, y) over one hop this way."""
        return _STEPS[self]

    @property
    def opposite(self) -> "Direction":
        """The port at which a flit that leaves this way enters the next router."""
        return _OPPOSITES[self]


_STEPS = {
    Direction.LOCAL: (0, 0),
    Direction.EAST: (1, 0),
    Direction.WEST: (-1, 0),
    Direction.SOUTH: (0, 1),
    Direction.NORTH: (0, -1),
}
_OPPOSITES = {
    Direction.LOCAL: Direction.LOCAL,
    Direction.EAST: Direction.WEST,
    Direction.WEST: Direction.EAST,
    Direction.SOUTH: Direction.NORTH,
    Direction.NORTH: Direction.SOUTH,
}

SIDES = (Direction.EAST, Direction.WEST, Direction.SOUTH, Direction.NORTH)
"""The ports that lead to other routers."""


class Turn(NamedTuple):
    """A path through a switch, straight on included. Flits that take the same turn keep their order."""

    input: int
    channel: int
    """The virtual channel in which a flit arrives."""
    output: int
    next_channel: int
    """The virtual channel in which it leaves. That differs only where a torus has a dateline."""
    read_port: int
    """Which of its input buffer's read ports it uses. A read port moves one flit a cycle."""


class MeshLink(NamedTuple):
    """One direction of a link between two routers, which are given as (x, y)."""

    sender: tuple[int, int]
    side: Direction
    """The sender's port."""
    receiver: tuple[int, int]


def mesh_links(columns: int, rows: int) -> list[MeshLink]:
    """Every link of a mesh, by sender in row-major order."""
    links = []
    for y in range(rows):
        for x in range(columns):
            for side in SIDES:
                dx, dy = side.step
                if x + dx in range(columns) and y + dy in range(rows):
                    links.append(MeshLink((x, y), side, (x + dx, y + dy)))
    return links
