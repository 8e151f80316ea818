"""Arithmetic on integers of any type, each of which is held in 32 bits, and conversions between types."""

from ...graph import BFLOAT16
from ...passes.builder import is_float
from ..elements import DType, is_unsigned_word
from . import functions
from .expression import ALL_ONES, Expression, apply, bits, select

_JUST_UNDER_ONE = 1 - 2**-20
_EXPONENT_BITS = 5
"""A greater exponent overflows, unless the base is −1, 0 or 1."""


def wrapped(x: Expression, dtype: DType) -> Expression:
    """x modulo the range of an 8 or 16-bit type."""
    spare = 32 - 8 * dtype.itemsize
    if spare <= 0:
        return x
    return x & (ALL_ONES >> spare) if dtype.kind == "u" else x << spare >> spare


def ordered(op: str, dtype: DType) -> str:
    """The form of `min`, `max` or `lt` that suits the type."""
    return f"{op}u" if is_unsigned_word(dtype) else op


def negated_if(negative: Expression, x: Expression) -> Expression:
    return apply("sub", x ^ negative, negative)


def magnitude(x: Expression, dtype: DType) -> Expression:
    return x if dtype.kind == "u" else negated_if(x >> 31, x)


def divide(a: Expression, b: Expression, dtype: DType) -> Expression:
    """Rounds towards zero. Two underestimates in FP32 leave a quotient that is at most 1 too small."""
    dividend, divisor = magnitude(a, dtype), magnitude(b, dtype)
    inverse = functions.reciprocal(apply("utof", divisor)) * _JUST_UNDER_ONE
    quotient, rest = bits(0), dividend
    for _ in range(2):
        quotient = apply("add", quotient, apply("ftouz", apply("utof", rest) * inverse))
        rest = apply("sub", dividend, apply("mul", quotient, divisor))
    quotient = apply("sub", quotient, ~apply("ltu", rest, divisor))
    return quotient if dtype.kind == "u" else negated_if((a ^ b) >> 31, quotient)


def power(x: Expression, exponent: Expression) -> Expression:
    """By repeated squaring. A negative exponent gives 0, unless x is 1 or −1."""
    result, square = bits(1), x
    for place in range(_EXPONENT_BITS):
        result = select(exponent << (31 - place) >> 31, apply("mul", result, square), result)
        square = apply("mul", square, square)
    is_small = apply("ltu", exponent, 1 << _EXPONENT_BITS)
    return result & (is_small | apply("eq", x, 1) | apply("eq", x, ALL_ONES))


def cast(x: Expression, source: DType, target: DType) -> Expression:
    """Rounding to a 16-bit float is not done here: the store does it."""
    if target.kind == "b":
        return ~(x.equals(0) if is_float(source) else apply("eq", x, 0))
    if source.kind == "b":
        return x & (functions.ONE if is_float(target) else 1)
    if is_float(target):
        return x if is_float(source) else apply("utof" if is_unsigned_word(source) else "itof", x)
    if is_float(source):
        x = apply("ftouz" if is_unsigned_word(target) else "ftoiz", x)
    return wrapped(x, target)


def is_half(dtype: DType) -> bool:
    return dtype == BFLOAT16 or (dtype.kind == "f" and dtype.itemsize == 2)
