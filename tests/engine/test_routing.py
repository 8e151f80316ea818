"""Routing round dead parts: the tables, their proof, and packets through the RTL."""

from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest

from dojix.hw.noc.topology import Direction
from dojix.sim.golden.noc import mesh as noc
from dojix.sim.golden.noc.deadlock import DeadlockError
from dojix.sim.golden.noc.mesh import Rectangle
from dojix.sim.golden.noc.tables import NO_ROUTE, UnroutableError, dependencies, prove
from dojix.sim.routing.dead import CutOff, Dead, Layout
from dojix.sim.routing.tables import routing_tables
from dojix.sim.tools.errors import UsageError
from dojix.tb.benchmarks.workloads.dead_maps import NARROW, all_pairs, connected_parts, random_map

SMALL = replace(NARROW, die_columns=4, die_rows=3, dies_across=3, dies_down=3)
LOCAL, EAST, WEST, SOUTH, NORTH = Direction


def damaged(seed, dies=(3, 2)):
    return connected_parts(random_map(Layout(SMALL, dies), 0.08, np.random.default_rng(seed)))[0]


@pytest.mark.parametrize("seed", range(6))
def test_walking_every_route_gives_the_proofs_graph(seed):
    layout = damaged(seed)
    tables, walked = routing_tables(layout), set()
    host = [(0, layout.mesh[1])] * ((0, layout.mesh[1] - 1) in layout.graph)
    for source, target in product(layout.graph, [*layout.graph, *host]):
        hops = tables.route(source, target)
        places = [place for place, _ in hops]
        assert noc.neighbour(*hops[-1]) == target
        assert nx.is_path(layout.graph, places)
        buffers = [(noc.neighbour(place, side), side.opposite, 0) for place, side in hops if side != LOCAL]
        walked |= set(nx.utils.pairwise(buffers))
    assert walked == set(dependencies(tables, layout.link_map).edges)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(walked))


@pytest.mark.parametrize("seed", range(6))
def test_a_multicast_goes_whole_exactly_as_far_as_its_unicasts_go_straight(seed):
    layout = damaged(seed)
    tables = routing_tables(layout)
    for source, side in product(layout.graph, (EAST, WEST, SOUTH, NORTH)):
        target, straight = source, True
        while Rectangle.at(target := noc.neighbour(target, side)).fits(*layout.mesh):
            straight &= tables.route(source, target) == noc.route(source, target)
            assert (
                tables.is_single_packet(source, Rectangle(*min(source, target), *max(source, target)))
                == straight
            )


def test_with_nothing_dead_every_route_in_a_die_is_shortest():
    layout = Layout(SMALL)
    tables = routing_tables(layout)
    for source, target in product(layout.graph, repeat=2):
        assert len(tables.route(source, target)) == 1 + noc.hops(source, target)


def test_the_proof_finds_a_cycle():
    layout = Layout(replace(SMALL, die_columns=2, die_rows=2))
    tables = routing_tables(layout)
    for (x, y), side in {(0, 0): EAST, (1, 0): SOUTH, (1, 1): WEST, (0, 1): NORTH}.items():
        tables.nodes[y, x, 1 - y, 1 - x] = side
    with pytest.raises(DeadlockError, match="can wait for each other"):
        prove(tables, layout.link_map)


@pytest.mark.parametrize("entry", [NO_ROUTE, LOCAL, EAST, NORTH])
def test_the_proof_finds_a_packet_that_would_be_lost(entry):
    layout = Layout(SMALL, dead=Dead(links=[((1, 0), (2, 0))]))
    tables = routing_tables(layout)
    tables.nodes[0, 1, 2, 3] = entry
    with pytest.raises(UnroutableError, match=r"\(1, 0\) has no way to \(3, 2\)"):
        prove(tables, layout.link_map)


@pytest.mark.parametrize(
    ("dead", "message"),
    [
        (Dead(routers=[(1, 0), (0, 1)]), r"cut off node \(0, 0\) from the rest of the mesh"),
        (Dead(dies=[(1, 0), (0, 1)]), r"cut off die \(0, 0\) from the rest of the mesh"),
        (
            Dead(links=[((3, 1), (3, 2)), ((3, 2), (2, 2))]),
            r"cut off node \(3, 2\) from the rest of die \(0, 0\)",
        ),
        (Dead(routers=[(2, y) for y in range(9)]), r"cut off node \(0, 0\), .* and 10 more from"),
    ],
)
def test_a_map_that_cuts_the_mesh_is_refused_by_name(dead, message):
    with pytest.raises(CutOff, match=message):
        routing_tables(Layout(SMALL, (3, 3), dead))


@pytest.mark.parametrize(
    ("dies", "dead", "message"),
    [
        ((4, 1), {}, "dies must be from"),
        (3, {}, "dies must be a pair"),
        ((1, 1), {"cores": [(4, 0)]}, r"core \(4, 0\) is outside the 4×3"),
        ((1, 1), {"cores": (1, 2)}, "each of the dead cores must be a pair"),
        ((1, 1), {"routers": [(0.5, 1)]}, "two integers"),
        ((1, 1), {"dies": [(0, 1)]}, r"die \(0, 1\) is outside"),
        ((1, 1), {"dies": [(0, 0)]}, "every router is dead"),
        ((1, 1), {"links": [((0, 0), (1, 1))]}, "not neighbours"),
        ((1, 1), {"links": 3}, "must be a list"),
    ],
)
def test_a_wrong_map_is_refused(dies, dead, message):
    with pytest.raises(UsageError, match=message):
        routing_tables(Layout(SMALL, dies, Dead(**dead)))


def test_in_the_rtl_every_connected_pair_gets_through_on_100_maps():
    rng, cut = np.random.default_rng(0), 0
    for number in range(100):
        parts = connected_parts(layout := random_map(Layout(SMALL, (2, 2)), (number % 10 + 3) / 100, rng))
        cut += parts != [layout]
        assert all(0.01 < all_pairs(SMALL, part, rng) <= 1 for part in parts)
    assert cut > 3
