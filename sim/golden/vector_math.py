"""The routines of sw/d1/include/d1_math.h, bit for bit, and the float32 arithmetic that they are made of.

>>> reciprocal([3.0, -0.0]).tolist()
[0.3333333432674408, -inf]
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import fp32

Floats = NDArray[np.float32]

NEWTON_STEPS = 3
RECIPROCAL_SEED = np.uint32(0x7EF3_1000)
RSQRT_SEED = np.uint32(0x5F37_6000)

EXP_LEAST = -104
EXP_MOST = 89
LOG2_E = 1.442695
LN2_HIGH = 0.6931472
LN2_LOW = -1.9046542e-09
EXP_TERMS = (0.0013821053, 0.008368675, 0.041668262, 0.16666521, 0.49999994, 1, 1)
_ROUNDER = 1.5 * 2**23
"""Adding and then subtracting this rounds an FP32 value to the nearest integer."""

GELU_MOST = 14.5
GELU_KNEE = 3
GELU_TERMS = (
    *(-0.067806415, 0.15621966, -0.0031937568, -0.11447044, -0.2563511),
    *(0.20575057, 1.0692072, -2.090487, 1.5),
)


def _floats(x: ArrayLike) -> Floats:
    return np.asarray(x, np.float32)


def _on_floats(operation: Callable[..., tuple[fp32.Bits, fp32.Flags]]) -> Callable[..., Floats]:
    """Wraps an `fp32` operation to take and give float32 values, without its flags."""
    return lambda *operands: operation(*(_floats(x).view(np.uint32) for x in operands))[0].view(np.float32)


fma, add, multiply = map(_on_floats, (fp32.fma, fp32.add, fp32.multiply))


def subtract(a: ArrayLike, b: ArrayLike) -> Floats:
    return add(a, -_floats(b))


def polynomial(x: ArrayLike, coefficients: Sequence[float] | Floats) -> Floats:
    """By Horner's rule, with the highest power first."""
    total = np.full(np.shape(x), coefficients[0], np.float32)
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def _newton_reciprocal(x: Floats) -> Floats:
    """1/x by Newton-Raphson, from a first guess that is a constant minus the bits of x."""
    y = np.subtract(RECIPROCAL_SEED, x.view(np.uint32)).view(np.float32)
    for _ in range(NEWTON_STEPS):
        y = fma(y, fma(-x, y, 1), y)
    return y


def _with_poles(x: Floats, y: Floats) -> Floats:
    """`y`, but an infinity where `x` is a zero and a zero where it is infinite, of its sign."""
    return np.select([x == 0, np.isinf(x)], [np.copysign(np.inf, x), np.copysign(0, x)], y)


@np.errstate(all="ignore")
def reciprocal(x: ArrayLike) -> Floats:
    """1/x. Scaling by a power of two keeps the iteration clear of overflow and subnormals."""
    x = _floats(x)
    scale = _floats(np.where(np.abs(x) < 2, 2.0**64, 2.0**-64))
    return _with_poles(x, multiply(_newton_reciprocal(multiply(x, scale)), scale))


@np.errstate(all="ignore")
def rsqrt(x: ArrayLike) -> Floats:
    """1/√x by Newton-Raphson, scaled as `reciprocal` is."""
    x = np.where(_floats(x) < 0, np.nan, _floats(x))
    scale = _floats(np.where(x < 1, 2.0**32, 2.0**-32))
    scaled = multiply(x, scale * scale)
    y = (RSQRT_SEED - (scaled.view(np.uint32) >> 1)).view(np.float32)
    for _ in range(NEWTON_STEPS):
        y = fma(y, fma(multiply(scaled / -2, y), y, 0.5), y)
    return _with_poles(x, multiply(y, scale))


@np.errstate(all="ignore")
def exp(x: ArrayLike) -> Floats:
    """2^n times a polynomial in r, where x = n·ln 2 + r by Cody and Waite's range reduction."""
    x = np.clip(_floats(x), EXP_LEAST, EXP_MOST)
    power = subtract(fma(x, LOG2_E, _ROUNDER), _ROUNDER)
    rest = fma(-power, LN2_LOW, fma(-power, LN2_HIGH, x))
    return np.ldexp(polynomial(rest, EXP_TERMS), np.nan_to_num(power).astype(np.int32))


@np.errstate(all="ignore")
def gelu(x: ArrayLike) -> Floats:
    """x Φ(x), as max(x, 0) − a Φ(−a) for a = |x|."""
    x = multiply(x, 1)
    a = np.minimum(np.abs(x), GELU_MOST)
    ratio = multiply(a, _newton_reciprocal(add(a, GELU_KNEE)))
    tail = multiply(polynomial(ratio, GELU_TERMS), ratio)
    half = multiply(a, -0.5)
    exponent = multiply(half, a)
    tail = fma(-tail, fma(-half, a, exponent), tail)
    return fma(-tail, exp(exponent), np.where(x < 0, np.float32(-0.0), x))
