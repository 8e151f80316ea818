"""The loads and stores of a node's threads, scalar and vector alike, from its trace."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.config import LINE_BYTES
from ...hw.riscv.isa import Opcode
from ..disassembler import field

ACCESS = np.dtype(
    [
        ("cycle", "<i8"),
        ("line", "<i4"),  # Its address.
        ("mask", "<u8"),  # A bit for each byte of the line.
        ("pc", "<u4"),
        ("thread", "u1"),
        ("slot", "u1"),  # A scalar access's place among the instructions that retired with it.
        ("writes", "?"),
        ("vector", "?"),
    ]
)
_LR = 2
"""The top five bits of `lr`, the one atomic that does not write."""


def _scalar(retired: NDArray[Any]) -> NDArray[Any]:
    opcode = field(retired["instruction"], "opcode")
    beats = retired[(opcode == Opcode.LOAD) | (opcode == Opcode.STORE) | (opcode == Opcode.AMO)]
    opcode, funct3, funct7 = (field(beats["instruction"], name) for name in ("opcode", "funct3", "funct7"))
    offset = beats["address"] % LINE_BYTES
    accesses = np.zeros(len(beats), ACCESS)
    for name in ("cycle", "pc", "thread", "slot"):
        accesses[name] = beats[name]
    accesses["line"] = beats["address"] - offset
    accesses["mask"] = np.array([0x01, 0x03, 0x0F, 0xFF], np.uint64)[funct3 & 3] << offset.astype(np.uint64)
    accesses["writes"] = (opcode == Opcode.STORE) | (opcode == Opcode.AMO) & (funct7 >> 2 != _LR)
    return accesses


def _vector(beats: NDArray[Any], size: int, *, writes: bool) -> NDArray[Any]:
    beats = beats[beats["address"] < size]  # The hardware faults on the rest.
    accesses = np.zeros(len(beats), ACCESS)
    for name in ("cycle", "pc", "thread", "mask"):
        accesses[name] = beats[name]
    accesses["line"], accesses["writes"], accesses["vector"] = beats["address"], writes, True
    return accesses


def each_byte(accesses: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """For every byte that they touch, which access it is, and its address."""
    masks = np.ascontiguousarray(accesses["mask"]).view(np.uint8).reshape(-1, 8)
    which, offsets = np.nonzero(np.unpackbits(masks, axis=1, bitorder="little"))
    return which, accesses["line"][which] + offsets


class Accesses:
    """One node's, over some cycles up to `end`, in an SRAM of `size` bytes. `all` is an array of `ACCESS`."""

    def __init__(
        self, retired: NDArray[Any], loaded: NDArray[Any], stored: NDArray[Any], *, size: int, end: int
    ) -> None:
        parts = [_scalar(retired), _vector(loaded, size, writes=False), _vector(stored, size, writes=True)]
        self.all, self.end = np.concatenate(parts), end

    def near(self, span: range, *, writes_only: bool) -> NDArray[Any]:
        """Those in the lines of a span of addresses."""
        accesses, lines = self._writes_by_line if writes_only else self._by_line
        first, last = lines.searchsorted((span.start - LINE_BYTES + 1, span.stop))
        return accesses[first:last]

    @cached_property
    def _by_line(self) -> tuple[NDArray[Any], NDArray[Any]]:
        self.all = self.all[np.argsort(self.all["line"], kind="stable")]
        return self.all, self.all["line"].astype(np.int64)

    @cached_property
    def _writes_by_line(self) -> tuple[NDArray[Any], NDArray[Any]]:
        accesses, lines = self._by_line
        return accesses[accesses["writes"]], lines[accesses["writes"]]
