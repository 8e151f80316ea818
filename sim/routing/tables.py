"""Computes and loads routing tables that avoid dead parts. docs/guides/dead-parts.md gives the method."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ...hw.noc.table.lookup import ENTRY_BITS, MODE, Part
from ...hw.noc.topology import Direction
from ..engine.native import Engine
from ..golden.noc import mesh as noc
from ..golden.noc.mesh import Node, Rectangle
from ..golden.noc.tables import LOCAL, NO_WAY, SIDES, Tables, prove
from .dead import Layout

_FAR = 1 << 20


def _outward(graph: nx.Graph, root: Node) -> list[Node]:
    hops = nx.single_source_shortest_path_length(graph, root)
    return sorted(hops, key=lambda place: (hops[place], place))


def _ranked(layout: Layout) -> dict[Node, list[Node]]:
    """The dies, and each one's routers, in an order in which all but the first have an earlier neighbour."""
    dies = nx.Graph()
    dies.add_nodes_from(layout.by_die)
    dies.add_edges_from((layout.die_of(one), layout.die_of(other)) for one, other in layout.graph.edges)
    ranked, earlier = {}, set()
    for die in _outward(dies, min(dies, key=sum)):
        places = layout.by_die[die]
        doors = [place for place in places if not earlier or earlier.intersection(layout.graph[place])]
        ranked[die] = _outward(layout.graph.subgraph(places).copy(), min(doors, key=sum))
        earlier.update(places)
    return ranked


def _up_then_down(
    graph: nx.Graph, order: Sequence[Node], goals: Sequence[Sequence[Node]]
) -> NDArray[np.int8]:
    """Each router's exit towards each group of `goals`, which a downward link may enter only at its first.

    A link is downward if it leads later in `order`. A router sends downward if that is enough, so no packet
    turns upward again. Of equally short ways it takes the one along the row.
    """
    rank = {place: number for number, place in enumerate(order)}
    ways = [
        [
            (side, rank[there])
            for side in SIDES
            if (there := noc.neighbour(here, side)) in near and there in rank
        ]
        for here, near in ((place, graph[place]) for place in order)
    ]
    exits = np.full((len(order), len(goals)), NO_WAY, np.int8)
    hops = np.full(exits.shape, _FAR)
    for goal, places in enumerate(goals):
        exits[[rank[place] for place in places], goal] = LOCAL
        hops[rank[places[0]], goal] = 0
    for downward in (True, False):
        for here in range(len(order))[:: -1 if downward else 1]:
            undecided = exits[here] == NO_WAY
            for side, there in ways[here]:
                if (there > here) == downward:
                    better = undecided & (hops[there] + 1 < hops[here])
                    hops[here, better], exits[here, better] = hops[there, better] + 1, side
        hops[exits == LOCAL] = 0
    return exits


def _last_straight(exits: NDArray[np.int8], onward: Direction) -> NDArray[np.intp]:
    """How far each router of a line goes straight. `exits` is by router, and then by destination."""
    count = len(exits)
    ahead = np.triu(np.ones((count, count), bool), 1)
    straight = np.logical_and.accumulate(((exits == onward) | ~ahead)[::-1])[::-1]
    return np.logical_and.accumulate(straight, axis=1).sum(axis=1) - 1


def _fill_reach(tables: Tables) -> None:
    rows, columns = tables.reach.shape[:2]
    xs, ys = np.arange(columns), np.arange(rows)
    for y in ys:
        exits = tables.exits(xs[:, None], y, xs, y)
        tables.reach[y, :, 0] = columns - 1 - _last_straight(exits[::-1, ::-1], Direction.WEST)[::-1]
        tables.reach[y, :, 2] = _last_straight(exits, Direction.EAST)
    for x in xs:
        exits = tables.exits(x, ys[:, None], x, ys)
        tables.reach[:, x, 1] = rows - 1 - _last_straight(exits[::-1, ::-1], Direction.NORTH)[::-1]
        tables.reach[:, x, 3] = _last_straight(exits, Direction.SOUTH)


def routing_tables(layout: Layout) -> Tables:
    """Tables that are proved to deliver every packet. Raises `CutOff` if there can be none."""
    layout.check_connected()
    (columns, rows), sizes, ranked = layout.mesh, layout.sizes, _ranked(layout)
    tables = Tables(
        dies=np.full((rows, columns, sizes.dies_down + 1, sizes.dies_across), NO_WAY, np.int8),
        nodes=np.full((rows, columns, sizes.die_rows, sizes.die_columns), NO_WAY, np.int8),
        reach=np.zeros((rows, columns, len(Rectangle._fields)), np.uint8),
    )
    for places in ranked.values():
        x, y = np.transpose(places)
        exits = _up_then_down(layout.graph, places, [[place] for place in places])
        tables.nodes[y[:, None], x[:, None], y % sizes.die_rows, x % sizes.die_columns] = exits

    order, host_die, by_host = (
        [p for places in ranked.values() for p in places],
        (0, layout.dies[1]),
        (0, rows - 1),
    )
    goals = ranked | ({host_die: [by_host]} if by_host in layout.graph else {})
    (x, y), (die_x, die_y) = np.transpose(order), np.transpose(list(goals))
    tables.dies[y[:, None], x[:, None], die_y, die_x] = _up_then_down(
        layout.graph, order, list(goals.values())
    )
    if host_die in goals:
        tables.dies[rows - 1, 0, host_die[1], 0] = Direction.SOUTH
    _fill_reach(tables)
    prove(tables, layout.link_map)
    return tables


def table_writes(tables: Tables, place: Node) -> Iterator[dict[str, Any]]:
    """The beats of one router's `table` port. The last enables it."""
    for part, rows in ((Part.NODES, tables.nodes), (Part.DIES, tables.dies)):
        for row, entries in enumerate(rows[place[::-1]].tolist()):
            word = sum(entry + 1 << ENTRY_BITS * column for column, entry in enumerate(entries))
            yield {"part": part.value, "row": row, "word": word}
    reach = dict(zip(Rectangle._fields, tables.reach[place[::-1]].tolist(), strict=True))
    yield {"part": Part.MODE.value, "row": 0, "word": MODE.const({"reach": reach, "enabled": 1}).as_bits()}


def load_tables(engine: Engine, routers: Mapping[Node, int], tables: Tables) -> None:
    """Through the `table` ports of those nodes of the engine, all at once, a row a cycle."""
    for beats in zip(*(table_writes(tables, place) for place in routers), strict=True):
        for node, beat in zip(routers.values(), beats, strict=True):
            for field, value in (beat | {"valid": 1}).items():
                engine.set(node, f"table_{field}", value)
        engine.run(1)
    for node in routers.values():
        engine.set(node, "table_valid", 0)
    engine.run_until_idle(1)
