"""How a run ended, in figures and in words."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

from ....hw.d1.scalar.ports import XLEN, Cause, Stall, State
from ...programs.elf import Executable
from ...runtime.words import short_listing
from ..diagnosis import faults
from ..diagnosis.frames import Frame, locate
from ..types import Place

MAX_CALLS_SHOWN = 6
"""The depth of a thread's backtrace in a message."""
MAX_REPORTS = 32
LARGEST_FRAME = 1 << 24
"""With no limit on the stack, an access this close below address 0 is most likely an overflow."""
_WAITS = {
    "mesh_barrier": "waits in mesh_barrier() for the other nodes",
    "mesh_all_reduce": "waits in mesh_all_reduce() for the other nodes",
    "tree_barrier": "waits in mesh_barrier() for the other nodes",
    "tree_all_reduce": "waits in mesh_all_reduce() for the other nodes",
    "barrier": "waits in barrier() for the other threads",
    "d1_lock": "waits for a mutex",
}


class SemaphoreWait(NamedTuple):
    """What a sleeping thread waits for: `semaphore` to reach `wanted`. It holds `value`."""

    semaphore: int
    wanted: int
    value: int


@dataclass(frozen=True)
class Thread:
    """A thread at the end of a run: its `status` port, and how it got there."""

    number: int
    state: State
    cause: Cause
    pc: int
    value: int
    retired: int
    calls: tuple[int, ...]
    """The PC of each call that has not returned, the latest first."""
    node: Place | None = None
    """None for a lone scalar core."""
    wait: SemaphoreWait | None = None


@dataclass(frozen=True)
class Outcome:
    """The state of every thread when a run ended, and the run's counts."""

    program: Executable
    threads: tuple[Thread, ...]
    output: bytes
    cycles: int
    """The cycles in which a thread ran, on the node with the most."""
    lost: Mapping[Stall, int]
    """The issue slots that retired nothing."""
    max_cycles: int
    end: int
    """The cycle since reset at which the run stopped."""
    late_faults: tuple[tuple[Place, str], ...] = ()
    """The faults that stop no thread: those of transfers and routers, and stray writes among buffers."""
    busy: tuple[Place, ...] = ()
    """The nodes that were not idle."""
    dram_busy: bool = False
    """Whether a DRAM port, or a router between them, was not idle."""
    warnings: tuple[str, ...] = ()

    @property
    def retired(self) -> int:
        return sum(thread.retired for thread in self.threads)

    @property
    def ipc(self) -> float:
        """Instructions retired per cycle, averaged over the nodes."""
        return self.retired / max(self.cycles, 1) / len({thread.node for thread in self.threads})

    @cached_property
    def failed(self) -> State | None:
        """FAULTED, RUNNING at the cycle limit, or SLEEPING for a deadlock; or None if every thread exited."""
        states = {thread.state for thread in self.threads}
        if self.late_faults:
            states.add(State.FAULTED)
        elif self.busy or self.dram_busy:
            states.add(State.RUNNING)
        return next((s for s in (State.FAULTED, State.RUNNING, State.SLEEPING) if s in states), None)

    @property
    def failure(self) -> str | None:
        """Why it did not finish, in the command's terms."""
        return self.explain("--max-cycles", "--stack") if self.failed else None

    @property
    def status(self) -> int:
        """The command's exit status: 1 for a failure, or else the first thread's low byte that is not 0."""
        return 1 if self.failed else next((t.value % 256 for t in self.threads if t.value % 256), 0)

    @property
    def exit_status(self) -> int | None:
        """The first status that is not 0 among the threads that exited, whole and signed."""
        statuses = (thread.value for thread in self.threads if thread.state == State.EXITED)
        return next((ctypes.c_int64(status).value for status in statuses if status), None)

    def explain(self, limit_option: str, stack_option: str) -> str:
        """A headline, and then where the threads were. Nodes that were in the same case share a line."""
        headline = {
            State.FAULTED: "the program faulted",
            State.RUNNING: f"the program had not finished at the limit of {self.max_cycles} cycles "
            f"({limit_option})",
            State.SLEEPING: "deadlock: every thread that has not exited is asleep, "
            "and none is left to wake it",
            None: "a thread ended with a status that is not 0",
        }[self.failed]
        alike: defaultdict[Thread, list[Place]] = defaultdict(list)
        for thread in self._threads_to_report():
            alike[replace(thread, node=None, retired=0)] += [thread.node] if thread.node else []
        # By the rest of each line, the nodes that it starts with.
        reports: defaultdict[str, list[Place]] = defaultdict(list)
        for node, text in self.late_faults:
            reports[f": {text}"].append(node)
        if self.failed == State.RUNNING and all(thread.state != State.RUNNING for thread in self.threads):
            if self.busy:
                reports[": still transferring, as for a list that leads back into itself"] += self.busy
            if self.dram_busy:
                reports["the DRAM was still serving transfers"] = []
        exited_last = sorted(alike.items(), key=lambda item: item[0].state == State.EXITED and bool(item[1]))
        for thread, nodes in exited_last:
            separator = ", " if nodes else ""
            reports[f"{separator}thread {thread.number}: {self._describe(thread, stack_option)}"] += nodes
        lines = [_name_nodes(nodes) + text for text, nodes in reports.items()]
        more = [f"and {len(lines) - MAX_REPORTS} more"] if len(lines) > MAX_REPORTS else []
        return "\n  ".join([headline, *lines[:MAX_REPORTS], *more])

    def _threads_to_report(self) -> Iterator[Thread]:
        """After a fault in a mesh, the other threads are only wherever they happened to be."""
        for thread in self.threads:
            if self.failed is None:
                if thread.value:
                    yield thread
            elif self.failed != State.FAULTED or thread.state == State.FAULTED or thread.node is None:
                yield thread

    def _describe(self, thread: Thread, stack_option: str) -> str:
        if thread.state == State.EXITED:
            return f"exited with status {ctypes.c_int64(thread.value).value}"
        # Recursion shows once, and the start-up code's call of main not at all.
        calls = (
            pc
            for pc, _ in groupby(thread.calls)
            if self.program.function(pc) not in ("__run_thread", "__launch")
        )
        frames = [locate(self.program, pc) for pc in (thread.pc, *islice(calls, MAX_CALLS_SHOWN))]
        what = thread.state.name.lower()
        if thread.state == State.FAULTED:
            what = faults.describe_thread_fault(thread.cause, thread.value)
        elif thread.state == State.SLEEPING:
            what, frames = _describe_sleep(thread.wait, frames)
        lines = [f"{what}, {frames[0]}", *(f"called from {frame}" for frame in frames[1:])]
        stack = self.program.symbol("__stack_size")
        just_below_zero = (1 << XLEN) - thread.value < LARGEST_FRAME
        if stack and thread.cause == Cause.STACK_OVERFLOW:
            lines.append(f"To avoid an overflow of its stack, which has {stack} bytes, raise {stack_option}")
        elif stack and thread.cause == Cause.ACCESS_OUT_OF_RANGE and just_below_zero:
            lines.append(f"This may be an overflow of its stack, which has {stack} bytes ({stack_option})")
        return "\n    ".join(lines)


def _describe_sleep(wait: SemaphoreWait | None, frames: list[Frame]) -> tuple[str, list[Frame]]:
    """What it waits for, and the frames from the user's call on."""
    own = next((number for number, frame in enumerate(frames) if not frame.in_library), 0)
    functions = [name.lstrip("_") for frame in frames[: own + 1] for name in frame.functions]
    what = next((text for name, text in _WAITS.items() if name in functions), None)
    if wait and not what:
        what = f"waits for semaphore {wait.semaphore} to reach {wait.wanted}, but it holds {wait.value}"
    return what or "sleeping", frames[own:]


def _name_nodes(nodes: Sequence[Place]) -> str:
    if not nodes:
        return ""
    noun = "node" if len(nodes) == 1 else "nodes"
    return f"{noun} {short_listing([str(node) for node in nodes])}"
