"""The vector unit's arithmetic, as functions of arrays. Each word is held in an `int64`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Words = NDArray[np.int64]
Mask = NDArray[np.bool_]

WORD = 0xFFFF_FFFF
SIGN = 1 << 31
MAGNITUDE = SIGN - 1
HIDDEN = 1 << 23
FRACTION = HIDDEN - 1
INFINITY = 0xFF << 23
NAN = 0x7FC0_0000
ONE = 127 << 23


def exponent(x: Words) -> Words:
    return x >> 23 & 0xFF


def negative(x: Words) -> Mask:
    return x >= SIGN


def bit_length(x: Words) -> Words:
    return np.frexp(x.astype(np.float64))[1].astype(np.int64)


def total_order(x: Words) -> Words:
    """Ranks sign-magnitude integers, and so floats: −NaN < −Inf < −0 < +0 < +Inf < +NaN."""
    return np.where(negative(x), ~(x & MAGNITUDE), x)


def _significand(x: Words) -> Words:
    """A subnormal's is 0."""
    return np.where(exponent(x) == 0, 0, x & FRACTION | HIDDEN)


def _jam(x: Words, places: Words | int) -> Words:
    """Shifts right, and sets the last bit if a one was lost."""
    kept = x >> places
    return kept | (kept << places != x)


def _align(x: Words, places: Words) -> Words:
    """As `_jam`, but a term that is shifted out altogether leaves no trace."""
    places = np.minimum(places, 32)
    return np.where(x >> places == 0, 0, _jam(x, places))


def multiply_add(a: Words, b: Words, c: Words) -> Words:
    """a × b + c, partly fused: the product keeps three bits below FP32's last, of which one is sticky."""
    product_sign = (a ^ b) & SIGN
    product_scale = exponent(a) + exponent(b) - 127
    product = np.where(product_scale < 0, 0, _jam(_significand(a) * _significand(b), 20))
    scale = np.where(product == 0, exponent(c), np.maximum(product_scale, exponent(c)))
    product = _align(product, np.maximum(scale - product_scale, 0))
    addend = _align(_significand(c) << 3, scale - exponent(c))
    total = np.where(product_sign, -product, product) + np.where(negative(c), -addend, addend)

    length = bit_length(np.abs(total))
    significand, rest = np.divmod(np.abs(total) << 32 - length, 256)
    field = scale + length - 27
    rounded = ((field - 1) << 23) + significand + (rest + (significand & 1) > 128)
    # A result that is too small is rounded as if it were only just so, and then flushed.
    tiny = np.where(significand == 2 * HIDDEN - 1, HIDDEN, 0)
    magnitude = np.where(field <= 0, tiny, np.minimum(rounded, INFINITY))
    finite = np.where(total == 0, product_sign & c, np.where(total < 0, SIGN, 0) | magnitude)

    a_infinite, b_infinite, c_infinite = (x & MAGNITUDE == INFINITY for x in (a, b, c))
    invalid = (
        (np.maximum.reduce([x & MAGNITUDE for x in (a, b, c)]) > INFINITY)
        | (a_infinite & (exponent(b) == 0))
        | (b_infinite & (exponent(a) == 0))
        | ((a_infinite | b_infinite) & c_infinite & (product_sign != c & SIGN))
    )
    overflows = a_infinite | b_infinite | (product_scale >= 255)
    return np.select([invalid, c_infinite, overflows], [np.int64(NAN), c, product_sign | INFINITY], finite)


def shift(x: Words, amount: Words, *, arithmetic: bool = False) -> Words:
    """Left by `amount` modulo 32 or, if that is negative, right by its negation."""
    extended = np.where(negative(x) & arithmetic, x - (1 << 32), x)
    return np.where(negative(amount), extended >> (-amount & 31), x << (amount & 31)) & WORD


def _as_float(x: Words) -> NDArray[np.float64]:
    return x.astype(np.uint32).view(np.float32).astype(np.float64)


def _as_words(x: ArrayLike) -> Words:
    return np.asarray(x, np.float32).view(np.uint32).astype(np.int64)


def approximate_reciprocal(magnitude: Words) -> Words:
    """To 7 bits of fraction: the nearest to the reciprocal of the middle of the BF16 value's interval."""
    fraction = np.rint(256 / (1 + ((magnitude >> 16 & 127) + 0.5) / 128)).astype(np.int64) - 128
    field = 253 - exponent(magnitude)
    return np.select([magnitude < HIDDEN, field > 0], [np.int64(INFINITY), field << 23 | fraction << 16], 0)


def approximate_exponential(magnitude: Words) -> Words:
    """From 1/64 to 2, the exponential of the top half, truncated to BF16. The low half passes through."""
    top = np.minimum(magnitude, 0x4000_0000) & 0xFFFF_0000
    truncated = _as_words(np.exp(_as_float(top))) & 0xFFFF_0000
    top = np.select([top < 0x3C80_0000, top < 0x4000_0000], [np.int64(0x3F81_0000), truncated], 0x4080_0000)
    return np.where(magnitude < HIDDEN, ONE, top | magnitude & 0xFFFF)


def integer_to_float(x: Words, random: Words | None) -> Words:
    """Of a sign-magnitude integer. It rounds to nearest even, unless it is given `random` bits."""
    length = bit_length(x & MAGNITUDE)
    significand, rest = np.divmod((x & MAGNITUDE) << 32 - length, 256)
    up = rest + (significand & 1) > 128 if random is None else rest >> 1 > (random >> 10 & 127)
    return x & SIGN | np.where(length == 0, 0, ((125 + length) << 23) + significand + up)


def round_fraction(x: Words, dropped: int, threshold: Words) -> Words:
    """Clears the low bits, and rounds away from zero if they reach the top bits of the 23-bit `threshold`."""
    kept, rest = np.divmod(x, 1 << dropped)
    rounded = kept + (rest >= threshold >> 23 - dropped) << dropped
    return np.select([exponent(x) == 0, exponent(x) == 255], [np.int64(0), x & ~FRACTION], rounded)


def round_integer(sign: Words, fixed: Words, threshold: Words, limit: int) -> Words:
    """A sign-magnitude integer of at most `limit`, from a magnitude that has 23 bits of fraction."""
    magnitude = np.minimum((fixed >> 23) + (fixed & FRACTION >= threshold), limit)
    return np.where(magnitude == 0, 0, sign | magnitude)


def float_to_integer(x: Words, threshold: Words, limit: int, *, signed: bool) -> Words:
    """Whatever the threshold, less than a half gives 0."""
    fixed = (x & FRACTION | HIDDEN) << np.clip(exponent(x) - 126, 0, 17) >> 1
    return np.where(exponent(x) < 126, 0, round_integer(x & SIGN * signed, fixed, threshold, limit))


def advance_random(state: Words) -> Words:
    """One step of each lane's linear-feedback shift register."""
    return state >> 1 | (~(state >> 31 ^ state >> 21 ^ state >> 1 ^ state) & 1) << 31


def widen_fp16(half: Words) -> Words:
    """Only rebiases the exponent: there are no zeros, subnormals or infinities."""
    return (half & 0x8000) << 16 | ((half & 0x7FFF) << 13) + (112 << 23)


def widen_table_fp16(half: Words) -> Words:
    """As `widen_fp16`, but the greatest exponent stands for zero."""
    return np.where(half & 0x7C00 == 0x7C00, (half & 0x8000) << 16, widen_fp16(half))


def widen_table_fp8(byte: Words) -> Words:
    """A sign, 3 bits of negated exponent and 4 of fraction. All ones stand for zero."""
    word = (byte & 0x80) << 24 | 127 - (byte >> 4 & 7) << 23 | (byte & 15) << 19
    return np.where(byte & 0xFF == 0xFF, 0, word)
