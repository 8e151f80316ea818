"""Declares the two tori."""

from ...noc.topology import Direction

TRAVEL = ((Direction.EAST, Direction.SOUTH), (Direction.NORTH, Direction.WEST))
"""By NoC: the direction of the ring that a flit goes round first, and then of the second."""


def link_names(noc: int, way: Direction) -> tuple[str, str]:
    """A node's link out in direction `way`, and the link by which that comes into the next node."""
    return f"noc{noc}_{way.label}_out", f"noc{noc}_{way.opposite.label}_in"


def torus_links(columns: int, rows: int) -> list[tuple[tuple[int, int], str, tuple[int, int], str]]:
    """Every (sender, its link, receiver, its link) of both tori."""
    links = []
    for y in range(rows):
        for x in range(columns):
            for noc, ways in enumerate(TRAVEL):
                for way in ways:
                    out, in_ = link_names(noc, way)
                    links.append(((x, y), out, ((x + way.step[0]) % columns, (y + way.step[1]) % rows), in_))
    return links
