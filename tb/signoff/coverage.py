"""Measures the line and toggle coverage of a block's regression, and which cover points it meets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...sim.tools.toolchain import VERILATOR
from ...sim.verilog.emit import Design
from ..results import Outcome
from .cover_points import POINTS
from .scope import own_modules

LEAST_LINE_COVERAGE = 0.95
_TOGGLE = re.compile(
    r"\x01f\x02(?P<module>\w+)\.v\x01l\x02(?P<line>\d+)\x01.*\x02v_toggle/.*"
    r"\x01o\x02(?P<signal>[^\[\x01]+)(?P<bit>[^\x01]*):(?P<edge>0->1|1->0)\x01.*' (?P<count>\d+)$"
)
"""A record of Verilator's `coverage.dat`: how often one bit rose, or fell, in all of a module's instances."""


@dataclass(frozen=True)
class Coverage:
    lines: int
    missed_lines: list[str]
    bits: int
    missed_bits: dict[str, int]
    """For each signal, how many of its bits did not both rise and fall."""
    points: int
    missed_points: list[str]

    @property
    def line_coverage(self) -> float:
        return 1 - len(self.missed_lines) / max(self.lines, 1)

    @property
    def toggle_coverage(self) -> float:
        return 1 - sum(self.missed_bits.values()) / self.bits


def instrumented(block: str, design: Design) -> Design:
    """With coverage turned off in the modules that are other blocks'. Line numbers stay as they were."""
    own = {module.name for module in own_modules(block, design)}
    return Design(
        {
            name: module
            if name in own
            else replace(module, text=f"/* verilator coverage_off */{module.text}")
            for name, module in design.modules.items()
        }
    )


def _records(outcome: Outcome) -> Iterator[str]:
    with outcome.files["coverage.dat"].open(encoding="utf-8") as file:
        yield from file


def _line_counts(outcome: Outcome) -> Iterator[tuple[str, int, bool]]:
    """Each file and line that Verilator counts, and whether it ran."""
    with TemporaryDirectory(prefix="dojix-") as folder:
        records = "".join(record for record in _records(outcome) if "v_toggle/" not in record)
        Path(folder, "lines.dat").write_text(records, encoding="utf-8")
        VERILATOR.run("verilator_coverage", "--write-info", "lines.info", "lines.dat", cwd=Path(folder))
        info = Path(folder, "lines.info").read_text(encoding="utf-8")
    for record in info.split("SF:")[1:]:
        for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)", record):
            yield record.split()[0], int(line), count != "0"


def _lines(runs: Sequence[tuple[Design, Outcome]]) -> tuple[int, list[str]]:
    """How many lines there are, and those that no run reached."""
    ran: dict[tuple[str, int], bool] = {}
    places: dict[tuple[str, int], str] = {}
    for design, outcome in runs:
        texts = {name: text.splitlines() for name, text in design.files.items()}
        for file, line, hit in _line_counts(outcome):
            module = design.modules[file.removesuffix(".v")]
            key = design.digests[module.name], line - module.header_lines
            text = texts[file][line - 1]
            if "_wake_" not in text:  # Its condition is there only to start the block at time zero.
                ran[key] = ran.get(key, False) or hit
                places.setdefault(key, f"{outcome.parameters}: {file}:{line}: {text.strip()[:120]}")
    return len(ran), [places[key] for key, hit in ran.items() if not hit]


def _toggles(runs: Sequence[tuple[Design, Outcome]]) -> tuple[int, dict[str, int]]:
    """How many bits there are, and how many of each signal's did not both rise and fall in some run."""
    edges: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    places: dict[tuple[str, str], str] = {}
    for design, outcome in runs:
        parameters = outcome.parameters
        for found in filter(None, map(_TOGGLE.search, _records(outcome))):
            key = design.digests[found["module"]], found["signal"]
            edges[key][found["bit"]].update([found["edge"]] if found["count"] != "0" else [])
            places.setdefault(key, f"{parameters}: {found['module']}.v:{found['line']}: {found['signal']}")
    still = {places[key]: sum(len(seen) < 2 for seen in bits.values()) for key, bits in edges.items()}
    return sum(map(len, edges.values())), {place: count for place, count in still.items() if count}


def measure(block: str, runs: Sequence[tuple[Design, Outcome]]) -> Coverage:
    """A module that several of the `runs` have counts once, with what any of them covered."""
    points = POINTS.get(block, {})
    met = {point for _, outcome in runs for verdict in outcome.verdicts for point in verdict.covered}
    missed_points = [point for point in points if point not in met]
    return Coverage(*_lines(runs), *_toggles(runs), len(points), missed_points)
