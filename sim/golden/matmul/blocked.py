"""Whole matrix products with the bits of `dot`, blocked for the caches so that they are quick."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.numeric.matmul.dot_lane import TERMS
from .lane import QUIET_NAN, Floats, bfloat16_values
from .steps import Factor, exact_steps, fits_float32, may_truncate, speculative_steps

_TILE = 1 << 17
"""Elements of the result that share the work of preparing their operands, and of correcting speculation."""
_BLOCK = 1 << 14
"""Elements that are speculated on at once. They fit an L2 cache, and are too few for BLAS to use threads."""
_EXACT_BLOCK = 1 << 13
"""The same for exact steps, which need more memory for each."""
_CAST_BUFFER = 1 << 11
"""Elements that numpy converts between float32 and float64 at once. Its default overflows an L1 cache."""
_WIDTH = 256
"""A block's columns, unless there are too few rows to fill it."""
_DEPTH = 4 * TERMS
"""The terms that one test of speculation covers. With more, it would run less often but fail more often."""
_LEAST_SIDE = 8
"""With fewer rows or columns than this, preparing the operands for speculation costs more than it saves."""
_MOST_CORRECTED = 0.3
"""The share of a tile above which it is quicker to take exact steps for all of it."""

_Index = tuple[slice, slice, slice]


def products(a: ArrayLike, b: ArrayLike, c: ArrayLike = 0) -> Floats:
    """`c` + `a`·`b`, with the bits that a chain of `dot` along K gives.

    `a` is [..., M, K] and `b` is [..., K, N]. Both hold BF16 values, and K is a multiple of four. The leading
    axes broadcast, and so does `c`. Operands in float32 are not copied whole, whatever their strides.
    """
    a = _operand("a", a)
    b = _operand("b", b)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2] or a.shape[-1] % TERMS:
        raise ValueError(
            f"a and b must be [..., M, K] and [..., K, N] with K a multiple of {TERMS}, "
            f"not of shapes {a.shape} and {b.shape}"
        )
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = np.empty((*batch, a.shape[-2], b.shape[-1]), np.float32)
    result[...] = c
    if result.size and a.shape[-1]:
        a, b = (np.broadcast_to(x, (1, *batch, *x.shape[-2:])) for x in (a, b))
        with np.errstate(all="ignore"):
            np.setbufsize(_CAST_BUFFER)  # Until the end of the `errstate`.
            _accumulate(a, b, result.reshape(-1, *result.shape[-2:]))
    return result


def _operand(name: str, x: ArrayLike) -> Floats:
    """`x` in float32. One that is so already is checked later, a part at a time."""
    x = np.asarray(x)
    return x if x.dtype == np.float32 else bfloat16_values(name, x).astype(np.float32)


def _accumulate(a: Floats, b: Floats, c: Floats) -> None:
    """Adds `a`·`b` to `c`, whose first axis stands for all of their leading ones."""
    names = "ab"
    # A tile is tall, so that its blocks are contiguous. But exact steps are quickest along a long last axis.
    _, height, width = c.shape
    thin = min(height, width) < _LEAST_SIDE
    if (height > width) if thin else (height < width):
        names = "ba"
        a, b, c = b.mT, a.mT, c.mT
    matrices = np.unravel_index(np.arange(len(c)), a.shape[:-2])
    for batch, rows, columns in _blocks(c.shape, _TILE):
        chosen = tuple(axis[batch] for axis in matrices)
        tile = c[batch, rows, columns].copy()
        speculate = not thin and tile.size > _EXACT_BLOCK // 4
        depth = _DEPTH * (1 if speculate else math.ceil(_EXACT_BLOCK / tile.size))
        for first in range(0, a.shape[-1], depth):
            terms = slice(first, first + depth)
            x = _checked(names[0], a[*chosen, rows, terms])
            y = _checked(names[1], b[*chosen, terms, columns])
            (_add_speculatively if speculate else _add_exactly)(x, y, tile)
        tile[np.isnan(tile)] = QUIET_NAN
        c[batch, rows, columns] = tile


def _blocks(shape: tuple[int, ...], size: int) -> Iterator[_Index]:
    """Divides a stack of matrices into blocks of at most `size` elements."""
    count, height, width = shape
    columns = min(width, max(_WIDTH, min(size, _BLOCK) // height))
    rows = min(height, size // columns)
    matrices = size // (rows * columns)
    for n, top, left in product(range(0, count, matrices), range(0, height, rows), range(0, width, columns)):
        yield slice(n, n + matrices), slice(top, top + rows), slice(left, left + columns)


def _checked(name: str, x: Floats) -> Floats:
    x = np.ascontiguousarray(x)
    if np.bitwise_or.reduce(x.view(np.uint32), axis=None) & 0xFFFF:
        bfloat16_values(name, x)  # Raises, unless the low bits are those of a NaN.
    return x


def _add_exactly(a: Floats, b: Floats, c: Floats) -> None:
    x = a.transpose(2, 0, 1)[..., None]
    y = b.transpose(1, 0, 2)[:, :, None]
    in_float32 = fits_float32(a, b, c)
    for batch, rows, columns in _blocks(c.shape, _EXACT_BLOCK):
        block = c[batch, rows, columns]
        block[...] = exact_steps(x[:, batch, rows], y[:, batch, :, columns], block, in_float32=in_float32)


def _add_speculatively(a: Floats, b: Floats, c: Floats) -> None:
    """Speculates on every element of the contiguous `c`, and corrects those that could be wrong."""
    x = Factor.of(a)
    y = Factor.of(b)
    blocks = [
        (x.part(batch, rows), y.part(batch, slice(None), columns), (batch, rows, columns))
        for batch, rows, columns in _blocks(c.shape, _BLOCK)
    ]
    unsafe = np.empty(c.shape, np.bool_)
    for left, right, index in blocks:
        unsafe[index] = may_truncate(left, right, c[index])
    if np.count_nonzero(unsafe) > _MOST_CORRECTED * c.size:
        _add_exactly(a, b, c)
        return

    places = np.flatnonzero(unsafe)
    corrections = _exact_elements(a, b, c, places)
    for left, right, index in blocks:
        speculative_steps(left, right, c[index])
    c.reshape(-1)[places] = corrections


def _exact_elements(a: Floats, b: Floats, c: Floats, places: NDArray[np.intp]) -> Floats:
    """The elements of `c` + `a`·`b` that have these flat indices."""
    _, height, width = c.shape
    rows = places // width
    columns = places + (rows // height - rows) * width  # Both count on from one matrix to the next.
    a_rows = a.reshape(-1, a.shape[-1])
    b_columns = b.transpose(1, 0, 2).reshape(a.shape[-1], -1)
    sums = c.take(places)
    for first in range(0, len(places), _EXACT_BLOCK):
        part = slice(first, first + _EXACT_BLOCK)
        x = a_rows.take(rows[part], axis=0).T.copy()
        y = b_columns.take(columns[part], axis=1)
        sums[part] = exact_steps(x, y, sums[part], in_float32=fits_float32(x, y, sums[part]))
    return sums
