"""Blocks in other people's designs: plain Verilog, FuseSoC and Amaranth."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from dojix.sim.golden import formats
from dojix.sim.tools.toolchain import ICARUS, VERILATOR, python_tool

EXAMPLES = Path(__file__).parents[2] / "examples"
DESIGN = EXAMPLES / "verilog"
PASSED = "200 samples came back as BF16"


@pytest.fixture
def rtl(dojix, tmp_path):
    assert dojix("verilog", "convert", "sram", "--config", DESIGN / "dojix.toml", "-o", "rtl").status == 0
    return tmp_path / "rtl"


def fusesoc(toolchain, rtl, *arguments):
    (settings := rtl.parent / "fusesoc.conf").write_text(f"[main]\ncache_root = {rtl.parent / 'cache'}\n")
    roots = ("--cores-root", rtl, "--cores-root", DESIGN)
    return toolchain.run(
        python_tool("fusesoc"), "--config", settings, *roots, "run", *arguments, cwd=rtl.parent
    )


@pytest.mark.parametrize("macros", [False, True])
def test_a_verilog_design_with_two_blocks(rtl, macros):
    if macros:
        (rtl / "dojix_sram_bank.v").write_text((DESIGN / "bank_of_macros.v").read_text())
    sources = ("-c", "convert.f", "-c", "sram.f", DESIGN / "recorder.v", DESIGN / "recorder_test.v")
    ICARUS.run("iverilog", *sources, cwd=rtl)
    assert PASSED in ICARUS.run("vvp", "a.out", cwd=rtl)


def test_fusesoc_builds_that_design_and_lints_a_block(rtl):
    assert PASSED in fusesoc(ICARUS, rtl, "recorder")
    printed = fusesoc(VERILATOR, rtl, "--target", "lint", "dojix:rtl:dojix_sram")
    assert "%Warning" not in printed
    assert "-Wall" in next(rtl.parent.glob("build/*sram*/lint/*.vc")).read_text()


def test_fusesocs_flow_api_gives_verilator_the_waivers(rtl):
    flow = "flow: lint, flow_options: {tool: verilator, verilator_options: [-Wall]}"
    (rtl / "mine.core").write_text(
        "CAPI=2:\nname: ::mine:0\nfilesets: {rtl: {depend: ['dojix:rtl:dojix_sram']}}\n"
        f"targets: {{default: {{filesets: [rtl], toplevel: dojix_sram, {flow}}}}}\n"
    )
    assert "%Warning" not in fusesoc(VERILATOR, rtl, "mine")
    assert "dojix.vlt" in next(rtl.parent.glob("build/mine*/*/*.vc")).read_text()


def test_an_amaranth_design_with_one():
    values = np.float32([*np.random.default_rng(1).normal(size=40) * 20, 1e4, -1e9])
    codes, clipped = runpy.run_path(str(EXAMPLES / "quantiser.py"))["quantise"](values)
    assert codes == formats.encode(values, "cfloat8_143", bias=7).tolist()
    assert clipped == 2
