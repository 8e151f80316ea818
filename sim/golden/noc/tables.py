"""Table-based routing, and the proof that a set of tables delivers every packet without deadlock."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ....hw.noc.topology import Direction
from . import deadlock
from . import mesh as noc
from .deadlock import Buffer
from .mesh import Node, Rectangle

NO_ROUTE = -1
LOCAL, *SIDES = Direction


class UnroutableError(Exception):
    """A packet for a live router would be dropped, misdelivered or sent down a dead link."""


@dataclass(frozen=True)
class Tables:
    """Every router's two-level table, by its y and x. An entry is a `Direction`, or `NO_ROUTE`."""

    dies: NDArray[np.int8]
    """By the destination die's row and column. `LOCAL` defers to `nodes`. A host is in one more row."""
    nodes: NDArray[np.int8]
    """By the destination node's row and column in its die."""
    reach: NDArray[np.uint8]
    """x0, y0, x1 and y1: how far along its row, and its column, a multicast can go as one packet."""

    def exits(self, x: Any, y: Any, to_x: Any, to_y: Any) -> NDArray[np.int8]:
        """Looks up the output that the routers at (x, y) take for (to_x, to_y). The arguments broadcast."""
        die_y, row = divmod(to_y, self.nodes.shape[2])
        die_x, column = divmod(to_x, self.nodes.shape[3])
        by_die = self.dies[y, x, die_y, die_x]
        return np.where(by_die == LOCAL, self.nodes[y, x, row, column], by_die)

    def route(self, source: Node, destination: Node) -> list[tuple[Node, Direction]]:
        """As `noc.route`. It ends early where there is no way, or at the edge."""
        hops = []
        (rows, columns) = self.dies.shape[:2]
        while Rectangle.at(source).fits(columns, rows) and len(hops) <= rows * columns:
            entry = int(self.exits(*source, *destination))
            if entry == NO_ROUTE:
                break
            hops.append((source, Direction(entry)))
            if entry == LOCAL:
                break
            source = noc.neighbour(source, Direction(entry))
        return hops

    def is_single_packet(self, source: Node, rectangle: Rectangle) -> bool:
        """Whether a multicast can be one packet: it is in the source's row or column, within `reach`."""
        (x, y) = source
        (x0, y0, x1, y1) = rectangle
        reach = Rectangle(*self.reach[source[::-1]].tolist())
        in_row = y0 == y1 == y and reach.x0 <= x0 and x1 <= reach.x1
        return in_row or (x0 == x1 == x and reach.y0 <= y0 and y1 <= reach.y1)


def dependencies(tables: Tables, links: NDArray[np.bool_]) -> nx.DiGraph:
    """The channel dependency graph of one class, when every live router sends to every other.

    `links` says by y, x and `Direction` which are alive, with `LOCAL` for the router itself.
    """
    alive = links[..., LOCAL]
    graph = nx.DiGraph()
    rows, columns = alive.shape
    to_y, to_x = np.nonzero(alive)
    if alive[-1, 0]:  # A host is beyond this router's south link.
        to_y = np.append(to_y, rows)
        to_x = np.append(to_x, 0)
    height, width = tables.nodes.shape[2:]
    die_of = to_y // height * columns + to_x // width
    _, one_of_each = np.unique(die_of, return_index=True)
    for y, x in np.argwhere(alive).tolist():
        here = x, y
        # Two destinations in a die look alike, except to a router that takes that die for its own.
        near = [here, *(noc.neighbour(here, side) for side in SIDES if links[y, x, side])]
        own = np.concatenate([np.argwhere(tables.dies[n[::-1]] == LOCAL) @ (columns, 1) for n in near])
        chosen = np.union1d(one_of_each, np.flatnonzero(np.isin(die_of, own)))
        xs = to_x[chosen]
        ys = to_y[chosen]
        exits = tables.exits(x, y, xs, ys)
        for_host = (ys == rows) & (here == (0, rows - 1)) & (exits == Direction.SOUTH)
        arrived = (xs == x) & (ys == y)
        lost = ((exits == NO_ROUTE) | ~links[y, x, exits] | (arrived != (exits == LOCAL))) & ~for_host
        if lost.any():
            raise UnroutableError(f"{here} has no way to ({xs[lost][0]}, {ys[lost][0]})")
        for side in SIDES:
            if links[y, x, side]:
                there = noc.neighbour(here, side)
                going = exits == side
                for onward in np.unique(tables.exits(*there, xs[going], ys[going])).tolist():
                    if onward in SIDES:
                        needed = deadlock.next_buffer(there, Direction(onward), 0)
                        graph.add_edge(Buffer(there, side.opposite, 0), needed)
    return graph


def prove(tables: Tables, links: NDArray[np.bool_]) -> None:
    """Raises `UnroutableError` or `DeadlockError`, unless every packet must arrive.

    With no cycle among the buffers, no packet can go round in circles either. Each class has buffers of its
    own, and a multicast that goes whole takes only the turns of its unicasts, so one graph serves for all.
    """
    deadlock.check(dependencies(tables, links))


def outputs(
    tables: Tables | None,
    here: Node,
    entry: Direction,
    rectangle: Rectangle,
    skip_source: bool,
    core_off: bool,
) -> tuple[list[Direction], bool]:
    """As `noc.outputs`, for a router whose table may be enabled; and whether it reports the packet astray."""
    unicast = rectangle[:2] == rectangle[2:]
    from_node = entry == LOCAL
    if tables and unicast:
        listed = int(tables.exits(*here, *rectangle[:2]))
        astray = False
        turns_back = listed == entry and (skip_source or not from_node)
        sides = [side for side in Direction if side == listed and not turns_back]
    else:
        sides = noc.outputs(here, entry, rectangle, skip_source)
        astray = not (sides or from_node)
    sides = [side for side in sides if not (core_off and side == LOCAL)]
    return sides, astray or (unicast and not sides and not skip_source)
