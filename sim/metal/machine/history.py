"""What one core has done in a run, kept in bounded room, and what its ports show now."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.isa import Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.noc_ports import Op as NocOp
from ..build.image import Binary, CoreImage
from ..build.memory_map import SEMAPHORES, semaphore_address
from ..build.plan import BufferPlan, CorePlan
from .calls import BufferOp, Call, Events, TileOp, as_calls, end_cycles, has_op
from .grid import GridMachine

RECENT = 256
"""How many of each processor's calls are kept after their batch. That covers all transfers in flight."""
_ADVANCES = (
    *(BufferOp.PUSH, BufferOp.POP, NocOp.WRITE, NocOp.INCREMENT, NocOp.SEMAPHORE_SET),
    *(*TileOp, *MathOp, *DrainOp),
)
_POLL_BYTES = 256
"""A read of no more than this may be a poll of another node's memory."""
_SLOWEST_BYTES_PER_CYCLE = 8
_SEMAPHORE_IDS = {semaphore_address(id): id for id in range(SEMAPHORES)}


@dataclass(frozen=True)
class Batch:
    """A core's beats since the batch before."""

    events: dict[Processor, Events]
    activity: Events
    incidents: Events
    accesses: dict[Processor, Events]
    """The processors' own loads, stores and atomics in L1. None shares a cycle with its processor's event."""


@dataclass
class BufferUsage:
    """How a circular buffer has been used. Its `level` is negative after pops of pages never pushed."""

    plan: BufferPlan
    level: int
    producer: Processor | None = None
    consumer: Processor | None = None
    last_push: tuple[Processor, int] | None = None
    last_pop: tuple[Processor, int] | None = None
    """Each with its pc."""


def level_changes(events: Events, buffer: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The cycles at which a buffer's level changed, and by how much."""
    chosen = events[has_op(events, BufferOp.PUSH, BufferOp.POP) & (events["a"] == buffer)]
    return end_cycles(chosen), chosen["b"].astype(np.int64) * np.where(has_op(chosen, BufferOp.PUSH), 1, -1)


def place_in_source(binary: Binary, pc: int) -> str:
    """As `read.cpp:14`, or for code that has no line of the kernel's, with what is known."""
    if line := binary.locate(pc):
        return line
    name = binary.kernel.source.name
    function = binary.executable.function(pc)
    return f"the end of {name}" if binary.is_exit(pc) else f"{name} (in {function or hex(pc)})"


def called(binary: Binary, pc: int, otherwise: str) -> str:
    """The function of ours that the kernel's own line calls."""
    line = binary.source_line(pc)
    names = (name for name, caller in binary.executable.inlined_calls(pc) if caller == line)
    return next(names, otherwise).partition("<")[0]


@dataclass
class CoreHistory:
    """One core during a run: its recent calls, the state of its circular buffers, and its ports."""

    machine: GridMachine
    plan: CorePlan
    image: CoreImage
    progress: int = 0
    """The last cycle in which the core is known to have made progress, or its transfers may have."""
    recent: dict[Processor, Events] = field(default_factory=dict)
    """The last batch's calls, and some before them."""
    waypoints: dict[Processor, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.core = self.plan.core
        self.binaries = self.image.processors
        self.node = self.machine.node(self.core)
        self.buffers = {each.index: BufferUsage(each, each.pages * each.filled) for each in self.plan.buffers}
        traces = (f"{name}_{number:d}" for name in ("event", "accessed") for number in self.binaries)
        for stream in ("activity", "incident", *traces):
            self.machine.engine.record(self.node, stream)

    def take(self) -> Batch:
        """Drains the core's streams, and takes note of them."""
        drain = self.machine.engine.drain
        events = {processor: drain(self.node, f"event_{processor:d}") for processor in self.binaries}
        for processor, new in events.items():
            self.recent[processor] = np.concatenate([self.recent.get(processor, new[:0])[-RECENT:], new])
            if len(new):
                self._note_progress(new)
                self._note_buffers(processor, new[has_op(new, *BufferOp)])
        accesses = {processor: drain(self.node, f"accessed_{processor:d}") for processor in self.binaries}
        return Batch(events, drain(self.node, "activity"), drain(self.node, "incident"), accesses)

    def _note_progress(self, events: Events) -> None:
        size = events["b"] * has_op(events, NocOp.READ, NocOp.WRITE)
        advances = has_op(events, *_ADVANCES) | (size > _POLL_BYTES)
        until = end_cycles(events) + size // _SLOWEST_BYTES_PER_CYCLE
        self.progress = int(until.max(initial=self.progress, where=advances))

    def _note_buffers(self, processor: Processor, events: Events) -> None:
        for buffer in self.buffers.keys() & np.unique(events["a"]).tolist():
            usage = self.buffers[buffer]
            own = events[events["a"] == buffer]
            pushes, pops = (own[has_op(own, op) & (own["b"] > 0)] for op in (BufferOp.PUSH, BufferOp.POP))
            usage.level += int(pushes["b"].sum()) - int(pops["b"].sum())
            # A kernel may reserve or wait only to guard memory, so a push or a pop says more.
            if len(pushes) or (usage.producer is None and has_op(own, BufferOp.RESERVE).any()):
                usage.producer = processor
            if len(pops) or (usage.consumer is None and has_op(own, BufferOp.WAIT).any()):
                usage.consumer = processor
            if len(pushes):
                usage.last_push = processor, int(pushes["pc"][-1])
            if len(pops):
                usage.last_pop = processor, int(pops["pc"][-1])

    def level(self, buffer: int, cycle: int) -> int:
        """The pages that a circular buffer held in a `cycle` of the last batch."""
        changes = (level_changes(events, buffer) for events in self.recent.values())
        return self.buffers[buffer].level - sum(int(pages[when > cycle].sum()) for when, pages in changes)

    def calls(self, processor: Processor, *ops: Enum, until: int | None = None) -> list[Call]:
        """The last few of its recent calls with those ops, the latest first."""
        events = self.recent[processor]
        chosen = has_op(events, *ops) & (True if until is None else end_cycles(events) <= until)
        return as_calls(events[chosen][::-1][:RECENT])

    def get(self, *port: Any) -> int:
        """An output of the core, by the parts of its name."""
        name = "_".join(f"{part:d}" if isinstance(part, int) else part for part in port)
        return self.machine.engine.get(self.node, name)

    def running(self) -> list[Processor]:
        return [processor for processor in self.binaries if self.get("status", processor, "running")]

    def pending(self, processor: Processor) -> Call | None:
        """The call that the processor is in."""
        if not self.get("status", processor, "calling"):
            return None
        fields = ("pc", "group", "function", "a", "b", "since")
        values = {name: self.get("status", processor, name) for name in fields}
        return Call(self.machine.engine.cycle, **values, slept=1)

    def where(self, processor: Processor, pc: int) -> str:
        return place_in_source(self.binaries[processor], pc)

    def kernel(self, processor: Processor) -> str:
        return self.binaries[processor].kernel.source.name

    def name_word(self, address: int) -> str:
        """What messages call the word at an address of L1."""
        if address in _SEMAPHORE_IDS:
            return f"semaphore {_SEMAPHORE_IDS[address]}"
        holders = (index for index, usage in self.buffers.items() if address in span(usage.plan))
        return f"the word at {address:#x}" + next((f" in cb {index}" for index in holders), "")


def span(buffer: BufferPlan) -> range:
    """The addresses of a circular buffer."""
    return range(buffer.address, buffer.address + buffer.pages * buffer.page_size)
