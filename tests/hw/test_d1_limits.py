"""The vector pipeline's and the node's regressions at the limits of their parameters."""

import pytest

from dojix.hw.config import NodeConfig, VectorConfig
from dojix.tb.harness.runner import simulate

SRAM = {"sram_size": 64 * 1024, "sram_banks": 2}
SHAPES = {
    "widest_vector": ("d1_vector", VectorConfig(vector_threads=4, rows_per_cycle=8, sets=8, **SRAM)),
    "leanest_node": (
        "d1_node",
        NodeConfig(threads=1, rows_per_cycle=1, sets=2, semaphores=32, slots=1, read_ports=1, **SRAM),
    ),
}


@pytest.mark.soak
@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_the_model(shape, tmp_path):
    outcome = simulate(*SHAPES[shape], folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)
