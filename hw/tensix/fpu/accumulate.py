"""Adds a lane's two sums of products to its element of Dst, in floating point or as integers."""

from collections.abc import Sequence

from amaranth import C, Cat, Mux, Signal, Value
from amaranth.lib import data

from ...common.stage import Stage
from ...numeric.carry_save import compress
from ...numeric.fp32.fields import leading_zeros, normalise
from .formats import FP16_EXPONENTS, INTEGER, INTEGER_LOW_BITS, SUM_EXPONENT_BITS, TF32, WORD

_FRACTION_BITS = WORD["fraction"].width
_FINE_BITS = TF32["ignored"].width
"""The places of the accumulator below a sum's 10 bits of fraction. A 16-bit Dst does not use them."""
_TOTAL_BITS = 30
"""The accumulator is two's complement, with 23 bits of fraction."""
_SHIFT_BITS = 5
_BF16_FRACTION_BITS = 7
_INFINITY_EXPONENT = 255


def accumulate_floats(
    s5: Stage, exponents: Sequence[Value], sums: Sequence[Value], dst: Value, mode: data.View
) -> Value:
    """Stages 5 to 9. `exponents` and `dst` are for stage 5, `sums` for stage 6, and the result is in stage 9.

    The stages find the common exponent, align, add, normalise and round.
    """
    s6 = s5.next()
    s7 = s6.next()
    s8 = s7.next()
    s9 = s8.next()
    word = WORD(dst)
    exponent, shifts = _common_exponent(s5, [*exponents, word.exponent])
    significand = s5.register("dst_significand", Mux(word.exponent.any(), Cat(word.fraction, 1), 0))
    dst_sign = s5.register("dst_sign", word.sign)

    # Each term has a guard bit below it. As in `products.py`, complementing Dst's rounds its magnitude.
    guarded = [
        s6.wire(f"aligned{n}", _extend(each.as_signed().shift_left(_FINE_BITS + 1)) >> shifts[n])
        for n, each in enumerate(sums)
    ]
    dst_term = (significand.shift_left(1) >> shifts[-1]) ^ dst_sign.replicate(_TOTAL_BITS + 1)
    addends = _rounded_addends(s6, [*guarded, s6.wire("aligned_dst", dst_term)], mode.wide)
    pair = compress(s6, addends, width=_TOTAL_BITS)

    total = s7.wire("total", s6.register("sum", pair.sum) + s6.register("carry", pair.carry), _TOTAL_BITS)
    sign = total[-1]
    magnitude = s7.register("magnitude", Mux(sign, -total[:-1], total[:-1]), _TOTAL_BITS - 1)

    count = leading_zeros(s8, magnitude)
    normalised = s8.register("normalised", normalise(s8, magnitude, count)[-_FRACTION_BITS - 2 :])
    # A total whose leading one is 23 places up keeps the common exponent.
    top_exponent = s7.register(
        "exponent", s6.register("exponent", exponent) + len(magnitude) - 1 - _FRACTION_BITS
    )
    exponent = s8.register("exponent", top_exponent) - s8.register("leading_zeros", Cat(count))
    sign = s8.register("sign", s7.register("sign", sign))
    return _round(s9, sign, exponent, normalised, mode)


def _extend(value: Value) -> Value:
    """A signed term, at the accumulator's width with its guard bit."""
    return Cat(value, value[-1].replicate(_TOTAL_BITS + 1 - len(value))).as_signed()


def _common_exponent(s5: Stage, exponents: Sequence[Value]) -> tuple[Signal, list[Signal]]:
    """The greatest of the three, and how far each term must be shifted, for stage 6."""
    x, y, z = exponents
    greatest = s5.wire("greatest", Mux((x < z) & (y < z), z, Mux(x < y, y, x)))
    shifts = []
    for n, exponent in enumerate(exponents):
        distance = s5.wire(f"distance{n}", greatest - exponent, SUM_EXPONENT_BITS)
        shift = Mux(distance[_SHIFT_BITS:].any(), 2**_SHIFT_BITS - 1, distance[:_SHIFT_BITS])
        shifts.append(s5.register(f"shift{n}", shift))
    return s5.register("exponent", greatest), shifts


def _rounded_addends(s6: Stage, guarded: Sequence[Value], wide: Value) -> list[Value]:
    """Each term cut to the accumulator's precision, and the count of their guard bits at its last place."""
    kept = Mux(wide, 2**_TOTAL_BITS - 1, 2**_TOTAL_BITS - 2**_FINE_BITS)
    terms = [s6.wire(f"term{n}", each[1:] & kept) for n, each in enumerate(guarded)]
    x, y, z = (Mux(wide, each[0], each[_FINE_BITS]) for each in guarded)
    guards = s6.wire("guards", x + y + z, 2)
    return [*terms, s6.wire("rounding", Mux(wide, guards, guards.shift_left(_FINE_BITS)), _TOTAL_BITS)]


def _round(s9: Stage, sign: Value, exponent: Value, normalised: Value, mode: data.View) -> Value:
    """Rounds to Dst's format, with ties away from zero, and deals with a result that is out of its range.

    `normalised` is the leading one, the fraction and a guard bit. Dst itself drops the bits that it lacks.
    """
    is_fp16 = s9.wire("is_fp16", mode.fp16 & ~mode.wide)
    half_fp16 = 1 << _FRACTION_BITS - TF32["fraction"].width
    half_bf16 = 1 << _FRACTION_BITS - _BF16_FRACTION_BITS
    rounded = s9.wire("rounded", normalised[:-1] + Mux(mode.wide, 1, Mux(is_fp16, half_fp16, half_bf16)))
    fraction = rounded[1:-1]
    carries = rounded[-1]

    exponent = s9.wire("unrounded_exponent", exponent, SUM_EXPONENT_BITS + 1)
    negative = exponent[-1]
    field = exponent[:-1]
    least = Mux(is_fp16, FP16_EXPONENTS[0], 1)
    greatest = Mux(is_fp16, FP16_EXPONENTS[-1], _INFINITY_EXPONENT - 1)
    # Both cases are compared while the carry is on its way.
    below = Mux(carries, field < (least - 1)[:8], field < least)
    above = Mux(carries, field >= greatest, field > greatest)
    is_zero = s9.wire("is_zero", ~normalised[-1] | negative | below)

    field = Mux(carries, field + 1, field)[: WORD["exponent"].width]
    largest_fp16 = Cat(C(-1, _FRACTION_BITS), C(FP16_EXPONENTS[-1], len(field)))
    too_large = Mux(is_fp16, largest_fp16, _INFINITY_EXPONENT << _FRACTION_BITS)
    return Mux(is_zero, 0, Cat(Mux(above, too_large, Cat(fraction, field)), sign))


def accumulate_integers(s6: Stage, sums: Sequence[Value], dst: Value, control: data.View) -> Value:
    """Stages 6 to 8, whose inputs are all for stage 6. The result is in stage 8.

    Dst is sign-magnitude, so the products take its sign before they are added to its magnitude.
    """
    s7 = s6.next()
    s8 = s7.next()
    word = INTEGER(dst)
    total = sums[0].as_signed() + sums[1].as_signed()
    for src, bits in INTEGER_LOW_BITS.items():
        is_high = ~control.phase[f"low_{src}"] & ~control.whole_operands
        total = Mux(is_high, total.shift_left(bits), total)
    change = s6.register("change", s6.wire("scaled", total, INTEGER.size) ^ word.sign.replicate(INTEGER.size))
    word = INTEGER(s6.register("integer_dst", dst))

    result = s7.register("integer_total", word.magnitude + change + word.sign, INTEGER.size)
    decreases = s7.register("decreases", change[-1])
    sign = s7.register("integer_sign", word.sign)

    magnitude = result[:-1]
    changes_sign = s8.wire("changes_sign", result[-1] & decreases)
    saturates = result[-1] & ~decreases
    magnitude = Mux(
        changes_sign, (-magnitude)[: len(magnitude)], magnitude | saturates.replicate(len(magnitude))
    )
    return Cat(magnitude, (sign ^ changes_sign) & result.any())
