"""Proves a network free of deadlock, by showing that its channel dependency graph has no cycle.

This is Dally and Seitz's condition. Edges from requests to their responses cover protocol deadlock too.

It holds for any topology whose packets take one slot each, and whose multicast branches leave
independently, so that a branch holds nothing while its siblings wait.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple, TypeVar

import networkx as nx

from ....hw.noc.topology import Direction
from . import mesh as noc
from .mesh import Rectangle

Destination = TypeVar("Destination", bound=Hashable)

ENDPOINT = "node"
"""The port of the buffer in which a node takes packets from its router."""


class Buffer(NamedTuple):
    """The slots of one channel at one input of a router. Nodes and ports may be anything hashable."""

    node: Any
    port: Any
    channel: int

    def __str__(self) -> str:
        return f"{self.node} {getattr(self.port, 'label', self.port)} channel {self.channel}"


class DeadlockError(Exception):
    """Each buffer of `cycle` can be full of packets that wait for the next, and the last for the first."""

    def __init__(self, cycle: list[Buffer]) -> None:
        super().__init__(
            f"these buffers can wait for each other: {' -> '.join(map(str, [*cycle, cycle[0]]))}"
        )
        self.cycle = cycle


def dependencies(
    packets: Iterable[tuple[Buffer, Destination]],
    routing: Callable[[Buffer, Destination], Iterable[Buffer]],
    responses: Iterable[tuple[Buffer, Buffer]] = (),
) -> nx.DiGraph:
    """Builds the channel dependency graph: an edge leads from a buffer to each that its packets may wait for.

    `packets` gives where each possible packet enters, and where it is bound. `routing` gives the buffers
    that it needs next: several at a fork, or none at its end. `responses` pairs each buffer that holds
    requests at their destination with the one that their responses enter.
    """
    entries: dict[Destination, set[Buffer]] = defaultdict(set)
    for buffer, destination in packets:
        entries[destination].add(buffer)
    edges = dict.fromkeys(responses)
    for destination, reached in entries.items():
        frontier = list(reached)
        while frontier:
            buffer = frontier.pop()
            for needed in routing(buffer, destination):
                edges[buffer, needed] = None
                if needed not in reached:
                    reached.add(needed)
                    frontier.append(needed)
    graph = nx.DiGraph()
    graph.add_edges_from(edges)
    return graph


def check(graph: nx.DiGraph) -> None:
    """Raises `DeadlockError` if the graph has a cycle."""
    if not nx.is_directed_acyclic_graph(graph):
        raise DeadlockError([edge[0] for edge in nx.find_cycle(graph)])


def xy_routing(buffer: Buffer, rectangle: Rectangle) -> list[Buffer]:
    """The buffers that a packet in `buffer` goes to next, under dimension-order routing."""
    node, port, channel = buffer
    if port == ENDPOINT:
        return []
    return [next_buffer(node, side, channel) for side in noc.outputs(node, port, rectangle)]


def next_buffer(node: noc.Node, side: Direction, channel: int) -> Buffer:
    """Where an output of a mesh's router leads."""
    if side == Direction.LOCAL:
        return Buffer(node, ENDPOINT, channel)
    return Buffer(noc.neighbour(node, side), side.opposite, channel)


def every_rectangle(columns: int, rows: int) -> list[Rectangle]:
    spans = (combinations_with_replacement(range(size), 2) for size in (columns, rows))
    return [Rectangle(x0, y0, x1, y1) for (x0, x1), (y0, y1) in product(*spans)]


def mesh_dependencies(
    columns: int,
    rows: int,
    rectangles: Iterable[Rectangle],
    answered_in: Mapping[int, int],
    routing: Callable[[Buffer, Rectangle], Iterable[Buffer]] = xy_routing,
) -> nx.DiGraph:
    """The dependency graph of a mesh in which every node sends to each rectangle.

    `answered_in` maps each class of requests to the class of its responses.
    """
    rectangles = list(rectangles)
    nodes = Rectangle(0, 0, columns - 1, rows - 1).nodes()
    strays = [rectangle for rectangle in rectangles if not rectangle.fits(columns, rows)]
    if strays:
        raise ValueError(f"{strays[0]} is outside the {columns}×{rows} mesh")
    classes = {*answered_in, *answered_in.values()} or {0}
    entries = [Buffer(node, Direction.LOCAL, channel) for node in nodes for channel in classes]
    responses = [
        (Buffer(node, ENDPOINT, request), Buffer(node, Direction.LOCAL, response))
        for node in nodes
        for request, response in answered_in.items()
    ]
    return dependencies(product(entries, rectangles), routing, responses)
