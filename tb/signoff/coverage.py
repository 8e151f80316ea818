"""Measures how much of a block's Verilog its regression runs, and which cover points it meets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...sim.tools.toolchain import VERILATOR
from ...sim.verilog.emit import Design
from ..results import Outcome
from .cover_points import POINTS

LEAST_LINE_COVERAGE = 0.95


@dataclass(frozen=True)
class Coverage:
    lines: int
    missed_lines: list[str]
    points: int
    missed_points: list[str]

    @property
    def line_coverage(self) -> float:
        return 1 - len(self.missed_lines) / self.lines


def _counts(data: Path) -> Iterator[tuple[str, int, bool]]:
    """Each file and line that Verilator counts, and whether it ran."""
    with TemporaryDirectory(prefix="dojix-") as folder:
        VERILATOR.run("verilator_coverage", "--write-info", "lines.info", data.absolute(), cwd=Path(folder))
        info = Path(folder, "lines.info").read_text(encoding="utf-8")
    for record in info.split("SF:")[1:]:
        for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record):
            yield record.split()[0], int(line), count != "0"


def measure(block: str, runs: Sequence[tuple[Design, Outcome]]) -> Coverage:
    """A module that several of the `runs` have counts once, with the lines that any of them ran."""
    ran: dict[tuple[str, int], bool] = {}
    places: dict[tuple[str, int], str] = {}
    for design, outcome in runs:
        texts = {name: text.splitlines() for name, text in design.files.items()}
        for file, line, hit in _counts(outcome.files["coverage.dat"]):
            module = design.modules[file.removesuffix(".v")]
            key, text = (design.digests[module.name], line - module.header_lines), texts[file][line - 1]
            if "_wake_" not in text:  # Its condition is there only to start the block at time zero.
                ran[key] = ran.get(key, False) or hit
                places.setdefault(key, f"{outcome.parameters}: {file}:{line}: {text.strip()[:120]}")
    points = POINTS.get(block, {})
    met = {point for _, outcome in runs for verdict in outcome.verdicts for point in verdict.covered}
    missed = [places[key] for key, hit in ran.items() if not hit]
    return Coverage(len(ran), missed, len(points), [point for point in points if point not in met])
