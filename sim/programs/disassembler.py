"""Disassembles RISC-V's instructions and each chip's own, from the same tables as the decoders."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ...hw.d1 import isa as d1
from ...hw.riscv.isa import FIELDS, Form, Instruction, Unit, instructions
from ...hw.tensix.riscv.isa import from_program, identify_vector
from ...hw.tensix.sfpu import isa as sfpu

REGISTERS = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{n}" for n in range(8)),
    *(f"s{n}" for n in range(2, 12)),
    *(f"t{n}" for n in range(3, 7)),
)
_OPERANDS = {
    Form.REGISTERS: "{rd}, {rs1}, {rs2}",
    Form.IMMEDIATE: "{rd}, {rs1}, {immediate}",
    Form.SHIFT: "{rd}, {rs1}, {shift}",
    Form.OFFSET: "{rd}, {immediate}({rs1})",
    Form.STORE: "{rs2}, {store}({rs1})",
    Form.BRANCH: "{rs1}, {rs2}, {branch:#x}",
    Form.UPPER: "{rd}, {upper:#x}",
    Form.JUMP: "{rd}, {jump:#x}",
    Form.ATOMIC: "{rd}, {rs2}, ({rs1})",
    Form.RESERVE: "{rd}, ({rs1})",
    Form.CSR: "{rd}, {csr:#x}, {rs1}",
    Form.CSR_IMMEDIATE: "{rd}, {csr:#x}, {small}",
    Form.BARE: "",
    Form.ONE_SOURCE: "{rs1}",
    Form.TWO_SOURCES: "{rs1}, {rs2}",
}
SCALAR_OPERANDS = ("rd", "rs1", "rs2")
SUFFIX_OPERANDS = ("size", "masked")
"""These show in a D1 instruction's name."""
_PREFIXES = {**dict.fromkeys(("vd", "vs", "va", "vb"), "v"), "set": "c", "format": "f", "format_b": "f"}
_VECTOR_LAYOUTS = {
    **dict.fromkeys(("sfpmad", "sfpadd", "sfpmul", "sfpmul24"), sfpu.REGISTERS),
    **dict.fromkeys(("sfpaddi", "sfpmuli", "sfpconfig"), sfpu.LONG_IMMEDIATE),
    **dict.fromkeys(("sfploadi", "sfplut"), sfpu.LOAD_IMMEDIATE),
    **dict.fromkeys(("sfpload", "sfpstore", "sfploadmacro"), sfpu.MEMORY),
    **dict.fromkeys(("incrwc", "setrwc"), sfpu.COUNTER),
    "sfpstochrnd": sfpu.ROUNDING,
    "replay": sfpu.REPLAY,
    "setc16": sfpu.SETTING,
}
"""The Tensix vector instructions whose layout is not `sfpu.IMMEDIATE`."""
_table = cache(instructions)


def identify(word: int, xlen: int = 64) -> Instruction | None:
    """The row of the table that `word` matches, if any."""
    return next((row for row in _table(xlen) if word & row.mask == row.match), None)


def field(word: Any, name: str) -> Any:
    """A field of an instruction word, or of each word in an array."""
    return word >> FIELDS[name].offset & (1 << FIELDS[name].width) - 1


def _gather(word: int, *spans: tuple[int, int]) -> int:
    """The signed number made of those (highest, lowest) bits, most significant first."""
    value = -(word >> spans[0][0] & 1)
    for high, low in spans:
        width = high - low + 1
        value = value << width | word >> low & (1 << width) - 1
    return value


def mnemonic(row: d1.Instruction, operands: Mapping[str, int]) -> str:
    """The name of a D1 instruction's intrinsic, with the suffixes that its operands give it."""
    prefix = "d1_" if isinstance(row.function, d1.Network) else ""
    size = f"_{8 << operands['size']}" if "size" in operands else ""
    return f"{prefix}{row.name}{size}{'_m' if operands.get('masked') else ''}"


def _spell_custom(row: d1.Instruction, word: int) -> str:
    operands = row.fields(word)
    texts = (
        REGISTERS[value] if name in SCALAR_OPERANDS else f"{_PREFIXES.get(name, '')}{value}"
        for name, value in operands.items()
        if name not in SUFFIX_OPERANDS
    )
    return f"{mnemonic(row, operands)} {', '.join(texts)}"


def _spell_vector(row: Instruction, word: int) -> str:
    """With the fields that are not zero, from the highest down."""
    layout = _VECTOR_LAYOUTS.get(row.name, sfpu.IMMEDIATE)
    fields = layout.from_bits(from_program(word))
    names = [name for name in reversed(layout.members) if name != "opcode" and fields[name]]
    return f"{row.name} {', '.join(f'{name}={fields[name]}' for name in names)}".rstrip()


def disassemble(word: int, pc: int, xlen: int = 64) -> str:
    """As an assembler takes it, with no aliases, and with targets as addresses.

    RV64 is the D1's, and RV32 is Tensix's.
    """
    if not 0 <= word < 1 << 32:
        raise ValueError(f"an instruction has 32 bits, which cannot hold {word:#x}")
    if xlen == 32 and (vector := identify_vector(word)):
        return _spell_vector(vector, word)
    row = identify(word, xlen)
    if row is None:
        return f".word {word:#010x}"
    if row.unit == Unit.CUSTOM and xlen == 64 and (custom := d1.lookup(word)):
        return _spell_custom(custom, word)
    operands = _OPERANDS[row.form].format(
        **{name: REGISTERS[field(word, name)] for name in ("rd", "rs1", "rs2")},
        immediate=_gather(word, (31, 20)),
        shift=_gather(word, (31, 20)) % xlen,
        csr=_gather(word, (31, 20)) % (1 << 12),
        small=field(word, "rs1"),
        store=_gather(word, (31, 25), (11, 7)),
        upper=_gather(word, (31, 12)) % (1 << 20),
        branch=(pc + 2 * _gather(word, (31, 31), (7, 7), (30, 25), (11, 8))) % (1 << xlen),
        jump=(pc + 2 * _gather(word, (31, 31), (19, 12), (20, 20), (30, 21))) % (1 << xlen),
    )
    name = row.name
    if row.form in (Form.ATOMIC, Form.RESERVE):
        name += ("", ".rl", ".aq", ".aqrl")[field(word, "funct7") & 3]
    elif row.unit == Unit.CUSTOM:
        name += f"[{word:#010x}]"
    return f"{name} {operands}".rstrip()
