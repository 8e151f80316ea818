"""Describes a system of dies and its dead parts, and finds the routers and links that are left."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...hw.config import TableConfig
from ...hw.noc.topology import Direction, mesh_links
from ..golden.noc.mesh import Node, Rectangle
from ..tools.errors import UsageError

MAX_NAMED = 8
"""The most places that a message lists."""


def _pair(what: str, value: Any) -> Any:
    items = tuple(value) if np.iterable(value) else ()
    if len(items) != 2:
        raise UsageError(f"{what} must be a pair, not {value!r}")
    return items


def _place(what: str, value: Any) -> Node:
    x, y = _pair(what, value)
    if not (isinstance(x, Integral) and isinstance(y, Integral)):
        raise UsageError(f"{what} must be two integers, not {value!r}")
    return int(x), int(y)


def _link(what: str, value: Any) -> tuple[Node, ...]:
    """Its two ends, sorted, so that both ways of writing a link are equal."""
    return tuple(sorted(_place(f"an end of {what}", end) for end in _pair(what, value)))


@dataclass(frozen=True, kw_only=True)
class Dead:
    """Places are (x, y) in the whole system. A dead router takes its core and its links with it."""

    cores: Iterable[Node] = ()
    routers: Iterable[Node] = ()
    links: Iterable[tuple[Node, Node]] = ()
    """Each between two neighbours, and dead both ways."""
    dies: Iterable[Node] = ()
    """By their column and row among the dies."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            what = f"each of the dead {entry.name}"
            given = getattr(self, entry.name)
            if not np.iterable(given):
                raise UsageError(f"the dead {entry.name} must be a list, not {given!r}")
            if entry.name == "links":
                items = {_link(what, item) for item in given}
            else:
                items = {_place(what, item) for item in given}
            object.__setattr__(self, entry.name, tuple(sorted(items)))


class CutOff(UsageError):
    """The dead parts leave some routers with no way to the rest. `parts` are those, in connected groups."""

    def __init__(self, message: str, parts: Iterable[list[Node]] = ()) -> None:
        super().__init__(message)
        self.parts = list(parts)


@dataclass(frozen=True)
class Layout:
    """The live routers and links of a system. `dies` is how many there are across and down."""

    sizes: TableConfig
    dies: tuple[int, int] = (1, 1)
    dead: Dead = Dead()

    def __post_init__(self) -> None:
        object.__setattr__(self, "dies", _place("dies", self.dies))
        if not isinstance(self.dead, Dead):
            raise UsageError(f"dead must be a Dead, not {type(self.dead).__name__}")
        most = self.sizes.dies_across, self.sizes.dies_down
        if not all(1 <= count <= limit for count, limit in zip(self.dies, most, strict=True)):
            raise UsageError(
                f"dies must be from (1, 1) to {most}, dies_across and dies_down, not {self.dies}"
            )
        ends = [end for link in self.dead.links for end in link]
        for what, places, size in (
            ("core", self.dead.cores, self.mesh),
            ("router", self.dead.routers, self.mesh),
            ("link's end", ends, self.mesh),
            ("die", self.dead.dies, self.dies),
        ):
            if outside := [place for place in places if not Rectangle.at(place).fits(*size)]:
                raise UsageError(f"the dead {what} {outside[0]} is outside the {size[0]}×{size[1]} there are")
        for one, other in self.dead.links:
            if abs(one[0] - other[0]) + abs(one[1] - other[1]) != 1:
                raise UsageError(f"no link joins {one} and {other}, which are not neighbours")

    @property
    def mesh(self) -> tuple[int, int]:
        """The whole system's columns and rows of nodes."""
        return self.dies[0] * self.sizes.die_columns, self.dies[1] * self.sizes.die_rows

    @property
    def is_whole(self) -> bool:
        """Whether XY routing will do. A dead core's router still routes."""
        return not (self.dead.routers or self.dead.links or self.dead.dies)

    def die_of(self, place: Node) -> Node:
        return place[0] // self.sizes.die_columns, place[1] // self.sizes.die_rows

    @cached_property
    def by_die(self) -> dict[Node, list[Node]]:
        """The live routers of each die that has any. Both go row by row."""
        routers = set(self.dead.routers)
        dies = set(self.dead.dies)
        groups = {}
        for place in Rectangle(0, 0, self.mesh[0] - 1, self.mesh[1] - 1).nodes():
            if place not in routers and self.die_of(place) not in dies:
                groups.setdefault(self.die_of(place), []).append(place)
        return dict(sorted(groups.items(), key=lambda item: item[0][::-1]))

    @cached_property
    def links(self) -> list[tuple[Node, Direction, Node]]:
        """Each live (sender, its port, receiver)."""
        alive = {place for places in self.by_die.values() for place in places}
        dead = set(self.dead.links)
        return [
            (one, side, other)
            for one, side, other in mesh_links(*self.mesh)
            if one in alive and other in alive and tuple(sorted((one, other))) not in dead
        ]

    @cached_property
    def graph(self) -> nx.Graph:
        graph = nx.Graph()
        graph.add_nodes_from(place for places in self.by_die.values() for place in places)
        graph.add_edges_from((one, other) for one, _, other in self.links)
        return graph

    @property
    def link_map(self) -> NDArray[np.bool_]:
        """Which ports are alive, by y, x and `Direction`, as the golden model's `prove` takes it."""
        alive = np.zeros((*self.mesh[::-1], len(Direction)), bool)
        for (x, y), side, _ in (*self.links, *((place, Direction.LOCAL, place) for place in self.graph)):
            alive[y, x, side] = True
        return alive

    def check_connected(self) -> None:
        """Raises `CutOff` unless every live router can reach every other.

        A table names another die as a whole, so each die must also hold together on its own.
        """
        if not self.by_die:
            raise UsageError("every router is dead")
        graphs = [("the mesh", self.graph)]
        graphs += [(f"die {die}", self.graph.subgraph(places)) for die, places in self.by_die.items()]
        for name, graph in graphs:
            _, *parts = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
            if parts:
                names = list(self._names({place for part in parts for place in part}))
                more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
                listed = ", ".join(names[:MAX_NAMED]) + more
                raise CutOff(f"the dead parts cut off {listed} from the rest of {name}", parts)

    def without(self, routers: Iterable[Node]) -> "Layout":
        """The same system, with those routers dead too."""
        return replace(self, dead=replace(self.dead, routers=[*self.dead.routers, *routers]))

    def _names(self, places: set[Node]) -> Iterator[str]:
        for die, members in self.by_die.items():
            if places.issuperset(members):
                yield f"die {die}"
            else:
                yield from (f"node {place}" for place in members if place in places)
