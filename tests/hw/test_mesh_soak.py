"""The router and mesh testbenches at the shapes that their regressions leave out, and at more seeds."""

import pytest

from dojix.hw.config import MeshConfig, RouterConfig
from dojix.tb.harness.runner import regression, simulate

pytestmark = pytest.mark.soak

NARROW = {"data_bytes": 2, "header_bits": 1}
SHAPES = {
    "one_slot": ("router", RouterConfig(classes=1, slots=1, **NARROW)),
    "four_classes": ("router", RouterConfig(classes=4, slots=3, link_delay=2, **NARROW)),
    "four_classes_in_a_pool": ("router", RouterConfig(classes=4, slots=0, shared_slots=1, **NARROW)),
    "pools": ("mesh", MeshConfig(columns=3, rows=2, slots=0, shared_slots=2, **NARROW)),
    "longest": ("router", RouterConfig(data_bytes=128, header_bits=256, classes=1, slots=32, link_delay=15)),
    "one_row": ("mesh", MeshConfig(columns=4, rows=1, slots=2, read_ports=1, **NARROW)),
    "inner_routers": ("mesh", MeshConfig(columns=3, rows=4, slots=5, link_delay=1, **NARROW)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_the_model(shape, tmp_path):
    outcome = simulate(*SHAPES[shape], folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)


@pytest.mark.parametrize("seed", range(2, 6))
@pytest.mark.parametrize("block", ["router", "mesh"])
def test_more_seeds_match_the_model(block, seed, tmp_path):
    for config in regression(block):
        outcome = simulate(block, config, seed=seed, folder=tmp_path)
        assert outcome.passed, "\n".join(outcome.failures)
