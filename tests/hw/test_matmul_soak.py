"""The matrix engine's testbench at the shapes that its regression leaves out, and at more seeds."""

import pytest

from dojix.hw.config import MatmulConfig
from dojix.tb.harness.runner import simulate

pytestmark = pytest.mark.soak


@pytest.mark.parametrize(
    ("units", "rows_per_cycle", "sets"), [(1, 8, 2), (1, 8, 6), (2, 1, 8), (2, 2, 5), (4, 1, 7), (4, 4, 4)]
)
def test_other_shapes_match_the_model(units, rows_per_cycle, sets, tmp_path):
    config = MatmulConfig(units=units, rows_per_cycle=rows_per_cycle, sets=sets)
    outcome = simulate("matmul", config, folder=tmp_path)
    assert outcome.passed, outcome.failures


@pytest.mark.parametrize("seed", range(2, 22))
def test_more_corners_and_command_orders_match_the_model(seed, tmp_path):
    tests = ["rounds_corner_cases_as_the_model_does", "any_command_order_gives_the_models_result"]
    outcome = simulate("matmul", MatmulConfig(), tests=tests, seed=seed, folder=tmp_path)
    assert outcome.passed, outcome.failures
