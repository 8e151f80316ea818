"""Tensix's two one-way tori: their dimension-order routes, and their channel dependency graphs.

Each ring has a dateline at its wrap-round link. A packet that crosses it moves to a second virtual channel
for the rest of that ring, which breaks the ring's cycle of dependencies.

A rectangle is (x0, y0, x1, y1): on each axis, the places met in going from the first corner to the second in
the NoC's direction, wrapping round if need be.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np

from ....hw.noc.topology import Direction
from ....hw.tensix.torus.packet import CLASSES, REQUEST, RESPONSE
from ....hw.tensix.torus.topology import TRAVEL
from ..noc.deadlock import ENDPOINT, Buffer, dependencies
from ..noc.mesh import Node, Rectangle


@dataclass(frozen=True)
class Torus:
    noc: int
    columns: int
    rows: int
    datelines: bool = True

    @property
    def nodes(self) -> list[Node]:
        return [(x, y) for y, x in product(range(self.rows), range(self.columns))]

    def _walk(self, way: Direction, start: int, end: int) -> list[int]:
        """The places on a ring from `start` to `end`, both included."""
        step = sum(way.step)
        size = self.columns if way.step[0] else self.rows
        return ((start + step * np.arange((end - start) * step % size + 1)) % size).tolist()

    def receivers(self, source: Node, rectangle: Rectangle, skip_source: bool = False) -> list[Node]:
        """The nodes that a multicast reaches: none, if a corner is outside the torus."""
        x0, y0, x1, y1 = rectangle
        if max(x0, x1) >= self.columns or max(y0, y1) >= self.rows:
            return []
        across, down = sorted(TRAVEL[self.noc], key=lambda way: not way.step[0])
        covered = product(self._walk(across, x0, x1), self._walk(down, y0, y1))
        return [node for node in covered if not (skip_source and node == source)]

    def path(self, source: Node, destination: Node, kind: int = REQUEST) -> list[Buffer]:
        """The buffers that a unicast of class `kind` passes, from its local input to its receiver."""
        buffers = [Buffer(source, Direction.LOCAL, kind)]
        for way in TRAVEL[self.noc]:
            axis = int(not way.step[0])
            node = list(buffers[-1].node)
            crossed = False
            for place in self._walk(way, node[axis], destination[axis])[1:]:
                crossed |= self.datelines and place != node[axis] + sum(way.step)
                node[axis] = place
                buffers.append(Buffer(tuple(node), way.opposite, kind + len(CLASSES) * crossed))
        return [*buffers, Buffer(destination, ENDPOINT, kind)]

    def hops(self, source: Node, destination: Node) -> int:
        return len(self.path(source, destination)) - 2

    def tree(
        self, source: Node, rectangle: Rectangle, kind: int = REQUEST, skip_source: bool = False
    ) -> dict[Buffer, list[Buffer]]:
        """Where each buffer sends a multicast on to. It reaches each receiver as a unicast would."""
        forks: dict[Buffer, dict[Buffer, None]] = {}
        for receiver in self.receivers(source, rectangle, skip_source):
            for buffer, following in nx.utils.pairwise(self.path(source, receiver, kind)):
                forks.setdefault(buffer, {})[following] = None
        return {buffer: list(following) for buffer, following in forks.items()}

    def dependencies(
        self, rectangles: Iterable[Rectangle], answered_in: Mapping[int, int] | None = None
    ) -> nx.DiGraph:
        """The dependency graph when every node sends to each rectangle.

        `answered_in` maps each class of requests to the class of its responses.
        """
        answered_in = answered_in or {REQUEST: RESPONSE}
        kinds = {*answered_in, *answered_in.values()}
        trees = [self.tree(*packet) for packet in product(self.nodes, rectangles, kinds)]
        return dependencies(
            [(next(iter(tree)), number) for number, tree in enumerate(trees)],
            lambda buffer, number: trees[number].get(buffer, ()),
            [
                (Buffer(node, ENDPOINT, request), Buffer(node, Direction.LOCAL, response))
                for node, (request, response) in product(self.nodes, answered_in.items())
            ],
        )
