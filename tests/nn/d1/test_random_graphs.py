"""Seeded random graphs on random devices: against onnxruntime, free of races, and bit-equal on the RTL."""

import pytest
from checks import checked_outputs, checked_plan
from random_graphs import RandomGraph, random_device

from dojix.hw.config import NodeConfig
from dojix.sim import nn
from dojix.sim.nn.graph import ATTRIBUTES, HOST

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.runtime.errors.DeviceWarning")

FORMATS = ("bfloat16", "bfloat16", "cfloat8")
QUICK_SEEDS = range(200)


def seeds(quick, count):
    return [pytest.param(seed, marks=[] if seed in quick else pytest.mark.soak) for seed in range(count)]


def test_the_quick_seeds_have_every_kind_of_operator():
    graphs = (RandomGraph(seed) for seed in QUICK_SEEDS)
    operators = [
        each for graph in graphs for each in nn.load(graph.model).source.graph(graph.inputs).operators
    ]
    assert {operator.kind for operator in operators} == set(ATTRIBUTES) - {HOST}


@pytest.mark.parametrize("seed", seeds(QUICK_SEEDS, 2000))
def test_the_golden_back_end_agrees_with_onnxruntime(seed):
    graph = RandomGraph(seed)
    with random_device(seed) as device:
        assert checked_outputs(nn.load(graph.model), graph.inputs, device)


@pytest.mark.parametrize("seed", seeds(range(3, 50), 1000))
def test_a_plan_has_no_races(seed):
    graph = RandomGraph(seed)
    with random_device(seed) as device:
        assert checked_plan(nn.load(graph.model), graph.inputs, device).tasks


def check_on_the_rtl(seed, **options):
    """`run` warns if a bit differs from the golden back end's."""
    graph = RandomGraph(seed)
    with random_device(seed, **options) as device:
        _, report = nn.load(graph.model).run(device, graph.inputs, format=FORMATS[seed % 3], compare=False)
    assert report.cycles and not report.warnings


@pytest.mark.parametrize("seed", seeds(range(3, 15), 300))
def test_the_rtl_is_bit_equal_to_the_golden_back_end(seed):
    check_on_the_rtl(seed)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(30))
def test_a_node_with_one_thread_and_two_sets_is_bit_equal_too(seed):
    check_on_the_rtl(seed, config=NodeConfig(threads=1, vector_threads=1, sets=2))
