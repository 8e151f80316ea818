"""Keeps a shadow call stack for each thread from the retirement trace, for backtraces in messages."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.isa import TABLE
from ....hw.riscv.isa import Opcode
from ...programs.disassembler import REGISTERS, field
from ..build import CUSTOM_OPCODES

LINK = REGISTERS.index("ra")
MAX_CALL_DEPTH = 1 << 16
SITE_CALLS = 8
START = TABLE["dma_start"]
LIST = TABLE["dma_list"]
_IS_CUSTOM = np.isin(np.arange(1 << 7), CUSTOM_OPCODES)


class _Call(NamedTuple):
    """A frame of a stack. A stack is a linked list that never changes, so a reference is a snapshot of it."""

    pc: int
    caller: "_Call | None"
    depth: int


class Site(NamedTuple):
    """When and where a thread did something."""

    cycle: int
    thread: int
    pc: int
    calls: tuple[int, ...]

    @property
    def path(self) -> tuple[int, ...]:
        """The PC, and those of the latest few calls."""
        return (self.pc, *self.calls[:SITE_CALLS])


class _Change(NamedTuple):
    """A call or a return, and the stack that it found."""

    cycle: int
    slot: int
    before: _Call | None


def _unwind(call: _Call | None) -> Iterator[int]:
    while call:
        yield call.pc
        call = call.caller


class CallStacks:
    """The stacks of one node's threads. With `keep`, it remembers their changes until `forget_before`."""

    def __init__(self, threads: int, *, keep: bool = False) -> None:
        self._stacks: list[_Call | None] = [None] * threads
        self._keep = keep
        self._changes: list[list[_Change]] = [[] for _ in range(threads)]
        # A custom instruction faults late, when its thread may have left the function.
        self._at_custom: dict[tuple[int, int], _Call | None] = {}
        self.dma_issues: list[deque[Site]] = [deque() for _ in range(threads)]
        """By thread, each `dma_start` and `dma_list` that has retired, until it is taken."""
        self.first_retired: dict[int, int] = {}
        """By a call's PC, the first cycle in which it retired."""
        self.last_list: tuple[int, int] | None = None
        """The thread and the PC of the latest `dma_list`."""

    def follow(self, retired: NDArray[Any]) -> None:
        """Takes a slice's beats of the node's `retire` streams."""
        if not len(retired):
            return
        words = retired["instruction"]
        opcode = field(words, "opcode")
        rd = field(words, "rd")
        is_call = ((opcode == Opcode.JAL) | (opcode == Opcode.JALR)) & (rd == LINK)
        is_return = (opcode == Opcode.JALR) & (rd == 0) & (field(words, "rs1") == LINK)
        is_list = words & LIST.mask == LIST.match
        is_dma_issue = is_list | (words & START.mask == START.match)

        # Only these few instructions are looked at one by one, in the order in which they retired.
        events = np.flatnonzero(is_call | is_return | _IS_CUSTOM[opcode])
        events = events[np.lexsort((retired["slot"][events], retired["cycle"][events]))]
        # Of the times that a thread passed any other custom instruction, only the last leaves a mark.
        sites = (retired["pc"][events].astype(np.int64) * len(self._stacks) + retired["thread"][events])[::-1]
        matters = (is_call | is_return | is_dma_issue)[events]
        matters[len(events) - 1 - np.unique(sites, return_index=True)[1]] = True
        events = events[matters]
        if len(lists := events[is_list[events]]):
            self.last_list = retired[["thread", "pc"]][lists[-1]].tolist()
        columns = [retired[name] for name in ("cycle", "slot", "thread", "pc")]
        columns += [is_call, is_return, is_dma_issue]
        rows = zip(*(column[events].tolist() for column in columns), strict=True)
        for cycle, slot, thread, pc, calls, returns, issues_dma in rows:
            top = self._stacks[thread]
            if self._keep and (calls or returns):
                self._changes[thread].append(_Change(cycle, slot, top))
            if calls:
                self.first_retired.setdefault(pc, cycle)
                caller = top if top and top.depth < MAX_CALL_DEPTH else None
                self._stacks[thread] = _Call(pc, caller, caller.depth + 1 if caller else 1)
            elif returns:
                self._stacks[thread] = top.caller if top else None
            else:
                self._at_custom[thread, pc] = top
                if issues_dma:
                    latest_calls = tuple(islice(_unwind(top), SITE_CALLS))
                    self.dma_issues[thread].append(Site(cycle, thread, pc, latest_calls))

    def of(self, thread: int, pc: int) -> tuple[int, ...]:
        """The PC of each call that had not returned when the thread was at `pc`, the latest first."""
        return tuple(_unwind(self._at_custom.get((thread, pc), self._stacks[thread])))

    def at(self, thread: int, cycle: int, slot: int) -> tuple[int, ...]:
        """As `of`, for the instruction that retired in that cycle and slot."""
        changes = self._changes[thread]
        following = bisect_left(changes, (cycle, slot), key=lambda change: change[:2])
        return tuple(_unwind(changes[following].before if following < len(changes) else self._stacks[thread]))

    def take_dma_issue(self, thread: int, cycle: int) -> Site:
        """Takes the `dma_start` or `dma_list` that joined the DMA's queue in `cycle`.

        Any before it were empty lists, or faulted.
        """
        dma_issues = self.dma_issues[thread]
        site = dma_issues.popleft()
        while dma_issues and dma_issues[0].cycle < cycle:
            site = dma_issues.popleft()
        return site

    def forget_before(self, cycle: int) -> None:
        for changes in self._changes:
            del changes[: bisect_left(changes, cycle, key=lambda change: change.cycle)]
