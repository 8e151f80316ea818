"""What the race checker knows of one memory, and the checks that every access to it goes through."""

from typing import NamedTuple

from ...build.memory_map import L1_ALIGNMENT, SEMAPHORE_BASE, ZEROS_BASE, semaphore_address
from ...build.plan import BufferPlan, CorePlan
from ...machine.history import span
from ...machine.written import State, WrittenMap
from .accesses import Access
from .buffers import BufferState, Handover
from .clocks import Thread
from .flags import WORD_BYTES, Flag
from .reports import Reporter
from .shadow import Shadow


class Memory:
    """A DRAM bank, or the part of a core's L1 that is like one."""

    def __init__(self, name: str, reporter: Reporter) -> None:
        self.name = name
        self.shadow = Shadow()
        self._reporter = reporter

    def read(self, access: Access) -> None:
        for earlier in self.shadow.read(access):
            self._reporter.conflict(self, earlier, access)

    def write(self, access: Access) -> None:
        for earlier in self.shadow.write(access):
            self._reporter.conflict(self, earlier, access)

    def describe(self, address: int, user: Thread) -> str:
        """What messages about `user` call the bytes at an address."""
        return f"the bytes at {address:#x} of {self.name}"

    def is_flag(self, address: int) -> bool:
        return False

    def buffer_at(self, thread: Thread, address: int) -> BufferState | None:
        return None


class _Load(NamedTuple):
    """One from a flag, which a store may be about to modify."""

    address: int
    code: range
    """The instructions that run next, whatever the value."""
    unseen: Access | None
    """A signal that could have come after it."""


def _is_unshared(buffer: BufferPlan, plan: CorePlan) -> bool:
    """Whether its memory is no tensor's, and no other buffer's."""
    own = span(buffer)
    others = (span(each) for each in plan.buffers if each is not buffer)
    return not buffer.on_tensor and all(each.stop <= own.start or own.stop <= each.start for each in others)


class L1(Memory):
    """A core's, which also has circular buffers, flags, and words that nothing has written."""

    def __init__(self, name: str, reporter: Reporter, plan: CorePlan, written: WrittenMap) -> None:
        super().__init__(name, reporter)
        self.plan = plan
        self.written = written
        self.buffers = {each.index: BufferState(each) for each in plan.buffers}
        self._unshared = [self.buffers[each.index] for each in plan.buffers if _is_unshared(each, plan)]
        self.flags = {semaphore_address(id): Flag(value % (1 << 32)) for id, value in plan.semaphores}
        self.stale: dict[int, tuple[Access, Handover]] = {}
        """By address, pages that were pushed again with an old tile: its pack, and the push."""
        self.multicasts: dict[int, Access] = {}
        """By its target's address, the last multicast of a flag from this core that left this core out."""
        self._loads: dict[Thread, _Load] = {}
        written.mark(SEMAPHORE_BASE, ZEROS_BASE, State.UNWRITTEN)
        for address in self.flags:
            written.mark(address, address + WORD_BYTES, State.WRITTEN)

    def flag(self, address: int) -> Flag:
        """A word becomes a flag when it is first used as one. What last wrote it was then a signal."""
        if (flag := self.flags.get(address)) is None:
            flag = self.flags[address] = Flag(None)
            if last := self.shadow.last_write(address):
                flag.signal(last)
        return flag

    def read_own(self, access: Access) -> None:
        """A read by one of this core's processors, which must not be of a page that it has popped."""
        self.read(access)
        for buffer in self._unshared:
            if (pop := buffer.pop_of(access.thread, access.start)) is None:
                continue
            write = self.shadow.last_write(access.start)
            if write and pop.moment.clock[write.thread.index] >= write.moment.epoch:
                self._reporter.after_pop(self, access, pop.pc)

    def write(self, access: Access) -> None:
        super().write(access)
        if access.end - access.start <= WORD_BYTES:
            if flag := self.flags.get(access.start & -WORD_BYTES):
                self._signal(flag, access)
            return
        for address, flag in self.flags.items():
            if access.start <= address < access.end:
                self._signal(flag, access)

    def note_load(self, thread: Thread, address: int, code: range) -> None:
        """A load from a flag, after which `code` runs."""
        self._loads[thread] = _Load(address, code, self.flag(address & -WORD_BYTES).unseen(thread))

    def set_flag(self, store: Access) -> None:
        """If it modifies what was loaded, that load waited for nothing, whatever it happened to see."""
        flag = self.flag(store.start & -WORD_BYTES)
        load = self._loads.pop(store.thread, None)
        if load and load.address == store.start and store.pc in load.code:
            store.modifies = True
            rival = load.unseen or flag.unseen(store.thread)
            if rival and rival.start < store.end and store.start < rival.end:
                self._reporter.lost_update(self, rival, store)
        self.write(store)
        self.written.mark(store.start, store.end)

    def update(self, access: Access, *, takes_lock: bool = False) -> None:
        """An atomic. One that tries for a lock is meant to meet the store that frees it."""
        if self.written.first_unwritten(access.start, access.end) is not None:
            self._reporter.unwritten(self, access, access.start)
        for earlier in () if takes_lock else self.shadow.update(access):
            self._reporter.conflict(self, earlier, access)
        self._signal(self.flag(access.start), access)

    def wait(self, wait: Access, *, or_more: bool) -> None:
        """A processor has slept until a word was `wait.value`."""
        flag = self.flag(wait.start)
        flag.wait(wait.thread, wait.value, or_more=or_more)
        self._reporter.note_signal(wait.thread, flag.cause)
        wait.moment = wait.thread.release()
        if signal := flag.watch(wait, or_more=or_more):
            self._reporter.missed_value(self, wait, signal)

    def describe(self, address: int, user: Thread) -> str:
        core = "" if user.history.core == self.plan.core else f" on {self.name}"
        if SEMAPHORE_BASE <= address < ZEROS_BASE:
            return f"semaphore {(address - SEMAPHORE_BASE) // L1_ALIGNMENT}{core}"
        for buffer in self.plan.buffers:
            if address in span(buffer):
                return f"page {(address - buffer.address) // buffer.page_size} of cb {buffer.index}{core}"
        return f"the {'word' if self.is_flag(address) else 'bytes'} at {address:#x}{core}"

    def is_flag(self, address: int) -> bool:
        return address in self.flags

    def buffer_at(self, thread: Thread, address: int) -> BufferState | None:
        """Of the thread's own circular buffers there, the one in which it holds that page, or else any."""
        if thread.history.core != self.plan.core:
            return None
        buffers = (each for each in self.buffers.values() if address in span(each.plan))
        return max(buffers, key=lambda each: each.is_held(thread, address), default=None)

    def _signal(self, flag: Flag, signal: Access) -> None:
        for wait in flag.signal(signal):
            self._reporter.missed_value(self, wait, signal)
