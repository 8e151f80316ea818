"""The wiring of the two unidirectional 2D tori. They run in opposite directions over the same places."""

from itertools import product
from typing import NamedTuple

from ...noc.topology import Direction

TRAVEL = ((Direction.EAST, Direction.SOUTH), (Direction.NORTH, Direction.WEST))
"""Each NoC's dimension order: the direction of the ring that a flit goes round first, and of the second."""


class LinkNames(NamedTuple):
    """The ports at the two ends of a link."""

    out: str
    """On the node that sends."""
    in_: str
    """On the node that receives."""


class TorusLink(NamedTuple):
    """A link from the port `out` of the node at `sender` to the port `in_` of the node at `receiver`."""

    sender: tuple[int, int]
    out: str
    receiver: tuple[int, int]
    in_: str


def link_names(noc: int, direction: Direction) -> LinkNames:
    """The ports of a link that runs in `direction`. Each is named for the side of the node that it is on."""
    return LinkNames(out=f"noc{noc}_{direction.label}_out", in_=f"noc{noc}_{direction.opposite.label}_in")


def torus_links(columns: int, rows: int) -> list[TorusLink]:
    """Every link of both tori."""
    links = []
    for y, x in product(range(rows), range(columns)):
        for noc, directions in enumerate(TRAVEL):
            for direction in directions:
                step_x, step_y = direction.step
                receiver = ((x + step_x) % columns, (y + step_y) % rows)
                names = link_names(noc, direction)
                links.append(TorusLink((x, y), names.out, receiver, names.in_))
    return links
