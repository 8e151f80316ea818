"""One of a Tensix core's processors: a hart with L1, a private RAM and the call instruction."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....hw.config import L1_SIZES, TensixRiscvConfig
from ....hw.riscv.isa import Instruction
from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import RAM_BASE
from ..riscv.hart import Decoded, Hart, Reason, TrapError

LARGEST_L1 = L1_SIZES[-1]
ABSENT = ("csr", "custom0", "custom1", "custom2", "ecall", "amo", "lr.", "sc.")
CAUSES = {
    Reason.ILLEGAL_INSTRUCTION: Cause.ILLEGAL_INSTRUCTION,
    Reason.MISALIGNED_ACCESS: Cause.MISALIGNED_ACCESS,
    Reason.MISALIGNED_JUMP: Cause.MISALIGNED_ACCESS,
    Reason.ACCESS_OUT_OF_RANGE: Cause.BAD_ACCESS,
    Reason.EBREAK: Cause.ASSERTION,
}


class Trap(NamedTuple):
    cause: Cause
    pc: int
    address: int


class Access(NamedTuple):
    """A load or store that goes to L1. `value` is None for a load."""

    address: int
    size: int
    value: int | None


class ProcessorModel(Hart):
    """Runs RV32IM from `table`, in `l1`. `call` gives a call's result from its `a` and `b`."""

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
        return super().fetch()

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
        self.accesses.append(Access(address, size, None))
        if address >= len(self.memory):
            raise TrapError(Reason.ACCESS_OUT_OF_RANGE, address)
        return super().load(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        if address >= RAM_BASE:
            self.ram[address - RAM_BASE : address - RAM_BASE + size] = value.to_bytes(size, "little")
            return
        self.accesses.append(Access(address, size, value))
        if address >= len(self.memory):
            self.refused.append(Trap(Cause.BAD_ACCESS, self.pc, address))
        else:
            super().store(address, size, value)

    def custom(self, a: int, b: int) -> int:
        return self._call(a, b)
