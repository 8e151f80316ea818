"""The specification of the matrix engine's arithmetic: one step of one lane."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.numeric.formats import FP32
from ....hw.numeric.matmul.dot_lane import TERMS, WINDOW

Floats = NDArray[np.float32]

LEAST_EXPONENT = 1 - FP32.bias
QUIET_NAN = np.uint32(FP32.nan_code).view(np.float32)


def dot(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Floats:
    """One lane's step: `c` plus the four products along the last axis of `a` and `b`, rounded once.

    `a` and `b` hold BF16 values, and `c` FP32 values. The other axes broadcast.
    """
    x = _bfloat16_vectors("a", a)
    y = _bfloat16_vectors("b", b)
    with np.errstate(all="ignore"):
        addend = np.asarray(c, np.float32).astype(np.float64)
        # float64 holds every value below exactly, and its own rules give the NaNs, Infs and signed zeros.
        products = x * y
        exponents = np.where(products == 0, LEAST_EXPONENT, _exponent(x) + _exponent(y))
        # A fused dot product: every term is aligned to the greatest exponent and truncated `WINDOW` bits
        # below it. The terms are then summed exactly, and the sum is rounded to nearest even.
        quantum = np.ldexp(1.0, np.maximum(exponents.max(axis=-1), _exponent(addend)) - WINDOW)
        quanta = np.trunc(addend / quantum)
        for k in range(TERMS):
            quanta = quanta + np.trunc(products[..., k] / quantum)
        total = (quanta * quantum).astype(np.float32)
    return np.where(np.isnan(total), QUIET_NAN, total)


def bfloat16_values(name: str, x: ArrayLike) -> NDArray[np.float64]:
    """`x` in float64. It is refused, by its `name`, unless BF16 holds every element."""
    with np.errstate(all="ignore"):
        values = np.asarray(x).astype(np.float64)
        truncated = (values.astype(np.float32).view(np.uint32) & 0xFFFF_0000).view(np.float32)
        wrong = (truncated != values) & ~np.isnan(values)
    if wrong.any():
        raise ValueError(f"{name} must hold BF16 values, not {values[wrong][0]}")
    return values


def _bfloat16_vectors(name: str, x: ArrayLike) -> NDArray[np.float64]:
    if np.shape(x)[-1:] != (TERMS,):
        raise ValueError(f"{name} must have a last axis of {TERMS}, not shape {np.shape(x)}")
    return bfloat16_values(name, x)


def _exponent(x: NDArray[np.float64]) -> NDArray[np.int32]:
    """The exponent that a number is stored with, which for zeros and subnormals is the least."""
    return np.frexp(np.maximum(np.abs(x), 2.0**LEAST_EXPONENT))[1] - 1
