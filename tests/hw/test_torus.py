"""Tensix's tori: the model, its freedom from deadlock, and the routers against it."""

from itertools import product

import pytest

from dojix.hw.config import TensixNocConfig
from dojix.hw.noc.topology import Direction
from dojix.sim.golden.noc.deadlock import ENDPOINT, DeadlockError, check
from dojix.sim.golden.noc.mesh import Rectangle
from dojix.sim.golden.tensix.torus import Torus
from dojix.tb.harness import runner


def every_rectangle(torus):
    return [Rectangle(*start, *end) for start, end in product(torus.nodes, repeat=2)]


def test_noc_0_goes_right_then_down_and_noc_1_up_then_left():
    assert [b.node for b in Torus(0, 4, 3).path((3, 0), (1, 1))[:-1]] == [(3, 0), (0, 0), (1, 0), (1, 1)]
    assert [b.node for b in Torus(1, 4, 3).path((0, 0), (3, 1))[:-1]] == [(0, 0), (0, 2), (0, 1), (3, 1)]


def test_a_flit_changes_channel_at_the_dateline_and_back_as_it_turns():
    assert [b.channel for b in Torus(0, 4, 3).path((2, 0), (1, 1), 1)] == [1, 1, 3, 3, 1, 1]


def test_noc_1_covers_the_same_nodes_with_the_corners_swapped():
    forward = Torus(0, 5, 4).receivers((0, 0), Rectangle(1, 1, 3, 2))
    assert sorted(Torus(1, 5, 4).receivers((0, 0), Rectangle(3, 2, 1, 1))) == sorted(forward)
    assert len(forward) == 6 != len(Torus(1, 5, 4).receivers((0, 0), Rectangle(1, 1, 3, 2)))


@pytest.mark.parametrize("noc", [0, 1])
@pytest.mark.parametrize("size", [(1, 1), (1, 5), (4, 3)])
def test_no_deadlock_with_every_multicast_and_responses(noc, size):
    torus = Torus(noc, *size)
    graph = torus.dependencies(every_rectangle(torus))
    check(graph)
    assert any(a.port == ENDPOINT and b.port == Direction.LOCAL for a, b in graph.edges), "no responses"


@pytest.mark.parametrize("noc", [0, 1])
def test_no_deadlock_on_the_blackhole_grid(noc):
    # A broadcast's tree holds the path to every node, and so the tree of every other packet from its source.
    torus = Torus(noc, 17, 12)
    broadcast = Rectangle(16, 11, 0, 0) if noc else Rectangle(0, 0, 16, 11)
    assert len(torus.receivers((0, 0), broadcast)) == 17 * 12
    check(torus.dependencies([broadcast]))


@pytest.mark.parametrize("noc", [0, 1])
def test_the_datelines_and_the_response_class_are_both_needed(noc):
    torus = Torus(noc, 4, 3)
    with pytest.raises(DeadlockError):
        check(Torus(noc, 4, 3, datelines=False).dependencies(every_rectangle(torus)))
    with pytest.raises(DeadlockError):
        check(torus.dependencies(every_rectangle(torus), answered_in={0: 0}))


@pytest.mark.parametrize("hop_cycles", [9, pytest.param(1, marks=pytest.mark.soak)])
def test_the_routers_use_the_links_and_channels_of_the_model(tmp_path, hop_cycles):
    config = TensixNocConfig(hop_cycles=hop_cycles)
    outcome = runner.simulate("tensix_noc", config, module="dojix.tb.tensix.torus.routers", folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)
