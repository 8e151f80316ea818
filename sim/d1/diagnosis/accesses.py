"""The loads and stores of a node's threads, scalar and vector alike, from its trace."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.config import LINE_BYTES
from ....hw.riscv.isa import Opcode
from ...programs.disassembler import field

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
_MASK_BY_SIZE = np.array([0x01, 0x03, 0x0F, 0xFF], np.uint64)
"""The byte mask of a scalar access, by the low two bits of its funct3."""
_LR = 2
"""The top five bits of `lr`, the one atomic that does not write."""


def _scalar(retired: NDArray[Any]) -> NDArray[Any]:
    """The accesses of the scalar loads, stores and atomics among some retired instructions."""
    opcode = field(retired["instruction"], "opcode")
    beats = retired[(opcode == Opcode.LOAD) | (opcode == Opcode.STORE) | (opcode == Opcode.AMO)]
    opcode, funct3, funct7 = (field(beats["instruction"], name) for name in ("opcode", "funct3", "funct7"))
    offset = beats["address"] % LINE_BYTES
    accesses = np.zeros(len(beats), ACCESS)
    for name in ("cycle", "pc", "thread", "slot"):
        accesses[name] = beats[name]
    accesses["line"] = beats["address"] - offset
    accesses["mask"] = _MASK_BY_SIZE[funct3 & 3] << offset.astype(np.uint64)
    is_writing_atomic = (opcode == Opcode.AMO) & (funct7 >> 2 != _LR)
    accesses["writes"] = (opcode == Opcode.STORE) | is_writing_atomic
    return accesses


def _vector(beats: NDArray[Any], size: int, *, writes: bool) -> NDArray[Any]:
    beats = beats[beats["address"] < size]  # The hardware faults on the rest.
    accesses = np.zeros(len(beats), ACCESS)
    for name in ("cycle", "pc", "thread", "mask"):
        accesses[name] = beats[name]
    accesses["line"] = beats["address"]
    accesses["writes"] = writes
    accesses["vector"] = True
    return accesses


def each_byte(accesses: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """For every byte that they touch, which access it is, and its address."""
    masks = np.ascontiguousarray(accesses["mask"]).view(np.uint8).reshape(-1, 8)
    which, offsets = np.nonzero(np.unpackbits(masks, axis=1, bitorder="little"))
    return which, accesses["line"][which] + offsets


def extents(accesses: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The address of each access's first byte, and a size that reaches at least its last."""
    masks = accesses["mask"]
    # `x & -x` is the lowest bit that is set, and the exponent of a float gives the position of the highest.
    first = np.frexp((masks & -masks).astype(np.float64))[1] - 1
    return accesses["line"].astype(np.int64) + first, np.frexp(masks.astype(np.float64))[1] - first


def from_trace(
    retired: NDArray[Any], loaded: NDArray[Any], stored: NDArray[Any], *, size: int
) -> NDArray[Any]:
    """An array of `ACCESS`, from a node's `retire` and `accessed` beats. Its SRAM has `size` bytes."""
    parts = [_scalar(retired), _vector(loaded, size, writes=False), _vector(stored, size, writes=True)]
    return np.concatenate(parts)


class Accesses:
    """An array of `ACCESS` from the cycles up to `end`, which can be searched by address."""

    def __init__(self, accesses: NDArray[Any], end: int) -> None:
        self.all = accesses
        self.end = end

    def near(self, span: range, *, writes_only: bool) -> NDArray[Any]:
        """The accesses to the lines of a span of addresses, found by binary search."""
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


class AccessLog:
    """A node's past accesses, in a few runs with the oldest first, as in a log-structured merge tree.

    A merge keeps the latest of those that touch the same bytes alike, so the SRAM's size bounds the log's.
    """

    def __init__(self) -> None:
        self.runs: list[Accesses] = []

    def append(self, accesses: Accesses) -> None:
        while self.runs and len(self.runs[-1].all) <= 2 * len(accesses.all):
            both = np.concatenate([self.runs.pop().all, accesses.all])
            accesses = Accesses(_latest(both), accesses.end)
        self.runs.append(accesses)

    def forget_before(self, cycle: int) -> None:
        self.runs = [run for run in self.runs if run.end >= cycle]


def _latest(accesses: NDArray[Any]) -> NDArray[Any]:
    """Drops each access that a later one repeats: the same bytes, read or written alike."""
    keys = ("cycle", "writes", "mask", "line")
    ordered = accesses[np.lexsort([accesses[key] for key in keys])]
    is_last = np.ones(len(ordered), bool)
    is_last[:-1] = np.any([ordered[key][:-1] != ordered[key][1:] for key in keys[1:]], axis=0)
    return ordered[is_last]
