"""What the vector functions of a compute kernel give, bit for bit, before a 16-bit Dst rounds it.

Each takes and gives `float32` values. Those that IEEE 754 rounds correctly, such as sums and products, need
no model but numpy.

>>> exp([0, 1, -np.inf]).tolist(), div(6, 3).tolist()
([1.0, 2.7182817459106445, 0.0], 2.0)
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import fp32
from .matmul import Floats

_LN_2 = 0.6931472
_LN_2_REST = -1.9046542e-09
_LOG2_E = 1.442695
_EXP = (0.0013870646, 0.008366259, 0.041667435, 0.16666546, 0.49999997)
_LOG = (0.08737377, -0.14308624, 0.1491722, -0.16570207, 0.19962141, -0.2500178, 0.33333948, -0.4999999)
_GELU_TAIL = (
    *(0.024648864, -0.14753582, 0.28510606, -0.19301872, 0.19280505),
    *(0.036811672, 0.102731355, 0.098662846, 0.09978865),
)
_ROUNDER = 1.5 * 2**23
"""Adding and then subtracting this rounds an FP32 value to the nearest integer."""
_TINY = 2.0**-64
_quiet = np.errstate(all="ignore")


def _floats(x: ArrayLike) -> Floats:
    return np.asarray(x, np.float32)


def _fma(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Floats:
    return fp32.fma(*(_floats(x).view(np.uint32) for x in (a, b, c)))[0].view(np.float32)


def _polynomial(x: Floats, coefficients: tuple[float, ...]) -> Floats:
    """Horner's rule with fused multiply-adds, from the highest power."""
    return reduce(lambda total, c: _fma(total, x, c), coefficients[1:], _floats(coefficients[0]))


def _bit_trick_estimate(constant: int, x: Floats, shift: int) -> Floats:
    """A first guess at 1/x (`shift` 0) or 1/√x (`shift` 1): a constant minus the bits of x."""
    return np.asarray(np.uint32(constant) - (_floats(x).view(np.uint32) >> shift)).view(np.float32)


def _canonical_nan(x: ArrayLike) -> Floats:
    return _floats(np.where(np.isnan(x), np.nan, x))


def _reduce_exp(x: Floats) -> tuple[Floats, NDArray[Any]]:
    """Range reduction for exp: writes x as n·ln 2 + r, and returns exp(r) − 1 and n.

    ln 2 is subtracted in a high and a low part (Cody and Waite's method), which keeps r accurate.
    """
    n = _fma(np.fmin(x, 89), _LOG2_E, _ROUNDER) - _ROUNDER
    r = _fma(-n, _LN_2_REST, _fma(-n, _LN_2, x))
    return _fma(r * r, _polynomial(r, _EXP), r), n.astype(np.int32)


def _newton_reciprocal(x: Floats) -> Floats:
    """1/x by a Newton-Raphson step and then a third-order one, with no special cases."""
    y = _bit_trick_estimate(0x7EF311C7, x, 0)
    y = _fma(y, _fma(-x, y, 1), y)
    error = _fma(-x, y, 1)
    return _fma(y, _fma(error, error, error), y)


def _inverse_root(x: Floats, steps: int) -> Floats:
    """1/√x by `steps` Newton-Raphson steps, with no special cases."""
    y = _bit_trick_estimate(0x5F375A86, x, 1)
    for _ in range(steps):
        y = _fma(y / 2, _fma(-x * y, y, 1), y)
    return y


def _is_positive_finite(x: Floats) -> NDArray[np.bool_]:
    return (x > 0) & (x < np.inf)


@_quiet
def exp(x: ArrayLike) -> Floats:
    rest, n = _reduce_exp(np.maximum(_floats(x), -104))
    return _canonical_nan(np.ldexp(rest + 1, n))


@_quiet
def log(x: ArrayLike) -> Floats:
    """Writes x as 2^n·(1 + r) with 1 + r between √½ and √2, and takes a polynomial in r."""
    x = _floats(x)
    fraction, exponent = np.frexp(x)
    low = fraction < np.float32(0.70710677)
    r = np.where(low, 2 * fraction, fraction) - 1
    y = _fma(exponent - low, _LN_2, _fma(r * r, _polynomial(r, _LOG), r))
    return _canonical_nan(np.where(_is_positive_finite(x), y, np.log(x)))


@_quiet
def recip(x: ArrayLike) -> Floats:
    x = _floats(x)
    scale = np.minimum(2 - np.frexp(x)[1], 127)
    y = np.ldexp(_newton_reciprocal(np.ldexp(x, scale)), scale)
    return _canonical_nan(np.where(_is_positive_finite(np.abs(x)), y, 1 / x))


@_quiet
def div(a: ArrayLike, b: ArrayLike) -> Floats:
    """Multiplies by the reciprocal, and corrects the quotient once by its residual."""
    inverse = recip(b)
    product = _floats(a) * inverse
    corrected = _fma(_fma(-product, b, a), inverse, product)
    return _canonical_nan(np.where(np.isnan(corrected), product, np.copysign(corrected, product)))


@_quiet
def sqrt(x: ArrayLike) -> Floats:
    x = _floats(x)
    scale = np.where(x < _TINY, 32, 0)
    scaled = np.ldexp(x, 2 * scale)
    inverse = _inverse_root(scaled, 2)
    y = scaled * inverse
    y = np.ldexp(_fma(_fma(-y, y, scaled), inverse / 2, y), -scale)
    return _canonical_nan(np.where(_is_positive_finite(x), y, np.sqrt(x)))


@_quiet
def rsqrt(x: ArrayLike) -> Floats:
    x = _floats(x)
    scale = np.where(x < _TINY, 32, 0)
    y = np.ldexp(_inverse_root(np.ldexp(x, 2 * scale), 3), scale)
    return _canonical_nan(np.where(_is_positive_finite(x), y, 1 / np.sqrt(x)))


def relu(x: ArrayLike) -> Floats:
    """max(x, 0), except that it keeps −0 and NaNs."""
    return np.where(_floats(x) < 0, 0, _floats(x))


@_quiet
def sigmoid(x: ArrayLike) -> Floats:
    power = exp(-np.abs(x))
    return _canonical_nan(np.where(_floats(x) < 0, power, 1) * _newton_reciprocal(power + 1))


@_quiet
def tanh(x: ArrayLike) -> Floats:
    """e / (e + 2), where e is exp(2|x|) − 1, with the sign of x."""
    x = _floats(x)
    rest, n = _reduce_exp(np.minimum(2 * np.abs(x), 20))
    half = np.ldexp(np.float32(0.5), n)
    above = 2 * _fma(rest, half, half - 0.5)
    inverse = _newton_reciprocal(above + 2)
    y = above * inverse
    return np.copysign(_fma(_fma(-y, above + 2, above), inverse, y), x)


@_quiet
def gelu(x: ArrayLike) -> Floats:
    """x·Φ(x), as relu(x) − t·Φ(−t) for t = |x|. Φ(−t) is a polynomial in 1 / (1 + t/4) times exp(−t²/2)."""
    t = np.fmin(np.abs(_floats(x)), 15)
    u = _newton_reciprocal(_fma(t, 0.25, 1))
    ratio = _polynomial(u, _GELU_TAIL) * u
    exponent = -t / 2 * t
    # Corrects for the rounding error of `exponent`, which the inner FMA recovers.
    ratio = _fma(ratio, _fma(-t / 2, t, -exponent), ratio)
    return _fma(-ratio * t, exp(exponent), relu(x))
