"""Finds the atomic operations that Blackhole's processors lack, in a linked kernel.

They have Zaamo, which is RISC-V's A extension without `lr` and `sc`. Clang emits atomic instructions only for
the whole extension, so kernels are compiled for that, and then searched for the two.
"""

import numpy as np

from ....hw.riscv.isa import INSTRUCTION_BYTES, Memory, instructions
from ...programs.elf import Executable

_RESERVATIONS = [row for row in instructions(32) if row.function in (Memory.LR, Memory.SC)]
_LIBRARY_PREFIXES = ("__atomic_", "__sync_")
"""Of the functions that Clang calls for an atomic of more than 32 bits."""

ADVICE = (
    "needs an atomic operation that Blackhole's processors lack. They have load, store, exchange, add, "
    "subtract, and, or, xor, minimum and maximum, on 32-bit words of L1. For compare-and-swap, or another "
    "size, take a lock with an exchange"
)


def missing_atomic(executable: Executable) -> int | None:
    """The address of the first code that needs more than Zaamo, if there is any."""
    code = np.frombuffer(executable.section(".text"), "<u4")
    found = np.flatnonzero(np.any([code & row.mask == row.match for row in _RESERVATIONS], axis=0))
    if found.size:
        return executable.address("__code") + INSTRUCTION_BYTES * int(found[0])
    return next(
        (span.start for span in executable.functions if span.name.startswith(_LIBRARY_PREFIXES)), None
    )
