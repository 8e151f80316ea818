"""A mesh with dimension-order (XY) routing: routes, multicast trees, zero-load latency and ordering.

The functions on many packets take sources as N×2 (x, y), rectangles as N×4 (x0, y0, x1, y1) and
`skip_source` as N flags or one. They number a node y × columns + x.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.noc.topology import Direction

Node = tuple[int, int]
Integers = NDArray[np.int64]


class Rectangle(NamedTuple):
    """A packet's destinations, with both corners included. A unicast's corners are the same."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def at(cls, node: Node) -> "Rectangle":
        return cls(*node, *node)

    def nodes(self) -> list[Node]:
        return [(x, y) for y, x in product(range(self.y0, self.y1 + 1), range(self.x0, self.x1 + 1))]

    def fits(self, columns: int, rows: int) -> bool:
        """A router drops a packet whose rectangle does not fit."""
        return 0 <= self.x0 <= self.x1 < columns and 0 <= self.y0 <= self.y1 < rows


def neighbour(node: Node, side: Direction) -> Node:
    return node[0] + side.step[0], node[1] + side.step[1]


def route(source: Node, destination: Node) -> list[tuple[Node, Direction]]:
    """Each router that a unicast passes, and the output that it takes there."""
    (x, y) = source
    (to_x, to_y) = destination
    sides = [Direction.EAST if to_x > x else Direction.WEST] * abs(to_x - x)
    sides += [Direction.SOUTH if to_y > y else Direction.NORTH] * abs(to_y - y)
    hops = []
    for side in (*sides, Direction.LOCAL):
        hops.append((source, side))
        source = neighbour(source, side)
    return hops


def receivers(source: Node, rectangle: Rectangle, skip_source: bool = False) -> list[Node]:
    return [node for node in rectangle.nodes() if not (skip_source and node == source)]


def tree(source: Node, rectangle: Rectangle, skip_source: bool = False) -> set[tuple[Node, Direction]]:
    """The outputs that a multicast takes, each once: those of a unicast to each of its receivers."""
    return {hop for node in receivers(source, rectangle, skip_source) for hop in route(source, node)}


def outputs(here: Node, entry: Direction, rectangle: Rectangle, skip_source: bool = False) -> list[Direction]:
    """One router's part of a tree, for a packet that comes in at the port `entry`."""
    (x, y) = here
    (x0, y0, x1, y1) = rectangle
    on_row = entry not in (Direction.NORTH, Direction.SOUTH)
    in_column = x0 <= x <= x1
    wanted = {
        Direction.LOCAL: in_column and y0 <= y <= y1 and not (skip_source and entry == Direction.LOCAL),
        Direction.EAST: on_row and x < x1,
        Direction.WEST: on_row and x > x0,
        Direction.SOUTH: in_column and y < y1,
        Direction.NORTH: in_column and y > y0,
    }
    sides = [side for side, is_wanted in wanted.items() if is_wanted]
    # A packet never turns back, but a node may send to itself.
    return [side for side in sides if side != entry or side == Direction.LOCAL]


def hops(source_xy: ArrayLike, destination_xy: ArrayLike) -> Integers:
    """The links between routers that a packet crosses."""
    return np.abs(np.asarray(destination_xy, np.int64) - np.asarray(source_xy, np.int64)).sum(axis=-1)


def zero_load_latency(source_xy: ArrayLike, destination_xy: ArrayLike, link_delay: int = 0) -> Integers:
    """Cycles from a source's local input to a receiver's local output. For a multicast, a lower bound."""
    return 1 + hops(source_xy, destination_xy) * (1 + link_delay)


class _Packets(NamedTuple):
    sources: Integers
    """2×N: x and y."""
    corners: Integers
    """4×N: x0, y0, x1 and y1."""
    fits: NDArray[np.bool_]
    """Whether the rectangle is well formed and inside the mesh."""
    skips: NDArray[np.bool_]
    """Whether the source is in the rectangle, and gets no copy."""


def _packets(
    columns: int, rows: int, source_xy: ArrayLike, rectangles: ArrayLike, skip_source: ArrayLike
) -> _Packets:
    """Checks the arrays that describe N packets, and transposes them."""
    sources = np.asarray(source_xy, np.int64)
    corners = np.asarray(rectangles, np.int64)
    if sources.shape[1:] != (2,) or corners.shape != (len(sources), 4):
        raise ValueError(f"sources must be N×2 and rectangles N×4, not {sources.shape} and {corners.shape}")
    strays = ((sources < 0) | (sources >= (columns, rows))).any(axis=1)
    if strays.any():
        raise ValueError(f"source {sources[strays][0].tolist()} is outside the {columns}×{rows} mesh")
    low = corners[:, :2]
    high = corners[:, 2:]
    fits = np.logical_and.reduce((low >= 0) & (low <= high) & (high < (columns, rows)), axis=1)
    skips = fits & np.asarray(skip_source, bool) & ((low <= sources) & (sources <= high)).all(axis=1)
    return _Packets(sources.T, corners.T, fits, skips)


def deliveries(
    columns: int, rows: int, source_xy: ArrayLike, rectangles: ArrayLike, skip_source: ArrayLike = False
) -> tuple[Integers, Integers]:
    """The packet index and node number of every copy, sorted by packet and then by node."""
    (x, y), (x0, y0, x1, y1), fits, skips = _packets(columns, rows, source_xy, rectangles, skip_source)
    width = x1 - x0 + 1
    copies = np.where(fits, width * (y1 - y0 + 1), 0)
    packet = np.repeat(np.arange(len(copies)), copies)
    down, across = np.divmod(np.arange(len(packet)) - (np.cumsum(copies) - copies)[packet], width[packet])
    node = (y0 * columns + x0)[packet] + down * columns + across
    kept = node != np.where(skips, y * columns + x, -1)[packet]
    return packet[kept], node[kept]


def _cover_counts(
    columns: int, rows: int, x0: Integers, y0: Integers, x1: Integers, y1: Integers
) -> Integers:
    """How many of the rectangles cover each node. An empty one covers none."""
    real = (x0 <= x1) & (y0 <= y1)
    # A 2D difference array: mark each rectangle's corners, and take prefix sums along both axes.
    steps = np.zeros((rows + 1) * (columns + 1), np.int64)
    for x, y, sign in ((x0, y0, 1), (x1 + 1, y0, -1), (x0, y1 + 1, -1), (x1 + 1, y1 + 1, 1)):
        steps += sign * np.bincount((y * (columns + 1) + x)[real], minlength=len(steps))
    return steps.reshape(rows + 1, columns + 1).cumsum(axis=0).cumsum(axis=1)[:rows, :columns]


def link_loads(
    columns: int, rows: int, source_xy: ArrayLike, rectangles: ArrayLike, skip_source: ArrayLike = False
) -> Integers:
    """The flits that each output sends, indexed by y, x and `Direction`: what the `flits` counters read."""
    sources, corners, fits, skips = _packets(columns, rows, source_xy, rectangles, skip_source)
    (x, y) = sources[:, fits]
    (x0, y0, x1, y1) = corners[:, fits]
    # The routers that send a packet's flit in each direction form a rectangle.
    senders = {
        Direction.LOCAL: (x0, y0, x1, y1),
        Direction.EAST: (x, y, x1 - 1, y),
        Direction.WEST: (x0 + 1, y, x, y),
        Direction.SOUTH: (x0, y, x1, y1 - 1),
        Direction.NORTH: (x0, y0 + 1, x1, y),
    }
    loads = np.stack([_cover_counts(columns, rows, *senders[side]) for side in Direction], axis=-1)
    loads[..., Direction.LOCAL] -= _cover_counts(columns, rows, *sources[:, skips], *sources[:, skips])
    return loads


def delivery_order(
    columns: int, source_xy: ArrayLike, classes: ArrayLike, packet: ArrayLike, node: ArrayLike
) -> tuple[Integers, Integers]:
    """Groups copies by receiver, source and class, and keeps their order within each group.

    That is all the order that the mesh promises. With packets listed as each source sent them, a run is
    right if its arrivals, listed as each node took them, give the same result as `deliveries` does.
    """
    packet = np.asarray(packet, np.int64)
    node = np.asarray(node, np.int64)
    x, y = np.asarray(source_xy, np.int64).T
    order = np.lexsort((np.broadcast_to(classes, x.shape)[packet], (y * columns + x)[packet], node))
    return packet[order], node[order]
