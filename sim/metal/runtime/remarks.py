"""Gathers a run's warnings and printed lines, in bounded room."""

from collections.abc import Iterator
from typing import Any

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Control, Processor
from ....hw.tensix.noc_ports import ATOMICS, BARRIERS, SEMAPHORE_WAITS
from ..diagnosis.faults import explain
from ..diagnosis.incidents import Incident, distinct, resolve
from ..diagnosis.words import count, name_cores
from .calls import BufferOp, Events, NocOp, among
from .history import History
from .prints import Printer, Zone
from .run import Line

MOST_LINES = 100_000
_IN_FLIGHT = {
    NocOp.ATOMIC_BARRIER: (ATOMICS, "an atomic"),
    NocOp.WRITE_BARRIER: ((NocOp.WRITE,), "a write"),
    NocOp.READ_BARRIER: ((NocOp.READ,), "a read"),
}


class Warnings:
    """One sentence for each kind of thing that a line does, however often and on however many cores."""

    def __init__(self) -> None:
        self._found: dict[tuple[Any, ...], tuple[str, dict[Place, None]]] = {}
        self._seen: dict[Place, set[tuple[int, ...]]] = {}

    def __iter__(self) -> Iterator[str]:
        for (where, *_), (text, cores) in self._found.items():
            yield f"{where} on {name_cores(*cores)} {text}"

    def feed(self, history: History, beats: Events) -> None:
        for beat in distinct(beats, self._seen.setdefault(history.core, set())):
            self.add(resolve(history, beat))

    def add(self, incident: Incident) -> None:
        self._add(incident.history, (incident.where, incident.cause, incident.buffer), explain(incident))

    def note(self, history: History, where: str, text: str) -> None:
        """Of something that has no cause. A line gets one of each `text`."""
        self._add(history, (where, text), text)

    def note_exit(self, history: History) -> None:
        """Of a core whose kernels have all ended."""
        for processor in DATA_MOVERS:
            if processor in history.binaries:
                self._note_in_flight(history, processor)
        for index, usage in history.buffers.items():
            # A constant, such as a scaler, is waited for and never popped. A tensor's pages are the result.
            meant = usage.plan.on_tensor or (usage.consumer is not None and not usage.popped)
            if usage.level > 0 and usage.last_push and not meant:
                text = f"pushes to cb {index}, which still holds {count(usage.level, 'page')} at the end"
                self._add(history, (history.where(*usage.last_push), "left", index), text)

    def _note_in_flight(self, history: History, processor: Processor) -> None:
        """A transfer that no wait of the kernel's follows counts, even if a short route has delivered it."""
        is_exit = history.binaries[processor].is_exit
        waits = history.calls(processor, *BARRIERS, *SEMAPHORE_WAITS, BufferOp.RESERVE, BufferOp.WAIT)
        last_wait = next((call.cycle for call in waits if not is_exit(call.pc)), 0)
        for barrier in (call for call in waits if is_exit(call.pc) and call.op in _IN_FLIGHT):
            ops, noun = _IN_FLIGHT[barrier.op]  # pyright: ignore
            started = [call for call in history.calls(processor, *ops) if call.noc == barrier.noc]
            if started and (barrier.slept or started[0].cycle > last_wait):
                name = barrier.op.name.lower()  # pyright: ignore
                text = f"leaves {noun} in flight at exit, with no noc_async_{name}(); it completes"
                self._add(history, (history.where(processor, started[0].pc), noun), text)

    def _add(self, history: History, key: tuple[Any, ...], text: str) -> None:
        self._found.setdefault(key, (text, {}))[1][history.core] = None


class Prints:
    """The first `MOST_LINES` that the kernels print."""

    def __init__(self) -> None:
        self.dropped = 0
        self._lines: list[Line] = []
        self._printers: dict[tuple[Place, Processor], Printer] = {}

    def feed(self, history: History, processor: Processor, events: Events) -> list[tuple[int, Zone]]:
        """Gives the cycles at which zones began or ended."""
        notes, key, zones = events[among(events, Control.NOTE)], (history.core, processor), []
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
        room = MOST_LINES - len(self._lines)
        self._lines += [Line(text, *key, cycle) for text in lines[:room]]
        self.dropped += len(lines[room:])
        lines.clear()
