"""Rounds constants to the formats that the device reads, once for all the runs of a model."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, reduce
from typing import Any, TypeVar
from weakref import ref

import numpy as np

from ....hw.numeric.formats import Format
from ...golden import formats
from ...runtime.sizes import round_up
from ..graph import BFLOAT16, Array
from .steps import SUM_UNIT, Weights

T = TypeVar("T")

FORMATS: Mapping[str, Format] = {
    "bfloat16": Format.BFLOAT16,
    "cfloat8_143": Format.CFLOAT8_143,
    "cfloat8_152": Format.CFLOAT8_152,
    "cfloat8": Format.CFLOAT8_143,
}
"""The formats of weights, by the names that users give."""

LEAST_KEPT_BYTES = 1024
_OUTLIER_ENERGY = 4
"""A row of weights is an outlier if its sum of squares is this many times the median row's."""
_ROWS_FOR_AN_OUTLIER = 32
"""At most one row in this many is split, which bounds the extra bytes."""
_MAGNITUDE = 0x7FFF
_INFINITY = 0x7F80


class Constants:
    """Remembers what was made from a model's arrays, so that each later graph finds it already in DRAM.

    It does so for as long as the array lives, so what is made may hold a view of the array, but not the array
    itself. Small arrays are not remembered: a graph may bring new ones each time, such as a row of a table.
    """

    def __init__(self) -> None:
        self._made: dict[tuple[int, Hashable], tuple[ref[Array], Any]] = {}

    def made(self, array: Array, purpose: Hashable, make: Callable[[], T]) -> T:
        """`purpose` names all that `make` depends on, apart from the array."""
        if array.nbytes < LEAST_KEPT_BYTES:
            return make()
        key = id(array), purpose
        if key not in self._made or self._made[key][0]() is not array:  # A dead array's id can be reused.
            self._made[key] = ref(array), make()
        return self._made[key][1]

    def forget_dead(self) -> None:
        self._made = {key: entry for key, entry in self._made.items() if entry[0]() is not None}


def quantise(name: str, runs: Array, format: Format) -> Weights:
    """Weights from [matrices, runs of K, a run's length, N] floats, rounded to nearest.

    A CFloat8 takes the greatest bias that holds them all, which is the most precise.
    """
    if format is Format.BFLOAT16:
        with np.errstate(over="ignore", invalid="ignore"):
            codes = runs.astype(BFLOAT16, copy=False).view(np.uint16)
        overflowed = (codes & _MAGNITUDE) == _INFINITY
        bias, clipped = 0, np.isfinite(runs[overflowed]).sum()
    else:
        halves = _high_halves(runs)
        counts = reduce(np.add, (np.bincount(part, minlength=1 << 16) for part in _pieces(halves)))
        bias = formats.greatest_bias(_every_bfloat16()[np.nonzero(counts)], format)
        table, flags = _encoding(format, bias)
        codes, clipped = table[halves], np.sum(counts, where=flags.overflow | flags.invalid)
    matrices, count, length, columns = runs.shape
    padded = round_up(length, SUM_UNIT)
    if padded > length:
        codes = np.pad(codes, ((0, 0), (0, 0), (0, padded - length), (0, 0)))
    return Weights(name, codes.reshape(matrices, count * padded, columns), format, bias, int(clipped))


@np.errstate(all="ignore")
def outlier_rows(matrix: Array, format: Format) -> tuple[list[int], Array]:
    """The few rows of a K × N matrix that are far larger than the rest, and what rounding takes from them.

    A CFloat8's error grows with the value, so such rows make most of a product's error. Each is worth a
    second row that holds its remainder, which is called outlier channel splitting.
    """
    none = [], matrix[:0]
    if format is Format.BFLOAT16 or len(matrix) < _ROWS_FOR_AN_OUTLIER * SUM_UNIT:
        return none
    parts = (part.astype(np.float32) for part in np.array_split(matrix, 1 + matrix.size // 2**20, axis=1))
    energies, peaks = zip(*((np.square(part).sum(axis=1), np.abs(part).max()) for part in parts), strict=True)
    energy = np.sum(energies, axis=0)
    count = round_up(int(np.sum(energy > _OUTLIER_ENERGY * np.median(energy))), SUM_UNIT)
    count = min(count, len(matrix) // _ROWS_FOR_AN_OUTLIER // SUM_UNIT * SUM_UNIT)
    rows = sorted(np.argsort(-energy, kind="stable")[:count].tolist())
    if not (rows and np.isfinite(energy).all()):
        return none
    bias = formats.greatest_bias(np.array(peaks), format)
    exact = matrix[rows].astype(np.float32)
    codes, flags = formats.encode_with_flags(exact, format, bias)
    remainders = np.where(flags.overflow, 0, exact - formats.decode(codes, format, bias))
    return rows, remainders.astype(matrix.dtype)


def values_of(codes: Array, weights: Weights) -> Array:
    """Some of the weights' codes as float32."""
    if weights.format is Format.BFLOAT16:
        return codes.view(BFLOAT16).astype(np.float32)
    return formats.decode(np.arange(256), weights.format, weights.bias)[codes]


def _high_halves(values: Array) -> Array:
    """The BF16 codes that round to odd, so that rounding them again to 8 bits is as rounding only once."""
    if values.dtype == BFLOAT16:
        return values.view(np.uint16)
    bits = values.astype(np.float32, copy=False).view(np.uint32)
    return (bits >> 16).astype(np.uint16) | (bits.astype(np.uint16) != 0)


def _pieces(array: Array) -> list[Array]:
    """`bincount` widens its argument to 64 bits, so it is given a little at a time."""
    return np.array_split(array.ravel(order="K"), 1 + array.size // 2**20)


def _every_bfloat16() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(BFLOAT16).astype(np.float32)


@cache
def _encoding(format: Format, bias: int) -> tuple[Array, formats.Flags]:
    return formats.encode_with_flags(_every_bfloat16(), format, bias)
