"""A page is its producer's from a reserve to a push, and its consumer's from a wait to a pop."""

from collections.abc import Iterable

from .....hw.tensix.isa import DATA_MOVERS
from ....runtime.words import count
from ...build.setups import BUFFER_SHIFT
from ...diagnosis.mistakes import Rule, Subject
from ...machine.calls import BufferOp, Call
from ...machine.tile_places import place_of
from .accesses import Access, Kind
from .buffers import BufferState, End, Handover
from .clocks import Moment, Thread
from .memory import L1
from .reports import Reporter


def _is_updated_in_place(buffer: BufferState, pages: int) -> bool:
    """Whether a compute kernel pushes a whole buffer to itself again, as a sort does between its passes."""
    to_itself = any(thread.processor not in DATA_MOVERS for thread in buffer.front.waits)
    return to_itself and pages == buffer.plan.pages <= buffer.back.pages


class Owner:
    """Replays one processor's calls on the buffers of its core, and its unpacks or packs."""

    def __init__(self, thread: Thread, own: L1, reporter: Reporter) -> None:
        self._thread = thread
        self._own = own
        self._reporter = reporter

    def reserve(self, call: Call) -> None:
        if buffer := self._own.buffers.get(call.a):
            self._await(buffer.back, buffer.front, buffer.back.pages + call.b - buffer.plan.pages, call)

    def wait(self, call: Call) -> None:
        if not (buffer := self._own.buffers.get(call.a)) or not call.b:
            return
        thread = self._thread
        front = buffer.front
        self._await(front, buffer.back, front.pages + call.b, call)
        front.waits[thread] = Handover(thread.release(), call.pc)
        if (pop := front.last) and not thread.follows(pop.moment):
            self._second_consumer(call, f"waits for pages of cb {call.a}, which {self._line(pop)} pops")

    def push(self, call: Call) -> None:
        if not (buffer := self._own.buffers.get(call.a)) or not call.b:
            return
        start, end = buffer.back.block(self._thread, call.b)
        self._check_transfers(call, "pushes {} to", self._own.shadow.writes(start, end))
        if other := self._rival(buffer.back):
            text = (
                f"pushes to cb {call.a}, and so does {self._line(other)}. On a card each processor has its "
                "own write pointer, so two producers fill the same pages and lose counts: give each its own "
                "buffer"
            )
            self._report(Rule.SECOND_PRODUCER, call, text)
        self._own.written.pad(start, end)
        buffer.pushed_unpacked = buffer.packs < call.b and not _is_updated_in_place(buffer, call.b)
        buffer.back.advance(self._thread, call.b, call.pc)
        if 0 < buffer.packs < call.b and not buffer.back.assigned:
            self._note_stale(buffer, range(start, end, buffer.plan.page_size))
        buffer.packs = 0

    def pop(self, call: Call) -> None:
        if not (buffer := self._own.buffers.get(call.a)) or not call.b:
            return
        front = buffer.front
        self._check_transfers(
            call, "pops {} from", self._own.shadow.reads(*front.block(self._thread, call.b))
        )
        if other := self._rival(front):
            self._second_consumer(call, f"pops from cb {call.a}, and so does {self._line(other)}")
        for wait in front.waits.values():
            if not self._thread.follows(wait.moment):
                self._second_consumer(
                    call, f"pops pages of cb {call.a}, which {self._line(wait)} waits for too"
                )
        if front.granted[self._thread] < call.b and not (buffer.plan.on_tensor or buffer.plan.filled):
            push = buffer.back.handover_of(front.pages + call.b)
            if push and not self._thread.follows(push.moment):
                self._reporter.early_pop(self._thread, call.pc, call.a, call.b, push)
        front.advance(self._thread, call.b, call.pc)

    def assign(self, call: Call) -> None:
        if buffer := self._own.buffers.get(call.a):
            end = buffer.back if call.op is BufferOp.SET_WRITE_POINTER else buffer.front
            end.pointers[self._thread] = call.b
            end.assigned = True

    def unpack(self, call: Call) -> None:
        """The tile engine works behind its processors, but their pushes and pops wait for it."""
        own = self._own
        access = self._tile(Kind.UNPACK, call)
        if (buffer := own.buffers.get(call.b >> BUFFER_SHIFT)) and not self._check_waited(
            buffer, access, call
        ):
            return
        own.read(access)
        if not own.written.words(access.start, access.end).any():
            self._reporter.unwritten(own, access, access.start)

    def pack(self, call: Call) -> None:
        access = self._tile(Kind.PACK, call)
        if buffer := self._own.buffers.get(index := call.b >> BUFFER_SHIFT):
            buffer.packs += 1
            push = buffer.back.last
            if (
                push
                and buffer.pushed_unpacked
                and not buffer.back.granted[self._thread]
                and not buffer.back.assigned
            ):
                text = (
                    f"packs into cb {index} after the push at {self._line(push)}, which handed over a page "
                    "that nothing had packed. On a card the consumer gets old data, and this tile goes to "
                    "the next page: call cb_push_back() after pack_tile()"
                )
                self._reporter.report(Rule.PACK_AFTER_PUSH, self._thread, call.pc, text)
        self._own.write(access)
        if place_of(call.b, packs=True).adds and not self._own.written.words(access.start, access.end).any():
            self._reporter.unwritten(self._own, access, access.start)
        self._own.written.mark(access.start, access.end)

    def _tile(self, kind: Kind, call: Call) -> Access:
        thread = self._thread
        size = place_of(call.b, packs=kind is Kind.PACK).span
        return Access(kind, Moment(thread, thread.epoch, thread.clock), call.pc, call.a, call.a + size)

    def _await(self, own: End, other: End, total: int, call: Call) -> None:
        """A wait follows only the handover that it needs, however many more have happened."""
        if total > other.pages and call.op in (BufferOp.RESERVABLE, BufferOp.AVAILABLE):
            return
        own.requests[self._thread] = call.pc
        own.request_count += 1
        own.granted[self._thread] = max(own.granted[self._thread], call.b)
        if handover := other.handover_of(total):
            self._thread.acquire(handover.moment)

    def _check_waited(self, buffer: BufferState, access: Access, call: Call) -> bool:
        """Whether the tile's push is sure to have happened. Trims the access to the pages that are pushed.

        A buffer that is never pushed to may be a view of a tensor, or of another buffer's memory.
        """
        thread = self._thread
        plan, back, front = buffer.plan, buffer.back, buffer.front
        page = (access.start - front.pointers[thread]) // plan.page_size
        if plan.on_tensor or plan.filled or front.assigned or back.assigned or page < 0:
            return True
        if not back.pages and self._own.written.words(access.start, access.end).any():
            return True
        push = back.handover_of(front.pages + page + 1)
        if push and thread.follows(push.moment):
            access.end = min(access.end, front.block(thread, back.pages - front.pages)[1])
            return True
        waited = front.granted[thread]
        wait, pop = front.waits.get(thread), front.last
        if waited and wait:
            held = f"but the wait at {self._line(wait)} covers only {count(waited, 'page')}"
        elif pop:
            held = f"after the pop at {self._line(pop)}, with no wait since"
        else:
            held = "before any wait for it"
        text = (
            f"unpacks page {page} of cb {plan.index} {held}. On a card it gets whatever the page holds by "
            f"then: call cb_wait_front({plan.index}, {page + 1}) first, and cb_pop_front() after the last use"
        )
        self._reporter.report(Rule.TILE_NOT_WAITED_FOR, thread, call.pc, text)
        return False

    def _check_transfers(self, call: Call, action: str, accesses: Iterable[Access]) -> None:
        """A block changes hands only once its owner's transfers have finished with it."""
        for access in accesses:
            if access.transfer and access.thread is self._thread and not access.has_finished(self._thread):
                doing = f"{action.format(count(call.b, 'page'))} cb {call.a}"
                self._reporter.unfinished(access, self._thread, call.pc, doing, "the block")

    def _note_stale(self, buffer: BufferState, pages: range) -> None:
        """A block may be rounded up with pages that were sent before, so long as they are not sent again."""
        shadow = self._own.shadow
        for page in pages:
            pack, push = shadow.last_write(page), buffer.back.last
            was_sent = any(each.kind is Kind.WRITE_SOURCE for each in shadow.reads(page, page + 1))
            if pack and push and pack.kind is Kind.PACK and was_sent:
                self._own.stale[page] = pack, push

    def _rival(self, end: End) -> Handover | None:
        """The last push or pop, if another processor made it and a card could not go on from there.

        A data mover can take over, as it adds to the shared count. A compute processor stores its own.
        """
        thread = self._thread
        if not (last := end.last) or last.moment.thread is thread:
            return None
        takes_over = (
            thread.processor in DATA_MOVERS and thread.follows(last.moment) and end.is_in_step(thread)
        )
        return None if takes_over else last

    def _second_consumer(self, call: Call, doing: str) -> None:
        text = (
            f"{doing}. On a card whichever of two consumers is later finds the pages popped, and hangs or "
            "reads others: give each its own buffer"
        )
        self._report(Rule.SECOND_CONSUMER, call, text)

    def _report(self, rule: Rule, call: Call, text: str) -> None:
        self._reporter.report(rule, self._thread, call.pc, text, Subject(buffer=call.a))

    def _line(self, handover: Handover) -> str:
        return handover.moment.thread.where(handover.pc)
