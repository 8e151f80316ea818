"""A simulation that should fail does."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from dojix.hw.config import ConvertConfig
from dojix.sim.catalogue import Block
from dojix.sim.verilog.emit import Design, emit
from dojix.tb import results
from dojix.tb.harness import runner
from dojix.tb.kit import pack, unpack


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fixtures")
    monkeypatch.syspath_prepend(tmp_path)
    from faulty import Buffer

    def run(module, tests=None):
        design = emit(Buffer(), "buffer")
        return runner.simulate(
            "buffer", ConvertConfig(), module=module, tests=tests, folder=tmp_path, design=design
        )

    return run


def test_the_kit_catches_each_broken_handshake(simulate):
    expected = {
        "sound": None,
        "drops_valid": "dropped valid before ready",
        "changes_payload": "changed its payload before ready",
        "repeats_its_last_beat": "not expected",
        "swallows": "not finished after 1000 cycles; o owes 40 beats",
        "ignores_reset": "not expected",
    }
    outcome = simulate("faulty", list(expected))
    assert not outcome.passed
    for verdict, words in zip(outcome.verdicts, expected.values(), strict=True):
        assert verdict.failure is None if words is None else words in verdict.failure, verdict


@pytest.mark.parametrize("test", ["cannot_be_called", "kills_the_simulator", "matches_nothing"])
def test_a_test_that_does_not_run_to_its_end_fails(simulate, test):
    assert not simulate("faulty", [test]).passed


FUSSY = """
import cocotb
from dojix.tb.kit import case

assert not cocotb.is_simulation

@case(cycles=10)
async def steps(rig):
    await rig.step()
"""


@pytest.mark.parametrize(
    ("name", "source", "words"),
    [
        ("broken", "import no_such_module", "cannot start"),
        ("empty", "", "no test to run"),
        ("fussy", FUSSY, "no result"),
    ],
)
def test_a_testbench_that_cannot_start_or_has_no_test_fails(simulate, tmp_path, name, source, words):
    (tmp_path / f"{name}.py").write_text(source)
    outcome = simulate(name)
    assert not outcome.passed
    assert words in outcome.failures[0]


def test_junit_counts_errors_apart_and_is_well_formed_whatever_a_log_holds(simulate, tmp_path):
    verdicts = [results.Verdict("passes"), results.Verdict("fails", "\x1b[31mred \0 \udcff <&> ×")]
    outcomes = [results.Outcome("buffer", ConvertConfig(), verdicts, tmp_path)]
    outcomes.append(simulate("faulty", ["kills_the_simulator"]))
    root = ElementTree.parse(results.write_junit(outcomes, tmp_path / "junit.xml")).getroot()
    counts = [[node.get(key) for key in ("tests", "failures", "errors")] for node in (root, *root)]
    assert counts == [["3", "1", "1"], ["2", "1", "0"], ["1", "0", "1"]]
    assert root.find(".//failure").text == r"\x1b[31mred \x00 \udcff <&> ×"
    assert "no result" in root.find(".//error").text


def test_stray_cocotb_variables_do_not_deselect_tests(simulate, monkeypatch):
    monkeypatch.setenv("COCOTB_TEST_FILTER", "nothing")
    monkeypatch.setenv("COCOTB_RESULTS_FILE", "elsewhere.xml")
    assert simulate("faulty", ["sound"]).passed


def test_wrong_rtl_fails_with_a_command_that_replays_it(dojix, monkeypatch):
    design = Block.design

    def inverted(block, config):
        modules = dict(design(block, config).modules)
        top = modules["dojix_convert"]
        assert "assign o_data = " in top.text
        modules[top.name] = replace(top, text=top.text.replace("assign o_data = ", "assign o_data = 1 ^ "))
        return Design(modules)

    monkeypatch.setattr(Block, "design", inverted)
    result = dojix("sim", "convert", "--set", "lanes=1", "--seed", "7", "--test", "showcase")
    assert result.status == 1
    assert result.out.splitlines()[-1].endswith("FAIL")
    for words in ("seed 7", "cycle ", "inputs:", "expected:", "got:"):
        assert words in result.out
    assert len(list(ElementTree.parse("build/sim/junit.xml").iter("failure"))) == 1

    # In its own process the command runs the real Verilog, and so passes.
    command = shlex.split(result.out.split("Replay: ")[1].splitlines()[0])
    assert " ".join(command[1:]) == "sim convert --set lanes=1 --seed 7 --test showcase --waves"
    subprocess.run(command, check=True)
    assert list(Path("build/sim").glob("*/convert.fst"))


@pytest.mark.parametrize("bits", [1, 5, 8, 32, 64])
def test_element_zero_is_in_the_low_bits(bits):
    values = np.array([1, 0, 2**bits - 1], np.uint64)
    assert pack(values, bits) == 1 | (2**bits - 1) << 2 * bits
    assert unpack(pack(values, bits), bits, 3).tolist() == values.tolist()


CASE = "from dojix.tb.kit import case\n@case(cycles=10)\nasync def {}(rig): pass\n"


def test_every_module_of_a_testbench_is_run_though_none_imports_it(simulate, tmp_path):
    (tmp_path / "spread/deeper").mkdir(parents=True)
    files = {"__init__": "", "deeper/__init__": "", "deeper/lost": CASE.format("last")}
    for name, text in {**files, "a": CASE.format("second"), "regression": CASE.format("first")}.items():
        (tmp_path / f"spread/{name}.py").write_text(text)
    outcome = simulate("spread")
    assert outcome.passed
    assert [verdict.test for verdict in outcome.verdicts] == ["first", "second", "last"]

    outcome = simulate("spread", ["last", "first"])
    assert re.findall(r"running \S+\.(\w+)", outcome.files["log.txt"].read_text()) == ["last", "first"]


def test_two_cases_of_one_name_are_refused(simulate, tmp_path):
    (tmp_path / "twins.py").write_text(2 * CASE.format("same"))
    assert "two cases named same" in simulate("twins").failures[0]
