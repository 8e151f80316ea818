"""Long runs of the scalar core, and unusual shapes of it."""

import pytest

from dojix.hw.config import ScalarConfig
from dojix.tb.d1.scalar.checker import TABLE
from dojix.tb.d1.scalar.soak import soak
from dojix.tb.harness import runner

pytestmark = pytest.mark.soak


def test_ten_million_random_instructions_match_the_model():
    names = soak(ScalarConfig(), 10_000_000)
    assert names.total() >= 10_000_000
    # The engine has no coprocessor.
    unused = {"ecall", "ebreak", "custom0", "custom1", "custom2", "custom3"}
    assert {row.name for row in TABLE if names[row.name] < 1000} == unused


@pytest.mark.parametrize(
    "shape",
    [
        {"threads": 1, "thread_width": 4, "icache_size": 128},
        {"threads": 3, "issue_width": 3, "thread_width": 2, "decode_width": 4, "ecc": True},
    ],
    ids=str,
)
def test_other_shapes_match_the_model(shape, tmp_path):
    config = ScalarConfig(sram_size=48 * 1024, sram_banks=2, btb_entries=16, **shape)
    outcome = runner.simulate("d1_scalar", config, seed=7, folder=tmp_path)
    assert outcome.passed, "\n".join(outcome.failures)
