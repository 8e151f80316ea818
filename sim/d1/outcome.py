"""How a run ended, in figures and in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, islice

from ...hw.d1.scalar_ports import XLEN, Cause, Stall, State
from ..elf import Executable

FAULTS = {
    Cause.ILLEGAL_INSTRUCTION: "illegal instruction {:#010x}",
    Cause.MISALIGNED_ACCESS: "misaligned access to address {:#x}",
    Cause.ACCESS_OUT_OF_RANGE: "out-of-range access to address {:#x}",
    Cause.MISALIGNED_JUMP: "misaligned jump to address {:#x}",
    Cause.JUMP_OUT_OF_RANGE: "out-of-range jump to address {:#x}",
    Cause.UNCORRECTABLE: "uncorrectable ECC error at address {:#x}",
    Cause.ECALL: "ecall, with no operating system to answer it",
    Cause.EBREAK: "ebreak",
}
CALLS = 6
"""The most that are shown for a thread."""
LARGEST_FRAME = 1 << 24
"""An access this close below address 0 is most likely on a stack that has overflowed."""


@dataclass(frozen=True)
class Thread:
    """The block's `status` port, and how the thread got there."""

    number: int
    state: State
    cause: Cause
    pc: int
    value: int
    retired: int
    calls: tuple[int, ...]
    """The PC of each call that has not returned, the latest first."""


@dataclass(frozen=True)
class Outcome:
    program: Executable
    threads: tuple[Thread, ...]
    output: bytes
    cycles: int
    """Those in which a thread ran."""
    lost: Mapping[Stall, int]
    """The issue slots that retired nothing."""
    max_cycles: int
    end: int
    """The cycle since reset at which the run stopped."""

    @property
    def retired(self) -> int:
        return sum(thread.retired for thread in self.threads)

    @property
    def ipc(self) -> float:
        return self.retired / max(self.cycles, 1)

    @property
    def failure(self) -> str | None:
        """Why it did not finish, with a line for each thread; or None if every thread exited."""
        states = {thread.state for thread in self.threads}
        if State.FAULTED in states:
            headline = "the program faulted"
        elif State.RUNNING in states:
            headline = f"the program had not finished at the limit of {self.max_cycles} cycles (--max-cycles)"
        elif State.SLEEPING in states:
            headline = "deadlock: every thread that has not exited is asleep, and none is left to wake it"
        else:
            return None
        return "\n  ".join([headline, *(f"thread {t.number}: {self._describe(t)}" for t in self.threads)])

    @property
    def status(self) -> int:
        """1 for a failure. Otherwise the first of the threads' statuses whose low byte is not 0."""
        return 1 if self.failure else next((t.value % 256 for t in self.threads if t.value % 256), 0)

    def _describe(self, thread: Thread) -> str:
        place = self.program.place(thread.pc)
        if thread.state == State.EXITED:
            return f"exited with status {thread.value % 256}"
        what = (
            FAULTS[thread.cause].format(thread.value) if thread.cause in FAULTS else thread.state.name.lower()
        )
        # Recursion shows once, and the start-up code's call of main not at all.
        calls = (pc for pc, _ in groupby(thread.calls) if self.program.function(pc) != "__run_thread")
        lines = [
            f"{what}, {place}",
            *(f"called from {self.program.place(pc)}" for pc in islice(calls, CALLS)),
        ]
        stack = self.program.symbol("__stack_size")
        if stack and thread.cause == Cause.ACCESS_OUT_OF_RANGE and (1 << XLEN) - thread.value < LARGEST_FRAME:
            lines.append(f"This may be an overflow of its stack, which has {stack} bytes (--stack)")
        return "\n    ".join(lines)
