"""Elementary functions, built from the SIMD unit's operations.

The polynomials are minimax fits. Unless it says otherwise, a function is within 10⁻⁶ of the true value,
relatively, or within the least subnormal. It gives IEEE 754's results for zeros, infinities and NaN.
"""

from math import inf, log2, nan, pi, sqrt

from ....golden.vector_math import EXP_TERMS, LN2_HIGH, LN2_LOW
from .expression import (
    INFINITY,
    SIGN,
    Expression,
    apply,
    canonical,
    fma,
    fnma,
    number,
    polynomial,
    select,
)

LOG2_E = 1.4426950408889634
ONE = 0x3F80_0000
FRACTION_BITS = 23
SINE_LIMIT = 2**20
"""From here on, three parts of π are too few to reduce an angle."""
ROUNDER = 1.5 * 2**23
"""Adding this rounds a float to a whole number, and leaves that in the low bits of the sum."""

_EXP2_TERMS = (0.009582853, 0.055906426, 0.24024099, 0.6931242, 1)
"""2^f, for |f| ≤ 1/2."""
_CHORD_MIDDLE, _CHORD_LEAST = 1.485263, 4.028776
"""(m − the first)² + the second is 4.28 × 2^(m − 1) / m, for m from 1 to 2."""
_LOG_TERMS = (
    *(0.089873806, -0.14422129, 0.14878976, -0.16552444),
    *(0.19964017, -0.2500255, 0.33333915, -0.49999985),
)
"""(ln(1 + f) − f) / f², for 1 + f from √½ to √2."""
_ERFC_TERMS = (
    *(-2.5349838e-05, 0.00027686183, -0.0009862264, -0.000526262),
    *(0.019510759, -0.102864705, -0.63661176, -1.1283792),
)
"""ln(erfc a) / a, for a up to 4."""
_TAIL_TERMS = (
    *(2.9365083e-07, -1.5869571e-05, 0.00025960337, -0.0009128411),
    *(-0.009407166, -0.024404462, 0.97857225),
)
"""The 32nd root of Φ(−a), for a up to 6.5. Beyond that it goes on falling, to nearly 0 at 13."""
_SINE_TERMS = (-2.3554994e-08, 2.7504439e-06, -0.00019840419, 0.008333327, -0.16666667)
"""(sin r − r) / r³, in r², for |r| a little past π/2."""
_PI_PARTS = (3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15)


def is_nan(x: Expression) -> Expression:
    return apply("ltu", INFINITY, abs(x))


def with_sign_of(x: Expression, magnitude: Expression) -> Expression:
    return magnitude | (x & SIGN)


def relu(x: Expression) -> Expression:
    """A maximum of integers, which keeps a NaN where `vfmax` would drop it."""
    return apply("max", canonical(x), 0)


def is_rectified(x: Expression) -> bool:
    """Whether a float is a result of `relu`. Those sort as integers do, with NaN at the top."""
    return x.op == "max" and x.operands[1].float_value == 0


def at_most(magnitude: Expression, limit: float) -> Expression:
    """It turns a NaN into the limit."""
    return apply("minu", magnitude, number(limit))


def _newton_reciprocal(x: Expression, guess: Expression, steps: int) -> Expression:
    for _ in range(steps):
        guess = fma(guess, fnma(x, guess, 1), guess)
    return guess


def _reciprocal_of_1_to_2(x: Expression) -> Expression:
    return _newton_reciprocal(x, polynomial(x, (0.3232323, -1.4545455, 2.1212121)), steps=2)


def _reciprocal_in_range(x: Expression) -> Expression:
    """Negating a float's bits roughly negates its logarithm, which gives the first guess."""
    y = _newton_reciprocal(x, apply("sub", 0x7EF3_1000, x), steps=3)
    is_pole = (x + x).equals(x)
    return select(is_pole, x ^ INFINITY, y)


def reciprocal(x: Expression) -> Expression:
    """The exponent's top bit chooses a scale of 2^64 or 2^−64, so only the last product leaves the range."""
    scale = (x & 0x4000_0000) ^ 0x5F80_0000
    return _reciprocal_in_range(x * scale) * scale


def divide(a: Expression, b: Expression) -> Expression:
    """The remainder corrects the quotient, so one that FP32 can hold comes out exactly."""
    if (divisor := b.float_value) and 2**-100 < abs(divisor) < 2**100:
        inverse = number(1 / divisor)
        if log2(abs(divisor)).is_integer():
            return a * inverse
    else:
        size = abs(b)
        scale = select(size < 2**-100, 2**26, select(size > 2**100, 2**-26, 1))
        a, b = a * scale, b * scale
        inverse = _reciprocal_in_range(b)
    quotient = a * inverse
    correction = fnma(b, quotient, a)
    # An exact quotient keeps the sign of its zero, and an infinite one has a remainder of NaN.
    is_inexact = (abs(correction) > 0) & (abs(quotient) < inf)
    return select(is_inexact, fma(correction, inverse, quotient), quotient)


def rsqrt(x: Expression) -> Expression:
    scale = select(x < 1, 2**32, 2**-32)
    scaled = (x | (x < 0)) * (scale * scale)  # A negative x becomes NaN.
    y = apply("sub", 0x5F37_6000, scaled >> 1)
    half = scaled * -0.5
    for _ in range(3):
        y = fma(y, fma(half * y, y, 0.5), y)
    return select((scaled + scaled).equals(scaled), scaled ^ INFINITY, y * scale)


def square_root(x: Expression) -> Expression:
    inverse = rsqrt(x)
    root = x * inverse
    return select((x + x).equals(x) & (number(0) <= x), x, fma(fnma(root, root, x), inverse * 0.5, root))


def _exp_parts(x: Expression, near: Expression, bias: int) -> tuple[Expression, Expression]:
    """Cody and Waite's reduction, x = k ln 2 + r. Gives k + `bias` in the low bits of a word, and r."""
    rounded = fma(near, LOG2_E, ROUNDER + bias)
    k = rounded - (ROUNDER + bias)
    return rounded, fnma(k, LN2_LOW, fnma(k, LN2_HIGH, x))


def _floored(x: Expression) -> Expression:
    """Below −104, exp is 0. An unsigned minimum keeps a NaN."""
    return apply("minu", canonical(x), number(-104))


def exp(x: Expression) -> Expression:
    """2^k may not be a float, so it comes as two factors."""
    x = _floored(x)
    k, rest = _exp_parts(x, apply("fmin", x, number(89)), 2 * 127)
    power = polynomial(rest, EXP_TERMS)
    half = k >> 1
    return power * (half << FRACTION_BITS) * (apply("sub", k, half) << FRACTION_BITS)


def exp_nonpositive(x: Expression) -> Expression:
    """One of `exp`'s factors can then be 2^−64, which the polynomial takes in."""
    x = _floored(x)
    k, rest = _exp_parts(x, x, 127 + 64)
    return polynomial(rest, [term * 2**-64 for term in EXP_TERMS]) * (k << FRACTION_BITS)


def softmax_weight(x: Expression) -> Expression:
    """A constant times exp(x), for x ≤ 0, within 3.5 × 10⁻³, less than rounding it to BF16 may cost.

    This is Schraudolph's method: as a float's bits, the integer (x log₂e + 127) 2^23 is a chord of exp. A
    parabola in the fraction takes out the chord's error. The conversion saturates, which gives 0 for −Inf.
    """
    chord = apply("ftouz", fma(x, LOG2_E * 2**FRACTION_BITS, float(ONE)))
    offset = (chord | ONE) - _CHORD_MIDDLE  # The `|` gives the significand: the exponent has no other bits.
    return chord * fma(offset, offset, _CHORD_LEAST)


def _times_exp2(factor: Expression, power: Expression) -> Expression:
    """factor × 2^power, within 3 × 10⁻⁶, for a power from −126 to 0."""
    rounded = power + (ROUNDER + 127)
    fraction = power - (rounded - (ROUNDER + 127))
    return factor * (rounded << FRACTION_BITS) * polynomial(fraction, _EXP2_TERMS)


def expm1_nonpositive(x: Expression) -> Expression:
    """exp(x) − 1 = 2^k (exp(r) − 1) + 2^k − 1, which loses nothing near 0."""
    x = apply("minu", canonical(x), number(-20))
    k, rest = _exp_parts(x, x, 127)
    small = polynomial(rest, EXP_TERMS[:-1]) * rest
    scale = k << FRACTION_BITS
    return fma(small, scale, scale - 1)


def _log_of_normal(x: Expression, offset: Expression | None = None) -> Expression:
    """Splits x into 2^k (1 + f). `offset` is added to k."""
    k = apply("sub", x, number(sqrt(0.5))) >> FRACTION_BITS
    f = apply("sub", x, k << FRACTION_BITS) - 1
    small = fma(polynomial(f, _LOG_TERMS) * f, f, f)
    power = apply("itof", k)
    return fma(power if offset is None else power + offset, LN2_HIGH, small)


def log(x: Expression) -> Expression:
    is_tiny = x < 2**-100
    result = _log_of_normal(x * select(is_tiny, 2**32, 1), is_tiny & number(-32))
    special = select(x.equals(0), -inf, select(x < 0, nan, x))
    return select((x > 0) & (x < inf), result, special)


def log1p_nonnegative(u: Expression) -> Expression:
    """What 1 + u loses in rounding is added back. That matters only while the sum is near 1."""
    rounded = u + 1
    return _log_of_normal(rounded) + (u - (rounded - 1)) * apply("fmax", fma(rounded, -0.5, 1.5), 0)


def softplus(x: Expression) -> Expression:
    """max(x, 0) + ln(1 + u), for u = exp(−|x|). What 1 + u loses in rounding is added back."""
    u = exp_nonpositive(x | SIGN)
    rounded = u + 1
    return fma(u - (rounded - 1), fma(rounded, -0.5, 1.5), _log_of_normal(rounded)) + relu(x)


def sigmoid(x: Expression) -> Expression:
    u = exp_nonpositive(x | SIGN)
    return _reciprocal_of_1_to_2(u + 1) * select(x < 0, u, 1)


def tanh(x: Expression) -> Expression:
    less = expm1_nonpositive(abs(x) * -2)
    return with_sign_of(x, abs(less * _reciprocal_of_1_to_2(less + 2)))


def erf(x: Expression) -> Expression:
    size = abs(x)
    return with_sign_of(x, abs(expm1_nonpositive(polynomial(at_most(size, 4), _ERFC_TERMS) * size)))


def gelu(x: Expression) -> Expression:
    """x Φ(x) = max(x, 0) − a Φ(−a), for a = |x|. It is within 2 × 10⁻⁵, or else within 10⁻¹⁰ absolutely.

    Squaring a root five times takes fewer operations than an exponential, and fewer registers.
    """
    size = at_most(abs(x), 13)
    tail = polynomial(size, _TAIL_TERMS)
    for _ in range(5):
        tail = tail * tail
    return fnma(size, tail, relu(x))


def gelu_by_tanh(x: Expression) -> Expression:
    """The same, with the usual approximation's tail: the logistic function of a cubic.

    It is within 2 × 10⁻⁵ of that approximation, or within 10⁻³⁰.
    """
    size = at_most(abs(x), 9.5)
    slope = -2 * sqrt(2 / pi) * LOG2_E
    u = _times_exp2(number(1), fma(size * size, 0.044715 * slope, slope) * size)
    return fnma(size * u, _reciprocal_of_1_to_2(u + 1), relu(x))


def round_to_even(x: Expression) -> Expression:
    size = abs(x)
    return with_sign_of(x, select(size < 2**23, size + 2**23 - 2**23, size))


def floor(x: Expression) -> Expression:
    nearest = round_to_even(x)
    return nearest - ((x < nearest) & ONE)


def sine(x: Expression, *, quarter_turns: int) -> Expression:
    """sin(x + `quarter_turns` × π/2), for 0 or 1 of them. From |x| = `SINE_LIMIT` on, it is NaN."""
    rounded = fma(x, 1 / pi, quarter_turns / 2) + ROUNDER
    turns = rounded - ROUNDER - quarter_turns / 2
    rest = x
    for part in _PI_PARTS:
        rest = fnma(turns, part, rest)
    square = rest * rest
    result = fma(polynomial(square, _SINE_TERMS) * square, rest, rest) ^ (rounded << 31)
    if not quarter_turns:
        result = select(x.equals(0), x, result)
    return select(abs(x) < SINE_LIMIT, result, nan)


def power(x: Expression, y: Expression) -> Expression:
    """Within 10⁻⁶ + 3 |y ln x| × 10⁻⁷, or 2 × 10⁻⁶ if y is a whole constant from −16 to 16.

    A constant y of ±½ takes a square root, and so gives what that does for −0 and −Inf.
    """
    exponent = y.float_value
    if exponent in (0.5, -0.5):
        return square_root(x) if exponent > 0 else rsqrt(x)
    if exponent and exponent.is_integer() and abs(exponent) <= 16:
        base = result = x if exponent > 0 else reciprocal(x)
        for digit in f"{int(abs(exponent)):b}"[1:]:
            result = result * result * base if digit == "1" else result * result
        return result
    size = abs(x)
    result = select(y.equals(0) | size.equals(1), 1, exp(log(size) * y))
    is_whole = round_to_even(y).equals(y)
    half = y * 0.5
    is_odd = apply("andn", is_whole, round_to_even(half).equals(half))
    is_complex = apply("andn", (x < 0) & (x > -inf), is_whole)
    return select(is_complex, nan, result | (x & is_odd & SIGN))
