"""A small RISC-V assembler, with which the D1 and Tensix testbenches build programs in Python.

It takes opcodes from the instruction table in `hw/riscv/isa.py`, and gives a `Program`: a sparse memory image
and its labels.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from ...hw.config import LINE_BYTES
from ...hw.riscv.isa import Form, Instruction, instructions

OPERANDS = {
    Form.REGISTERS: "rd rs1 rs2",
    Form.IMMEDIATE: "rd rs1 immediate",
    Form.SHIFT: "rd rs1 immediate",
    Form.OFFSET: "rd immediate rs1",
    Form.STORE: "rs2 immediate rs1",
    Form.BRANCH: "rs1 rs2 immediate",
    Form.UPPER: "rd immediate",
    Form.JUMP: "rd immediate",
    Form.ATOMIC: "rd rs2 rs1",
    Form.RESERVE: "rd rs1",
    Form.CSR: "rd immediate rs1",
    Form.CSR_IMMEDIATE: "rd immediate rs1",
    Form.BARE: "",
    Form.ONE_SOURCE: "rs1",
    Form.TWO_SOURCES: "rs1 rs2",
}
"""In the order in which they are written."""

IMMEDIATES = {
    Form.IMMEDIATE: (range(-2048, 2048), [(0, 12, 20)]),
    Form.OFFSET: (range(-2048, 2048), [(0, 12, 20)]),
    Form.SHIFT: (range(64), [(0, 6, 20)]),
    Form.STORE: (range(-2048, 2048), [(0, 5, 7), (5, 7, 25)]),
    Form.BRANCH: (range(-4096, 4096, 2), [(1, 4, 8), (5, 6, 25), (11, 1, 7), (12, 1, 31)]),
    Form.UPPER: (range(2**20), [(0, 20, 12)]),
    Form.JUMP: (range(-(2**20), 2**20, 2), [(1, 10, 21), (11, 1, 20), (12, 8, 12), (20, 1, 31)]),
    Form.CSR: (range(4096), [(0, 12, 20)]),
    Form.CSR_IMMEDIATE: (range(4096), [(0, 12, 20)]),
}
"""An immediate's values, and its pieces: each one's lowest bit, width, and place in the word."""


@cache
def rows(xlen: int) -> Mapping[str, Instruction]:
    """The instruction table for RV32 or RV64, by mnemonic."""
    return {row.name: row for row in instructions(xlen)}


def encode(row: Instruction, *operands: int) -> int:
    """Encodes one instruction. The last operand of a branch or jump is its offset from the PC."""
    names, word = OPERANDS[row.form].split(), row.match
    if len(operands) != len(names):
        raise ValueError(f"{row.name} takes {len(names)} operands, not {len(operands)}")
    for name, value in zip(names, operands, strict=True):
        place = {"rd": 7, "rs1": 15, "rs2": 20}.get(name)
        legal, pieces = (range(32), [(0, 5, place)]) if place else IMMEDIATES[row.form]
        if value not in legal:
            raise ValueError(f"{value} does not fit the {name} of {row.name}")
        for low, width, offset in pieces:
            word |= (value >> low) % 2**width << offset
    return word


@dataclass(frozen=True)
class Program:
    """An assembled program."""

    lines: Mapping[int, bytes]
    """Every line of memory that it uses, by address."""
    labels: Mapping[str, int]
    shared: range = range(0)
    """The bytes that several threads change."""

    def image(self, size: int) -> bytearray:
        """The program as a flat memory of `size` bytes."""
        memory = bytearray(size)
        for address, line in self.lines.items():
            if address >= size:
                raise ValueError(f"the program reaches {address:#x}, but memory has {size} bytes")
            memory[address : address + LINE_BYTES] = line
        return memory


class Assembler:
    """Emits words at the location counter, `here`. Labels may be used before they are defined."""

    ALIASES: ClassVar[Mapping[str, str]] = {"nop": "addi x0 x0 0", "j": "jal x0", "ret": "jalr x0 0 x1"}

    def __init__(self, xlen: int = 64) -> None:
        self.rows, self.here = rows(xlen), 0
        self.labels: dict[str, int] = {}
        self._words: dict[int, int | Callable[[], int]] = {}

    def label(self, name: str) -> None:
        if name in self.labels:
            raise ValueError(f"the label {name} is defined twice")
        self.labels[name] = self.here

    def word(self, value: int | Callable[[], int]) -> None:
        """Emits a word. A callable is evaluated in `program`, once every label is known."""
        if self.here in self._words:
            raise ValueError(f"there is a word at {self.here:#x} already")
        self._words[self.here] = value
        self.here += 4

    def op(self, name: str, *operands: int | str) -> None:
        """Emits one instruction. A label as an operand stands for its offset from the PC."""
        row, pc = self.rows[name], self.here
        self.word(lambda: encode(row, *(self.labels[o] - pc if isinstance(o, str) else o for o in operands)))

    def constant(self, rd: int, value: int | str) -> None:
        """Loads a label's address, or a signed number of 32 bits, in two instructions."""

        def number() -> int:
            return (self.labels[value] if isinstance(value, str) else value) + 2048

        self.word(lambda: encode(self.rows["lui"], rd, number() // 4096 % 2**20))
        self.word(lambda: encode(self.rows["addi"], rd, rd, number() % 4096 - 2048))

    def text(self, source: str) -> None:
        """Assembles lines, or statements between semicolons. Besides `ALIASES`, it has li, .org and .word."""
        for statement in re.split(r"[;\n]|(?<=:)", source):
            if not (tokens := re.findall(r"[^\s,()]+", statement)):
                continue
            name, *texts = (self.ALIASES.get(tokens[0]) or tokens[0]).split() + tokens[1:]
            operands = list(map(self._operand, texts))
            if name.endswith(":"):
                self.label(name[:-1])
            elif name == ".org":
                self.here = int(operands[0])
            elif name == ".word":
                self.word(int(operands[0]))
            elif name == "li":
                self.constant(int(operands[0]), operands[1])
            else:
                self.op(name, *operands)

    def _operand(self, text: str) -> int | str:
        return int(text.removeprefix("x"), 0) if re.match(r"[x-]?\d", text) else text

    def program(self, shared: range = range(0)) -> Program:
        """Resolves the labels, and returns the finished program."""
        lines: dict[int, bytearray] = {}
        for address, word in self._words.items():
            offset = address % LINE_BYTES
            line = lines.setdefault(address - offset, bytearray(LINE_BYTES))
            line[offset : offset + 4] = (word() if callable(word) else word).to_bytes(4, "little")
        return Program({address: bytes(line) for address, line in lines.items()}, self.labels, shared)
