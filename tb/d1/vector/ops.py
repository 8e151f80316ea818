"""Vector instructions as test stimulus, and the functional coverage bins for them.

Tests build an instruction, with the values of its scalar operands, by calling `op`. `VARIANTS` lists every
combination of instruction, element size, masking and number format: `generator.py` draws from it, and
`checker.py` records which have run.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ....hw.d1.isa import FIELDS, TABLE, VECTOR_TABLE, Instruction, Matrix, Setting
from ....hw.d1.scalar.ports import XLEN
from ....hw.d1.vector.ports import PAIR, SHAPE
from ....hw.numeric.formats import Format, Rounding
from ....hw.numeric.matmul.ports import OPERAND_FORMATS
from ....hw.riscv.isa import Opcode
from ....sim.golden.bit_fields import join
from ....sim.golden.d1.elements import Entry
from ....sim.programs.disassembler import disassemble

SCALAR_REGISTERS = {"rd": 10, "rs1": 11, "rs2": 12}
"""The registers that an `Op`'s word names."""

BF16, CFLOAT8 = Format.BFLOAT16.value, Format.CFLOAT8_143.value
"""Their entries in the table that a thread starts with."""


class Op(NamedTuple):
    """An instruction as the scalar core dispatches it: its word, and the values of rs1 and rs2."""

    word: int
    rs1: int = 0
    rs2: int = 0

    @property
    def is_query(self) -> bool:
        """Whether it is a custom-3 instruction, which returns a result to the scalar core."""
        return FIELDS["opcode"].read(self.word) == Opcode.CUSTOM_3

    def __str__(self) -> str:
        return f"{disassemble(self.word, 0)}  (rs1={self.rs1:#x} rs2={self.rs2:#x})"


def op(name: str, **operands: int) -> Op:
    """Builds an instruction by name. `rs1` and `rs2` are register values, and omitted operands are 0."""
    row, values = TABLE[name], [operands.pop(register, 0) % 2**XLEN for register in ("rs1", "rs2")]
    return Op(row.encode(**{key: SCALAR_REGISTERS.get(key, 0) for key in row.operands} | operands), *values)


def pair(x: int, y: int) -> int:
    """Packs the scalar operand that gives a window's size, or a padded load's position."""
    return join(PAIR, x=x, y=y)


def shape(stride: int, rows: int, columns: int) -> int:
    """Packs the scalar operand of `mstore`."""
    return join(SHAPE, stride=stride, rows=rows, columns=columns)


class Variant(NamedTuple):
    """A coverage bin: an instruction, its size and mask bit, and the type and rounding of each format."""

    name: str
    choices: tuple[tuple[str, int], ...]
    formats: tuple[tuple[Format, Rounding], ...]

    def __str__(self) -> str:
        formats = (f"{type.name}/{rounding.name}" for type, rounding in self.formats)
        return " ".join((self.name, *(f"{name}={value}" for name, value in self.choices), *formats))


def format_operands(row: Instruction) -> list[str]:
    """The names of the operands that select an entry of the format table for the instruction to read."""
    return [name for name in row.operands if name.startswith("format") and row.function is not Setting.FORMAT]


def _choices(row: Instruction) -> list[str]:
    return [name for name in ("size", "masked") if name in row.operands]


def variant(row: Instruction, word: int, table: Sequence[Entry]) -> Variant:
    """The coverage bin of an instruction word, given the thread's format table."""
    fields = row.fields(word)
    entries = [table[fields[name]] for name in format_operands(row)]
    choices = tuple((name, fields[name]) for name in _choices(row))
    return Variant(row.name, choices, tuple((entry.type, entry.rounding) for entry in entries))


def _variants(row: Instruction) -> Iterator[Variant]:
    types = OPERAND_FORMATS if isinstance(row.function, Matrix) else tuple(Format)
    choices = ([(name, value) for value in range(1 << FIELDS[name].width)] for name in _choices(row))
    formats = product(product(types, Rounding), repeat=len(format_operands(row)))
    return (Variant(row.name, *each) for each in product(product(*choices), formats))


VARIANTS = tuple(each for row in VECTOR_TABLE for each in _variants(row))
