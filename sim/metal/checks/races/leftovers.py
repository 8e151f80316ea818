"""Finds data that was pushed to a circular buffer, and that nothing had read by the end of the run."""

from collections.abc import Iterator, Sequence

from ....runtime.words import count
from ...diagnosis.mistakes import Mistake, Rule
from ...machine.history import CoreHistory
from ...machine.written import State
from .memory import L1
from .network import Network


def _has_lost_page(memory: L1, index: int) -> bool:
    """A page that was pushed only to round a block up is no loss, nor is one that is read in place."""
    buffer = memory.buffers[index]
    plan = buffer.plan
    for page in range(buffer.front.pages, buffer.back.pages):
        start = plan.address + page % plan.pages * plan.page_size
        end = start + plan.page_size
        is_read = not buffer.front.pages and any(memory.shadow.reads(start, end))
        if State.WRITTEN.value in memory.written.words(start, end) and not is_read:
            return True
    return False


def _missing_pop(memory: L1, index: int, cycle: int) -> Mistake | None:
    """A consumer that waits once for each push of a stream, and never pops, takes it for a constant."""
    buffer = memory.buffers[index]
    plan, back, front = buffer.plan, buffer.back, buffer.front
    if len(front.requests) != 1 or front.assigned or not (back.is_streamed and back.last):
        return None
    ((thread, pc),) = front.requests.items()
    waited = front.granted[thread]
    start, end = plan.address + waited * plan.page_size, plan.address + back.pages * plan.page_size
    if not waited < back.pages <= waited * front.request_count or any(memory.shadow.reads(start, end)):
        return None
    if State.WRITTEN.value not in memory.written.words(start, end):
        return None
    push = back.last.moment.thread.where(back.last.pc)
    text = (
        f"waits for cb {index} again with no pop between, and so never gets to "
        f"{count(back.pages - waited, 'later page')} that {push} pushes. On "
        "a card too it uses the first again: call cb_pop_front() after each use"
    )
    return Mistake(Rule.PAGES_LEFT, thread.history, thread.processor, pc, cycle, text)


def pages_left(
    histories: Sequence[CoreHistory], network: Network, cycle: int
) -> Iterator[tuple[Mistake, int]]:
    """Each with its buffer's index.

    A tensor's pages are a result. A constant, such as a scaler, is never popped, and may be given to cores
    that do not need it, so it is enough that one core waits for it or reads it.
    """
    losses = []
    used: set[int] = set()
    for history in histories:
        for index, usage in history.buffers.items():
            if usage.level <= 0 or not usage.last_push or usage.plan.on_tensor:
                continue
            is_constant = usage.consumer is not None and not usage.last_pop
            if is_constant and (mistake := _missing_pop(network.l1(history.core), index, cycle)):
                yield mistake, index
            elif is_constant or not _has_lost_page(network.l1(history.core), index):
                used.add(index)
            else:
                text = (
                    f"pushes to cb {index}, which still holds {count(usage.level, 'page')} at the end. "
                    "On a card that data is dropped: pop every page that is pushed"
                )
                losses.append((Mistake(Rule.PAGES_LEFT, history, *usage.last_push, cycle, text), index))
    for mistake, index in losses:
        if mistake.history.buffers[index].last_pop or index not in used:
            yield mistake, index
