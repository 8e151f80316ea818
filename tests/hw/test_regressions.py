"""Every block's cocotb regression, as `make sim` runs it."""

from xml.etree import ElementTree

import pytest

from dojix.hw.config import PRESETS
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.tb.harness import runner


@pytest.mark.parametrize("block", BLOCKS)
def test_the_verilog_matches_the_model(dojix, block):
    result = dojix("sim", block)
    assert result.status == 0, result.out + result.err
    assert result.out.splitlines()[-1].endswith("PASS")
    reported = ElementTree.parse("build/sim/junit.xml").iter("testcase")
    configs = runner.regression(block)
    expected = [case for config in configs for case in runner.cases(runner.testbench(block), config)]
    assert sorted(case.get("name") for case in reported) == sorted(expected)


@pytest.mark.soak
@pytest.mark.parametrize("block", BLOCKS)
def test_every_preset_with_other_seeds(dojix, block):
    distinct = {resolve(select([block]), preset)[block]: preset for preset in PRESETS}
    suited = [preset for config, preset in distinct.items() if runner.cases(runner.testbench(block), config)]
    for seed, preset in enumerate(suited, start=2):
        result = dojix("sim", block, "--preset", preset, "--seed", seed)
        assert result.status == 0, result.out + result.err
