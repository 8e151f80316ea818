"""Programs and kernels on systems of tiny dies, whole and damaged."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dojix.hw.config import PRESETS
from dojix.sim import d1
from dojix.sim.d1.kernels import placed_matmul
from dojix.sim.d1.system.reduction_tree import worker_records
from dojix.sim.golden import rows
from dojix.sim.golden.all_reduce import tree, tree_all_reduce
from dojix.sim.golden.matmul import matmul
from dojix.sim.golden.noc.mesh import Rectangle

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
TINY = d1.DieConfig(**PRESETS["tiny"][d1.DieConfig])
KERNELS = Path(__file__).parents[1] / "fixtures/programs/system.c"
MAPS = {
    "whole": d1.Dead(),
    "cores": d1.Dead(cores=[(0, 0), (2, 2), (3, 2), (4, 5)]),
    "centre": d1.Dead(dies=[(1, 1)]),
    "mixed": d1.Dead(cores=[(5, 0)], routers=[(0, 0), (4, 4)], links=[((1, 2), (2, 2)), ((2, 0), (3, 0))]),
}


@pytest.fixture(params=MAPS)
def system(request):
    with d1.System((3, 3), TINY, dead=MAPS[request.param]) as system:
        yield system


def test_a_die_has_354_nodes_and_a_tile_8850():
    assert [len(d1.System(dies).nodes) for dies in ((1, 1), (5, 5))] == [354, 8850]


@pytest.mark.parametrize("count", [1, 2, 3, 4, 77, 354])
def test_the_reduction_tree_is_the_one_that_the_model_sums_along(count):
    records = worker_records([divmod(number, 20) for number in range(count)])
    children = {
        number: [20 * x + y for x, y in record["family"][1 : 1 + record["children"]].tolist()]
        for number, record in enumerate(records)
    }
    assert children == tree(count)


@pytest.mark.parametrize("count", [1, 16, 513, 2500])
def test_an_all_reduce_gives_every_node_the_models_bits(system, count):
    parts = np.random.default_rng(count).standard_normal((len(system.nodes), count), np.float32)
    sums, _ = system.all_reduce(parts)
    assert (sums == tree_all_reduce(parts)).all()
    assert np.allclose(sums[0], parts.sum(axis=0), atol=1e-4)


def test_all_reduces_follow_each_other_with_no_barrier(system):
    parts, data = np.random.default_rng(0).random((len(system.nodes), 1600), np.float32), system.empty(1600)
    data.write_each(parts)
    system.run(KERNELS, data, 1600, function="sum_again")
    for _ in range(3):
        parts[:] = tree_all_reduce(parts)
    assert (data.read_each() == parts).all()


@pytest.mark.parametrize(
    ("shape", "format"),
    [((1, 1, 1), "bfloat16"), ((150, 70, 131), "bfloat16"), ((40, 130, 290), "cfloat8_143")],
)
def test_a_product_on_the_nodes_that_are_left(system, shape, format):
    (m, k, n), rng = shape, np.random.default_rng(0)
    a, b = rng.standard_normal((m, k)), rng.standard_normal((k, n))
    c, _ = system.matmul(a, b, format=format)
    assert c.tobytes() == matmul(a, b, format=format).tobytes()


def test_on_a_die_every_node_has_the_same_work():
    blocks = placed_matmul.place_blocks(d1.System().nodes, 118, 108)
    assert {len(down) * len(across) for down, across in blocks.values()} == {36}


def test_a_product_that_does_not_fit_is_refused():
    with pytest.raises(d1.DeviceError, match=r"needs [\d,]+ bytes of SRAM"):
        d1.System((1, 1), TINY).matmul(np.ones((16, 1024)), np.ones((1024, 16)))


def test_rows_are_dealt_to_the_nodes_that_are_left(system):
    x = np.random.default_rng(0).standard_normal((40, 20), np.float32)
    assert system.softmax(x)[0].tobytes() == rows.softmax(x).tobytes()


@pytest.mark.parametrize("corners", [(0, 0, 5, 5), (0, 2, 5, 2), (4, 0, 4, 3), (3, 0, 5, 1)])
def test_a_multicast_reaches_each_live_node_once_and_before_a_later_push(system, corners):
    nodes, covered = system.nodes, Rectangle(*corners).nodes()
    slots, own = system.empty(len(nodes), np.int64), system.empty(3, np.int64)
    last = [node for node in nodes if node in covered][-1]
    run = system.run(KERNELS, slots, own, *corners, np.array(last, np.uint8), function="spread")
    for number, node in enumerate(nodes):
        senders = np.arange(1, len(nodes) + 1)
        expected = -senders if node == last else senders * (node in covered) * (senders != number + 1)
        assert slots.read(node).tolist() == expected.tolist()
        copies = (
            1
            if not system.tables or system.tables.is_single_packet(node, Rectangle(*corners))
            else len(covered)
        )
        assert run.counters[node]["dma_sent"] == copies + 1
        assert run.counters[node]["dma_received"] == np.count_nonzero(expected) + (len(nodes) - 1) * (
            node == last
        )
    assert (own.read_each()[:, 2] == 1).all()


def test_no_node_leaves_a_barrier_until_all_have_come(system):
    times = system.empty((3, 2), np.uint64)
    run = system.run(KERNELS, times, function="meet")
    came, left = times.read_each().T
    assert (came.max(axis=1) < left.min(axis=1)).all()
    assert f"[{system.nodes[8][0]},{system.nodes[8][1]}] 8 of {len(system.nodes)}\n" in run.output


def test_a_link_between_dies_takes_its_latency_and_three_cycles():
    def bounce(pair):
        dead = d1.Dead(cores=set(Rectangle(0, 0, 3, 1).nodes()) - set(pair))
        with d1.System((2, 1), replace(TINY, spares=0), dead=dead) as system:
            system.run(KERNELS, np.array(pair, np.uint8), took := np.zeros(1, np.uint64), function="bounce")
        return int(took[0])

    assert bounce([(1, 0), (2, 0)]) - bounce([(0, 0), (1, 0)]) == TINY.link_latency + 3


@pytest.mark.parametrize(("dead", "place"), [("whole", (1, 1)), ("cores", (2, 2)), ("centre", (2, 3))])
def test_a_transfer_to_a_node_that_does_not_compute_faults(dead, place):
    with pytest.raises(d1.Fault, match=rf"dropped a flit .* for node \({place[0]}, {place[1]}\)"):
        d1.System((3, 3), TINY, dead=MAPS[dead]).run(KERNELS, *place, function="signal")


def test_a_barrier_that_a_node_misses_is_named():
    with pytest.raises(d1.Deadlock, match=r"waits in mesh_barrier\(\)"):
        d1.System((1, 1), TINY).run(KERNELS, function="stay_away")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dies": (3, 1), "dead": d1.Dead(dies=[(1, 0)])}, r"cut off die \(2, 0\)"),
        ({"dead": d1.Dead(cores=[(0, 0), (1, 0), (0, 1)])}, "no node is left"),
        ({"dead": [(0, 0)]}, "dead must be a Dead"),
        ({"config": d1.NodeConfig()}, "config must be a DieConfig"),
    ],
)
def test_a_system_that_cannot_work_is_refused(options, message):
    with pytest.raises(d1.DeviceError, match=message):
        d1.System(**{"config": TINY} | options)
