"""Keeps a run's first events, and draws the five processors, the tile engine and the buffers' levels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ....hw.tensix.core.ports import ACTIVITY
from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.noc_ports import SEMAPHORE_WAITS
from ...runtime.timeline import MAX_EVENTS, Event, Tracks, spans, write_trace
from ..build.image import Binary
from ..build.plan import BufferPlan
from ..diagnosis.words import name_cores
from ..machine.calls import BufferOp, Call, Events, NocOp, as_calls, has_op
from ..machine.history import Batch, CoreHistory, level_changes, place_in_source
from .printer import Zone

_UNDRAWN = (Control.NOTE, Control.DESTS, MathOp.TILES, DrainOp.TILES)
_NAMES: dict[Any, str] = {
    BufferOp.RESERVE: "cb_reserve_back",
    BufferOp.PUSH: "cb_push_back",
    BufferOp.WAIT: "cb_wait_front",
    BufferOp.POP: "cb_pop_front",
    BufferOp.RESERVABLE: "cb_pages_reservable_at_back",
    BufferOp.AVAILABLE: "cb_pages_available_at_front",
    **{op: f"noc_async_{op.name.lower()}" for op in NocOp},
    **{op: f"noc_{op.name.lower()}" for op in (NocOp.SEMAPHORE_SET, *SEMAPHORE_WAITS)},
    MathOp.MATRIX: "matrix instruction",
    NocOp.INCREMENT: "noc_semaphore_inc",
    **{op: f"atomic {op.name.lower()}" for op in (NocOp.SWAP, NocOp.COMPARE_SWAP)},
    **{op: f"tile_regs_{op.name.lower()}" for op in (MathOp.ACQUIRE, MathOp.COMMIT)},
    **{op: f"tile_regs_{op.name.lower()}" for op in (DrainOp.WAIT, DrainOp.RELEASE)},
}


@dataclass
class _Core:
    binaries: Mapping[Processor, Binary]
    buffers: tuple[BufferPlan, ...]
    events: defaultdict[Processor, list[Events]] = field(default_factory=lambda: defaultdict(list))
    zones: defaultdict[Processor, list[tuple[int, Zone]]] = field(default_factory=lambda: defaultdict(list))
    activity: list[Events] = field(default_factory=list)
    unfinished: dict[Processor, Call | None] = field(default_factory=dict)
    """The processors that were still running at the end, each with the call that it was in."""


def _span(call: Call, where: str) -> Event:
    op = call.op
    details = {"at": where, "slept": bool(call.slept)}
    name = _NAMES.get(op) or (op.name.lower().replace("_", " ") if op else "illegal call")
    if isinstance(op, BufferOp):
        name = f"{name}({call.a})"
        details = details | {"pages": call.b}
    elif op in (NocOp.READ, NocOp.WRITE):
        details |= {"bytes": call.b}
    return {"ph": "X", "name": name, "ts": call.cycle - call.length, "dur": call.length, "args": details}


def _zones(marks: list[tuple[int, Zone]], end: int) -> Iterator[Event]:
    opened: list[Event] = []
    for cycle, zone in marks:
        if zone.begins:
            opened.append({"ph": "X", "name": zone.name, "ts": cycle, "dur": end - cycle})
        elif opened:
            event = opened.pop()
            yield event | {"dur": cycle - event["ts"]}
    yield from opened


def _processor(core: _Core, processor: Processor, end: int) -> Iterator[Event]:
    """The kernel, with its zones and calls inside it."""
    binary = core.binaries[processor]
    stuck = core.unfinished.get(processor)
    where = cache(lambda pc: place_in_source(binary, pc))
    parts = [part for part in core.events[processor] if len(part)]
    stop = end if processor in core.unfinished or not parts else int(parts[-1]["cycle"][-1])
    yield {"ph": "X", "name": binary.kernel.source.name, "ts": 0, "dur": stop}
    yield from _zones(core.zones[processor], stop)
    for events in parts:
        yield from (_span(call, where(call.pc)) for call in as_calls(events))
    if stuck:
        yield _span(stuck, where(stuck.pc))


def _levels(buffer: BufferPlan, events: Events) -> Iterator[Event]:
    cycles, changes = level_changes(events, buffer.index)
    order = np.argsort(cycles, kind="stable")
    levels = buffer.pages * buffer.filled + np.cumsum(np.append(0, changes[order]))
    for cycle, level in zip([0, *cycles[order].tolist()], levels.tolist(), strict=True):
        yield {"ph": "C", "name": f"cb {buffer.index}", "ts": cycle, "args": {"pages": level}}


def _tracks(core: _Core, end: int) -> Tracks:
    for processor, binary in core.binaries.items():
        yield f"{processor.name} {binary.kernel.source.name}", _processor(core, processor, end)
    if Processor.MATH in core.binaries:
        activity = np.concatenate(core.activity)
        yield from ((f"{stage} unit", spans(activity, stage, {1: stage}, end)) for stage in ACTIVITY.members)
    events = np.concatenate([part for parts in core.events.values() for part in parts])
    yield "buffers", (event for buffer in core.buffers for event in _levels(buffer, events))


class Timeline:
    """The events of a run's timeline. It keeps whole batches, until it has `MAX_EVENTS` beats."""

    def __init__(self) -> None:
        self._cores: dict[Place, _Core] = {}
        self._room = MAX_EVENTS
        self._end = 0
        self._full = False

    def feed(self, batches: list[tuple[CoreHistory, Batch]], cycle: int) -> None:
        self._full = self._room <= 0
        if self._full:
            return
        self._end = cycle
        for history, batch in batches:
            core = self._cores.setdefault(history.core, _Core(history.binaries, history.plan.buffers))
            core.unfinished = {processor: history.pending(processor) for processor in history.running()}
            self._keep(core.activity, batch.activity)
            for processor, events in batch.events.items():
                self._keep(core.events[processor], events[~has_op(events, *_UNDRAWN)])

    def _keep(self, kept: list[Events], beats: Events) -> None:
        """The first array is kept even if it is empty, so that there is always one to concatenate."""
        if len(beats) or not kept:
            kept.append(beats)
            self._room -= len(beats)

    def mark(self, core: Place, processor: Processor, zones: list[tuple[int, Zone]]) -> None:
        """Adds a processor's profiler zones from the batch that was last fed."""
        if not self._full:
            self._cores[core].zones[processor] += zones
            self._room -= len(zones)

    def write(self, path: Path) -> None:
        cores = {f"core {name_cores(place)}": _tracks(core, self._end) for place, core in self._cores.items()}
        write_trace(path, cores, {"last_cycle": self._end}, self._end if self._full else None)
