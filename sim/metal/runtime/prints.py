"""Gathers the lines that a run's kernels print, up to a limit."""

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Control, Processor
from ..build.notes import PRINTED
from ..machine.calls import Events, has_op
from ..machine.history import CoreHistory
from .printer import Printer, Zone
from .run import Line

MAX_LINES = 100_000


class PrintLog:
    """The first `MAX_LINES` that the kernels print."""

    def __init__(self) -> None:
        self.dropped = 0
        self._lines: list[Line] = []
        self._printers: dict[tuple[Place, Processor], Printer] = {}

    def feed(self, history: CoreHistory, processor: Processor, events: Events) -> list[tuple[int, Zone]]:
        """Gives the cycles at which zones began or ended."""
        notes = events[has_op(events, Control.NOTE)]
        notes = notes[np.isin(notes["a"] & 0xFF, PRINTED)] if len(notes) else notes
        key = (history.core, processor)
        zones = []
        if not len(notes):
            return zones
        printer = self._printers.setdefault(key, Printer(history.binaries[processor]))
        for cycle, a, b in notes[["cycle", "a", "b"]].tolist():
            if zone := printer.note(a, b):
                zones.append((cycle, zone))
            if printer.lines:
                self._collect(key, cycle)
        history.waypoints[processor] = printer.waypoint
        return zones

    def finish(self, cycle: int) -> list[Line]:
        """In the order of their cycles. Those that have no end yet come last."""
        for key, printer in self._printers.items():
            printer.flush()
            self._collect(key, cycle)
        return sorted(self._lines, key=lambda line: line.cycle)

    def _collect(self, key: tuple[Place, Processor], cycle: int) -> None:
        lines = self._printers[key].lines
        room = MAX_LINES - len(self._lines)
        self._lines += [Line(text, *key, cycle) for text in lines[:room]]
        self.dropped += len(lines[room:])
        lines.clear()
