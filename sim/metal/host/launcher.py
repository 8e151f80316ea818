"""Runs each program that a host enqueues, and reports on it."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ...runtime.errors import DeviceWarning
from ...runtime.words import short_listing
from ...tools.cache import say
from ...tools.errors import UsageError
from ..api.device import Device
from ..api.program import Program
from ..runtime.errors import RunError
from ..runtime.run import Line, Run
from ..runtime.waves import Waves

_PROCESSORS = dict(zip(Processor, ("BR", "NC", "TR0", "TR1", "TR2"), strict=True))
"""As Metalium's print server names them."""
_CORE = r"\(?([0-9]{1,9}),([0-9]{1,9})\)?"
_RANGE = rf"{_CORE}(?:-{_CORE})?"

_FROM_PYTHON = {
    r'Device\(release="0\.67"\)|release=\\?"0\.67\\?"': "--release 0.67",
    r"device\.noc_coordinates\(\)": "worker_core_from_logical_core()",
    r"device\.buffer\(\)": "MeshBuffer",
    r"\(max_cycles\)": "(--max-cycles)",
    r"Waves\(folder, cores\)": "--core",
}


def in_hosts_words(message: str) -> str:
    """Where the runtime's message names something in Python, this names its like in C++ or the command."""
    for pattern, replacement in _FROM_PYTHON.items():
        message = re.sub(pattern, replacement, message)
    return message


class Printer:
    """Writes kernels' lines to stdout, as Metalium's two variables for them say."""

    def __init__(self) -> None:
        self._is_prefixed = os.environ.get("TT_METAL_DPRINT_PREPEND_DEVICE_CORE_RISC") != "0"
        cores = os.environ.get("TT_METAL_DPRINT_CORES", "").replace(" ", "")
        if not re.fullmatch(rf"|all|worker|{_RANGE}(,{_RANGE})*", cores):
            raise UsageError(
                f"TT_METAL_DPRINT_CORES must be like all, 0,0 or (0,0),(1,1) or (0,0)-(3,1), not {cores!r}"
            )
        self._ranges = [
            (range(int(x), int(last_x or x) + 1), range(int(y), int(last_y or y) + 1))
            for x, y, last_x, last_y in re.findall(_RANGE, cores)
        ]

    def show(self, lines: Iterable[Line]) -> None:
        for line in lines:
            if self._is_chosen(line.core):
                prefix = "0:(x={},y={}):{}: ".format(*line.core, _PROCESSORS[line.processor])
                print(f"{prefix if self._is_prefixed else ''}{line}")
        sys.stdout.flush()

    def _is_chosen(self, core: Place) -> bool:
        return not self._ranges or any(core[0] in xs and core[1] in ys for xs, ys in self._ranges)


@dataclass
class Launcher:
    """The first program has `timeline` and `waves`. Each later one has its number added to their names."""

    options: dict[str, Any]
    """For `Device.run`."""
    timeline: Path | None = None
    waves: Waves | None = None
    _printer: Printer = field(default_factory=Printer, init=False)
    _number: int = field(default=0, init=False)

    def launch(self, device: Device, program: Program) -> None:
        self._number += 1
        timeline = self.timeline
        waves = self.waves
        if timeline and self._number > 1:
            timeline = timeline.with_stem(f"{timeline.stem}.{self._number}")
        if waves and self._number > 1:
            waves = replace(waves, folder=Path(waves.folder) / str(self._number))
        try:
            with warnings.catch_warnings(action="ignore", category=DeviceWarning):  # The report has them.
                run = device.run(program, timeline=timeline, waves=waves, **self.options)
        except RunError as error:
            self._report(program, error.run, f"stopped at cycle {error.run.cycles:,}")
            raise
        self._report(program, run, run.summary)
        if timeline:
            say(f"Timeline: open {timeline} at https://ui.perfetto.dev")

    def _report(self, program: Program, run: Run, outcome: str) -> None:
        self._printer.show(run.prints)
        for warning in run.warnings:
            say(f"dojix: warning: {in_hosts_words(warning)}")
        kernels = short_listing(list(dict.fromkeys(map(str, program.kernels))))
        say(f"Program {self._number} ({kernels}): {outcome}")
