"""How the views of both chips show an instruction."""

import re
from collections.abc import Callable

from ...hw.riscv.icache import RefillState
from ...sim.programs.disassembler import REGISTERS, disassemble


def mnemonic(xlen: int) -> Callable[[int], str]:
    """An instruction's name, without its operands or element size, which is all that fits in one cycle."""
    return lambda word: re.split(r"[ \[]|_\d", disassemble(word, 0, xlen))[0]


def assignment(rd: int, value: int) -> str | None:
    """A write to a register."""
    return f"{REGISTERS[rd]}={value}" if rd else None


def refill(state: int) -> str | None:
    """What an instruction cache is doing about a miss."""
    return {RefillState.REQUEST.value: "REQUEST", RefillState.WAIT.value: "WAIT"}.get(state)
