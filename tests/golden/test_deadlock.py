"""The channel-dependency check accepts the mesh, and rejects networks that are known to deadlock."""

from itertools import pairwise, product

import pytest

from dojix.hw.noc.topology import Direction
from dojix.sim.golden.noc import deadlock
from dojix.sim.golden.noc import mesh as noc
from dojix.sim.golden.noc.deadlock import ENDPOINT, Buffer, DeadlockError, every_rectangle, mesh_dependencies
from dojix.sim.golden.noc.mesh import Rectangle

SEPARATE = {0: 1}


def cycle_of(graph):
    with pytest.raises(DeadlockError) as raised:
        deadlock.check(graph)
    cycle = raised.value.cycle
    assert all(graph.has_edge(*edge) for edge in pairwise([*cycle, cycle[0]]))
    assert " -> ".join(map(str, cycle)) in str(raised.value)
    return cycle


def unicasts(columns, rows):
    return [Rectangle.at(node) for node in product(range(columns), range(rows))]


@pytest.mark.parametrize(("columns", "rows"), [(1, 1), (1, 5), (2, 2), (5, 4)])
def test_an_xy_mesh_is_accepted_with_every_rectangle(columns, rows):
    graph = mesh_dependencies(columns, rows, every_rectangle(columns, rows), SEPARATE)
    deadlock.check(graph)
    assert graph.has_edge(Buffer((0, 0), ENDPOINT, 0), Buffer((0, 0), Direction.LOCAL, 1))
    # A broadcast alone takes every turn, which the larger mesh below relies on.
    broadcast = mesh_dependencies(columns, rows, [Rectangle(0, 0, columns - 1, rows - 1)], SEPARATE)
    assert set(broadcast.edges) == set(graph.edges)


def test_an_18_by_20_mesh_is_accepted():
    graph = mesh_dependencies(18, 20, [Rectangle(0, 0, 17, 19), *unicasts(18, 20)], SEPARATE)
    deadlock.check(graph)
    assert len(graph) == 2 * (2 * 18 * 20 + 2 * 17 * 20 + 2 * 18 * 19)
    assert graph.out_degree(Buffer((9, 9), Direction.WEST, 0)) == 4


def test_requests_and_responses_that_share_a_class_are_rejected():
    deadlock.check(mesh_dependencies(2, 1, unicasts(2, 1), {}))
    assert ENDPOINT in [buffer.port for buffer in cycle_of(mesh_dependencies(2, 1, unicasts(2, 1), {0: 0}))]


def test_a_multicast_that_forks_against_dimension_order_is_rejected():
    mirror = dict(zip(Direction, map(Direction, (0, 3, 4, 1, 2)), strict=True))

    def columns_first(buffer, rectangle):
        (x, y), port, channel = buffer
        if port == ENDPOINT or len(rectangle.nodes()) == 1:
            return deadlock.xy_routing(buffer, rectangle)
        x0, y0, x1, y1 = rectangle
        sides = noc.outputs((y, x), mirror[port], Rectangle(y0, x0, y1, x1))
        return [deadlock.next_buffer((x, y), mirror[side], channel) for side in sides]

    broadcast = Rectangle(0, 0, 1, 1)
    for alone in (unicasts(2, 2), [broadcast]):
        deadlock.check(mesh_dependencies(2, 2, alone, SEPARATE, columns_first))
    cycle = cycle_of(mesh_dependencies(2, 2, [*unicasts(2, 2), broadcast], SEPARATE, columns_first))
    assert sorted(buffer.node for buffer in cycle) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def ring(size, dateline):
    def routing(buffer, destination):
        if buffer.node == destination:
            return []
        ahead = (buffer.node + 1) % size
        return [Buffer(ahead, "ring", 1 if dateline and ahead == 0 else buffer.channel)]

    return deadlock.dependencies(product([Buffer(n, "local", 0) for n in range(size)], range(size)), routing)


def test_a_ring_with_no_dateline_is_rejected():
    assert sorted(cycle_of(ring(5, dateline=False))) == [Buffer(node, "ring", 0) for node in range(5)]


def test_a_ring_with_a_dateline_is_accepted():
    graph = ring(5, dateline=True)
    deadlock.check(graph)
    assert graph.has_edge(Buffer(4, "ring", 0), Buffer(0, "ring", 1))


def test_a_rectangle_outside_the_mesh_is_refused():
    with pytest.raises(ValueError, match="outside the 2×2 mesh"):
        mesh_dependencies(2, 2, [Rectangle(0, 0, 2, 0)], SEPARATE)
