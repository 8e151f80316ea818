"""Finds the call that a fault or a warning is about."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ..machine.calls import TRANSFERS, Call, Events, as_calls, end_cycles
from ..machine.history import CoreHistory
from .multicasts import reach

_EVENT_LAG = 4
"""A transfer's event may come this many cycles after the incident that it causes."""
_MAX_PER_BATCH = 32


@dataclass(frozen=True)
class Incident:
    """A fault or a warning, with the `call` that caused it. A trap has a call of only a `pc`."""

    history: CoreHistory
    cycle: int
    cause: Cause
    processor: Processor
    buffer: int
    address: int
    late: bool
    """Whether it came after its call had ended, as a transfer's may."""
    call: Call
    message: str | None = None
    """For one that the host found from the events, what was wrong."""

    @property
    def where(self) -> str:
        return self.history.where(self.processor, self.call.pc)


def found_in(
    history: CoreHistory, processor: Processor, call: Call, cause: Cause, message: str, *, buffer: int = 0
) -> Incident:
    """A mistake that the host found in a call's event."""
    return Incident(history, call.cycle, cause, processor, buffer, 0, False, call, message)


def _causing_call(history: CoreHistory, processor: Processor, beat: Any) -> Call:
    cycle = int(beat["cycle"])
    pc = int(beat["pc"])
    address = int(beat["address"])
    if beat["late"]:
        local = beat["cause"] == Cause.TRANSFER_LEAVES_BUFFER.value
        transfers = history.calls(processor, *TRANSFERS, until=cycle + _EVENT_LAG)
        found = [call for call in transfers if (call.a if local else call.held) == address]
        if beat["cause"] == Cause.MULTICAST_COUNT.value:
            reaches = ((call, reach(history, processor, call)) for call in found)
            found = [call for call, its in reaches if its.claimed != its.cores]
    else:  # A call with a warning ends after its incident, and one with a fault never does.
        events = history.recent[processor]
        found = as_calls(events[(events["pc"] == pc) & (end_cycles(events) >= cycle)][:1])
    if found:
        return found[0]
    pending = history.pending(processor)
    return pending if pending and pending.pc == pc else Call(cycle, pc)


def resolve(history: CoreHistory, beat: Any) -> Incident:
    """The incident for a beat of the `incident` stream, which must be from the history's last batch."""
    processor = Processor(int(beat["processor"]))
    return Incident(
        history,
        int(beat["cycle"]),
        Cause(int(beat["cause"])),
        processor,
        int(beat["buffer"]),
        int(beat["address"]),
        bool(beat["late"]),
        _causing_call(history, processor, beat),
    )


def distinct(beats: Events, seen: set[tuple[int, ...]]) -> Events:
    """The first beat of each kind that is not yet `seen`.

    A late one's `pc` is no guide, so its address counts.
    """
    columns = [beats[name] for name in ("cause", "processor", "pc", "buffer")]
    keys = np.stack([*columns, beats["address"] * beats["late"]], axis=1)
    firsts = np.sort(np.unique(keys, axis=0, return_index=True)[1])
    new = [n for n in firsts.tolist() if tuple(keys[n].tolist()) not in seen][:_MAX_PER_BATCH]
    seen.update(tuple(keys[n].tolist()) for n in new if not beats["late"][n])
    return beats[new]
