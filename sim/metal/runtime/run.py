"""What a run of a program gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ...runtime.arguments import File, as_paths
from ...runtime.errors import as_device_errors
from ...runtime.timeline import check_path
from ...runtime.words import count
from .timeline import Timeline


class Line(str):
    """A line that a kernel printed, which also knows who printed it, and when."""

    core: Place
    processor: Processor
    cycle: int

    def __new__(cls, text: str, core: Place, processor: Processor, cycle: int) -> Self:
        line = super().__new__(cls, text)
        line.core = core
        line.processor = processor
        line.cycle = cycle
        return line

    def __getnewargs__(self) -> tuple[str, Place, Processor, int]:  # pyright: ignore
        return str(self), self.core, self.processor, self.cycle


@dataclass(frozen=True, kw_only=True)
class Run:
    """The figures of a run. Printed, it gives the cycles, the bottleneck and any warnings."""

    cycles: int
    """From the start of the kernels until the whole grid is idle."""
    seconds: float
    """The wall time of those cycles."""
    check_seconds: float
    """The part of it that the host's checks took."""
    warnings: list[str]
    prints: list[Line] = field(repr=False)
    shares: dict[str, float]
    """The share of the cycles for which "reader", "math" and "writer" worked, each on its busiest core."""
    matrix_cycles: dict[Place, int] = field(repr=False)
    """For each core that has a kernel, the cycles that its tile products need at their fidelity."""
    vector_cycles: dict[Place, int] = field(repr=False)
    waves: dict[Place, Path] = field(repr=False)
    """Each traced core's FST file. Its GTKWave save file is beside it."""
    _timeline: Timeline = field(repr=False, compare=False)

    @property
    def bottleneck(self) -> str:
        """The one of "reader", "math" and "writer" that has the greatest share."""
        return max(self.shares, key=self.shares.__getitem__)

    @property
    def utilisation(self) -> float:
        """The share of the cycles in which the matrix engines worked, over the cores that have a kernel."""
        return sum(self.matrix_cycles.values()) / max(self.cycles * len(self.matrix_cycles), 1)

    @as_device_errors()
    def timeline(self, path: File) -> Path:
        """Writes a Chrome trace, which Perfetto opens."""
        check_path(file := as_paths([path])[0])
        self._timeline.write(file)
        return file

    @property
    def summary(self) -> str:
        """The cycles and the bottleneck, in a line."""
        shares = ", ".join(f"{role} {share:.0%}" for role, share in self.shares.items())
        return f"{count(self.cycles, 'cycle')}; the bottleneck is the {self.bottleneck} ({shares})"

    def __str__(self) -> str:
        return "\n".join([self.summary, *(f"warning: {warning}" for warning in self.warnings)])
