"""What ten of a compute kernel's vector functions leave in Dst, bit for bit.

Each takes and gives `float32` values. `wide` is `fp32_dest_acc_en`: without it the method is shorter, and the
result is a BF16. `approx` chooses the approximate form, which for `gelu_tile` is the default.

>>> exp([0, 1, -np.inf]).tolist(), div(6, 3).tolist()
([1.0, 2.7182817459106445, 0.0], 2.0)
>>> exp(1, wide=False).tolist(), exp(1, approx=True).tolist()
(2.71875, 2.796875)
"""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .matmul import Floats
from .tensix.sfpu import arithmetic
from .tensix.sfpu.arithmetic import FRACTION, INFINITY, SIGN, WORD, Words

_LN_2 = 0.6931472
_LOG2_E = 1.442695
_NEAREST = np.array(1 << 22)
_TOWARD_ZERO = np.array(FRACTION)
"""The unit rounds away from zero when the dropped bits reach such a threshold."""

# The polynomials, from the highest power. Where there are two, they are for a 16-bit Dst and for a wide one.
_POWER_OF_TWO = (0.077819824, 0.22680664, 0.6953125, 1)
_EXP = (0.0013870646, 0.008366259, 0.041667435, 0.16666546, 0.49999997)
_LOG = (
    (0.17848411, -0.26993644, 0.335703, -0.49953502),
    (0.08746485, -0.14312777, 0.1491622, -0.16569693, 0.19962166, -0.25001794, 0.33333948, -0.4999999),
)
_NORMAL_TAIL = (
    (0.24069321, -0.10169281, 0.17852394, 0.08118476, 0.1012657),
    (
        *(0.025723333, -0.15280852, 0.2961201, -0.20578122, 0.2017569),
        *(0.032928497, 0.10374653, 0.09851687, 0.09979748),
    ),
)
_NARROW_TANH = (0.0007759, 0.10550998, 1), (0.01380615, 0.43877283, 1)
"""A numerator and a denominator."""
# The tables' slopes, and their intercepts.
_GELU_TABLE = (
    (-0.34033, -0.0087891, 0.1167, 0.10938, 0.041504, 0),
    (0, -0.15662, -0.27661, -0.26294, -0.1239, 0),
)
_TANH_TABLE = (0.94287, 0.59912, 0.28711, 0.11774, 0.031021, 0), (0, 0.17419, 0.48193, 0.73193, 0.90576, 1)
_SIGMOID_TABLE = (
    (0.24622, 0.21716, 0.17297, 0.12646, 0.050598, 0),
    (0, 0.015091, 0.05957, 0.12927, 0.29028, 0.5),
)
_quiet = np.errstate(all="ignore")


def _bits(x: ArrayLike) -> Words:
    return np.asarray(x, np.float32).view(np.uint32).astype(np.int64)


def _floats(bits: ArrayLike) -> Floats:
    return np.asarray(np.asarray(bits) & WORD, np.uint32).view(np.float32)


def _mad(a: ArrayLike, b: ArrayLike, c: ArrayLike = 0) -> Floats:
    return _floats(arithmetic.multiply_add(*np.broadcast_arrays(_bits(a), _bits(b), _bits(c))))


def _add(a: ArrayLike, b: ArrayLike = 0) -> Floats:
    """Adding 0 flushes a denormal, and clears the sign of a zero or a NaN."""
    return _mad(1, a, b)


def _polynomial(x: Floats, coefficients: tuple[float, ...]) -> Floats:
    return reduce(
        lambda total, c: _mad(total, x, c), coefficients[1:], np.asarray(coefficients[0], np.float32)
    )


def _at_least(x: ArrayLike, bound: float) -> Floats:
    """In the unit's total order."""
    a, b = _bits(x), _bits(bound)
    return _floats(np.where(arithmetic.total_order(a) < arithmetic.total_order(b), b, a))


def _with_exponent(x: ArrayLike, field: ArrayLike) -> Floats:
    return _floats(_bits(x) & ~INFINITY | np.asarray(field) << 23)


def _to_byte(x: Floats, threshold: Words) -> Words:
    return arithmetic.float_to_integer(_bits(x), threshold, 255, signed=False)


def _rounded(x: Floats, dropped: int) -> Floats:
    return _floats(arithmetic.round_fraction(_bits(x), dropped, _NEAREST))


def _stored(x: ArrayLike, wide: bool) -> Floats:
    """A store flushes a denormal, and truncates."""
    bits = _bits(x)
    return _floats(np.where(bits & INFINITY, bits & (WORD if wide else 0xFFFF_0000), bits & SIGN))


def _result(x: Floats, wide: bool) -> Floats:
    return _stored(x if wide else _rounded(x, 16), wide)


def _nan_or_zero(x: ArrayLike) -> Floats:
    return _floats(np.where(np.isnan(x), arithmetic.NAN, 0))


def _split_power(x: ArrayLike) -> tuple[Floats, Floats]:
    """Writes x as n·ln 2 + r, and gives 2^(n − 1) and exp(r) − 1."""
    x = _at_least(_add(x), -87.5)
    biased = _to_byte(_mad(x, _LOG2_E, 127), _NEAREST)
    n = biased - 127
    r = _mad(n, 2.1219444e-4, _mad(n, -0.693359375, x))
    return _floats(biased - 1 << 23), _mad(_mad(r, r), _polynomial(r, _EXP), r)


def _exp(x: ArrayLike, wide: bool) -> Floats:
    if wide:
        scale, rest = _split_power(x)
        return _mad(_mad(rest, 2, 2), scale)
    biased = _at_least(_mad(x, _LOG2_E, 127), 0)
    field = _to_byte(biased, _TOWARD_ZERO)
    return _with_exponent(_polynomial(_add(biased, -field), _POWER_OF_TWO), field)


def _estimate_reciprocal(x: ArrayLike) -> Floats:
    return _floats(arithmetic.approximate_reciprocal(_bits(x) & ~SIGN) | _bits(x) & SIGN)


def _reciprocal(x: Floats, wide: bool) -> Floats:
    """By Newton-Raphson steps, with no special cases."""
    y = _estimate_reciprocal(x)
    for _ in range(1 + wide):
        y = _mad(y, _mad(-x, y, 1), y)
    return y


def _root_error(x: Floats, y: Floats) -> Floats:
    return _mad(-_mad(x, y), y, 1)


def _estimate_inverse_root(x: Floats, approx: bool) -> Floats:
    y = _floats(0x5F375A86 - (_bits(x) >> 1))
    error = _root_error(x, y)
    return _mad(y / 2, error, y) if approx else _mad(_mad(y, error), _mad(error, 0.375, 0.5), y)


def _with_limits(y: Floats, x: Floats, *, zero: float, infinity: float) -> Floats:
    """Of a function that is not defined below zero."""
    limits = np.array([zero, infinity, np.nan], np.float32)
    return np.select([x == 0, x == np.inf, ~(x > 0)], list(limits), y)


def _look_up(x: ArrayLike, table: tuple[tuple[float, ...], ...], last: int) -> Floats:
    size = _floats(_bits(x) & ~SIGN)
    slope, intercept = np.array(table, np.float16)[:, np.searchsorted([0.5, 1, 1.5, 2, last], size, "right")]
    return _mad(slope, size, intercept)


@_quiet
def exp(x: ArrayLike, *, wide: bool = True, approx: bool = False, scale: float = 1) -> Floats:
    """exp(scale·x)."""
    if not approx:
        return _result(_exp(_mad(x, scale), wide), wide)
    half = _mad(x, _mad(scale, 128 * _LOG2_E), 2**23 + 0x3F80 - 6)
    return _stored(_floats(_bits(np.fmin(_at_least(half, 2**23), 2**23 + 0x7F80)) << 16), wide)


@_quiet
def log(x: ArrayLike, *, wide: bool = True) -> Floats:
    """Writes x as 2^n·(1 + r) with 1 + r from about √½ to √2, and takes a polynomial in r."""
    x = _add(x)
    n, above = np.divmod(_bits(x) - 0x3F35_0000, 1 << 23)
    r = _add(_floats(0x3F35_0000 + above), -1)
    y = _mad(n, _LN_2, _mad(_mad(r, r), _polynomial(r, _LOG[wide]), r))
    return _result(_with_limits(y, x, zero=-np.inf, infinity=np.inf), wide)


@_quiet
def recip(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    if approx:
        return _estimate_reciprocal(x)
    y = _mad(_reciprocal(_with_exponent(x, 128), wide), _floats(~_bits(x) & INFINITY), _nan_or_zero(x))
    return _result(y, wide)


@_quiet
def div(a: ArrayLike, b: ArrayLike, *, wide: bool = True) -> Floats:
    """Divides the significands, corrects that once by its residual, and scales it."""
    top = _add(_with_exponent(a, 127), _nan_or_zero(a) + _nan_or_zero(b))
    bottom = _with_exponent(b, 128)
    inverse = _reciprocal(bottom, wide=False)
    estimate = _mad(top, inverse)
    scales = _floats(_bits(a) & INFINITY), _floats(~_bits(b) & INFINITY)
    y = _mad(_mad(-estimate, bottom, top), inverse, estimate)
    bits = _bits(_mad(_mad(y, np.maximum(*scales)), np.minimum(*scales)))
    return _stored(_floats(bits if wide else bits + 0x7FFF + (bits >> 16 & 1)), wide)


@_quiet
def sqrt(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    x = _add(x)
    inverse = _estimate_inverse_root(x, approx)
    y = _mad(x, inverse)
    if wide and not approx:
        y = _mad(_mad(y, 0.5), _root_error(x, inverse), y)
    return _result(_with_limits(y, x, zero=0, infinity=np.inf), wide)


@_quiet
def rsqrt(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    x = _add(x)
    y = _estimate_inverse_root(x, approx)
    if wide and not approx:
        y = _mad(y / 2, _root_error(x, y), y)
    return _result(_with_limits(y, x, zero=np.inf, infinity=0), wide)


def relu(x: ArrayLike, *, wide: bool = True) -> Floats:
    """+0 for anything whose sign is set, a NaN included."""
    return _stored(_at_least(x, 0), wide)


@_quiet
def sigmoid(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    if approx:
        return _stored(_add(0.5, np.copysign(_look_up(x, _SIGMOID_TABLE, 4), x)), wide)
    power = _exp(_floats(_bits(x) | SIGN), wide)
    y = _reciprocal(_add(power, 1), wide)
    return _result(np.where(np.signbit(x), _mad(y, power), y), wide)


@_quiet
def tanh(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    """e / (e + 2), where e is exp(−2|x|) − 1, with the sign of x. Unless `wide`, a rational function."""
    if approx:
        return _stored(_add(np.copysign(_look_up(x, _TANH_TABLE, 3), x)), wide)
    if not wide:
        t = _at_least(_add(-np.abs(x)), -4)
        top, bottom = (_polynomial(_mad(t, t), each) for each in _NARROW_TANH)
        return _result(np.copysign(_mad(_mad(t, top), _reciprocal(bottom, wide)), x), wide)
    scale, rest = _split_power(_mad(np.abs(x), -2))
    half = _mad(rest, scale, _add(scale, -0.5))
    below = _add(half, half)
    return _result(np.copysign(_mad(below, _reciprocal(_add(below, 2), wide)), x), wide)


@_quiet
def gelu(x: ArrayLike, *, wide: bool = True, approx: bool = False) -> Floats:
    """x·Φ(x), as relu(x) + t·Φ(t) for t = −|x|. Φ(t) is a polynomial in 1 / (1 − t/4) times exp(−t²/2)."""
    if approx:
        return _stored(_add(_at_least(x, 0), _look_up(x, _GELU_TABLE, 3)), wide)
    t = _at_least(_add(-np.abs(x)), -14)
    square = _mad(t, t)
    height = _exp(_mad(square, -0.5), wide)
    if wide:  # Corrects for the square's rounding error.
        high = _rounded(t, 13)
        error = _mad(_add(t, -high), _add(t, high), _mad(high, high, -square))
        height = _mad(height, _mad(error, -0.5, 1))
    u = _reciprocal(_mad(t, -0.25, 1), wide)
    ratio = _mad(u, _polynomial(u, _NORMAL_TAIL[wide]))
    return _result(_mad(_mad(ratio, t), height, _at_least(x, 0)), wide)
