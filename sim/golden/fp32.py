"""IEEE 754 FP32 with round to nearest even, on arrays of bit patterns that broadcast together.

Each function gives its result and each element's flags. Tininess is detected after rounding, and every
NaN result is `QUIET_NAN`.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bits = NDArray[np.uint32]
Flags = NDArray[np.uint8]
Truths = NDArray[np.bool_]

INVALID = 1
OVERFLOW = 4
UNDERFLOW = 8
INEXACT = 16
SIGN, ONE, INFINITY, QUIET_NAN = map(np.uint32, (0x8000_0000, 0x3F80_0000, 0x7F80_0000, 0x7FC0_0000))

_LEAST_NORMAL = 2.0**-126
_LIFT = 2.0**64  # Takes values near the least normal to where they keep all 24 bits.


def _bits(*operands: ArrayLike) -> tuple[Bits, ...]:
    return tuple(np.broadcast_arrays(*(np.asarray(operand, np.uint32) for operand in operands)))


def _nan(x: Bits) -> Truths:
    return (x & ~SIGN) > INFINITY


def _signalling(x: Bits) -> Truths:
    return _nan(x) & ((x & ~SIGN) < QUIET_NAN)


def _flags(*raised: tuple[int, Truths]) -> Flags:
    return np.asarray(sum(flag * where for flag, where in raised), np.uint8)


def _add_round_to_odd(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    """x + y with round to odd: the last bit is set if the sum is inexact.

    That bit acts as a sticky bit, so rounding the result again to FP32 has no double-rounding error.
    """
    total = np.asarray(x + y)
    # Knuth's TwoSum gives the exact error of the float64 addition.
    y_part = total - x
    error = (x - (total - y_part)) + (y - y_part)
    moves = np.isfinite(total) & (error != 0) & (total.view(np.uint64) % 2 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


def fma(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> tuple[Bits, Flags]:
    """a × b + c, rounded once. 0 × Inf is invalid even if c is a quiet NaN, as in RISC-V."""
    a, b, c = _bits(a, b, c)
    with np.errstate(all="ignore"):
        x, y, z = (operand.view(np.float32).astype(np.float64) for operand in (a, b, c))
        product = x * y  # Exact: it has 48 bits.
        total = _add_round_to_odd(product, z)
        rounded = total.astype(np.float32)
        tiny = np.abs((total * _LIFT).astype(np.float32)) < _LEAST_NORMAL * _LIFT
    inexact = np.isfinite(total) & (rounded != total)
    made_nan = ~_nan(a) & ~_nan(b) & (np.isnan(product) | (np.isnan(total) & ~_nan(c)))
    flags = _flags(
        (INVALID, made_nan | _signalling(a) | _signalling(b) | _signalling(c)),
        (OVERFLOW, inexact & np.isinf(rounded)),
        (UNDERFLOW, inexact & tiny),
        (INEXACT, inexact),
    )
    return np.where(np.isnan(total), QUIET_NAN, rounded.view(np.uint32)), flags


def add(a: ArrayLike, b: ArrayLike) -> tuple[Bits, Flags]:
    return fma(a, ONE, b)


def multiply(a: ArrayLike, b: ArrayLike) -> tuple[Bits, Flags]:
    return fma(a, b, SIGN)  # Adding −0 changes nothing, not even the sign of a zero.


def _min_or_max(a: Bits, b: Bits, *, greater: bool) -> tuple[Bits, Flags]:
    # These unsigned keys sort as the floats do, with −0 below +0.
    rank_a, rank_b = (np.where(x & SIGN, ~x, x | SIGN) for x in (a, b))
    takes_a = _nan(b) | (~_nan(a) & ((rank_a > rank_b) == greater))
    result = np.where(_nan(a) & _nan(b), QUIET_NAN, np.where(takes_a, a, b))
    return result, _flags((INVALID, _signalling(a) | _signalling(b)))


def minimum(a: ArrayLike, b: ArrayLike) -> tuple[Bits, Flags]:
    """IEEE 754's minimumNumber: it ignores one NaN, and puts −0 below +0."""
    return _min_or_max(*_bits(a, b), greater=False)


def maximum(a: ArrayLike, b: ArrayLike) -> tuple[Bits, Flags]:
    """IEEE 754's maximumNumber: it ignores one NaN, and puts −0 below +0."""
    return _min_or_max(*_bits(a, b), greater=True)


def _compare(relation: np.ufunc, a: Bits, b: Bits, *, quiet: bool) -> tuple[Truths, Flags]:
    """A quiet comparison is invalid only for a signalling NaN, and a signalling one for any NaN."""
    invalid = _signalling if quiet else _nan
    with np.errstate(invalid="ignore"):
        holds = relation(a.view(np.float32), b.view(np.float32))
    return holds, _flags((INVALID, invalid(a) | invalid(b)))


def equal(a: ArrayLike, b: ArrayLike) -> tuple[Truths, Flags]:
    return _compare(np.equal, *_bits(a, b), quiet=True)


def less(a: ArrayLike, b: ArrayLike) -> tuple[Truths, Flags]:
    return _compare(np.less, *_bits(a, b), quiet=False)


def less_equal(a: ArrayLike, b: ArrayLike) -> tuple[Truths, Flags]:
    return _compare(np.less_equal, *_bits(a, b), quiet=False)
