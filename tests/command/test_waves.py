"""`dojix waves`, and each block's view. The save files are read here as GTKWave reads them."""

import os
import re
from bisect import bisect_right
from itertools import groupby
from pathlib import Path

import pytest
import pywellen

from dojix.sim.catalogue import BLOCKS, select
from dojix.sim.settings import resolve
from dojix.tb.harness import runner
from dojix.tb.harness.taps import tapped
from dojix.tb.kit.view import Bits, row

STAIRCASE = [f"{10 * step + 0.5}" for step in range(8)]

# For each block, the whole of one row that goes in, and of one that comes out, on the first screen.
TRANSACTIONS = {
    "convert": {
        "i_data lane 0": ["1.3", "1.297", "1.3", "1.25"],
        "o_data lane 0": ["0x3fa6", "1.297", "0x3a", "1.25"],
    },
    "matmul": {"A row 0": ["1 2 3 4"], "o_data column 1": [f"{20 + 8 * row}" for row in range(8)]},
    "matmul_axi": {"read as BF16": ["2", "4", "5"], "written as FP32": ["23"]},
    "sram": {"0: word 0 in": ["40"], "0: word 0 out": ["0", "42"]},
    "router": {"local_in byte 0": ["22", "33"], "north_out byte 0": ["33"]},
    "mesh": {"node_0_0_in byte 0": ["11", "22"], "node_2_1_out byte 0": ["11", "22"]},
    "table_router": {"west_in byte 0": ["11"], "north_out byte 0": ["22", "11"]},
    "link_bridge": {"near_in byte 0": ["1", "2", "3"], "near_out byte 0": ["1", "2", "3"]},
    "circular_buffer": {"base, page size": ["0x100 0x200"], "pages in buffer 0": ["0", "2", "0"]},
    "tensix_noc": {"op": ["WRITE", "WRITE_BARRIER"], "word 0 written": ["11", "22", "33"]},
    "tensix_dram": {"request's word 0": ["42"], "response's word 0": ["42"]},
    "tensix_riscv": {"cache refill": ["REQUEST", "WAIT"], "result": ["t0=6", "t1=7", "t2=42", "s0=42"]},
    "tensix_unpack": {"address": ["0x800"], "o lane 0": STAIRCASE},
    "tensix_math": {"math_op": ["ACQUIRE", "MATRIX", "COMMIT"], "o lane 0": ["64", "1088"] * 2},
    "tensix_sfpu": {"i_0 opcode": ["SFPLOAD", "SFPMAD", "SFPSTORE"], "write lane 0": ["10"]},
    "tensix_pack": {"i lane 0": STAIRCASE, "address / 64": [f"{line}" for line in range(32, 64)]},
    "tensix_core": {"to Src A lane 0": ["2"], "from Dst lane 0": ["97"]},
    "tensix_grid": {"read as BF16": ["2", "3"], "written as BF16": ["97"]},
    "d1_scalar": {"retire_0_value": ["6", "7"], "exit value": ["0", "42"]},
    "d1_vector": {"dispatch_0": ["vload", "vstore"], "store as FP32": ["1 4 9"]},
    "d1_node": {"east_in word 0": ["2"], "east_out word 0": ["4"]},
    "d1_dram": {"request word 0": ["42"], "response word 0": ["42"]},
    "d1_bridge": {"axi_wdata word 0": ["42"], "axi_rdata word 0": ["42"]},
    "d1_die": {"in kind": ["REGISTER_READ"], "out word 0": ["2"]},
}
SLOW = ("d1_vector", "d1_node", "d1_die", "tensix_core", "tensix_grid")
EVERY_BLOCK = [pytest.param(name, marks=pytest.mark.soak if name in SLOW else ()) for name in BLOCKS]

# GTKWave in a window of 1500 × 950, as measured on screenshots.
WAVES_PIXELS = 1160
CHARACTER_PIXELS = 7
LINES_ON_SCREEN = 35


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


class Screen:
    """What GTKWave would draw when it opens the files that the command printed."""

    def __init__(self, result):
        assert result.status == 0, result.out + result.err
        trace, save_file = re.search(r"Open with: gtkwave (\S+) (\S+)", result.out).groups()
        self.variables = {each.full_name: each for each in pywellen.Waveform(trace).all_vars()}
        self.text = Path(save_file).read_text()
        self.start = int(re.search(r"^\[timestart\] (\d+)", self.text, re.MULTILINE)[1])
        self.time_per_pixel = 2 ** -float(re.search(r"^\*(\S+)", self.text, re.MULTILINE)[1]) / 200
        self.stop = self.start + WAVES_PIXELS * self.time_per_pixel
        self.rows = {}
        labels = {}
        for line in self.text.splitlines():
            if line.startswith("^"):
                entries = Path(line.split(" ", 1)[1]).read_text().splitlines()
                pairs = (entry.split(" ", 1) for entry in entries)
                labels = {int(value, 16): label.rpartition("?")[2].strip() for value, label in pairs}
            elif line[0] not in "[*@-":
                alias, signals = re.fullmatch(r"(?:[#+]\{(.*)\} )?(.*)", line).groups()
                assert (alias or signals) not in self.rows, f"two rows are named {alias or signals}"
                self.rows[alias or signals] = ([self._bits(word) for word in signals.split()], labels)
                labels = {}

    def _bits(self, word):
        """A signal, a shift and a width. It must be in the trace, and as wide as the save file says."""
        from_top, name, top_bit = re.fullmatch(r"(?:\((\d+)\))?([\w.]+)(?:\[(\d+):0\])?", word).groups()
        width = int(top_bit or 0) + 1
        assert self.variables[name].bitwidth == width, word
        return (name, 0, width) if from_top is None else (name, width - 1 - int(from_top), 1)

    def boxes(self, alias):
        """The text and the width in pixels of each box of a row that is on the screen and not blank."""
        bits, labels = self.rows[alias]
        changes = {name: list(self.variables[name].signal) for name, _, _ in bits}
        every_time = {time for each in changes.values() for time, _ in each}
        times = [self.start, *sorted(time for time in every_time if self.start < time < self.stop)]

        def value_at(time):
            whole = 0
            for name, shift, width in bits:
                _, value = changes[name][bisect_right(changes[name], time, key=lambda each: each[0]) - 1]
                whole = whole << width | value >> shift & (1 << width) - 1
            return whole

        starts = [(value, next(run)) for value, run in groupby(times, key=value_at)]
        stops = [*(time for _, time in starts[1:]), self.stop]
        return [
            (labels[value], (stop - start) / self.time_per_pixel)
            for (value, start), stop in zip(starts, stops, strict=True)
            if labels[value] and stop - start >= self.time_per_pixel
        ]


@pytest.mark.parametrize("block", EVERY_BLOCK)
def test_the_view_opens_on_a_whole_transaction_whose_numbers_can_be_read(dojix, block):
    result = dojix("waves", block)
    screen = Screen(result)
    assert "not opened" in result.out
    assert "Warning" not in result.err

    view = runner.view(block, runner.regression(block)[0])
    assert all(each.label in screen.rows for _, rows in view for each in rows)
    assert 1 + sum(1 + len(rows) for _, rows in view) <= LINES_ON_SCREEN
    for alias, expected in TRANSACTIONS[block].items():
        boxes = screen.boxes(alias)
        assert [text for text, _ in boxes] == expected, alias
        assert all(pixels >= CHARACTER_PIXELS * len(text) for text, pixels in boxes), (alias, boxes)


def declared_widths(design):
    """Every signal that a trace of it would have: those of the top, and of two levels below."""
    traced = {path: module for path, module in design.instances.items() if len(path) <= 2}
    declaration = re.compile(r"(?m)^  (?:input +|output )?(?:wire|reg) +(?:signed )?(?:\[(\d+):0\] +)?(\w+)")
    return {
        ".".join([*path, name]): int(top_bit or 0) + 1
        for path, module in traced.items()
        for top_bit, name in declaration.findall(module.text)
    }


def check_fits(block, config):
    top = runner.short_test_top(block)
    design = runner.design_for(block, config, top)
    widths = declared_widths(design)
    has_tap = {payload.signal for payload in tapped(design)}
    for each in (each for _, rows in runner.view(block, config) for each in rows):
        fields = [each.when, *each.fields] if each.when else each.fields
        slices = [field if isinstance(field, Bits) else Bits(field, 0, 1) for field in fields]
        for signal, offset, width in slices:
            assert offset + width <= widths.get(signal, 0), f"{config} has no such bits of {signal}"
        assert not each.hold or slices[-1].signal in has_tap, each.label


@pytest.mark.parametrize("block", EVERY_BLOCK)
def test_the_view_fits_other_configurations(block):
    presets = [resolve(select([block]), preset)[block] for preset in ("tiny", "default")]
    for config in dict.fromkeys([*runner.regression(block), *presets]):
        check_fits(block, config)


def test_a_view_that_names_a_missing_signal_is_reported_and_the_ports_are_shown(dojix, monkeypatch):
    monkeypatch.setattr(runner, "view", lambda block, config: [("State", [row("gone", "no_such_wire")])])
    result = dojix("waves", "convert", "--preset", "tiny")
    assert "Warning" in result.err
    assert "dojix_convert.no_such_wire" in result.err
    assert "dojix_convert.i_valid" in Screen(result).rows


def test_another_test_opens_at_its_start_with_the_same_rows(dojix):
    name = "a_reserved_code_raises_invalid"
    screen = Screen(dojix("waves", "convert", "--preset", "tiny", "--test", name))
    assert screen.start == 0
    assert screen.boxes("o_data lane 0")


def test_with_a_display_gtkwave_is_opened_on_a_file_with_enums_by_name(dojix, tmp_path, monkeypatch):
    viewer = tmp_path / "gtkwave"
    viewer.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > opened\n')
    viewer.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DISPLAY", ":0")
    assert dojix("waves", "convert", "--preset", "tiny", "-o", "my waves; $HOME").status == 0
    trace, save_file = map(Path, Path("opened").read_text().splitlines())
    assert trace.is_file()
    labels = re.search(r"^\^\d+ (.+)\ndojix_convert\.i_target\[", save_file.read_text(), re.MULTILINE)[1]
    assert "BFLOAT16" in Path(labels).read_text()
