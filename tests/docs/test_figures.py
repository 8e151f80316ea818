"""The docs' tables follow docs/figures.json, and its quick figures are still what the RTL gives."""

import json
import re
from pathlib import Path

import pytest

from dojix.hw.config import TensixNocConfig
from dojix.hw.tensix.noc_ports import Op
from dojix.sim.catalogue import BLOCKS
from dojix.tb.benchmarks import dma, gemm, scalar, tensix, tensix_noc
from dojix.tb.figures import pages, store, tables
from dojix.tb.figures.claims import SUMMARIES

ROOT = Path(__file__).parents[2]
FIGURES = store.read(ROOT / pages.FILE)
RECORDED = tables.benchmarks(FIGURES)


def test_no_table_is_stale():
    stale = [path.name for path, text in pages.pages(ROOT).items() if text != path.read_text()]
    assert not stale, "run `make tables`"


def test_every_table_is_on_one_page():
    text = "".join(pages.pages(ROOT).values())
    assert [text.count(f"<!-- figures: {name} -->\n") for name in tables.TABLES] == [1] * len(tables.TABLES)
    assert SUMMARIES.keys() == BLOCKS.keys()


def test_each_mutation_score_under_95_percent_says_why():
    page = (ROOT / "docs/reference/signoff.md").read_text()
    section = page.split("### Scores under 95%")[1].split("\n#")[0]
    low = {block for block, each in FIGURES["mutation"].items() if each["mutation_score"] < 0.95}
    assert set(re.findall(r"(?m)^\| `(\w+)`", section)) == low


def test_a_changed_figure_changes_both_kinds_of_table():
    page = "| Figure | Value | How |\n|---|---|---|\n| `die_cycles` | 1 | So |\n\n"
    page += "<!-- figures: headlines -->\nold\n<!-- /figures -->\n"
    bench = FIGURES["bench"] | {"die": {"die_cycles": 12345, "die_utilisation": 0.1234}}
    renewed = pages.renewed(page, FIGURES | {"bench": bench})
    assert "| `die_cycles` | 12,345 | So |" in renewed
    assert "12.3% of peak" in renewed
    assert "\nold\n" not in renewed


def assert_recorded(measured, benchmark):
    advice = f"run `dojix bench {benchmark} --record {pages.FILE}`, and then `make tables`"
    assert {name: store.rounded(value) for name, value in measured.items()} == {
        name: RECORDED[name] for name in measured
    }, advice


def test_a_small_gemm_has_not_drifted():
    run, _ = gemm.multiply("gemm_64")
    assert_recorded({"gemm_64_cycles": run.cycles}, "gemm")


def test_transfers_have_not_drifted(tmp_path):
    assert_recorded(dma.measure(tmp_path), "dma")


def test_the_scalar_core_has_not_drifted():
    outcome, _ = scalar.profile(scalar.PROGRAMS[0], 4)
    assert_recorded({f"scalar_{scalar.PROGRAMS[0].stem}_ipc_4_threads": outcome.ipc}, "scalar")


def test_a_tensix_vector_function_has_not_drifted(metal_device):
    cycles = tensix.vector_cycles(metal_device(), tensix.VECTOR_CALLS["exp"])
    assert_recorded({"tensix_exp_cycles_per_tile": cycles}, "tensix")


def test_tensixs_noc_has_not_drifted():
    rate = tensix_noc.bytes_per_cycle(TensixNocConfig(), Op.READ, tensix_noc.BANK, 2048)
    assert_recorded({"tensix_dram_read_bytes_per_cycle": rate}, "tensix-noc")


def test_a_command_records_its_figures_and_keeps_the_others(dojix):
    store.record(Path("new/figures.json"), "bench", "other", {"kept": 1})
    result = dojix("synth", "convert", "--set", "lanes=1", "--json", "--record", "new/figures.json")
    figures = store.read(Path("new/figures.json"))
    assert figures["gates"] == {"convert lanes=1": json.loads(result.out)["convert"]}
    assert figures["bench"] == {"other": {"kept": 1}}


@pytest.mark.parametrize("content", ['{"mine": 1}', "[1]", "notes", ""])
def test_a_file_of_something_else_is_refused_before_the_work_and_kept(dojix, content):
    Path("mine.json").write_text(content)
    result = dojix("bench", "die", "--record", "mine.json")
    assert (result.status, Path("mine.json").read_text()) == (2, content)
    assert "mine.json" in result.err
