"""Src and Dst are banked by the rows of a face, and each access is to an aligned group of those."""

from collections.abc import Sequence

from amaranth import Cat, Mux, Value
from amaranth.utils import exact_log2

from ..tiles import FACE, WORD_BITS

ROW_BITS = FACE * WORD_BITS


def words_of(rows: Value) -> list[Value]:
    return [rows[low : low + WORD_BITS] for low in range(0, len(rows), WORD_BITS)]


def covers(first: Value, rows: int, row: int) -> Value:
    """Whether `row` is in the aligned group of that many `rows` which starts at `first`."""
    return first[exact_log2(rows) :] == row // rows


def select_rows(banks: Sequence[Value], first: Value, rows: int) -> Value:
    """The aligned group of that many `rows` which starts at `first`, of those that `banks` hold in order."""
    everything = Cat(banks)
    width = rows * ROW_BITS
    groups: list[Value] = [everything[low : low + width] for low in range(0, len(everything), width)]
    for bit in first[exact_log2(rows) :]:
        groups = [Mux(bit, odd, even) for even, odd in zip(groups[::2], groups[1::2], strict=True)]
    return groups[0]
