"""Every block's cocotb regression, as `make sim` runs it."""

from xml.etree import ElementTree

import pytest

from dojix.hw.config import PRESETS
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.tb import runner


@pytest.mark.parametrize("block", BLOCKS)
def test_the_verilog_matches_the_model(dojix, block):
    result = dojix("sim", block)
    assert result.status == 0, result.out + result.err
    configs = runner.regression(block)
    assert [line.split()[-1] for line in result.out.splitlines()[-len(configs) :]] == ["PASS"] * len(configs)
    reported = ElementTree.parse("build/sim/junit.xml").iter("testcase")
    expected = [case for config in configs for case in runner.cases(runner.testbench(block), config)]
    assert [case.get("name") for case in reported] == expected


@pytest.mark.soak
@pytest.mark.parametrize("block", BLOCKS)
def test_every_preset_with_other_seeds(tmp_path, block):
    configs = dict.fromkeys(resolve(select([block]), preset)[block] for preset in PRESETS)
    for seed, config in enumerate(configs, start=2):
        outcome = runner.simulate(block, config, seed=seed, folder=tmp_path)
        assert outcome.passed, "\n".join(outcome.failures)
