"""Gathers a run's warnings, and merges those that repeat."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Place
from ..machine.calls import Events
from ..machine.history import CoreHistory
from .faults import explain
from .incidents import Incident, distinct, resolve
from .mistakes import Mistake, Rule, Subject
from .words import name_cores


class Entry(NamedTuple):
    """A line's first mistake of one kind, and every core on which it made one."""

    mistake: Mistake
    where: str
    cores: dict[Place, None]

    def __str__(self) -> str:
        return f"{self.where} on {name_cores(*self.cores)} {self.mistake.text} [{self.mistake.rule.name}]"


_SEEN_BY_HARDWARE = {
    Rule.UNFINISHED_READ: Cause.PUSH_WHILE_FILLING,
    Rule.UNFINISHED_WRITE: Cause.POP_WHILE_UNSENT,
}


def as_mistake(incident: Incident) -> Mistake:
    text = explain(incident)
    subject = Subject(buffer=incident.buffer) if incident.cause is Cause.POP_OF_UNPUSHED else None
    return Mistake(
        incident.cause, incident.history, incident.processor, incident.call.pc, incident.cycle, text, subject
    )


class WarningLog:
    """Keeps one warning for each kind of thing that a line does, however often and on however many cores."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, Cause | Rule, Hashable], Entry] = {}
        self._seen: dict[Place, set[tuple[int, ...]]] = {}

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def feed(self, history: CoreHistory, beats: Events) -> None:
        """Adds a warning for each new kind of beat from the `incident` stream."""
        for beat in distinct(beats, self._seen.setdefault(history.core, set())):
            self.add(resolve(history, beat))

    def add(self, incident: Incident) -> None:
        self.report(as_mistake(incident), incident.buffer)

    def report(self, mistake: Mistake, variant: Hashable = None) -> None:
        """Adds a mistake's warning. A line gets one for each rule and `variant`."""
        where = mistake.where
        twin = _SEEN_BY_HARDWARE.get(mistake.rule)  # pyright: ignore
        if twin and any(key[:2] == (where, twin) for key in self._entries):
            return
        entry = self._entries.setdefault((where, mistake.rule, variant), Entry(mistake, where, {}))
        entry.cores[mistake.history.core] = None
