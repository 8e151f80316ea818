# amaranth: UnusedElaboratable=no
"""The vector pipeline's and the node's regressions at the limits of their parameters."""

from collections import Counter

import pytest
from amaranth import Value

from dojix.hw.config import PRESETS, NodeConfig, VectorConfig
from dojix.hw.d1.node import Node
from dojix.hw.d1.node_ports import TRACE_PORTS
from dojix.tb.harness.runner import simulate

SRAM = {"sram_size": 64 * 1024, "sram_banks": 2}
SHAPES = {
    "widest_vector": ("d1_vector", VectorConfig(vector_threads=4, rows_per_cycle=8, sets=8, **SRAM)),
    "leanest_node": (
        "d1_node",
        NodeConfig(threads=1, rows_per_cycle=1, sets=2, semaphores=32, slots=1, read_ports=1, **SRAM),
    ),
    "untraced_node": ("d1_node", NodeConfig(**PRESETS["tiny"][NodeConfig], trace=False)),
}


def test_without_trace_a_node_loses_its_trace_ports_and_over_half_of_its_port_bits():
    def bits(config):
        signature = Node(config).signature
        found = Counter()
        for path, _, value in signature.flatten(signature.create()):
            found[path[0]] += len(Value.cast(value))
        return found

    traced, untraced = bits(NodeConfig()), bits(NodeConfig(trace=False))
    assert traced.keys() - untraced.keys() == set(TRACE_PORTS)
    assert untraced.total() < traced.total() / 2


@pytest.mark.soak
@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_the_model(shape, tmp_path):
    outcome = simulate(*SHAPES[shape], folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)
