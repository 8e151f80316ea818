"""What the race checker knows of one memory, and the checks that every access to it goes through."""

from ...build.memory_map import L1_ALIGNMENT, SEMAPHORE_BASE, ZEROS_BASE, semaphore_address
from ...build.plan import BufferPlan, CorePlan
from ...machine.history import span
from ...machine.written import State, WrittenMap
from .accesses import Access
from .buffers import BufferState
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

    def holds(self, thread: Thread, address: int) -> bool | None:
        return None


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

    def holds(self, thread: Thread, address: int) -> bool | None:
        """Whether it has reserved or waited for that page. None if it has no circular buffer there."""
        buffers = [each for each in self.buffers.values() if address in span(each.plan)]
        if not buffers or thread.history.core != self.plan.core:
            return None
        return any(end.holds(thread, address) for each in buffers for end in (each.back, each.front))

    def _signal(self, flag: Flag, signal: Access) -> None:
        for wait in flag.signal(signal):
            self._reporter.missed_value(self, wait, signal)
