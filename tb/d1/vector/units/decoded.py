"""A reference model of predecoding, whose output the tests of the scheduler and the units take as input."""

from random import Random

from .....hw.common.sram.protocol import ADDRESS_BITS
from .....hw.config import LINE_BYTES
from .....hw.config.common import SRAM_SIZES
from .....hw.d1 import isa
from .....hw.d1.isa import LANES, REGISTERS, Instruction, Load, Matrix, Store
from .....hw.d1.scalar.ports import XLEN, Cause
from .....hw.d1.vector.decode import CONTROL, SPAN, UNITS, Kind
from .....hw.d1.vector.ports import FORMAT_ENTRY, SHAPE
from .....hw.numeric.formats import FORMATS, FP32
from .....sim.golden.bit_fields import join, split
from .....sim.golden.d1.elements import Entry
from .....sim.golden.d1.vector import decode
from ..ops import Op

Fields = dict[str, int]
"""The values of some ports, by the ends of their names."""

LARGEST_SRAM = SRAM_SIZES[-1]
SPAN_LINES = 1 << SPAN["last"].width
PRODUCTS = (Matrix.MULTIPLY, Matrix.MULTIPLY_ADD, Matrix.MULTIPLY_ADD_MASKED)


def prefixed(prefix: str, fields: Fields) -> Fields:
    return {f"{prefix}_{name}": value for name, value in fields.items()}


def any_word(random: Random, row: Instruction, **operands: int) -> int:
    """A word for `row`, in which the operands that are not given are random."""
    drawn = {name: random.getrandbits(isa.FIELDS[name].width) for name in row.operands}
    return row.encode(**{name: operands.get(name, value) for name, value in drawn.items()})


def _control(row: Instruction) -> Fields:
    return {name: int(name in row.operands) for name in map(str, CONTROL.members)} | {
        "function": row.function.value,
        "kind": Kind[type(row.function).__name__.upper()].value,
        "product": row.function in PRODUCTS,
        "reduction": row.function in isa.REDUCTIONS,
        "reads_vd": row.function in isa.READS_VD,
    }


def _units(row: Instruction, operands: Fields) -> Fields:
    second_port = row.name == "vload" and operands["vd"] % 2 == 1
    return {
        "simd": isinstance(row.function, isa.Simd | isa.Query),
        "load_0": isinstance(row.function, Load) and not second_port,
        "load_1": second_port,
        "store": isinstance(row.function, Store),
        "matrix": isinstance(row.function, Matrix) or row.function is Store.MATRIX,
    }


def _span(row: Instruction | None, op: Op, address: int) -> Fields:
    """Every line, if the lines are not known or an address could wrap round."""
    function = row and row.function
    stride = split(SHAPE, op.rs2)["stride"] if function is Store.MATRIX else 0
    if function in (Load.STRIDED, Load.GATHER) or max(op.rs1 % 2**ADDRESS_BITS, stride) >= LARGEST_SRAM:
        return {"first": 0, "last": SPAN_LINES - 1}
    first = address // LINE_BYTES
    if function is Store.MATRIX:
        return {"first": first, "last": first + LANES * stride // LINE_BYTES + 2}
    return {"first": first, "last": (address + LINE_BYTES - 1) // LINE_BYTES}


def _clamped(rs2: int) -> int:
    """An `mstore`'s shape, in which a store of no rows has one row of no columns."""
    stride, rows, columns = split(SHAPE, rs2).values()
    return join(SHAPE, stride=stride, rows=min(rows, LANES) or 1, columns=min(columns, LANES) if rows else 0)


def _fault(row: Instruction | None, op: Op, sets: int) -> Fields:
    if not row or row.fields(op.word).get("set", 0) >= sets:
        return {"cause": Cause.ILLEGAL_INSTRUCTION.value, "scalar": op.word}
    if row.function is isa.Setting.FORMAT:
        try:
            Entry.from_bits(op.rs1)
        except ValueError:
            return {"cause": Cause.BAD_FORMAT.value, "scalar": op.rs1 % 2**FORMAT_ENTRY.size}
    return {"cause": Cause.NONE.value}


def registers_of(word: int) -> tuple[int, int]:
    """Masks of the registers that an instruction uses in any way, and of the one that it writes."""
    row = decode(word)
    operands = row.fields(word) if row else {}
    used = {operands[name] for name in ("vd", "vs", "va", "vb") if name in operands}
    if row and row.function in PRODUCTS:
        used |= {(register + 1) % REGISTERS for register in used}
    return sum(1 << register for register in used), 1 << operands["vd"] if "vd" in operands else 0


def chosen_operands(word: int, entry: int = 0, step: int = 0) -> Fields:
    """The `OPERANDS` that an instruction issues with, given the entry of the format table that it names."""
    row = decode(word)
    named = row.operands if row else ()
    va, vb, vd, size = (isa.FIELDS[name].read(word) for name in ("va", "vb", "vd", "size"))
    if "format" in named:
        types = {format.value: spec.bits for format, spec in FORMATS.items()}
        size = (types.get(split(FORMAT_ENTRY, entry)["type"], FP32.bits) // 8).bit_length() - 1
    return prefixed("operands", {"a": vd if step else va, "b": vb if "vb" in named else va, "size": size})


def predecode(op: Op, pc: int, sets: int) -> Fields:
    """The fields of `DECODED` for one instruction."""
    row = decode(op.word)
    operands = row.fields(op.word) if row else {}
    address = (op.rs1 + LINE_BYTES * operands.get("lines", 0)) % 2**ADDRESS_BITS
    return {
        "scalar": operands.get("amount", op.rs1 % 2**XLEN >> ADDRESS_BITS << ADDRESS_BITS | address),
        "rs2": _clamped(op.rs2) if row and row.function is Store.MATRIX else op.rs2,
        "instruction": op.word,
        "pc": pc,
        **prefixed("control", _control(row) if row else split(CONTROL, 0)),
        **prefixed("units", _units(row, operands) if row else split(UNITS, 0)),
        **prefixed("span", _span(row, op, address)),
        **_fault(row, op, sets),
    }
