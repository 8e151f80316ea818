"""The assembler for `d1_node`'s test programs: RISC-V with the D1's vector, DMA and semaphore instructions.

`Code` also has macros that load a 64-bit constant, start a transfer or a descriptor list, and wait on a
semaphore. The directed tests in this folder and `generator.py` build their programs with it.
"""

from collections.abc import Sequence
from itertools import count

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import DESCRIPTOR
from ....hw.d1.isa import FIELDS, TABLE, lookup
from ....hw.d1.scalar.ports import XLEN
from ....sim.golden.d1.network import Transfer
from ..assembler import Assembler
from ..vector.ops import Op

SPARE = (28, 29, 30, 31)
"""The registers that the methods below change, unless they are given others."""


class Code(Assembler):
    """A node's program under construction.

    A D1 instruction's operands are written in the order of the instruction table. The literal pool and the
    DMA descriptor lists follow the code.
    """

    def __init__(self) -> None:
        super().__init__()
        self._constants: dict[int, str] = {}
        self._lists: dict[str, Sequence[Transfer]] = {}
        self._numbers = count()
        self.shared = range(0)
        """The bytes that several threads change."""

    def op(self, name: str, *operands: int | str) -> None:
        if name in TABLE:
            self.word(TABLE[name].encode(**dict(zip(TABLE[name].operands, map(int, operands), strict=True))))
        else:
            super().op(name, *operands)

    def new_label(self) -> str:
        return f"_own_{next(self._numbers)}"

    def value(self, rd: int, value: int) -> None:
        """Loads any 64-bit value into `rd`, from the literal pool if it is negative or large."""
        if not 0 <= value < 2**30:
            self.constant(rd, self._constants.setdefault(value % 2**XLEN, self.new_label()))
            self.op("ld", rd, 0, rd)
        elif value < 2048:
            self.op("addi", rd, 0, value)
        else:
            self.constant(rd, value)

    def issue(self, *ops: Op, registers: Sequence[int] = SPARE) -> None:
        """Emits `ops` back to back, after code that loads all their operands. Each takes two `registers`."""
        free, words = list(registers), []
        for word, rs1, rs2 in ops:
            row, first, second = lookup(word), free.pop(), free.pop()
            for name, register, value in (("rs1", first, rs1), ("rs2", second, rs2), ("rd", first, None)):
                if row and name in row.operands:
                    word = word & ~FIELDS[name].mask | register << FIELDS[name].low
                    if value is not None:
                        self.value(register, value)
            words.append(word)
        for word in words:
            self.word(word)

    def prepare(self, transfer: Transfer, registers: Sequence[int] = SPARE) -> str:
        """Emits the set-up of a transfer, and returns the text of the instruction that starts it."""
        a, b, c, d = registers
        for index, register in enumerate(registers):
            self.value(register, (transfer.encode() >> index * XLEN) % 2**XLEN)
        self.op("dma_set", 0, a, b)
        return f"dma_start {a}, {c}, {d}"

    def transfer(self, transfer: Transfer, registers: Sequence[int] = SPARE) -> None:
        self.text(self.prepare(transfer, registers))

    def perform(self, step: Transfer | Op) -> None:
        if isinstance(step, Transfer):
            self.transfer(step)
        else:
            self.issue(step)

    def chain(self, transfers: Sequence[Transfer], registers: Sequence[int] = SPARE) -> str:
        """Emits the start of a descriptor list, and returns the label of its first descriptor."""
        self._lists[label := self.new_label()] = transfers
        self.text(f"li {registers[0]}, {label}; dma_list {registers[0]}, {registers[0]}")
        return label

    def wait(self, semaphore: int, count: int = 1, registers: Sequence[int] = SPARE) -> None:
        """Emits a loop that takes `count` from a semaphore, and sleeps in `wfi` until it can."""
        a, b, taken, *_ = registers
        self.value(a, semaphore)
        self.value(b, count)
        again = self.new_label()
        self.text(f"{again}: sem_take {taken}, {a}, {b}; bne {taken}, 0, 12; wfi; j {again}")

    def descriptor(self, transfer: Transfer, following: int) -> None:
        """Places a DMA descriptor here, linked to the one at the address `following`."""
        self._data(transfer.encode() | following << DESCRIPTOR["next"].offset, LINE_BYTES)

    def close(self) -> None:
        """Places the pending constants and descriptor lists here. A list runs backwards through memory."""
        self.here += -self.here % 8
        for value, label in self._constants.items():
            self.label(label)
            self._data(value, 8)
        self.here += -self.here % LINE_BYTES
        for label, transfers in self._lists.items():
            following = 0
            for transfer in reversed(transfers):
                address = self.here
                self.descriptor(transfer, following)
                following = address
            self.labels[label] = following
        self._constants, self._lists = {}, {}

    def _data(self, value: int, size: int) -> None:
        for shift in range(0, 8 * size, 32):
            self.word((value >> shift) % 2**32)
