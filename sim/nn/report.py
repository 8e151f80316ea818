"""What a run of a model gives beside its outputs: where the cycles and the bytes went, by operator."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from ..runtime.arguments import File
from . import report_files
from .graph import ModelError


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

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        totals = (
            "cycles",
            "macs",
            "utilisation",
            "dram_bytes",
            "mesh_bytes",
            "clipped",
            "peak_macs",
            "dram_rate",
        )
        return {
            **{name: getattr(self, name) for name in totals},
            "operators": [asdict(row) for row in self.operators],
            "host_operators": [row.name for row in self.host_operators],
            "warnings": list(self.warnings),
        }

    def json(self, path: File) -> None:
        report_files.write_json(Path(path), self.as_dict())

    def csv(self, path: File) -> None:
        """A line for each row."""
        report_files.write_csv(Path(path), [asdict(row) for row in self.operators])

    def timeline(self, path: File) -> None:
        """A Chrome trace, which Perfetto opens, of the operators and of each thread's tasks."""
        self._check_measured("a timeline")
        report_files.write_timeline(Path(path), self.spans)

    def roofline(self, path: File) -> Path:
        """A chart of each operator's rate against its multiply-adds for each byte of DRAM. Gives where it went."""
        self._check_measured("a roofline")
        points = [(row.kind, row.macs, row.dram_bytes or 0, row.cycles or 0) for row in self.operators]
        return report_files.draw_roofline(Path(path), points, self.peak_macs, self.dram_rate)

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
            if any(value is not None for value in values):
                table[title] = ["" if value is None else _printable(format(value, style)) for value in values]
        alignment = ["right" if columns[title][1] else "left" for title in table]
        lines = [tabulate(table, "keys", colalign=alignment, disable_numparse=True)] if table else []
        return "\n".join([*lines, self.summary()])

    def _total(self, name: str) -> int | None:
        values = [value for row in self.operators if (value := getattr(row, name)) is not None]
        return sum(values) if values else None

    def _check_measured(self, what: str) -> None:
        if self.cycles is None:
            raise ModelError(f"{what} needs cycles, which only the RTL back end counts")


def _printable(text: str) -> str:
    """A model's names may hold anything, such as a terminal's escape codes."""
    return text if text.isprintable() else repr(text)[1:-1]
