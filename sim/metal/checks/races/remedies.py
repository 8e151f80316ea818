"""Works out which call is missing or misplaced, from the state that a race or an unwritten word is in."""

from ....runtime.words import count
from .accesses import READS, Access, Kind
from .buffers import BufferState


def beyond_request(buffer: BufferState, access: Access, address: int) -> str | None:
    """For an access by a thread that has reserved or waited for pages, but not for this one."""
    thread = access.thread
    reads = access.kind in READS
    end = buffer.front if reads else buffer.back
    if not (granted := end.granted[thread]) or end.assigned or buffer.is_held(thread, address):
        return None
    noun, call, pointer = (
        ("wait", "cb_wait_front", "get_read_ptr")
        if reads
        else ("reserve", "cb_reserve_back", "get_write_ptr")
    )
    return (
        f"the {noun} at {thread.where(end.requests[thread])} covers only {count(granted, 'page')}, and not "
        f"that one, so call {call}({buffer.plan.index}, {end.page_of(thread, address) + 1}), or take the "
        f"address from {pointer}() after each {noun}"
    )


def for_race_within_core(buffer: BufferState | None, address: int, earlier: Access, later: Access) -> str:
    """Within a circular buffer, the one at fault is the one that does not hold the page."""
    if buffer is None:
        return "order them with a circular buffer's push and wait, or with a semaphore"
    thread = later.thread
    if remedy := beyond_request(buffer, later, address):
        return remedy
    push = buffer.back.last
    if buffer.back.holds(thread, address) and push and push.moment.thread is not thread:
        producer = push.moment.thread.where(push.pc)
        return f"{producer} already pushes to that buffer, so give each producer its own"
    culprit = earlier if buffer.is_held(thread, address) else later
    calls = (
        "cb_wait_front() and cb_pop_front()"
        if culprit.kind in READS
        else "cb_reserve_back() and cb_push_back()"
    )
    return f"keep the {culprit.noun} between {calls}"


def for_race_between_cores(earlier: Access, later: Access, signal: Access | None) -> str:
    """`signal` is the last that the core of `later` has waited for from the processor of `earlier`."""
    if earlier.kind is later.kind is Kind.WRITE_TARGET:
        return (
            "give each sender its own address, or order them with a write barrier, noc_semaphore_inc() and "
            "noc_semaphore_wait()"
        )
    if signal and signal.moment.epoch < earlier.moment.epoch:
        return (
            f"the last signal waited for, from {signal.thread.where(signal.pc)}, was sent before that "
            f"{earlier.noun}, so signal after it, and make noc_semaphore_wait() need that new signal"
        )
    if earlier.kind in READS:
        return (
            f"first call noc_semaphore_wait(), for a signal that is sent once that {earlier.noun} is over. "
            "For a page of a circular buffer, that is after the receiver's cb_reserve_back()"
        )
    return "order them with noc_semaphore_inc() and noc_semaphore_wait()"


def for_unwritten(buffer: BufferState | None, access: Access, address: int) -> str:
    if access.kind is Kind.ATOMIC:
        return "create the semaphore on that core"
    if access.kind is Kind.PACK:
        return "this pack adds to it, so call pack_reconfig_l1_acc(0) for the first"
    if buffer is None:
        return "fill or zero it first"
    if remedy := beyond_request(buffer, access, address):
        return remedy
    thread = access.thread
    front = buffer.front
    if buffer.back.requests.keys() <= {thread} and not buffer.back.pages:
        return "fill or zero it first, or if another kernel fills it, call cb_wait_front() first"
    if not buffer.is_held(thread, address) and thread not in buffer.back.requests:
        return f"call cb_wait_front({buffer.plan.index}, {front.page_of(thread, address) + 1}) first"
    if front.holds(thread, address) and (
        push := buffer.back.handover_of(front.pages + front.page_of(thread, address) + 1)
    ):
        return f"fill or zero it first, before the push at {push.moment.thread.where(push.pc)}"
    return "fill or zero it first"
