"""The vector unit's instructions as they stand in a program, in rows like those of RISC-V's table."""

from ...riscv.isa import Custom, Form, Instruction
from ..sfpu.isa import IMMEDIATE, Opcode

INLINE_ROTATION = 2
"""The bits by which an instruction is rotated left.

No vector opcode starts with two ones, so the word never ends with them, as each RISC-V instruction does.
"""


def in_program(instruction: int) -> int:
    """The word that stands in a program for an instruction of the vector unit."""
    return (instruction << INLINE_ROTATION | instruction >> 32 - INLINE_ROTATION) % 2**32


def from_program(word: int) -> int:
    """The inverse of `in_program`."""
    return (word >> INLINE_ROTATION | word << 32 - INLINE_ROTATION) % 2**32


def _vector_row(opcode: Opcode) -> Instruction:
    mask, match = (in_program(IMMEDIATE.const({"opcode": code}).as_bits()) for code in (0xFF, opcode))
    return Instruction(opcode.name.lower(), Form.BARE, Custom.DISPATCH, mask, match)


VECTOR_ROWS = tuple(map(_vector_row, Opcode))
"""The vector unit's instructions, as they stand in a program."""


def identify_vector(word: int) -> Instruction | None:
    """The one of `VECTOR_ROWS` that `word` matches, if any."""
    return next((row for row in VECTOR_ROWS if word & row.mask == row.match), None)
