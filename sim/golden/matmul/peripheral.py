"""A job of the `matmul_axi` block, as docs/blocks/matmul_axi.md specifies it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....hw.numeric.formats import Format
from ....hw.numeric.matmul.dot_lane import TERMS
from ....hw.numeric.matmul.ports import OPERAND_FORMATS
from ....hw.numeric.matmul_axi.registers import LARGEST_SIZE, Result
from . import Operand
from .blocked import products
from .lane import Floats

Memory = Callable[[int, int], bytes]
"""Reads a count of bytes from an address."""
_ELEMENT_BYTES = {Format.FLOAT32.value: 4, Format.BFLOAT16.value: 2}
"""CFloat8 has one."""


@dataclass(frozen=True)
class Matrix:
    """Where a matrix is, and its format's code, which may be an illegal one."""

    address: int
    stride: int
    format: int = Format.FLOAT32.value
    bias: int = 0

    @property
    def element_bytes(self) -> int:
        return _ELEMENT_BYTES.get(self.format, 1)

    def row(self, number: int, columns: int) -> range:
        """The addresses of one row."""
        start = self.address + number * self.stride
        return range(start, start + columns * self.element_bytes)

    def codes(self, memory: Memory, rows: int, columns: int) -> NDArray[np.unsignedinteger]:
        spans = (self.row(number, columns) for number in range(rows))
        content = b"".join(memory(span.start, len(span)) for span in spans)
        return np.frombuffer(content, f"<u{self.element_bytes}").reshape(rows, columns)


@dataclass(frozen=True)
class Job:
    """What the registers hold at a start."""

    m: int
    k: int
    n: int
    a: Matrix
    b: Matrix
    c: Matrix
    accumulate: bool = False

    @property
    def matrices(self) -> dict[str, tuple[Matrix, int, int]]:
        """Each one with its rows and columns."""
        return {"a": (self.a, self.m, self.k), "b": (self.b, self.k, self.n), "c": (self.c, self.m, self.n)}

    def verdict(self, address_bits: int) -> Result:
        """`OK`, or why the block refuses it."""
        matrices = self.matrices.values()
        if not all(1 <= size <= LARGEST_SIZE for size in (self.m, self.k, self.n)):
            return Result.BAD_SHAPE
        if not {self.a.format, self.b.format} <= {each.value for each in OPERAND_FORMATS}:
            return Result.BAD_FORMAT
        if any((each.address | each.stride) % each.element_bytes for each, _, _ in matrices):
            return Result.MISALIGNED
        if self.c.stride < self.n * self.c.element_bytes:
            return Result.BAD_STRIDE
        if any(each.row(rows - 1, columns).stop > 1 << address_bits for each, rows, columns in matrices):
            return Result.OUT_OF_RANGE
        return Result.OK

    def product(self, memory: Memory) -> Floats:
        """What C will hold, given the memory before the job."""

        def values(matrix: Matrix, rows: int, columns: int) -> Floats:
            return Operand(matrix.codes(memory, rows, columns), Format(matrix.format), matrix.bias).values()

        padding = (0, -self.k % TERMS)
        a = np.pad(values(*self.matrices["a"]), ((0, 0), padding))
        b = np.pad(values(*self.matrices["b"]), (padding, (0, 0)))
        return products(a, b, self.c.codes(memory, self.m, self.n).view(np.float32) if self.accumulate else 0)
