"""One of a Tensix core's processors: a hart with L1, a private RAM and the call instruction."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....hw.common.sram.protocol import Op
from ....hw.config import L1_SIZES, TensixRiscvConfig
from ....hw.riscv.isa import FIELDS, Instruction
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import RAM_BASE, Group
from ....hw.tensix.riscv.isa import VECTOR_ROWS
from ..riscv.hart import ARITHMETIC, Decoded, Hart, Reason, TrapError

LARGEST_L1 = L1_SIZES[-1]
ABSENT = ("csr", "custom0", "custom1", "custom2", "ecall", "lr.", "sc.")
CAUSES = {
    Reason.ILLEGAL_INSTRUCTION: Cause.ILLEGAL_INSTRUCTION,
    Reason.MISALIGNED_ACCESS: Cause.MISALIGNED_ACCESS,
    Reason.MISALIGNED_JUMP: Cause.MISALIGNED_ACCESS,
    Reason.ACCESS_OUT_OF_RANGE: Cause.BAD_ACCESS,
    Reason.EBREAK: Cause.ASSERTION,
}
_UNSIGNED_OPS = {"minu": Op.MIN_UNSIGNED, "maxu": Op.MAX_UNSIGNED}


def _send_to_vector_unit(hart: Hart, a: int, b: int, immediate: int) -> int:
    """The word is the instruction, rotated left by two bits."""
    return hart.custom(hart.word % 4 << 30 | hart.word >> 2, 0)


class Trap(NamedTuple):
    cause: Cause
    pc: int
    address: int


class Access(NamedTuple):
    """A request that goes to L1. `value` is a store's or an atomic's operand, and None for a load."""

    op: Op
    address: int
    size: int
    value: int | None


class Accessed(NamedTuple):
    """An access that L1 has carried out, as the port `accessed` describes it."""

    pc: int
    address: int
    size: int
    read: bool
    write: bool
    data: int


class ProcessorModel(Hart):
    """Runs RV32IM and Zaamo from `table`, and vector instructions, in `l1`.

    `call` gives a call's result from its `a` and `b`.
    """

    def __init__(
        self,
        table: Sequence[Instruction],
        config: TensixRiscvConfig,
        l1: bytearray,
        call: Callable[[int, int], int],
    ) -> None:
        super().__init__([row for row in table if not row.name.startswith(ABSENT)], 32, l1)
        self.ram = bytearray(config.ram_size)
        self._call = call
        self.accesses: list[Access] = []
        self.accessed: list[Accessed] = []
        self.refused: deque[Trap] = deque()
        """The traps of stores that have retired, which come when L1 has answered."""

    def start(self, boot_address: int) -> None:
        self.pc = boot_address & ~3
        self.registers = [0] * 32

    def attempt(self) -> Decoded | Trap:
        """Retires an instruction, or leaves `pc` at one that traps."""
        try:
            return self.step()
        except TrapError as error:
            return Trap(CAUSES[error.reason], self.pc, error.value)

    def skip(self) -> None:
        """Goes on after a trap that is tolerated."""
        self.pc = (self.pc + 4) % 2**32

    def fetch(self) -> Decoded:
        if self.pc >= len(self.memory):
            raise TrapError(Reason.ILLEGAL_INSTRUCTION, 0)
        try:
            return super().fetch()
        except TrapError:
            for row in VECTOR_ROWS:
                if self.word & row.mask == row.match:
                    return Decoded(row, _send_to_vector_unit, rd=0, rs1=0, rs2=0, immediate=0)
            raise

    def jump(self, target: int) -> int:
        """A target outside L1 traps only when it is fetched."""
        target %= 2**32
        if target % 4:
            raise TrapError(Reason.MISALIGNED_JUMP, target)
        self._next_pc = target
        return self.pc + 4

    def locate(self, address: int, size: int) -> int:
        self.address = address = address % 2**32
        if address % size:
            raise TrapError(Reason.MISALIGNED_ACCESS, address)
        if address >= LARGEST_L1 and address - RAM_BASE not in range(len(self.ram)):
            raise TrapError(Reason.ACCESS_OUT_OF_RANGE, address)
        return address

    def load(self, address: int, size: int) -> int:
        if address >= RAM_BASE:
            return int.from_bytes(self.ram[address - RAM_BASE : address - RAM_BASE + size], "little")
        self.accesses.append(Access(Op.READ, address, size, None))
        if address >= len(self.memory):
            raise TrapError(Reason.ACCESS_OUT_OF_RANGE, address)
        value = super().load(address, size)
        self.accessed.append(Accessed(self.pc, address, size, read=True, write=False, data=value))
        return value

    def store(self, address: int, size: int, value: int) -> None:
        if address >= RAM_BASE:
            self.ram[address - RAM_BASE : address - RAM_BASE + size] = value.to_bytes(size, "little")
            return
        self.accesses.append(Access(Op.WRITE, address, size, value))
        if address >= len(self.memory):
            self.refused.append(Trap(Cause.BAD_ACCESS, self.pc, address))
        else:
            super().store(address, size, value)
            self.accessed.append(Accessed(self.pc, address, size, read=False, write=True, data=value))

    def atomic(self, operation: str, address: int, size: int, operand: int) -> int:
        """Only L1 has atomics."""
        if address < RAM_BASE:
            op = _UNSIGNED_OPS.get(operation) or Op[operation.upper()]
            self.accesses.append(Access(op, address, size, operand))
        if address >= len(self.memory):
            raise TrapError(Reason.ACCESS_OUT_OF_RANGE, address)
        old = super().load(address, size)
        new = ARITHMETIC[operation](old, operand, 8 * size) % 256**size
        super().store(address, size, new)
        self.accessed.append(Accessed(self.pc, address, size, read=True, write=True, data=new))
        return old

    def called(self) -> tuple[int, int]:
        """The group and the function of the call that is being made."""
        if self.word % 4 != 0b11:
            return Group.VECTOR.value, 0
        fields = FIELDS.from_bits(self.word)
        return fields.funct3, fields.funct7

    def custom(self, a: int, b: int) -> int:
        return self._call(a, b)
