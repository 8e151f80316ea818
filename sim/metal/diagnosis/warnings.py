"""Gathers a run's warnings, and merges those that repeat."""

from collections.abc import Iterator
from typing import Any

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.noc_ports import ATOMICS, BARRIERS, SEMAPHORE_WAITS
from ...runtime.words import count
from ..machine.calls import BufferOp, Events, NocOp
from ..machine.history import CoreHistory
from .faults import explain
from .incidents import Incident, distinct, resolve
from .mistakes import Mistake
from .words import name_cores

_IN_FLIGHT = {
    NocOp.ATOMIC_BARRIER: (ATOMICS, "an atomic"),
    NocOp.WRITE_BARRIER: ((NocOp.WRITE,), "a write"),
    NocOp.READ_BARRIER: ((NocOp.READ,), "a read"),
}


class WarningLog:
    """Keeps one warning for each kind of thing that a line does, however often and on however many cores."""

    def __init__(self) -> None:
        self._found: dict[tuple[Any, ...], tuple[str, dict[Place, None]]] = {}
        self._seen: dict[Place, set[tuple[int, ...]]] = {}

    def __iter__(self) -> Iterator[str]:
        for (where, *_), (text, cores) in self._found.items():
            yield f"{where} on {name_cores(*cores)} {text}"

    def feed(self, history: CoreHistory, beats: Events) -> None:
        """Adds a warning for each new kind of beat from the `incident` stream."""
        for beat in distinct(beats, self._seen.setdefault(history.core, set())):
            self.add(resolve(history, beat))

    def add(self, incident: Incident) -> None:
        self._add(incident.history, (incident.where, incident.cause, incident.buffer), explain(incident))

    def report(self, mistake: Mistake) -> None:
        """Adds a mistake's warning. A line gets one for each rule."""
        self._add(mistake.history, (mistake.where, mistake.rule), f"{mistake.text} [{mistake.rule.name}]")

    def note(self, history: CoreHistory, where: str, text: str) -> None:
        """Adds a warning that has no `Cause`. A line gets one of each `text`."""
        self._add(history, (where, text), text)

    def note_exit(self, history: CoreHistory) -> None:
        """Warns of what a core's kernels left behind: transfers in flight, and pages never popped."""
        for processor in DATA_MOVERS:
            if processor in history.binaries:
                self._note_in_flight(history, processor)
        for index, usage in history.buffers.items():
            # A constant, such as a scaler, is waited for and never popped. A tensor's pages are the result.
            meant = usage.plan.on_tensor or (usage.consumer is not None and not usage.popped)
            if usage.level > 0 and usage.last_push and not meant:
                text = f"pushes to cb {index}, which still holds {count(usage.level, 'page')} at the end"
                self._add(history, (history.where(*usage.last_push), "left", index), text)

    def _note_in_flight(self, history: CoreHistory, processor: Processor) -> None:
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

    def _add(self, history: CoreHistory, key: tuple[Any, ...], text: str) -> None:
        self._found.setdefault(key, (text, {}))[1][history.core] = None
