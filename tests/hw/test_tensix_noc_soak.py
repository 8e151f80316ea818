"""The Tensix NoC's testbench at the shapes that its regression leaves out, and at more seeds."""

import pytest

from dojix.hw.config import TensixNocConfig
from dojix.tb.harness.runner import by_top, cases, regression, simulate
from dojix.tb.harness.runner import testbench as module_of

pytestmark = pytest.mark.soak

BLOCK = "tensix_noc"
SHAPES = {
    "least": TensixNocConfig(l1_size=2048, l1_banks=1, l1_ports=(8,), clients=1, transfers=1, faults=False),
    "most": TensixNocConfig(l1_size=2 * 1024 * 1024, clients=5, transfers=32, hop_cycles=9),
}


def run_every_case(config, seed, folder):
    for tests in by_top(cases(module_of(BLOCK), config).values()).values():
        outcome = simulate(BLOCK, config, tests=tests, seed=seed, folder=folder)
        assert outcome.passed, "\n".join(outcome.failures)


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_the_model(shape, tmp_path):
    run_every_case(SHAPES[shape], 1, tmp_path)


@pytest.mark.parametrize("seed", range(2, 5))
def test_more_seeds_match_the_model(seed, tmp_path):
    for config in regression(BLOCK):
        run_every_case(config, seed, tmp_path)
