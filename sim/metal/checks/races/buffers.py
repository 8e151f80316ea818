"""The state of a circular buffer, as its calls are replayed."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from ...build.plan import BufferPlan
from ...machine.history import span
from .clocks import Moment, Thread

_SPARE_HANDOVERS = 256


@dataclass(slots=True, eq=False)
class Handover:
    """A push or a pop, or a wait."""

    moment: Moment
    pc: int


class End:
    """A buffer's back, for reserves and pushes, or its front, for waits and pops."""

    def __init__(self, plan: BufferPlan, pages: int) -> None:
        self._plan = plan
        self.span = span(plan)
        self.pages = pages
        """How many have been pushed or popped."""
        self._totals: list[int] = []
        self._handovers: list[Handover] = []
        self.last: Handover | None = None
        self.pointers: dict[Thread, int] = defaultdict(lambda: plan.address)
        """Each processor has its own."""
        self.granted: dict[Thread, int] = defaultdict(int)
        """The pages from its pointer on that each has reserved or waited for."""
        self.waits: dict[Thread, Handover] = {}
        """Each one's last wait."""
        self.requests: dict[Thread, int] = {}
        """The pc of each one's last reserve or wait."""
        self.request_count = 0
        self.assigned = False
        """Whether a kernel has assigned a pointer, which then says nothing about the counts."""

    @property
    def is_streamed(self) -> bool:
        """Whether one instruction has made all the pushes or pops, and more than one."""
        return len(self._handovers) > 1 and len({each.pc for each in self._handovers}) == 1

    def handover_of(self, total: int) -> Handover | None:
        """The push or pop that brought `pages` to that total, if there has been one."""
        index = bisect_left(self._totals, total)
        return self._handovers[index] if total > 0 and index < len(self._totals) else None

    def block(self, thread: Thread, pages: int) -> tuple[int, int]:
        """The addresses of that many pages from a thread's pointer."""
        start = self.pointers[thread]
        return start, start + pages * self._plan.page_size

    def advance(self, thread: Thread, pages: int, pc: int) -> None:
        _, pointer = self.block(thread, pages)
        self.pointers[thread] = pointer - len(self.span) if pointer >= self.span.stop else pointer
        self.granted[thread] = max(self.granted[thread] - pages, 0)
        self.pages += pages
        last = self.last
        moment = thread.release()
        if last and last.moment.thread is not thread:
            moment = moment.after(last.moment)
        self._totals.append(self.pages)
        self.last = Handover(moment, pc)
        self._handovers.append(self.last)
        if len(self._totals) > 2 * (self._plan.pages + _SPARE_HANDOVERS):
            del self._totals[: len(self._totals) // 2], self._handovers[: len(self._handovers) // 2]

    def is_in_step(self, thread: Thread) -> bool:
        """Whether a thread's own pointer is where the counts say that the next page is."""
        plan = self._plan
        return (
            self.assigned or self.pointers[thread] == plan.address + self.pages % plan.pages * plan.page_size
        )

    def page_of(self, thread: Thread, address: int) -> int:
        """How many pages on from the thread's pointer an address of the buffer is, going round its end."""
        return (address - self.pointers[thread]) // self._plan.page_size % self._plan.pages

    def holds(self, thread: Thread, address: int) -> bool:
        """Whether an address of the buffer is in a page that the thread has been granted."""
        return self.page_of(thread, address) < self.granted[thread]


class BufferState:
    def __init__(self, plan: BufferPlan) -> None:
        self.plan = plan
        self.back = End(plan, plan.pages * plan.filled)
        self.front = End(plan, 0)
        self.packs = 0
        """Since the last push."""
        self.pushed_unpacked = False
        """Whether the last push had more pages than had been packed for it."""

    def is_held(self, thread: Thread, address: int) -> bool:
        return self.back.holds(thread, address) or self.front.holds(thread, address)

    def pop_of(self, thread: Thread, address: int) -> Handover | None:
        """The thread's last pop, if the page at `address` is one that it has given back to another."""
        pop, push = self.front.last, self.back.last
        if (
            not (pop and push and pop.moment.thread is thread is not push.moment.thread)
            or self.front.assigned
        ):
            return None
        held = self.back.pages - self.front.pages
        return pop if address in self.front.span and self.front.page_of(thread, address) >= held else None
