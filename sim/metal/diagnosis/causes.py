"""Finds, among a run's warnings, the earlier mistake that led to its deadlock."""

from collections.abc import Iterable, Sequence

from .mistakes import Rule
from .waits import Wait
from .warnings import Entry

_MOST_CAUSES = 3
_HARMLESS_HERE = (Rule.RAM_LIMIT, Rule.ARGUMENT_LIMIT, Rule.PACKET_TOO_LONG, Rule.SHARED_NOC, Rule.OPEN_LINK)


def earlier_mistakes(warnings: Iterable[Entry], waits: Sequence[Wait]) -> list[str]:
    """Those that involve a word or a buffer that some kernel waits on.

    If there is none, the first mistake of all is still worth a look: wrong data can be a wrong count.
    """
    entries = sorted(
        (each for each in warnings if each.mistake.rule not in _HARMLESS_HERE),
        key=lambda each: each.mistake.cycle,
    )
    if causes := [entry for entry in entries if any(_is_about(entry, wait) for wait in waits)]:
        return [f"the cause came earlier: {entry}" for entry in causes[:_MOST_CAUSES]]
    return [f"an earlier mistake may be the cause: {entry}" for entry in entries[:1]]


def _is_about(entry: Entry, wait: Wait) -> bool:
    """A word may be signalled from another core, but a buffer is only its own core's."""
    subject = entry.mistake.subject
    return (
        subject is not None
        and subject == wait.subject
        and (subject.buffer is None or wait.core in entry.cores)
    )
