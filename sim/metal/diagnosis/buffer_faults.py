"""The circular buffers' faults, in words."""

from collections.abc import Callable

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import DATA_MOVERS
from ...runtime.words import count, listing
from ..machine.calls import BufferOp, NocOp
from ..machine.history import span
from .incidents import Incident


def _action(incident: Incident) -> str:
    """As `pushes 3 pages to cb 0`."""
    verbs = {
        BufferOp.RESERVE: "reserves {} in",
        BufferOp.PUSH: "pushes {} to",
        BufferOp.WAIT: "waits for {} in",
        BufferOp.POP: "pops {} from",
    }
    verb = verbs.get(incident.call.op, "uses {} of")  # pyright: ignore
    return f"{verb.format(count(incident.address, 'page'))} cb {incident.buffer}"


def _pages(incident: Incident) -> int:
    usage = incident.history.buffers.get(incident.buffer)
    return usage.plan.pages if usage else 0


def _level(incident: Incident) -> int:
    history = incident.history
    return history.level(incident.buffer, incident.cycle) if incident.buffer in history.buffers else 0


def _no_such_buffer(incident: Incident) -> str:
    others = listing([f"cb {index}" for index in sorted(incident.history.buffers)]) or "none"
    return f"uses cb {incident.address}, which this core does not have: it has {others}"


def _past_end(incident: Incident) -> str:
    pages = _pages(incident)
    if incident.address > pages:
        return f"{_action(incident)}, which has only {pages:,}"
    return (
        f"{_action(incident)}, and that block runs past the end of its {count(pages, 'page')}: "
        f"the blocks of each round must add up to exactly {pages:,}"
    )


def _never_met(incident: Incident) -> str:
    return f"{_action(incident)}, which has room for only {_pages(incident):,}, so that can never be met"


def _push_into_full(incident: Incident) -> str:
    return (
        f"{_action(incident)}, which already holds {_level(incident):,} of {_pages(incident):,}: "
        "call cb_reserve_back() first"
    )


def _transfer(incident: Incident, op: NocOp) -> str:
    """The last read or write that started in the buffer, by its line."""
    history = incident.history
    usage = incident.history.buffers.get(incident.buffer)
    found = [
        (call.cycle, history.where(processor, call.pc))
        for processor in history.binaries.keys() & DATA_MOVERS
        for call in history.calls(processor, op, until=incident.cycle)
        if usage and call.a in span(usage.plan)
    ]
    return f"the {op.name.lower()} at {max(found)[1]}" if found else f"a {op.name.lower()}"


def _push_while_filling(incident: Incident) -> str:
    read = _transfer(incident, NocOp.READ)
    return f"{_action(incident)} while {read} is still filling the block: call noc_async_read_barrier() first"


def _pop_while_unsent(incident: Incident) -> str:
    return (
        f"{_action(incident)} while {_transfer(incident, NocOp.WRITE)} is still sending the block: "
        "call noc_async_write_barrier() or noc_async_writes_flushed() first"
    )


def _transfer_leaves_buffer(incident: Incident) -> str:
    start = incident.address
    call = incident.call
    verb = "reads {} to" if call.op is NocOp.READ else "writes {} from"
    text = f"{verb.format(count(call.b, 'byte'))} {start:#x}, in cb {incident.buffer}"
    if not (usage := incident.history.buffers.get(incident.buffer)):
        return f"{text}, and runs out of it"
    end = span(usage.plan).stop
    return (
        f"{text}, which ends at {end:#x}: the transfer runs {count(start + call.b - end, 'byte')} out of it"
    )


MESSAGES: dict[Cause, Callable[[Incident], str]] = {
    Cause.NO_SUCH_BUFFER: _no_such_buffer,
    Cause.BAD_BUFFER: lambda each: (
        f"sets up cb {each.buffer} at {each.address:#x}, where it does not fit L1 or has pages of no bytes"
    ),
    Cause.PAST_END: _past_end,
    Cause.NEVER_MET: _never_met,
    Cause.PUSH_INTO_FULL: _push_into_full,
    Cause.PUSH_WHILE_FILLING: _push_while_filling,
    Cause.POP_WHILE_UNSENT: _pop_while_unsent,
    Cause.TRANSFER_LEAVES_BUFFER: _transfer_leaves_buffer,
    Cause.POP_OF_UNPUSHED: lambda each: (
        f"{_action(each)}, which holds {max(_level(each), 0):,}. On a card the next wait then ends too soon "
        "or never: call cb_wait_front() first"
    ),
}
