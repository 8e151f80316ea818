"""Computes and loads routing tables that avoid dead parts, by up*/down* routing.

The routers are ranked breadth first from a root. A link towards the root is up, and one away from it is down.
No route takes an up link after a down link, so no cycle of packets can wait for each other. The tables have
two levels: one leads to a die, and the other to a node within it. docs/guides/dead-parts.md has more.
"""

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
from ..golden.noc.tables import LOCAL, NO_ROUTE, SIDES, Tables, prove
from .dead import Layout

_UNREACHED = 1 << 20


def _breadth_first(graph: nx.Graph, root: Node) -> list[Node]:
    """The graph's nodes, by their distance from `root`."""
    hops = nx.single_source_shortest_path_length(graph, root)
    return sorted(hops, key=lambda place: (hops[place], place))


def _rank_routers(layout: Layout) -> dict[Node, list[Node]]:
    """The dies, and each one's routers, in an order in which all but the first have an earlier neighbour."""
    dies = nx.Graph()
    dies.add_nodes_from(layout.by_die)
    dies.add_edges_from((layout.die_of(one), layout.die_of(other)) for one, other in layout.graph.edges)
    ranked = {}
    earlier = set()
    for die in _breadth_first(dies, min(dies, key=sum)):
        places = layout.by_die[die]
        entrances = [place for place in places if not earlier or earlier.intersection(layout.graph[place])]
        ranked[die] = _breadth_first(layout.graph.subgraph(places).copy(), min(entrances, key=sum))
        earlier.update(places)
    return ranked


def _up_down_exits(
    graph: nx.Graph, order: Sequence[Node], goals: Sequence[Sequence[Node]]
) -> NDArray[np.int8]:
    """Each router's exit towards each group of `goals`, which a downward link may enter only at its first.

    A link is downward if it leads later in `order`. A router sends downward if that is enough, so no packet
    turns upward again. Of equally short ways it takes the one along the row.
    """
    rank = {place: number for number, place in enumerate(order)}
    neighbours: list[list[tuple[Direction, int]]] = []
    for place in order:
        adjacent = {side: noc.neighbour(place, side) for side in SIDES}
        live = graph[place]
        neighbours.append(
            [(side, rank[other]) for side, other in adjacent.items() if other in live and other in rank]
        )
    exits = np.full((len(order), len(goals)), NO_ROUTE, np.int8)
    hops = np.full(exits.shape, _UNREACHED)
    for goal, places in enumerate(goals):
        exits[[rank[place] for place in places], goal] = LOCAL
        hops[rank[places[0]], goal] = 0
    # Two sweeps of shortest paths. The first goes from the last router to the first, over downward links. The
    # second goes the other way, and gives an upward link to each router that still has no exit.
    for downward in (True, False):
        for here in range(len(order))[:: -1 if downward else 1]:
            undecided = exits[here] == NO_ROUTE
            for side, there in neighbours[here]:
                if (there > here) == downward:
                    better = undecided & (hops[there] + 1 < hops[here])
                    hops[here, better] = hops[there, better] + 1
                    exits[here, better] = side
        hops[exits == LOCAL] = 0
    return exits


def _last_straight(exits: NDArray[np.int8], onward: Direction) -> NDArray[np.intp]:
    """How far each router of a line goes straight. `exits` is by router, and then by destination."""
    count = len(exits)
    ahead = np.triu(np.ones((count, count), bool), 1)
    straight = np.logical_and.accumulate(((exits == onward) | ~ahead)[::-1])[::-1]
    return np.logical_and.accumulate(straight, axis=1).sum(axis=1) - 1


def _fill_reach(tables: Tables) -> None:
    """Records how far along its row and its column each router can send a multicast without splitting it."""
    rows, columns = tables.reach.shape[:2]
    xs = np.arange(columns)
    ys = np.arange(rows)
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
    columns, rows = layout.mesh
    sizes = layout.sizes
    ranked = _rank_routers(layout)
    tables = Tables(
        dies=np.full((rows, columns, sizes.dies_down + 1, sizes.dies_across), NO_ROUTE, np.int8),
        nodes=np.full((rows, columns, sizes.die_rows, sizes.die_columns), NO_ROUTE, np.int8),
        reach=np.zeros((rows, columns, len(Rectangle._fields)), np.uint8),
    )

    # Within each die, from every router to every other.
    for places in ranked.values():
        x, y = np.transpose(places)
        exits = _up_down_exits(layout.graph, places, [[place] for place in places])
        tables.nodes[y[:, None], x[:, None], y % sizes.die_rows, x % sizes.die_columns] = exits

    # From every router to each die. The host counts as one more die, south of the south-west router.
    order = [place for places in ranked.values() for place in places]
    host_die = (0, layout.dies[1])
    host_router = (0, rows - 1)
    has_host = host_router in layout.graph
    goals = ranked | ({host_die: [host_router]} if has_host else {})
    x, y = np.transpose(order)
    die_x, die_y = np.transpose(list(goals))
    exits = _up_down_exits(layout.graph, order, list(goals.values()))
    tables.dies[y[:, None], x[:, None], die_y, die_x] = exits
    if has_host:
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
