"""Declarations of how routers connect, within and between them."""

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
        return self.name.lower()

    @property
    def step(self) -> tuple[int, int]:
        return ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))[self]

    @property
    def opposite(self) -> "Direction":
        return Direction((0, 2, 1, 4, 3)[self])


class Turn(NamedTuple):
    """A way through a switch. Flits that take the same turn keep their order."""

    input: int
    channel: int
    output: int
    next_channel: int
    read_port: int
    """Which of its input's read ports it uses. A read port moves one flit a cycle."""


def mesh_links(columns: int, rows: int) -> list[tuple[tuple[int, int], Direction, tuple[int, int]]]:
    """Every (sender, its port, receiver) of a mesh."""
    links = []
    for y in range(rows):
        for x in range(columns):
            for side in list(Direction)[1:]:
                neighbour = (x + side.step[0], y + side.step[1])
                if neighbour[0] in range(columns) and neighbour[1] in range(rows):
                    links.append(((x, y), side, neighbour))
    return links
