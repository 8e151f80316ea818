"""Two quick ways to take a block of accumulators through several steps of `dot`.

`exact_steps` follows the specification. `speculative_steps` leaves out the truncation to the alignment
window, which lets BLAS do the work, and finds the few elements for which that could matter.

Both expect numpy's floating-point warnings to be off, and give a NaN whatever bits the host gives it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....hw.numeric.formats import FP32
from ....hw.numeric.matmul.dot_lane import TERMS, WINDOW
from .lane import LEAST_EXPONENT, Floats

_EXPONENT_MASK = np.uint32(FP32.infinity_code)
_LEAST_SUBNORMAL = np.finfo(np.float32).smallest_subnormal
_LEAST_NORMAL = np.float32(2.0**LEAST_EXPONENT)
_GREATEST_POWER = np.float32(2.0**FP32.bias)
_LEAST_BOUND = np.float32(2.0 ** (LEAST_EXPONENT + WINDOW))
"""The least power of two whose quantum is a normal number."""
_ROUNDING_MARGIN = np.float32(1 + 2**-10)
"""Covers the rounding errors both in a bound and in the sums that it bounds."""


def fits_float32(a: Floats, b: Floats, c: Floats) -> bool:
    """Whether `exact_steps` can work in float32: nothing is subnormal, and no sum nears either end of it."""
    (a_least, a_most), (b_least, b_most), (c_least, c_most) = map(_magnitudes, (a, b, c))
    # No sum has a lower bit than its terms do, so one that is not zero stays above `_LEAST_BOUND`.
    least = min(a_least * b_least, c_least) * 2.0**-FP32.fraction_bits / 2
    normal = min(a_least, b_least) >= float(_LEAST_NORMAL)
    return normal and least >= float(_LEAST_BOUND) and a_most * b_most + c_most < 2.0**100


def _magnitudes(x: Floats) -> tuple[float, float]:
    """The least magnitude that is not zero, or Inf if none is, and the greatest."""
    codes = np.abs(x).view(np.uint32)
    most = codes.max()
    codes -= 1  # Zero wraps round to the top.
    least = codes.min(initial=FP32.infinity_code - 1) + 1
    return float(least.view(np.float32)), float(most.view(np.float32))


def exact_steps(a: Floats, b: Floats, c: Floats, *, in_float32: bool) -> Floats:
    """`c` after a step for each four of the first axis of `a` and `b`, whose other axes broadcast to `c`'s.

    In float64 it takes any values, and is slower.
    """
    dtype = np.float32 if in_float32 else np.float64
    by_step = (-1, TERMS, *c.shape)
    products = np.multiply(_powers(a, in_float32), _powers(b, in_float32), dtype=dtype, order="C")
    floor = _LEAST_BOUND if in_float32 else _LEAST_NORMAL
    greatest = products.reshape(by_step).max(axis=1, initial=floor)
    np.multiply(a, b, out=products, dtype=dtype)

    c = c.copy()
    codes = c.view(np.uint32)
    power = np.empty(c.shape, np.float32)
    power_codes = power.view(np.uint32)
    window = np.array(2.0**WINDOW, dtype)
    terms = np.empty((TERMS + 1, *c.shape), dtype)
    scaled_c, scaled_products = terms[0], terms[1:]
    quanta = np.empty(c.shape)
    for step, scale in zip(products.reshape(by_step), greatest, strict=True):
        np.bitwise_and(codes, _EXPONENT_MASK, out=power_codes)
        if not in_float32:
            np.minimum(power, _GREATEST_POWER, out=power)
        np.maximum(scale, power, out=scale)
        np.divide(window, scale, out=scale)  # From 2^E to the reciprocal of the quantum.
        np.multiply(c, scale, out=scaled_c)
        np.multiply(step, scale, out=scaled_products)
        np.trunc(terms, out=terms)
        np.add.reduce(terms, axis=0, dtype=np.float64, out=quanta, initial=-0.0)
        if in_float32:
            c[...] = quanta
            c /= scale
        else:  # Rounding comes last, as the result may be subnormal.
            quanta /= scale
            c[...] = quanta
    return c


def _powers(x: Floats, ordinary: bool) -> Floats:
    """2 to each element's exponent, or 0 for a zero. No `ordinary` element is subnormal, Inf or NaN."""
    powers = (x.view(np.uint32) & _EXPONENT_MASK).view(np.float32)
    return powers if ordinary else powers.clip(_LEAST_NORMAL, _GREATEST_POWER) * (x != 0)


class Factor(NamedTuple):
    """Part of A or of B, in the forms that `speculative_steps` multiplies."""

    values: NDArray[np.float64]
    bounds: Floats
    """At least each element's magnitude, and 2 to its exponent. 0 for a zero."""
    fineness: Floats
    """At least the reciprocal of the lowest set bit of each element's significand. 0 for a zero."""

    @classmethod
    def of(cls, x: Floats) -> "Factor":
        magnitudes = np.abs(x)
        nonzero = (magnitudes != 0).astype(np.float32)
        # Clearing a code's lowest set bit takes that bit's worth from the number. If the fraction is zero,
        # it takes between half and all of the number, which errs on the safe side.
        codes = magnitudes.view(np.uint32)
        lowest_bits = magnitudes - (codes & (codes - 1)).view(np.float32)
        fineness = nonzero / np.maximum(lowest_bits, _LEAST_SUBNORMAL)
        return cls(x.astype(np.float64), np.maximum(magnitudes, nonzero * _LEAST_NORMAL), fineness)

    def part(self, *index: slice) -> "Factor":
        return Factor(self.values[index], self.bounds[index], self.fineness[index])


def may_truncate(a: Factor, b: Factor, c: Floats) -> NDArray[np.bool_]:
    """The elements of `c` + `a`·`b` for which `speculative_steps` could be wrong.

    No exponent in any step exceeds that of |c| + Σ|ab|, which so bounds the quantum. If `c` and every product
    are multiples of that quantum then so is each sum, and nothing is truncated.
    """
    quantum = a.bounds @ b.bounds
    work = np.abs(c)
    work += _LEAST_BOUND
    quantum += work
    quantum *= _ROUNDING_MARGIN
    np.bitwise_and(quantum.view(np.uint32), _EXPONENT_MASK, out=quantum.view(np.uint32))
    quantum *= np.float32(2.0**-WINDOW)

    # A product that is no multiple has a bit worth half a quantum or less. An overflow, an Inf or a NaN makes
    # the quantum Inf, and fails this test too.
    np.matmul(a.fineness, b.fineness, out=work)
    work *= quantum
    safe = work < 2

    np.divide(c, quantum, out=work)
    np.trunc(work, out=work)
    work *= quantum
    work += 0  # Makes −0 differ from `c`. Whether it stays −0 depends on signs of zeros, which BLAS loses.
    safe &= work.view(np.uint32) == c.view(np.uint32)
    return ~safe


def speculative_steps(a: Factor, b: Factor, c: Floats) -> None:
    """Adds `a`·`b` to `c`, four terms at a time. Each sum is made in float64, and then rounded to FP32."""
    sums = np.empty(c.shape)
    for k in range(0, a.values.shape[-1], TERMS):
        np.matmul(a.values[..., k : k + TERMS], b.values[..., k : k + TERMS, :], out=sums)
        np.add(sums, c, out=c, casting="same_kind")
