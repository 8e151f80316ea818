"""The mesh's golden model: against worked examples, and its separate descriptions against each other."""

from itertools import product

import numpy as np
import pytest

from dojix.hw.noc.topology import Direction
from dojix.sim.golden.noc import mesh as noc
from dojix.sim.golden.noc.deadlock import every_rectangle
from dojix.sim.golden.noc.mesh import Rectangle

LOCAL, EAST, WEST, SOUTH, NORTH = Direction
SHAPES = [(1, 1), (1, 4), (4, 1), (4, 3)]


def every_packet(columns, rows):
    sources = Rectangle(0, 0, columns - 1, rows - 1).nodes()
    return list(product(sources, every_rectangle(columns, rows), (False, True)))


def test_a_unicast_goes_along_its_row_first():
    assert noc.route((2, 0), (1, 2)) == [((2, 0), WEST), ((1, 0), SOUTH), ((1, 1), SOUTH), ((1, 2), LOCAL)]
    assert noc.route((0, 1), (1, 0)) == [((0, 1), EAST), ((1, 1), NORTH), ((1, 0), LOCAL)]
    assert noc.route((3, 3), (3, 3)) == [((3, 3), LOCAL)]


def test_a_multicast_forks_at_each_column():
    assert noc.tree((0, 1), Rectangle(0, 0, 1, 1), skip_source=True) == {
        ((0, 1), EAST),
        ((0, 1), NORTH),
        ((0, 0), LOCAL),
        ((1, 1), LOCAL),
        ((1, 1), NORTH),
        ((1, 0), LOCAL),
    }


@pytest.mark.parametrize(("columns", "rows"), SHAPES)
def test_the_routers_decisions_add_up_to_the_tree_and_take_no_link_twice(columns, rows):
    for source, rectangle, skip in every_packet(columns, rows):
        taken, frontier = [], [(source, LOCAL)]
        while frontier:
            node, entry = frontier.pop()
            for side in noc.outputs(node, entry, rectangle, skip):
                taken.append((node, side))
                frontier += [(noc.neighbour(node, side), side.opposite)] * (side != LOCAL)
        assert sorted(taken) == sorted(noc.tree(source, rectangle, skip))


@pytest.mark.parametrize(("columns", "rows"), SHAPES)
def test_the_vectorised_deliveries_and_loads_are_those_of_the_trees(columns, rows):
    packets = every_packet(columns, rows)
    packets = [packets[index] for index in np.random.default_rng(1).integers(len(packets), size=500)]
    copies, loads = [], np.zeros((rows, columns, 5), int)
    for index, packet in enumerate(packets):
        copies += [(index, y * columns + x) for x, y in noc.receivers(*packet)]
        for (x, y), side in noc.tree(*packet):
            loads[y, x, side] += 1
    arrays = [np.array(column, np.uint8) for column in zip(*packets, strict=True)]
    assert list(zip(*noc.deliveries(columns, rows, *arrays), strict=True)) == copies
    assert np.array_equal(noc.link_loads(columns, rows, *arrays), loads)


@pytest.mark.parametrize("rectangle", [(0, 0, 4, 0), (0, 0, 0, 3), (2, 0, 1, 0), (0, 2, 0, 1), (3, 2, 0, 0)])
def test_a_rectangle_that_does_not_fit_goes_nowhere(rectangle):
    assert not Rectangle(*rectangle).fits(4, 3)
    assert noc.deliveries(4, 3, [(0, 0)], [rectangle], True)[0].size == 0
    assert not noc.link_loads(4, 3, [(0, 0)], [rectangle], True).any()


def test_zero_load_latency_counts_links():
    assert noc.zero_load_latency([(0, 0), (5, 1)], [(0, 0), (2, 3)]).tolist() == [1, 6]
    assert noc.zero_load_latency(np.uint8([5, 1]), np.uint8([2, 3]), link_delay=2) == 16


@pytest.mark.parametrize(
    ("arrivals", "legal"),
    [
        ([0, 1, 2, 3], True),
        ([3, 2, 0, 1], True),
        ([1, 0, 2, 3], False),
        ([0, 1, 2], False),
        ([0, 1, 2, 3, 3], False),
    ],
)
def test_order_binds_only_one_source_and_class(arrivals, legal):
    sources, classes = [(0, 0), (0, 0), (0, 0), (1, 0)], [0, 0, 1, 0]
    expected = noc.delivery_order(2, sources, classes, *noc.deliveries(2, 2, sources, [(1, 1, 1, 1)] * 4))
    seen = noc.delivery_order(2, sources, classes, arrivals, [3] * len(arrivals))
    assert np.array_equal(seen, expected) == legal


def test_bad_packets_are_refused():
    with pytest.raises(ValueError, match=r"source \[4, 0\] is outside the 4×3 mesh"):
        noc.deliveries(4, 3, [(4, 0)], [(0, 0, 0, 0)])
    with pytest.raises(ValueError, match="rectangles N×4"):
        noc.link_loads(4, 3, [(0, 0)], [(0, 0)])
