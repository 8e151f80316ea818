"""Follows calls and returns in the retirement trace, so that a message can say how a thread got somewhere."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.riscv.isa import Opcode
from ..disassembler import REGISTERS, field

LINK = REGISTERS.index("ra")
DEEPEST = 1 << 16


class CallStacks:
    def __init__(self, threads: int) -> None:
        self._stacks: list[deque[int]] = [deque(maxlen=DEEPEST) for _ in range(threads)]

    def follow(self, retired: NDArray[Any]) -> None:
        opcode, rd, rs1 = (field(retired["instruction"], name) for name in ("opcode", "rd", "rs1"))
        is_call = ((opcode == Opcode.JAL) | (opcode == Opcode.JALR)) & (rd == LINK)
        is_return = (opcode == Opcode.JALR) & (rd == 0) & (rs1 == LINK)
        jumps = np.flatnonzero(is_call | is_return)
        jumps = jumps[np.lexsort((retired["slot"][jumps], retired["cycle"][jumps]))]
        for (thread, pc), call in zip(retired[["thread", "pc"]][jumps].tolist(), is_call[jumps], strict=True):
            if call:
                self._stacks[thread].appendleft(pc)
            elif self._stacks[thread]:
                self._stacks[thread].popleft()

    def of(self, thread: int) -> tuple[int, ...]:
        return tuple(self._stacks[thread])
