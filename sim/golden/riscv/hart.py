"""An instruction-set simulator of one RISC-V hart.

The instruction table says only which word is which instruction, and which operands it has. What each one
does is written here, by its name, from the RISC-V specification.
"""

import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ....hw.riscv.isa import READS_RS1, READS_RS2, WRITES_RD, Form, Instruction

MSCRATCH = 0x340
INSTRET = 0xC02
MHARTID = 0xF14
RESERVATION_BYTES = 8
SIZES = {"b": 1, "h": 2, "w": 4, "d": 8}


class Reason(Enum):
    ILLEGAL_INSTRUCTION = auto()
    MISALIGNED_ACCESS = auto()
    ACCESS_OUT_OF_RANGE = auto()
    MISALIGNED_JUMP = auto()
    JUMP_OUT_OF_RANGE = auto()
    ECALL = auto()
    EBREAK = auto()
    NULL_POINTER = auto()
    READ_ONLY = auto()
    STACK_OVERFLOW = auto()


class TrapError(Exception):
    """An instruction could not run, and changed nothing. `value` is the instruction, or the address."""

    def __init__(self, reason: Reason, value: int = 0) -> None:
        super().__init__(f"{reason.name} {value:#x}")
        self.reason = reason
        self.value = value


def signed(value: int, bits: int) -> int:
    """The low `bits` of `value`, as a two's complement number."""
    sign = 1 << bits - 1
    return (value & sign - 1) - (value & sign)


def _quotient(a: int, b: int) -> int:
    """Division as RISC-V has it: towards zero, and −1 for a divisor of zero."""
    if not b:
        return -1
    magnitude = abs(a) // abs(b)
    return -magnitude if (a < 0) != (b < 0) else magnitude


ARITHMETIC: dict[str, Callable[[int, int, int], int]] = {
    "add": lambda a, b, n: a + b,
    "sub": lambda a, b, n: a - b,
    "and": lambda a, b, n: a & b,
    "or": lambda a, b, n: a | b,
    "xor": lambda a, b, n: a ^ b,
    "slt": lambda a, b, n: int(signed(a, n) < signed(b, n)),
    "sltu": lambda a, b, n: int(a < b),
    "sll": lambda a, b, n: a << b % n,
    "srl": lambda a, b, n: a >> b % n,
    "sra": lambda a, b, n: signed(a, n) >> b % n,
    "mul": lambda a, b, n: a * b,
    "mulh": lambda a, b, n: signed(a, n) * signed(b, n) >> n,
    "mulhsu": lambda a, b, n: signed(a, n) * b >> n,
    "mulhu": lambda a, b, n: a * b >> n,
    "div": lambda a, b, n: _quotient(signed(a, n), signed(b, n)),
    "divu": lambda a, b, n: _quotient(a, b),
    "rem": lambda a, b, n: signed(a, n) - signed(b, n) * _quotient(signed(a, n), signed(b, n)),
    "remu": lambda a, b, n: a - b * _quotient(a, b),
    "swap": lambda a, b, n: b,
    "min": lambda a, b, n: min(signed(a, n), signed(b, n)),
    "max": lambda a, b, n: max(signed(a, n), signed(b, n)),
    "minu": lambda a, b, n: min(a, b),
    "maxu": lambda a, b, n: max(a, b),
}
"""Functions of two unsigned numbers of n bits. Only the low n bits of a result count."""

CONDITIONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "ge": operator.ge}

Action = Callable[["Hart", int, int, int], int | None]
"""What an instruction does, given rs1, rs2 and its immediate. It returns the value for rd."""


class Decoded(NamedTuple):
    """A register that the instruction does not use is x0."""

    row: Instruction
    action: Action
    rd: int
    rs1: int
    rs2: int
    immediate: int


def immediate(form: Form, word: int) -> int:
    def bits(high: int, low: int) -> int:
        return word >> low & (1 << high - low + 1) - 1

    match form:
        case Form.STORE:
            return signed(bits(31, 25) << 5 | bits(11, 7), 12)
        case Form.BRANCH:
            return signed(bits(31, 31) << 12 | bits(7, 7) << 11 | bits(30, 25) << 5 | bits(11, 8) << 1, 13)
        case Form.JUMP:
            return signed(
                bits(31, 31) << 20 | bits(19, 12) << 12 | bits(20, 20) << 11 | bits(30, 21) << 1, 21
            )
        case Form.UPPER:
            return signed(bits(31, 12) << 12, 32)
        case Form.CSR_IMMEDIATE:
            return bits(19, 15)
        case _:
            return signed(bits(31, 20), 12)


def _arithmetic(row: Instruction, xlen: int) -> Action:
    bits = 32 if row.name.endswith("w") else xlen
    name = row.name.removesuffix("w")
    if row.form != Form.REGISTERS:
        name = name.replace("i", "", 1)  # addi is add, and sltiu is sltu.
    function = ARITHMETIC[name]
    mask = 2**bits - 1
    if row.form == Form.REGISTERS:
        return lambda hart, a, b, i: signed(function(a & mask, b & mask, bits), bits)
    return lambda hart, a, b, i: signed(function(a & mask, i & mask, bits), bits)


def _branch(name: str, xlen: int) -> Action:
    holds = CONDITIONS[name[1:3]]
    bias = 0 if name.endswith("u") else 1 << xlen - 1  # Flipping the signs makes the order unsigned.
    return lambda hart, a, b, i: hart.jump(hart.pc + i) if holds(a ^ bias, b ^ bias) else None


def _access(name: str) -> Action:
    size = SIZES[name[1]]
    if name.startswith("s"):
        return lambda hart, a, b, i: hart.store(hart.locate(a + i, size), size, b % 256**size)
    if name.endswith("u"):
        return lambda hart, a, b, i: hart.load(hart.locate(a + i, size), size)
    return lambda hart, a, b, i: signed(hart.load(hart.locate(a + i, size), size), 8 * size)


def _atomic(name: str) -> Action:
    kind = name[:-2]
    size = SIZES[name[-1]]
    bits = 8 * size
    modulus = 256**size
    if kind == "lr":
        return lambda hart, a, b, i: signed(hart.load_reserved(hart.locate(a, size), size), bits)
    if kind == "sc":
        return lambda hart, a, b, i: int(not hart.store_conditional(hart.locate(a, size), size, b % modulus))
    operation = kind.removeprefix("amo")
    return lambda hart, a, b, i: signed(hart.atomic(operation, hart.locate(a, size), size, b % modulus), bits)


def _csr(name: str) -> Action:
    def action(hart: Hart, a: int, b: int, immediate: int) -> int:
        number = hart.word >> 20
        operand = immediate if name.endswith("i") else a
        old = hart.read_csr(number)
        # csrrs and csrrc write only if their rs1 field is not 0. A CSR whose top two bits are set is
        # read-only.
        writes = name[4] == "w" or hart.word >> 15 & 31
        if old is None or (writes and number >> 10 == 0b11):
            raise TrapError(Reason.ILLEGAL_INSTRUCTION, hart.word)
        if writes:
            hart.write_csr(number, {"w": operand, "s": old | operand, "c": old & ~operand}[name[4]])
        return old

    return action


def _trap(reason: Reason) -> Action:
    def action(hart: Hart, a: int, b: int, immediate: int) -> None:
        raise TrapError(reason)

    return action


def _action(row: Instruction, xlen: int) -> Action:
    single: dict[str, Action] = {
        "lui": lambda hart, a, b, i: i,
        "auipc": lambda hart, a, b, i: hart.pc + i,
        "jal": lambda hart, a, b, i: hart.jump(hart.pc + i),
        "jalr": lambda hart, a, b, i: hart.jump(a + i & ~1),
        "ecall": _trap(Reason.ECALL),
        "ebreak": _trap(Reason.EBREAK),
        **dict.fromkeys(("fence", "fence.i", "wfi"), lambda hart, a, b, i: None),
    }
    if row.name in single:
        return single[row.name]
    if row.name.startswith("custom"):
        return lambda hart, a, b, i: hart.custom(a, b)
    match row.form:
        case Form.BRANCH:
            return _branch(row.name, xlen)
        case Form.OFFSET | Form.STORE:
            return _access(row.name)
        case Form.ATOMIC | Form.RESERVE:
            return _atomic(row.name)
        case Form.CSR | Form.CSR_IMMEDIATE:
            return _csr(row.name)
        case _:
            return _arithmetic(row, xlen)


def decoder(table: Sequence[Instruction], xlen: int) -> Callable[[int], Decoded | None]:
    """A function from a word to its instruction in `table`, if it has one."""
    by_opcode: dict[int, list[tuple[Instruction, Action]]] = {}
    for row in table:
        by_opcode.setdefault(row.match & 127, []).append((row, _action(row, xlen)))

    @lru_cache(maxsize=1 << 16)
    def decode(word: int) -> Decoded | None:
        for row, action in by_opcode.get(word & 127, ()):
            if word & row.mask == row.match:
                fields = ((7, WRITES_RD), (15, READS_RS1), (20, READS_RS2))
                rd, rs1, rs2 = (word >> low & 31 if row.form in forms else 0 for low, forms in fields)
                return Decoded(row, action, rd, rs1, rs2, immediate(row.form, word))
        return None

    return decode


class Hart:
    """Runs the instructions of `table` in `memory`, which starts at address 0.

    A subclass adds a chip's CSRs and custom instructions. After `step`, `word` is the instruction and
    `address` is the one that it accessed, or 0.
    """

    def __init__(
        self, table: Sequence[Instruction], xlen: int, memory: bytearray, *, pc: int = 0, number: int = 0
    ) -> None:
        if xlen not in (32, 64):
            raise ValueError(f"xlen must be 32 or 64, not {xlen}")
        self.decode = decoder(table, xlen)
        self.memory = memory
        self.pc = pc
        self.number = number
        self.registers = [0] * 32
        self.retired = self.scratch = self.word = self.address = 0
        self.reservation: tuple[int, int] | None = None
        """The address and size of the last `lr`, until an `sc` or this hart's store to its 8 bytes."""
        self._mask = 2**xlen - 1
        self._next_pc = pc

    def fetch(self) -> Decoded:
        pc = self.pc
        if pc >= len(self.memory):
            raise TrapError(Reason.JUMP_OUT_OF_RANGE, pc)
        self.word = int.from_bytes(self.memory[pc : pc + 4], "little")
        decoded = self.decode(self.word)
        if decoded is None:
            raise TrapError(Reason.ILLEGAL_INSTRUCTION, self.word)
        return decoded

    def step(self) -> Decoded:
        """Retires one instruction, or raises `TrapError`."""
        decoded = self.fetch()
        _, action, rd, rs1, rs2, immediate = decoded
        registers = self.registers
        self._next_pc = self.pc + 4
        self.address = 0
        value = action(self, registers[rs1], registers[rs2], immediate)
        if rd and value is not None:
            registers[rd] = value & self._mask
        self.pc = self._next_pc
        self.retired += 1
        return decoded

    def jump(self, target: int) -> int:
        """Makes `target` the next pc, and returns the return address."""
        target &= self._mask
        if target % 4:
            raise TrapError(Reason.MISALIGNED_JUMP, target)
        if target >= len(self.memory):
            raise TrapError(Reason.JUMP_OUT_OF_RANGE, target)
        self._next_pc = target
        return self.pc + 4

    def locate(self, address: int, size: int) -> int:
        """Checks the alignment and range of a data access, and returns its effective address."""
        self.address = address = address & self._mask
        if address % size:
            raise TrapError(Reason.MISALIGNED_ACCESS, address)
        if address >= len(self.memory):
            raise TrapError(Reason.ACCESS_OUT_OF_RANGE, address)
        return address

    def load(self, address: int, size: int) -> int:
        return int.from_bytes(self.memory[address : address + size], "little")

    def store(self, address: int, size: int, value: int) -> None:
        self.memory[address : address + size] = value.to_bytes(size, "little")
        if self.reservation and self.reservation[0] // RESERVATION_BYTES == address // RESERVATION_BYTES:
            self.reservation = None

    def atomic(self, operation: str, address: int, size: int, operand: int) -> int:
        """The instruction `amo<operation>`. Returns the old value."""
        old = self.load(address, size)
        self.store(address, size, ARITHMETIC[operation](old, operand, 8 * size) % 256**size)
        return old

    def load_reserved(self, address: int, size: int) -> int:
        self.reservation = address, size
        return self.load(address, size)

    def store_conditional(self, address: int, size: int, value: int) -> bool:
        held = self.reservation == (address, size)
        self.reservation = None
        if held:
            self.store(address, size, value)
        return held

    def read_csr(self, number: int) -> int | None:
        """None if there is no such register."""
        return {MSCRATCH: self.scratch, INSTRET: self.retired, MHARTID: self.number}.get(number)

    def write_csr(self, number: int, value: int) -> None:
        if number == MSCRATCH:
            self.scratch = value

    def custom(self, a: int, b: int) -> int:
        raise TrapError(Reason.ILLEGAL_INSTRUCTION, self.word)
