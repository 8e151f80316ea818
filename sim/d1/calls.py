"""Follows calls and returns in the retirement trace, so that a message can say how a thread got somewhere."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...hw.d1.isa import TABLE
from ...hw.riscv.isa import Opcode
from ..disassembler import REGISTERS, field
from .build import CUSTOM_OPCODES

LINK = REGISTERS.index("ra")
DEEPEST = 1 << 16
LIST = TABLE["dma_list"]


class _Call(NamedTuple):
    pc: int
    caller: "_Call | None"
    depth: int


def _unwind(call: _Call | None) -> Iterator[int]:
    while call:
        yield call.pc
        call = call.caller


class CallStacks:
    """One node's."""

    def __init__(self, threads: int) -> None:
        self._stacks: list[_Call | None] = [None] * threads
        # A custom instruction faults late, when its thread may have left the function.
        self._at_custom: dict[tuple[int, int], _Call | None] = {}
        self.first_retired: dict[int, int] = {}
        """By a call's PC, the first cycle in which it retired."""
        self.last_list: tuple[int, int] | None = None
        """The thread and the PC of the latest `dma_list`."""

    def follow(self, retired: NDArray[Any]) -> None:
        opcode, rd, rs1 = (field(retired["instruction"], name) for name in ("opcode", "rd", "rs1"))
        is_call = ((opcode == Opcode.JAL) | (opcode == Opcode.JALR)) & (rd == LINK)
        is_return = (opcode == Opcode.JALR) & (rd == 0) & (rs1 == LINK)
        events = np.flatnonzero(is_call | is_return | np.isin(opcode, CUSTOM_OPCODES))
        events = events[np.lexsort((retired["slot"][events], retired["cycle"][events]))]
        if len(lists := events[retired["instruction"][events] & LIST.mask == LIST.match]):
            self.last_list = retired[["thread", "pc"]][lists[-1]].tolist()
        columns = (retired["cycle"], retired["thread"], retired["pc"], is_call, is_return)
        for cycle, thread, pc, calls, returns in zip(*(c[events].tolist() for c in columns), strict=True):
            top = self._stacks[thread]
            if calls:
                self.first_retired.setdefault(pc, cycle)
                caller = top if top and top.depth < DEEPEST else None
                self._stacks[thread] = _Call(pc, caller, caller.depth + 1 if caller else 1)
            elif returns:
                self._stacks[thread] = top and top.caller
            else:
                self._at_custom[thread, pc] = top

    def of(self, thread: int, pc: int) -> tuple[int, ...]:
        """The PC of each call that had not returned when the thread was at `pc`, the latest first."""
        return tuple(_unwind(self._at_custom.get((thread, pc), self._stacks[thread])))
