"""The instruction table, from which the RTL's decoder, the model's and the disassembler all come."""

from dataclasses import dataclass
from enum import Enum, auto

from amaranth.lib import data, enum

INSTRUCTION_BYTES = 4
FIELDS = data.StructLayout({"opcode": 7, "rd": 5, "funct3": 3, "rs1": 5, "rs2": 5, "funct7": 7})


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
    SYSTEM = 0
    ALU = 1
    BRANCH = 2
    MEMORY = 3
    MULTIPLY = 4
    DIVIDE = 5
    CUSTOM = 6


# Each unit's functions. A decoded instruction of all zeros is illegal.
class System(enum.Enum, shape=4):
    ILLEGAL, ECALL, EBREAK, FENCE, FENCE_I, WFI, CSR_WRITE, CSR_SET, CSR_CLEAR = range(9)


class Alu(enum.Enum, shape=4):
    ADD, SUB, SLT, SLTU, XOR, OR, AND, SLL, SRL, SRA, ADD_PC = range(11)


class Branch(enum.Enum, shape=4):
    EQ, NE, LT, GE, LTU, GEU, JAL, JALR = range(8)


class Memory(enum.Enum, shape=4):
    LOAD, LOAD_UNSIGNED, LR, STORE, SC, SWAP, ADD, XOR, AND, OR, MIN, MAX, MINU, MAXU = range(14)


class Multiply(enum.Enum, shape=4):
    MUL, MULH, MULHSU, MULHU = range(4)


class Divide(enum.Enum, shape=4):
    DIV, DIVU, REM, REMU = range(4)


class Custom(enum.Enum, shape=4):
    DISPATCH = 0


UNITS = dict(zip((System, Alu, Branch, Memory, Multiply, Divide, Custom), Unit, strict=True))


class Opcode(enum.IntEnum, shape=7):
    LOAD, CUSTOM_0, MISC_MEM, OP_IMM, AUIPC, OP_IMM_32 = 0x03, 0x0B, 0x0F, 0x13, 0x17, 0x1B
    STORE, CUSTOM_1, AMO, OP, LUI, OP_32 = 0x23, 0x2B, 0x2F, 0x33, 0x37, 0x3B
    CUSTOM_2, BRANCH, JALR, JAL, SYSTEM, CUSTOM_3 = 0x5B, 0x63, 0x67, 0x6F, 0x73, 0x7B


@dataclass(frozen=True)
class Instruction:
    """A word is this instruction if `word & mask == match`."""

    name: str
    form: Form
    function: System | Alu | Branch | Memory | Multiply | Divide | Custom
    mask: int
    match: int
    size: int = 0
    """The bytes that a memory instruction moves; 4 for arithmetic on words in RV64; otherwise 0."""

    @property
    def unit(self) -> Unit:
        return UNITS[type(self.function)]


def _row(name: str, form: Form, function: object, opcode: Opcode, size: int = 0, **fixed: int) -> Instruction:
    """`fixed` gives fields of `FIELDS`, or `top5` or `top6` for the highest bits of `funct7`."""
    mask = match = 0
    for field, value in {"opcode": opcode, **fixed}.items():
        width = int(field[3:]) if field.startswith("top") else FIELDS[field].width
        offset = FIELDS.size - width if field.startswith("top") else FIELDS[field].offset
        mask, match = mask | ((1 << width) - 1) << offset, match | value << offset
    return Instruction(name, form, function, mask, match, size)  # pyright: ignore


def _integer(xlen: int) -> list[Instruction]:
    rows = [_row("lui", Form.UPPER, Alu.ADD, Opcode.LUI), _row("auipc", Form.UPPER, Alu.ADD_PC, Opcode.AUIPC)]
    funct3s = {Alu.ADD: 0, Alu.SUB: 0, Alu.SLL: 1, Alu.SLT: 2, Alu.SLTU: 3, Alu.XOR: 4}
    for function, funct3 in (funct3s | {Alu.SRL: 5, Alu.SRA: 5, Alu.OR: 6, Alu.AND: 7}).items():
        name, funct7 = function.name.lower(), 0x20 if function in (Alu.SUB, Alu.SRA) else 0
        shift = function in (Alu.SLL, Alu.SRL, Alu.SRA)
        widths = [("", 0, Opcode.OP, Opcode.OP_IMM)]
        if xlen == 64 and (shift or function in (Alu.ADD, Alu.SUB)):
            widths.append(("w", 4, Opcode.OP_32, Opcode.OP_IMM_32))
        for suffix, size, opcode, with_immediate in widths:
            rows.append(
                _row(name + suffix, Form.REGISTERS, function, opcode, size, funct3=funct3, funct7=funct7)
            )
            top = {"top6": funct7 >> 1} if xlen == 64 and not size else {"funct7": funct7}
            if function != Alu.SUB:
                spelling = "sltiu" if function == Alu.SLTU else f"{name}i{suffix}"
                form, fixed = (Form.SHIFT, top) if shift else (Form.IMMEDIATE, {})
                rows.append(_row(spelling, form, function, with_immediate, size, funct3=funct3, **fixed))
    for funct3, function in enumerate((*Multiply, *Divide)):
        name, fixed = function.name.lower(), {"funct3": funct3, "funct7": 1}
        rows.append(_row(name, Form.REGISTERS, function, Opcode.OP, **fixed))
        if xlen == 64 and not name.startswith("mulh"):
            rows.append(_row(f"{name}w", Form.REGISTERS, function, Opcode.OP_32, 4, **fixed))
    return rows


def _control() -> list[Instruction]:
    rows = [
        _row("jal", Form.JUMP, Branch.JAL, Opcode.JAL),
        _row("jalr", Form.OFFSET, Branch.JALR, Opcode.JALR, funct3=0),
    ]
    for function, funct3 in zip(Branch, (0, 1, 4, 5, 6, 7), strict=False):
        rows.append(_row(f"b{function.name.lower()}", Form.BRANCH, function, Opcode.BRANCH, funct3=funct3))
    rows.append(_row("fence", Form.BARE, System.FENCE, Opcode.MISC_MEM, funct3=0))
    rows.append(_row("fence.i", Form.BARE, System.FENCE_I, Opcode.MISC_MEM, funct3=1))
    for function, funct7, rs2 in ((System.ECALL, 0, 0), (System.EBREAK, 0, 1), (System.WFI, 8, 5)):
        fixed = {"rd": 0, "funct3": 0, "rs1": 0, "rs2": rs2, "funct7": funct7}
        rows.append(_row(function.name.lower(), Form.BARE, function, Opcode.SYSTEM, **fixed))
    for funct3, function in enumerate((System.CSR_WRITE, System.CSR_SET, System.CSR_CLEAR), start=1):
        name = f"csrr{'wsc'[funct3 - 1]}"
        rows.append(_row(name, Form.CSR, function, Opcode.SYSTEM, funct3=funct3))
        rows.append(_row(f"{name}i", Form.CSR_IMMEDIATE, function, Opcode.SYSTEM, funct3=funct3 + 4))
    return rows


def _memory(xlen: int, *, atomics: bool) -> list[Instruction]:
    top5s = {Memory.ADD: 0, Memory.SWAP: 1, Memory.SC: 3, Memory.XOR: 4, Memory.OR: 8, Memory.AND: 12}
    top5s |= {Memory.MIN: 16, Memory.MAX: 20, Memory.MINU: 24, Memory.MAXU: 28}
    rows = []
    for funct3, letter in enumerate("bhwd" if xlen == 64 else "bhw"):
        size = 1 << funct3
        rows.append(_row(f"l{letter}", Form.OFFSET, Memory.LOAD, Opcode.LOAD, size, funct3=funct3))
        rows.append(_row(f"s{letter}", Form.STORE, Memory.STORE, Opcode.STORE, size, funct3=funct3))
        if 8 * size < xlen:
            rows.append(
                _row(f"l{letter}u", Form.OFFSET, Memory.LOAD_UNSIGNED, Opcode.LOAD, size, funct3=funct3 + 4)
            )
        if atomics and size >= 4:
            rows.append(
                _row(f"lr.{letter}", Form.RESERVE, Memory.LR, Opcode.AMO, size, funct3=funct3, top5=2, rs2=0)
            )
            for function, top5 in top5s.items():
                name = f"{'' if function == Memory.SC else 'amo'}{function.name.lower()}.{letter}"
                rows.append(_row(name, Form.ATOMIC, function, Opcode.AMO, size, funct3=funct3, top5=top5))
    return rows


def instructions(xlen: int, *, atomics: bool = True) -> tuple[Instruction, ...]:
    """RV32 or RV64 with M, Zicsr, Zifencei, `wfi`, perhaps A, and the four custom opcodes.

    A custom opcode fixes which of the usual fields name scalar registers. The rest is the coprocessor's.
    """
    if xlen not in (32, 64):
        raise ValueError(f"xlen must be 32 or 64, not {xlen}")
    forms = (Form.BARE, Form.ONE_SOURCE, Form.TWO_SOURCES, Form.REGISTERS)
    custom = [
        _row(f"custom{n}", form, Custom.DISPATCH, Opcode[f"CUSTOM_{n}"]) for n, form in enumerate(forms)
    ]
    return (*_integer(xlen), *_control(), *_memory(xlen, atomics=atomics), *custom)
