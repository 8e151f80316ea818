"""The messages for mistakes with Dst: a tile that is not there, and a hand-over that is out of order."""

from collections.abc import Callable
from enum import Enum

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import Processor
from ....hw.tensix.math.ports import HALF_TILES, DrainOp, MathOp
from ..build.plan import ComputeOptions
from ..machine.history import CoreHistory
from .incidents import Incident


def last_call(history: CoreHistory, processor: Processor, op: Enum, until: int | None = None) -> str | None:
    """The line of the processor's latest call with that op, if that was recent."""
    calls = history.calls(processor, op, until=until)
    return history.where(processor, calls[0].pc) if calls else None


def _earlier(incident: Incident, op: Enum, phrase: str) -> str:
    where = last_call(incident.history, incident.processor, op, incident.cycle - 1)
    return f" {phrase} at {where}" if where else ""


def _dst_index(incident: Incident) -> str:
    options = incident.history.binaries[incident.processor].kernel.compute or ComputeOptions()
    # Full sync gives a kernel both halves of Dst, and a 32-bit tile takes the room of two.
    tiles = HALF_TILES << options.dst_full_sync_en >> options.fp32_dest_acc_en
    mode = " with fp32_dest_acc_en" if options.fp32_dest_acc_en else ""
    take = DrainOp.WAIT if incident.processor is Processor.PACK else MathOp.ACQUIRE
    remedy = "" if options.dst_full_sync_en else ", or set dst_full_sync_en"
    return (
        f"uses Dst tile {incident.address}, but a kernel has only {tiles}, tiles 0 to {tiles - 1}{mode}"
        f"{_earlier(incident, take, 'in the part that it took')}. Past that, a card would use other data: "
        f"call tile_regs_commit() and tile_regs_acquire() after every {tiles} tiles{remedy}"
    )


def _unmatched_commit(incident: Incident) -> str:
    return (
        f"commits Dst without having acquired it{_earlier(incident, MathOp.COMMIT, 'since the commit')}. "
        "That does nothing here, but a card would hand the packer a half in which nothing was computed: "
        "call tile_regs_commit() once for each tile_regs_acquire()"
    )


def _unmatched_release(incident: Incident) -> str:
    return (
        f"releases Dst without having waited for it{_earlier(incident, DrainOp.RELEASE, 'since the release')}"
        ". That does nothing here, but a card would clear a half that may be in use, and then pack the wrong "
        "one: call tile_regs_release() once for each tile_regs_wait()"
    )


def _math_without_acquire(incident: Incident) -> str:
    return (
        f"computes into Dst with no acquire{_earlier(incident, MathOp.COMMIT, 'since the commit')}. One is "
        "implied here, but a card would write a half that the packer may still be reading: "
        "call tile_regs_acquire() first, and tile_regs_commit() after the last operation"
    )


def _pack_without_wait(incident: Incident) -> str:
    earlier = _earlier(incident, DrainOp.RELEASE, "since the release")
    if not earlier and (commits := incident.history.calls(Processor.MATH, MathOp.COMMIT)):
        earlier = f" for the commit at {incident.history.where(Processor.MATH, commits[-1].pc)}"
    return (
        f"packs from Dst with no wait{earlier}. One is implied here, but a card would pack the tile before "
        "it is computed: call tile_regs_wait() first"
    )


MESSAGES: dict[Cause, Callable[[Incident], str]] = {
    Cause.DST_INDEX: _dst_index,
    Cause.UNMATCHED_COMMIT: _unmatched_commit,
    Cause.UNMATCHED_RELEASE: _unmatched_release,
    Cause.MATH_WITHOUT_ACQUIRE: _math_without_acquire,
    Cause.PACK_WITHOUT_WAIT: _pack_without_wait,
}
