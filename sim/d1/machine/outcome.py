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

CALLS = 6
"""The most that are shown for a thread."""
MOST_REPORTS = 32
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
    semaphore: int
    wanted: int
    value: int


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
    node: Place | None = None
    """None for a lone scalar core."""
    wait: SemaphoreWait | None = None


@dataclass(frozen=True)
class Outcome:
    program: Executable
    threads: tuple[Thread, ...]
    output: bytes
    cycles: int
    """Those in which a thread ran, on the node with the most."""
    lost: Mapping[Stall, int]
    """The issue slots that retired nothing."""
    max_cycles: int
    end: int
    """The cycle since reset at which the run stopped."""
    late_faults: tuple[tuple[Place, str], ...] = ()
    """Those of transfers and routers, and stray writes among buffers, which stop no thread."""
    busy: tuple[Place, ...] = ()
    """The nodes that were not idle."""
    warnings: tuple[str, ...] = ()

    @property
    def retired(self) -> int:
        return sum(thread.retired for thread in self.threads)

    @property
    def ipc(self) -> float:
        """A node's, on average."""
        return self.retired / max(self.cycles, 1) / len({thread.node for thread in self.threads})

    @cached_property
    def failed(self) -> State | None:
        """FAULTED, RUNNING at the cycle limit, or SLEEPING for a deadlock; or None if every thread exited."""
        states = {thread.state for thread in self.threads}
        states |= {State.FAULTED} if self.late_faults else {State.RUNNING} if self.busy else set()
        return next((s for s in (State.FAULTED, State.RUNNING, State.SLEEPING) if s in states), None)

    @property
    def failure(self) -> str | None:
        """Why it did not finish, in the command's terms."""
        return self.explain("--max-cycles", "--stack") if self.failed else None

    @property
    def status(self) -> int:
        """1 for a failure. Otherwise the first of the threads' statuses whose low byte is not 0."""
        return 1 if self.failed else next((t.value % 256 for t in self.threads if t.value % 256), 0)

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
        for thread in self._worth_showing():
            alike[replace(thread, node=None, retired=0)] += [thread.node] if thread.node else []
        reports: defaultdict[str, list[Place]] = defaultdict(list)
        for node, text in self.late_faults:
            reports[f": {text}"].append(node)
        if self.failed == State.RUNNING and all(thread.state != State.RUNNING for thread in self.threads):
            reports[": still transferring, as for a list that leads back into itself"] += self.busy
        for thread, nodes in sorted(
            alike.items(), key=lambda item: item[0].state == State.EXITED and bool(item[1])
        ):
            reports[
                f"{', ' if nodes else ''}thread {thread.number}: {self._describe(thread, stack_option)}"
            ] += nodes
        lines = [_name_nodes(nodes) + text for text, nodes in reports.items()]
        more = [f"and {len(lines) - MOST_REPORTS} more"] if len(lines) > MOST_REPORTS else []
        return "\n  ".join([headline, *lines[:MOST_REPORTS], *more])

    def _worth_showing(self) -> Iterator[Thread]:
        """After a fault in a mesh, the other threads are only wherever they happened to be."""
        for thread in self.threads:
            if self.failed is None:
                yield from [thread] if thread.value else []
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
        frames = [locate(self.program, pc) for pc in (thread.pc, *islice(calls, CALLS))]
        what = thread.state.name.lower()
        if thread.state == State.FAULTED:
            what = faults.of_thread(thread.cause, thread.value)
        elif thread.state == State.SLEEPING:
            what, frames = _describe_sleep(thread.wait, frames)
        lines = [f"{what}, {frames[0]}", *(f"called from {frame}" for frame in frames[1:])]
        stack = self.program.symbol("__stack_size")
        if stack and thread.cause == Cause.STACK_OVERFLOW:
            lines.append(f"To avoid an overflow of its stack, which has {stack} bytes, raise {stack_option}")
        elif (
            stack and thread.cause == Cause.ACCESS_OUT_OF_RANGE and (1 << XLEN) - thread.value < LARGEST_FRAME
        ):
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
