"""The instruction table, from which the RTL's decoder, the model's and the disassembler all come."""

from dataclasses import dataclass
from enum import Enum, auto

from amaranth.lib import data, enum

INSTRUCTION_BYTES = 4
FIELDS = data.StructLayout({"opcode": 7, "rd": 5, "funct3": 3, "rs1": 5, "rs2": 5, "funct7": 7})
"""The R-type format. Every other format keeps whichever of these fields it has in the same place."""


class Form(Enum):
    """Which operands an instruction has, and so how it is written."""

    REGISTERS = auto()  # rd, rs1, rs2
    IMMEDIATE = auto()  # rd, rs1, imm
    SHIFT = auto()  # rd, rs1, shamt
    OFFSET = auto()  # rd, imm(rs1)
    STORE = auto()  # rs2, imm(rs1)
    BRANCH = auto()  # rs1, rs2, target
    UPPER = auto()  # rd, imm
    JUMP = auto()  # rd, target
    ATOMIC = auto()  # rd, rs2, (rs1)
    RESERVE = auto()  # rd, (rs1)
    CSR = auto()  # rd, csr, rs1
    CSR_IMMEDIATE = auto()  # rd, csr, uimm
    BARE = auto()
    ONE_SOURCE = auto()  # rs1
    TWO_SOURCES = auto()  # rs1, rs2


WRITES_RD = frozenset(Form) - {Form.STORE, Form.BRANCH, Form.BARE, Form.ONE_SOURCE, Form.TWO_SOURCES}
READS_RS1 = frozenset(Form) - {Form.UPPER, Form.JUMP, Form.CSR_IMMEDIATE, Form.BARE}
READS_RS2 = frozenset({Form.REGISTERS, Form.STORE, Form.BRANCH, Form.ATOMIC, Form.TWO_SOURCES})


class Unit(enum.Enum, shape=3):
    """The functional unit that executes an instruction. Each has an enum of its functions, below."""

    SYSTEM = 0
    ALU = 1
    BRANCH = 2
    MEMORY = 3
    MULTIPLY = 4
    DIVIDE = 5
    CUSTOM = 6


class System(enum.Enum, shape=4):
    """Traps, fences and CSR accesses. `ILLEGAL` is 0, so that a control word of all zeros is illegal."""

    ILLEGAL = 0
    ECALL = 1
    EBREAK = 2
    FENCE = 3
    FENCE_I = 4
    WFI = 5
    CSR_WRITE = 6
    CSR_SET = 7
    CSR_CLEAR = 8


class Alu(enum.Enum, shape=4):
    """Single-cycle integer arithmetic."""

    ADD = 0
    SUB = 1
    SLT = 2
    SLTU = 3
    XOR = 4
    OR = 5
    AND = 6
    SLL = 7
    SRL = 8
    SRA = 9
    ADD_PC = 10  # `auipc`


class Branch(enum.Enum, shape=4):
    """The conditional branches, and the two jumps."""

    EQ = 0
    NE = 1
    LT = 2
    GE = 3
    LTU = 4
    GEU = 5
    JAL = 6
    JALR = 7


class Memory(enum.Enum, shape=4):
    """Loads, stores, load-reserved and store-conditional. From `SWAP` on, the atomic memory operations."""

    LOAD = 0
    LOAD_UNSIGNED = 1
    LR = 2
    STORE = 3
    SC = 4
    SWAP = 5
    ADD = 6
    XOR = 7
    AND = 8
    OR = 9
    MIN = 10
    MAX = 11
    MINU = 12
    MAXU = 13


class Multiply(enum.Enum, shape=4):
    """The M extension's multiplications, in the order of their `funct3`."""

    MUL = 0
    MULH = 1
    MULHSU = 2
    MULHU = 3


class Divide(enum.Enum, shape=4):
    """The M extension's divisions, in the order of their `funct3`."""

    DIV = 0
    DIVU = 1
    REM = 2
    REMU = 3


class Custom(enum.Enum, shape=4):
    """An instruction with a custom opcode, which the core hands to its coprocessor."""

    DISPATCH = 0


Function = System | Alu | Branch | Memory | Multiply | Divide | Custom

UNITS: dict[type[Function], Unit] = {
    System: Unit.SYSTEM,
    Alu: Unit.ALU,
    Branch: Unit.BRANCH,
    Memory: Unit.MEMORY,
    Multiply: Unit.MULTIPLY,
    Divide: Unit.DIVIDE,
    Custom: Unit.CUSTOM,
}
"""The unit that each enum of functions belongs to."""


class Opcode(enum.IntEnum, shape=7):
    """The major opcodes, with the specification's names."""

    LOAD = 0x03
    CUSTOM_0 = 0x0B
    MISC_MEM = 0x0F
    OP_IMM = 0x13
    AUIPC = 0x17
    OP_IMM_32 = 0x1B
    STORE = 0x23
    CUSTOM_1 = 0x2B
    AMO = 0x2F
    OP = 0x33
    LUI = 0x37
    OP_32 = 0x3B
    CUSTOM_2 = 0x5B
    BRANCH = 0x63
    JALR = 0x67
    JAL = 0x6F
    SYSTEM = 0x73
    CUSTOM_3 = 0x7B


@dataclass(frozen=True)
class Instruction:
    """A row of the table. A word is this instruction if `word & mask == match`."""

    name: str
    form: Form
    function: Function
    mask: int
    match: int
    size: int = 0
    """The bytes that a memory instruction moves; 4 for arithmetic on words in RV64; otherwise 0."""

    @property
    def unit(self) -> Unit:
        return UNITS[type(self.function)]


_FIXED_FIELDS = {
    **{str(name): field for name, field in FIELDS},
    "funct6": data.Field(6, offset=26),  # The top of `funct7`, above RV64's six-bit shift amount.
    "funct5": data.Field(5, offset=27),  # The top of `funct7`, above an atomic's `aq` and `rl` bits.
}
"""The fields that a row can give a value."""

_ALU_FUNCT3 = {
    Alu.ADD: 0,
    Alu.SUB: 0,
    Alu.SLL: 1,
    Alu.SLT: 2,
    Alu.SLTU: 3,
    Alu.XOR: 4,
    Alu.SRL: 5,
    Alu.SRA: 5,
    Alu.OR: 6,
    Alu.AND: 7,
}
_ALTERNATE_FUNCT7 = 0x20
"""Tells `sub` from `add`, and `sra` from `srl`."""
_SHIFTS = (Alu.SLL, Alu.SRL, Alu.SRA)

_BRANCH_FUNCT3 = {Branch.EQ: 0, Branch.NE: 1, Branch.LT: 4, Branch.GE: 5, Branch.LTU: 6, Branch.GEU: 7}

_ATOMIC_FUNCT5 = {
    Memory.ADD: 0,
    Memory.SWAP: 1,
    Memory.SC: 3,
    Memory.XOR: 4,
    Memory.OR: 8,
    Memory.AND: 12,
    Memory.MIN: 16,
    Memory.MAX: 20,
    Memory.MINU: 24,
    Memory.MAXU: 28,
}
_LR_FUNCT5 = 2


def _row(
    name: str, form: Form, function: Function, opcode: Opcode, size: int = 0, **fixed: int
) -> Instruction:
    """An instruction with that opcode, and with the values in `fixed` in those of `_FIXED_FIELDS`."""
    mask = 0
    match = 0
    for field_name, value in {"opcode": opcode, **fixed}.items():
        field = _FIXED_FIELDS[field_name]
        mask |= ((1 << field.width) - 1) << field.offset
        match |= value << field.offset
    return Instruction(name, form, function, mask, match, size)


def _alu_forms(function: Alu, xlen: int, *, word: bool) -> list[Instruction]:
    """One function's register form and any immediate form, at full width or as RV64's `w` instructions."""
    name = function.name.lower()
    suffix = "w" if word else ""
    size = 4 if word else 0
    funct3 = _ALU_FUNCT3[function]
    funct7 = _ALTERNATE_FUNCT7 if function in (Alu.SUB, Alu.SRA) else 0

    opcode = Opcode.OP_32 if word else Opcode.OP
    rows = [_row(name + suffix, Form.REGISTERS, function, opcode, size, funct3=funct3, funct7=funct7)]

    opcode = Opcode.OP_IMM_32 if word else Opcode.OP_IMM
    name = "sltiu" if function == Alu.SLTU else f"{name}i{suffix}"
    if function in _SHIFTS:
        # A 64-bit shift's amount has a sixth bit, which is the lowest of `funct7`.
        above_amount = {"funct6": funct7 >> 1} if xlen == 64 and not word else {"funct7": funct7}
        rows.append(_row(name, Form.SHIFT, function, opcode, size, funct3=funct3, **above_amount))
    elif function != Alu.SUB:
        rows.append(_row(name, Form.IMMEDIATE, function, opcode, size, funct3=funct3))
    return rows


def _integer(xlen: int) -> list[Instruction]:
    """The base ISA's arithmetic."""
    rows = [
        _row("lui", Form.UPPER, Alu.ADD, Opcode.LUI),
        _row("auipc", Form.UPPER, Alu.ADD_PC, Opcode.AUIPC),
    ]
    for function in _ALU_FUNCT3:
        rows += _alu_forms(function, xlen, word=False)
        if xlen == 64 and function in (Alu.ADD, Alu.SUB, *_SHIFTS):
            rows += _alu_forms(function, xlen, word=True)
    return rows


def _multiply_divide(xlen: int) -> list[Instruction]:
    """The M extension."""
    rows = []
    for funct3, function in enumerate((*Multiply, *Divide)):
        name = function.name.lower()
        rows.append(_row(name, Form.REGISTERS, function, Opcode.OP, funct3=funct3, funct7=1))
        if xlen == 64 and not name.startswith("mulh"):
            rows.append(_row(f"{name}w", Form.REGISTERS, function, Opcode.OP_32, 4, funct3=funct3, funct7=1))
    return rows


def _control_transfer() -> list[Instruction]:
    """Jumps and branches."""
    rows = [
        _row("jal", Form.JUMP, Branch.JAL, Opcode.JAL),
        _row("jalr", Form.OFFSET, Branch.JALR, Opcode.JALR, funct3=0),
    ]
    for function, funct3 in _BRANCH_FUNCT3.items():
        rows.append(_row(f"b{function.name.lower()}", Form.BRANCH, function, Opcode.BRANCH, funct3=funct3))
    return rows


def _system() -> list[Instruction]:
    """Fences, traps, `wfi` and the Zicsr extension."""
    no_operands = {"rd": 0, "funct3": 0, "rs1": 0}
    return [
        _row("fence", Form.BARE, System.FENCE, Opcode.MISC_MEM, funct3=0),
        _row("fence.i", Form.BARE, System.FENCE_I, Opcode.MISC_MEM, funct3=1),
        _row("ecall", Form.BARE, System.ECALL, Opcode.SYSTEM, **no_operands, rs2=0, funct7=0),
        _row("ebreak", Form.BARE, System.EBREAK, Opcode.SYSTEM, **no_operands, rs2=1, funct7=0),
        _row("wfi", Form.BARE, System.WFI, Opcode.SYSTEM, **no_operands, rs2=5, funct7=8),
        _row("csrrw", Form.CSR, System.CSR_WRITE, Opcode.SYSTEM, funct3=1),
        _row("csrrwi", Form.CSR_IMMEDIATE, System.CSR_WRITE, Opcode.SYSTEM, funct3=5),
        _row("csrrs", Form.CSR, System.CSR_SET, Opcode.SYSTEM, funct3=2),
        _row("csrrsi", Form.CSR_IMMEDIATE, System.CSR_SET, Opcode.SYSTEM, funct3=6),
        _row("csrrc", Form.CSR, System.CSR_CLEAR, Opcode.SYSTEM, funct3=3),
        _row("csrrci", Form.CSR_IMMEDIATE, System.CSR_CLEAR, Opcode.SYSTEM, funct3=7),
    ]


def _atomics(letter: str, funct3: int, *, reservations: bool) -> list[Instruction]:
    """The A extension at one size. The `aq` and `rl` bits may have any value."""
    size = 1 << funct3
    rows = [
        _row(
            f"lr.{letter}", Form.RESERVE, Memory.LR, Opcode.AMO, size, funct3=funct3, funct5=_LR_FUNCT5, rs2=0
        )
    ]
    for function, funct5 in _ATOMIC_FUNCT5.items():
        name = "sc" if function == Memory.SC else f"amo{function.name.lower()}"
        rows.append(
            _row(f"{name}.{letter}", Form.ATOMIC, function, Opcode.AMO, size, funct3=funct3, funct5=funct5)
        )
    return [row for row in rows if reservations or row.function not in (Memory.LR, Memory.SC)]


def _memory(xlen: int, *, reservations: bool) -> list[Instruction]:
    """Loads, stores and atomics. `funct3` is log2 of the size, plus 4 for an unsigned load."""
    rows = []
    for funct3, letter in enumerate("bhwd" if xlen == 64 else "bhw"):
        size = 1 << funct3
        rows.append(_row(f"l{letter}", Form.OFFSET, Memory.LOAD, Opcode.LOAD, size, funct3=funct3))
        rows.append(_row(f"s{letter}", Form.STORE, Memory.STORE, Opcode.STORE, size, funct3=funct3))
        if 8 * size < xlen:
            rows.append(
                _row(f"l{letter}u", Form.OFFSET, Memory.LOAD_UNSIGNED, Opcode.LOAD, size, funct3=funct3 + 4)
            )
        if size >= 4:
            rows += _atomics(letter, funct3, reservations=reservations)
    return rows


def _custom() -> list[Instruction]:
    """Each opcode fixes which of the usual fields name scalar registers. The rest is the coprocessor's."""
    return [
        _row("custom0", Form.BARE, Custom.DISPATCH, Opcode.CUSTOM_0),
        _row("custom1", Form.ONE_SOURCE, Custom.DISPATCH, Opcode.CUSTOM_1),
        _row("custom2", Form.TWO_SOURCES, Custom.DISPATCH, Opcode.CUSTOM_2),
        _row("custom3", Form.REGISTERS, Custom.DISPATCH, Opcode.CUSTOM_3),
    ]


def instructions(xlen: int, *, reservations: bool = True) -> tuple[Instruction, ...]:
    """The table: RV32 or RV64 with M, Zicsr, Zifencei, `wfi`, A, and the four custom opcodes.

    Without `reservations` it lacks `lr` and `sc`. What is then left of A is Zaamo.
    """
    if xlen not in (32, 64):
        raise ValueError(f"xlen must be 32 or 64, not {xlen}")
    return (
        *_integer(xlen),
        *_multiply_divide(xlen),
        *_control_transfer(),
        *_system(),
        *_memory(xlen, reservations=reservations),
        *_custom(),
    )
