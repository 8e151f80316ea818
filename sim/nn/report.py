"""What a run of a model gives beside its outputs: where the cycles and the bytes went, by operator."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from ..runtime.arguments import File
from . import report_files
from .graph import ModelError

LONGEST_UNFOLDED = 40
"""A report of more rows than this is shortened by `folded`."""
_TOTALS = ("cycles", "macs", "utilisation", "dram_bytes", "mesh_bytes", "clipped", "peak_macs", "dram_rate")
_MISMATCH = "the RTL and the golden back end differ"


@dataclass(frozen=True)
class Row:
    """An operator, with those that were fused into it. What only the RTL can tell is None without it."""

    name: str
    kind: str
    """The kinds of all its operators, such as "MatMul+Add+Gelu"."""
    macs: int = 0
    """The multiply-adds that the model asks for, with no padding."""
    cycles: int | None = None
    utilisation: float | None = None
    """`macs` as a share of the whole device's peak over `cycles`."""
    dram_bytes: int | None = None
    """Read and written, in whole lines."""
    mesh_bytes: int | None = None
    """From one node to another."""
    bound: str | None = None
    """What took most of its cycles: "matrix", "vector", "dram", "mesh" or "latency". Or else "host"."""
    error: float | None = None
    """‖y − r‖ / ‖r‖, for its result y and the reference r. It includes the errors of all that came before."""


class Span(NamedTuple):
    """A stretch of cycles on one track of the timeline."""

    name: str
    start: int
    cycles: int


Timeline = Mapping[str, Mapping[str, Sequence[Span]]]
"""For each node, the spans on each of its tracks."""


@dataclass(frozen=True)
class Report:
    """The rows of `operators` add up to the totals. Printed, it is a table of them."""

    operators: tuple[Row, ...]
    peak_macs: int
    """The whole device's multiply-adds in a cycle."""
    dram_rate: float
    """The bytes in a cycle of all its DRAM ports."""
    clipped: int = 0
    """How many weights their format could not hold."""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    """The host's time in the simulator."""
    spans: Timeline = field(default_factory=dict, repr=False)

    @property
    def cycles(self) -> int | None:
        """From the start of the launch, with everything in DRAM, until the last output is in DRAM."""
        return self._total("cycles")

    @property
    def macs(self) -> int:
        return sum(row.macs for row in self.operators)

    @property
    def utilisation(self) -> float | None:
        return self.macs / (self.cycles * self.peak_macs) if self.cycles else None

    @property
    def dram_bytes(self) -> int | None:
        return self._total("dram_bytes")

    @property
    def mesh_bytes(self) -> int | None:
        return self._total("mesh_bytes")

    @property
    def host_operators(self) -> tuple[Row, ...]:
        """Those that `fallback="host"` ran in numpy. They take no cycles."""
        return tuple(row for row in self.operators if row.bound == "host")

    @property
    def matches_golden(self) -> bool:
        """False if the RTL's outputs were not the golden back end's bits. A warning then names them."""
        return not any(warning.startswith(_MISMATCH) for warning in self.warnings)

    def followed_by(self, later: "Report") -> "Report":
        """The report of both runs, one after the other."""
        spans = {
            node: {track: list(each) for track, each in tracks.items()} for node, tracks in self.spans.items()
        }
        offset = self.cycles or 0
        for node, tracks in later.spans.items():
            for track, each in tracks.items():
                moved = (span._replace(start=span.start + offset) for span in each)
                spans.setdefault(node, {}).setdefault(track, []).extend(moved)
        return replace(
            self,
            operators=self.operators + later.operators,
            clipped=self.clipped + later.clipped,
            warnings=tuple(dict.fromkeys(self.warnings + later.warnings)),
            seconds=self.seconds + later.seconds,
            spans=spans,
        )

    def folded(self) -> "Report":
        """A long report with one row for each operator of a repeated layer. Its totals are the same.

        Rows are joined if they are of one kind, and their names differ only in their first number.
        """
        if len(self.operators) <= LONGEST_UNFOLDED:
            return self
        alike: dict[tuple[str, str], list[Row]] = {}
        for row in self.operators:
            alike.setdefault((re.sub(r"\d+", "*", row.name, count=1), row.kind), []).append(row)
        return replace(self, operators=tuple(self._joined(name, rows) for (name, _), rows in alike.items()))

    def totals(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _TOTALS}

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            **self.totals(),
            "operators": [asdict(row) for row in self.operators],
            "host_operators": [row.name for row in self.host_operators],
            "warnings": list(self.warnings),
        }

    def json(self, path: File) -> None:
        report_files.write_json(Path(path), self.as_dict())

    def csv(self, path: File) -> None:
        """A line for each row."""
        report_files.write_csv(Path(path), [each.name for each in fields(Row)], map(astuple, self.operators))

    def timeline(self, path: File) -> None:
        """A Chrome trace, which Perfetto opens, of the operators and of each thread's tasks."""
        self._check_measured("a timeline")
        report_files.write_timeline(Path(path), self.spans)

    def roofline(self, path: File) -> None:
        """A chart of each operator's rate against its multiply-adds for each byte of DRAM."""
        self._check_measured("a roofline")
        points = [(row.kind, row.macs, row.dram_bytes or 0, row.cycles or 0) for row in self.operators]
        report_files.draw_roofline(Path(path), points, self.peak_macs, self.dram_rate)

    def summary(self) -> str:
        if self.cycles is None:
            return f"{self.macs:,} multiply-adds on the golden back end, which counts no cycles"
        return (
            f"{self.cycles:,} cycles, {self.macs:,} multiply-adds, {self.utilisation or 0:.1%} utilisation, "
            f"{self.dram_bytes:,} bytes of DRAM, {self.mesh_bytes:,} bytes between nodes"
        )

    def __str__(self) -> str:
        columns = {
            "Operator": ("name", ""),
            "Kind": ("kind", ""),
            "Multiply-adds": ("macs", ","),
            "Cycles": ("cycles", ","),
            "Utilisation": ("utilisation", ".1%"),
            "DRAM bytes": ("dram_bytes", ","),
            "Mesh bytes": ("mesh_bytes", ","),
            "Bound": ("bound", ""),
            "Error": ("error", ".1e"),
        }
        table: dict[str, list[str]] = {}
        for title, (name, style) in columns.items():
            values = [getattr(row, name) for row in self.operators]
            is_shown = name != "macs" or self.cycles is None  # The utilisation says more in less room.
            if is_shown and any(value is not None for value in values):
                table[title] = ["" if value is None else printable(format(value, style)) for value in values]
        alignment = ["right" if columns[title][1] else "left" for title in table]
        lines = [tabulate(table, "keys", colalign=alignment, disable_numparse=True)] if table else []
        return "\n".join([*lines, self.summary()])

    def _joined(self, name: str, rows: Sequence[Row]) -> Row:
        """It has the greatest of their errors, and the bound that holds for most of their cycles."""
        if len(rows) == 1:
            return rows[0]
        sums = replace(self, operators=tuple(rows))
        longest = max(rows, key=lambda row: sum(each.cycles or 0 for each in rows if each.bound == row.bound))
        return Row(
            f"{name} (×{len(rows)})",
            longest.kind,
            sums.macs,
            sums.cycles,
            None if sums.cycles is None else sums.utilisation or 0.0,
            sums.dram_bytes,
            sums.mesh_bytes,
            longest.bound,
            max((row.error for row in rows if row.error is not None), default=None),
        )

    def _total(self, name: str) -> int | None:
        values = [value for row in self.operators if (value := getattr(row, name)) is not None]
        return sum(values) if values else None

    def _check_measured(self, what: str) -> None:
        if self.cycles is None:
            raise ModelError(f"{what} needs cycles, which only the RTL back end counts")


def printable(text: str) -> str:
    """A model's names may hold anything, such as a terminal's escape codes."""
    return text if text.isprintable() else repr(text)[1:-1]
