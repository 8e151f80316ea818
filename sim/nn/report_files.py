"""Writes a report's files. None replaces a file that Dojix did not write, or that has been changed."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..runtime import timeline
from ..tools.errors import UsageError
from ..tools.outputs import check_named_file, header, named_file

_is_csv = header(rb"name,kind,macs,cycles,")
_is_json = header(rb'{\n "cycles": (\d+|null),\n "macs": ')
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_CHART_SUFFIXES = (".png", ".svg", ".pdf")
_CHART_TITLE = "A roofline by Dojix"


def check_csv_path(path: Path) -> None:
    """Call it before the run, which may be long."""
    check_named_file(path, "a report", _is_csv)


def write_csv(path: Path, titles: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    check_csv_path(path)
    with named_file(path, _is_csv) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([titles, *(map(_inert, row) for row in rows)])


def _inert(cell: Any) -> Any:
    """A name that a spreadsheet would take for a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_STARTS_A_FORMULA) else cell


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    check_named_file(path, "a report", _is_json)
    with named_file(path, _is_json) as staged:
        staged.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def write_timeline(path: Path, spans: Mapping[str, Mapping[str, Sequence[tuple[str, int, int]]]]) -> None:
    timeline.check_path(path)
    processes = {
        node: [
            (track, [{"ph": "X", "name": name, "ts": start, "dur": cycles} for name, start, cycles in each])
            for track, each in tracks.items()
        ]
        for node, tracks in spans.items()
    }
    timeline.write_trace(path, processes, {}, None)


def _is_roofline(path: Path) -> bool:
    return path.suffix.lower() in _CHART_SUFFIXES and _CHART_TITLE.encode() in path.read_bytes()


def check_roofline_path(path: Path) -> None:
    if path.suffix.lower() not in _CHART_SUFFIXES:
        raise UsageError(f"cannot write a roofline to {path}: its name must end in .png, .svg or .pdf")
    check_named_file(path, "a roofline", _is_roofline)


def draw_roofline(path: Path, rows: Sequence[tuple[str, int, int, int]], peak: int, dram_rate: float) -> None:
    """Each row is a kind, its multiply-adds, its bytes of DRAM and its cycles."""
    check_roofline_path(path)
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    axes.set(xlabel="Multiply-adds for each byte of DRAM", ylabel="Multiply-adds a cycle")
    _, macs, nbytes, cycles = zip(*rows, strict=True)
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for kind, *figures in (*rows, ("The whole model", sum(macs), sum(nbytes), sum(cycles))):
        if all(figures):
            points[kind.partition("+")[0]].append((figures[0] / figures[1], figures[0] / figures[2]))
    ridge = peak / dram_rate
    intensities = [ridge, *(x for each in points.values() for x, _ in each)]
    edges = np.array([min(intensities) / 4, ridge, max(intensities) * 4])
    axes.plot(edges, np.minimum(peak, edges * dram_rate), color="black", label="The device's limits")
    for kind, each in points.items():
        axes.scatter(*zip(*each, strict=True), label=kind, marker="*" if kind.startswith("The") else "o")
    axes.legend()
    with named_file(path, _is_roofline) as staged:
        figure.savefig(staged, format=path.suffix[1:].lower(), metadata={"Title": _CHART_TITLE})
