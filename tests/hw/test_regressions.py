"""Every block's cocotb regression, as `make sim` runs it."""

from xml.etree import ElementTree

import pytest

from dojix.hw.config import PRESETS
from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.tb.harness import discovery, runner

TOO_LARGE = {("d1_die", "default"), ("d1_die", "d1"), ("tensix_grid", "blackhole")}
"""These cannot be compiled as one model. They run in the native engine, as copies of one node, and
test_die_wiring.py holds the emitted die to the engine's."""
RUN_ELSEWHERE = ("benchmarks.", "noc.lockstep", "numeric.convert_soak", "tensix.torus.routers")
"""The modules of tb/ whose cases are in no regression. A benchmark or another test names each."""


def presets(block):
    """Its distinct configurations, each by the first preset that gives it."""
    distinct = {}
    for preset in PRESETS:
        distinct.setdefault(resolve(select([block]), preset)[block], preset)
    return distinct


@pytest.mark.parametrize("block", BLOCKS)
def test_the_verilog_matches_the_model(dojix, block):
    result = dojix("sim", block)
    assert result.status == 0, result.out + result.err
    assert result.out.splitlines()[-1].endswith("PASS")
    reported = ElementTree.parse("build/sim/junit.xml").iter("testcase")
    configs = runner.regression(block)
    expected = [case for config in configs for case in runner.cases(runner.testbench(block), config)]
    assert sorted(case.get("name") for case in reported) == sorted(expected)


def test_every_case_is_run_at_some_configuration():
    reached = {
        case
        for block in BLOCKS
        for config in (*runner.regression(block), *presets(block))
        for case in runner.cases(runner.testbench(block), config).values()
    }
    declared = set(discovery.declared_in("dojix.tb"))
    elsewhere = {case for case in declared if case.module.removeprefix("dojix.tb.").startswith(RUN_ELSEWHERE)}
    unreached = {case.name for case in declared - elsewhere - reached}
    assert unreached == {
        "without_checks_mistakes_pass_in_silence",  # test_tensix_noc_soak.py runs it, with `faults=false`.
        "a_node_with_no_trace_ports_computes_and_transfers",  # test_d1_limits.py runs it.
    }


def test_every_default_and_preset_has_cases_unless_it_is_known_to_be_too_large():
    assert all(presets(name)[block.config()] == "default" for name, block in BLOCKS.items())
    without = {
        (block, preset)
        for block in BLOCKS
        for config, preset in presets(block).items()
        if not runner.cases(runner.testbench(block), config)
    }
    assert without == TOO_LARGE


@pytest.mark.soak
def test_the_width_of_tensix_math_that_its_regression_leaves_out(dojix):
    result = dojix("sim", "tensix_math", "--set", "rows_per_cycle=2", "--set", "queue=16")
    assert result.status == 0, result.out + result.err


@pytest.mark.soak
@pytest.mark.parametrize(
    ("block", "preset"),
    [(block, name) for block in BLOCKS for name in presets(block).values() if (block, name) not in TOO_LARGE],
)
def test_every_preset_with_another_seed(dojix, block, preset):
    result = dojix("sim", block, "--preset", preset, "--seed", 2 + list(PRESETS).index(preset))
    assert result.status == 0, result.out + result.err
