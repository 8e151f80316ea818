"""`dojix waves`, and the save files."""

import os
import re
from pathlib import Path

import pytest
import pywellen

from dojix.sim.catalogue import BLOCKS


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


SLOW_TO_TRACE = ("d1_vector", "d1_node", "tensix_core", "tensix_grid")


@pytest.mark.parametrize(
    "block", [pytest.param(name, marks=pytest.mark.soak if name in SLOW_TO_TRACE else ()) for name in BLOCKS]
)
def test_every_signal_of_the_save_file_is_in_the_trace(dojix, block):
    result = dojix("waves", block, "--preset", "tiny")
    assert result.status == 0, result.out + result.err
    trace, save_file = re.search(r"Open with: gtkwave (\S+) (\S+)", result.out).groups()
    assert "not opened" in result.out

    widths = {variable.full_name: variable.bitwidth for variable in pywellen.Waveform(trace).all_vars()}
    text = Path(save_file).read_text()
    signals = re.findall(r"^(\w[\w.]+)(?:\[(\d+):0\])?$", text, re.MULTILINE)
    assert len(signals) == sum(line[0] not in "[*@-^" for line in text.splitlines()) > 8
    for name, top_bit in signals:
        assert widths.get(name) == int(top_bit or 0) + 1, name
    assert text.count("@800200") > 2, "no groups"
    for labels in re.findall(r"^\^\d+ (.+)", text, re.MULTILINE):
        assert re.fullmatch(r"(\d+ \w+\n)+", Path(labels).read_text())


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
