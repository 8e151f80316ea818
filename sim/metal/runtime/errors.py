"""How a run can fail."""

from collections.abc import Sequence
from pathlib import Path

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ...runtime import errors
from ...runtime.arguments import File
from ...tools import errors as tool_errors
from ..diagnosis.waits import Wait
from .run import Run

SHOWN_WARNINGS = 4


class RunError(tool_errors.ToolError):
    """`run` is the run as far as it got. The device can go on to other programs."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run
        self.prints = run.prints
        self.warnings = run.warnings
        for warning in run.warnings[:SHOWN_WARNINGS]:
            self.add_note(f"warning: {warning}")
        if more := len(run.warnings[SHOWN_WARNINGS:]):
            self.add_note(f"and {more} more, which are in the error's `warnings`")

    def timeline(self, path: File) -> Path:
        return self.run.timeline(path)


class Fault(RunError, errors.Fault):
    """The hardware stopped a kernel. `cause` is a name that `tolerate=` takes, and `core` is logical.

    `file` is the kernel's, or one that it includes. `line` is None in code that has no line there.
    """

    def __init__(
        self,
        message: str,
        run: Run,
        *,
        cause: str,
        core: Place,
        processor: Processor,
        file: str,
        line: int | None,
        cycle: int,
    ) -> None:
        super().__init__(message, run)
        self.cause = cause
        self.core = core
        self.processor = processor
        self.file = file
        self.line = line
        self.cycle = cycle


class _Unfinished(RunError):
    def __init__(self, message: str, run: Run, waits: Sequence[Wait]) -> None:
        super().__init__(message, run)
        self.waits = list(waits)


class Deadlock(_Unfinished, errors.Deadlock):
    """No kernel can ever go on. `waits` has what each core waits for, with the root causes first."""


class CycleLimitError(_Unfinished, tool_errors.CycleLimitError):
    """The kernels were still running at `max_cycles`. `waits` says where."""
