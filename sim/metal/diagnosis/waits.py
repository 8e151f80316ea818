"""Says what each processor that has not finished waits for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ....hw.tensix.noc_ports import BARRIERS, SEMAPHORE_WAITS
from ...runtime.words import count, listing
from ..build.memory_map import SCRATCH_BASE
from ..machine.calls import BufferOp, Call, NocOp
from ..machine.history import CoreHistory
from .dst_faults import last_call
from .mistakes import Subject
from .words import name_cores

_LONGEST_STALL = 4096
"""The tile engine holds a call for no longer than this by being busy."""
_BARRIERS = dict(
    zip(BARRIERS, ("reads to arrive", "writes to be acknowledged", "writes to leave", "atomics"), strict=True)
)


@dataclass(frozen=True)
class Loop:
    """A loop that a processor is stuck in. It has been watched `since` that cycle.

    `polled` has the addresses in L1 that it loads.
    """

    pc: int
    since: int
    polled: tuple[int, ...]


Loops = Mapping[tuple[Place, Processor], Loop]


class Blame(IntEnum):
    """How likely a wait is to be the root cause, the likeliest first."""

    CERTAIN = auto()
    """What it waits for has exited, or waits for it in turn; or it spins."""
    SIGNAL = auto()
    """It waits for the NoC, for a word of L1, or on a buffer whose other end may have exited."""
    UNKNOWN = auto()
    FOLLOWS = auto()
    """It waits for a `peer` that is stuck itself."""


@dataclass(frozen=True)
class Wait:
    """What one processor waits for, as an error's `waits` lists it."""

    core: Place
    processor: Processor
    where: str
    """As `compute.cpp:14`."""
    reason: str
    blame: Blame = field(repr=False)
    peer: Processor | None = field(default=None, repr=False)
    """The processor of the same core that would end the wait."""
    subject: Subject | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.where} on {name_cores(self.core)} {self.reason}"


class Reason(NamedTuple):
    """The parts of a `Wait` that depend on the call that the processor is in."""

    text: str
    blame: Blame
    peer: Processor | None = None


def has_returned(history: CoreHistory, processor: Processor) -> bool:
    """Whether its kernel has returned, though it may still wait for what it started."""
    if not history.get("status", processor, "running"):
        return True
    return history.binaries[processor].is_exit(history.get("status", processor, "pc"))


def _on_unused_buffer(history: CoreHistory, processor: Processor, text: str, *, at_back: bool) -> Reason:
    """Nobody has used the buffer's other end, so the candidates are the kernels next to this one."""
    if processor not in DATA_MOVERS:
        others = [each for each in DATA_MOVERS if each in history.binaries]
    elif Processor.MATH in history.binaries:
        others = [Processor.UNPACK if at_back else Processor.PACK]
    else:
        others = [each for each in history.binaries if each != processor]
    text += "; nobody has ever popped it" if at_back else "; nobody has ever pushed to it"
    if not others:
        return Reason(f"{text}, and this core has no other kernel", Blame.CERTAIN)
    if gone := [history.kernel(each) for each in others if has_returned(history, each)]:
        return Reason(f"{text}, and {listing(gone)} {'have' if gone[1:] else 'has'} exited", Blame.SIGNAL)
    if len(others) > 1:
        return Reason(text, Blame.UNKNOWN)
    return Reason(text, Blame.FOLLOWS, others[0])


def _on_buffer(history: CoreHistory, processor: Processor, call: Call, verb: str = "waits") -> Reason:
    if not (usage := history.buffers.get(call.a)):
        return Reason(f"{verb} for cb {call.a}, which this core does not have", Blame.CERTAIN)
    at_back = call.op in (BufferOp.RESERVE, BufferOp.RESERVABLE)
    pages = usage.plan.pages
    if at_back:
        wanted = count(call.b, "free page")
        free = pages - usage.level
        text = f"{verb} for {wanted} in cb {call.a}, which has {free:,} of {pages:,} free"
    else:
        text = f"{verb} for {count(call.b, 'page')} in cb {call.a}, which holds {max(usage.level, 0):,}"
    role, peer = ("consumer", usage.consumer) if at_back else ("producer", usage.producer)
    if call.b > pages:
        return Reason(f"{text}; it has room for only {pages:,}", Blame.CERTAIN)
    if not at_back and usage.last_pop and usage.last_pop[0] != processor:
        text += f"; another consumer popped its pages, at {history.where(*usage.last_pop)}"
        return Reason(f"{text}: give each consumer its own buffer", Blame.CERTAIN)
    if peer is None:
        return _on_unused_buffer(history, processor, text, at_back=at_back)
    if peer == processor:
        return Reason(f"{text}; it is its own {role}", Blame.CERTAIN)
    text += f"; its {role} {history.kernel(peer)}"
    if has_returned(history, peer):
        handover, name = (usage.last_pop, "cb_pop_front") if at_back else (usage.last_push, "cb_push_back")
        omission = "" if handover else f" without ever calling {name}()"
        return Reason(f"{text} has exited{omission}", Blame.CERTAIN)
    return Reason(
        f"{text} is {'waiting too' if history.pending(peer) else 'still running'}", Blame.FOLLOWS, peer
    )


def _read_word(history: CoreHistory, address: int) -> int:
    return int(history.machine.read_l1(history.core, address, 4).view("<u4")[0])


def _on_noc(history: CoreHistory, processor: Processor, call: Call) -> Reason:
    if call.op in SEMAPHORE_WAITS:
        exact = call.op is NocOp.SEMAPHORE_WAIT
        found = history.get("noc_wait", processor, "found")
        text = f"waits for {history.name_word(call.a)} to {'be' if exact else 'reach'} {call.b:,}"
        text += f", but it holds {found:,}"
        if call.a < SCRATCH_BASE:
            return Reason(f"{text}; if that is a semaphore's id, pass it to get_semaphore()", Blame.CERTAIN)
        if found > call.b > 0:
            return Reason(f"{text}; it has gone past, and noc_semaphore_wait() needs equality", Blame.CERTAIN)
        return Reason(text, Blame.SIGNAL)
    if isinstance(call.op, NocOp) and call.op in _BARRIERS:
        return Reason(f"waits in a barrier for its {_BARRIERS[call.op]} on NoC {call.noc}", Blame.SIGNAL)
    return Reason(f"waits for a transfer on NoC {call.noc}", Blame.SIGNAL)


def _missing_release(history: CoreHistory) -> str:
    where = last_call(history, Processor.PACK, DrainOp.WAIT)
    return "a tile_regs_release() is missing" + (f" after the wait at {where}" if where else "")


def _missing_commit(history: CoreHistory, call: Call) -> str:
    latest = history.calls(Processor.MATH, MathOp.ACQUIRE, MathOp.COMMIT)[:1]
    if latest and latest[0].op is MathOp.ACQUIRE:
        where = history.where(Processor.MATH, latest[0].pc)
        return f"a tile_regs_commit() is missing after the acquire at {where}"
    if call.op is not DrainOp.WAIT and (where := last_call(history, Processor.PACK, DrainOp.RELEASE)):
        return f"it packs after the release at {where}, and a card would pack the other half: pack first"
    return "a tile_regs_commit() is missing"


def _on_engine(history: CoreHistory, processor: Processor, call: Call) -> Reason:
    needs = listing([f"Src {src.upper()}" for src in "ab" if history.get("math_needs", src)])
    starved = f"a tile in {needs} that was never unpacked"
    if processor == Processor.UNPACK:
        text = "waits for room in Src; the math processor has not used the tiles there"
        peer = Processor.MATH
    elif processor == Processor.MATH and needs:
        text = f"waits for {starved}"
        peer = Processor.UNPACK
    elif processor == Processor.MATH:
        text = f"waits for a free half of Dst; {_missing_release(history)}"
        peer = Processor.PACK
    else:
        cause = f"the math processor needs {starved}" if needs else _missing_commit(history, call)
        text = f"waits for a committed half of Dst; {cause}"
        peer = Processor.MATH
    return Reason(text, Blame.CERTAIN, peer)


def _in_loop(history: CoreHistory, processor: Processor, loop: Loop) -> tuple[int, Reason]:
    for call in history.calls(processor, BufferOp.RESERVABLE, BufferOp.AVAILABLE)[:1]:
        if call.cycle >= loop.since:
            return call.pc, _on_buffer(history, processor, call, "polls")
    if not loop.polled:
        return loop.pc, Reason("spins forever, in a loop that nothing can end", Blame.CERTAIN)
    words = [f"{history.name_word(at)}, which holds {_read_word(history, at):,}" for at in loop.polled[:3]]
    return loop.pc, Reason(f"polls {', and '.join(words)}; nothing is left to change that", Blame.SIGNAL)


def _subject(call: Call | None, loop: Loop | None) -> Subject | None:
    if loop:
        return Subject(word=loop.polled[0]) if loop.polled else None
    if call and call.op in SEMAPHORE_WAITS:
        return Subject(word=call.a)
    return Subject(buffer=call.a) if call and isinstance(call.op, BufferOp) else None


def describe(history: CoreHistory, processor: Processor, loop: Loop | None, *, stuck: bool) -> Wait:
    """The wait of a running processor, given the `loop` that the watchdog has found it in, if any.

    `stuck` says that the run is in a deadlock, and has not merely been cut short.
    """
    pc = history.get("status", processor, "pc")
    call = history.pending(processor)
    if loop:
        pc, reason = _in_loop(history, processor, loop)
    elif call and call.op in (BufferOp.RESERVE, BufferOp.WAIT):
        reason = _on_buffer(history, processor, call)
    elif call and isinstance(call.op, NocOp):
        reason = _on_noc(history, processor, call)
    elif call and processor not in DATA_MOVERS and (stuck or call.length > _LONGEST_STALL):
        reason = _on_engine(history, processor, call)
    else:
        reason = Reason("is running", Blame.CERTAIN)
    text, blame, peer = reason
    if waypoint := history.waypoints.get(processor):
        text += f" [waypoint {waypoint}]"
    return Wait(
        history.core, processor, history.where(processor, pc), text, blame, peer, _subject(call, loop)
    )
