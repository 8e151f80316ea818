"""Conversions between integers and IEEE 754 FP32."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import PRECISION, ExceptionFlag, Operand, leading_zeros, normalise, raised, rounds_up


class _FixedPoint(NamedTuple):
    """A magnitude split at its binary point, ready to round."""

    integer: Value
    guard: Value
    """The first bit of the fraction."""
    sticky: Value
    """The OR of the rest of the fraction."""


def _check_width(width: int) -> None:
    if width not in (32, 64):
        raise ValueError(f"width must be 32 or 64, not {width}")


class IntegerToFloat(wiring.Component):
    """Rounds an integer of `width` bits to FP32, to nearest even.

    It takes an integer in any cycle, and never stalls. Its latency is 3: the stages take the magnitude,
    normalise it and round it.
    """

    valid: Signal
    """There is an integer in this cycle."""
    is_signed: Signal
    """It is in two's complement."""
    i: Signal
    """The integer."""
    o: Signal
    """A register: the FP32 result."""
    flags: Signal
    """A register: the `ExceptionFlag` exceptions, of which only `INEXACT` can occur."""

    def __init__(self, *, width: int) -> None:
        _check_width(width)
        inputs = {"valid": In(1), "is_signed": In(1), "i": In(width)}
        super().__init__({**inputs, "o": Out(FP32.bits), "flags": Out(ExceptionFlag)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        negative = s1.wire("negative", self.is_signed & self.i[-1])
        magnitude = s1.register("magnitude", Mux(negative, ~self.i[:-1] + 1, self.i))

        s2 = s1.next()
        count = leading_zeros(s2, magnitude)
        shifted = normalise(s2, magnitude, count)
        significand = s2.register("significand", shifted[-PRECISION:])
        guard = s2.register("guard", shifted[-PRECISION - 1])
        sticky = s2.register("sticky", shifted[: -PRECISION - 1].any())
        # The width is a power of two, so the complement of the count is the leading one's position.
        leading_one = s2.register("leading_one", ~Cat(count))
        sign = s2.register("sign", s1.register("sign", negative))

        s3 = s2.next()
        exponent = s3.wire("exponent", Mux(significand[-1], leading_one + FP32.bias, 0), FP32.exponent_bits)
        # A carry out of the fraction moves to the next binade.
        rounded = Cat(significand[:-1], exponent) + rounds_up(significand[0], guard, sticky)
        s3.load(self.o, Cat(rounded[: FP32.magnitude_bits], sign))
        s3.load(self.flags, raised(inexact=guard | sticky))
        return m


class FloatToInteger(wiring.Component):
    """Rounds FP32 to an integer, and saturates.

    It takes a value in any cycle, and never stalls. Its latency is 2. A value that rounds to outside the
    range gives the range's nearest end, a NaN gives the greatest, and both raise invalid alone.
    """

    valid: Signal
    """There is a value in this cycle."""
    is_signed: Signal
    """The result is in two's complement."""
    truncate: Signal
    """Rounds towards 0, and not to nearest even."""
    size: Signal
    """The result has 8 << `size` bits, which must be at most `width`."""
    i: Signal
    """The FP32 value."""
    o: Signal
    """A register: the integer, extended to `width` bits."""
    flags: Signal
    """A register: the `ExceptionFlag` exceptions, `INVALID` or `INEXACT`."""

    def __init__(self, *, width: int) -> None:
        _check_width(width)
        inputs = {"valid": In(1), "is_signed": In(1), "truncate": In(1), "size": In(2), "i": In(FP32.bits)}
        super().__init__({**inputs, "o": Out(width), "flags": Out(ExceptionFlag)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.o)
        s1 = Stage(m, self.valid)
        number = Operand(s1, "i", self.i)
        fixed = self._to_fixed_point(s1, number, width)
        round_up = s1.register(
            "round_up", rounds_up(fixed.integer[0], fixed.guard, fixed.sticky) & ~self.truncate
        )
        integer = s1.register("integer", fixed.integer)
        inexact = s1.register("inexact", fixed.guard | fixed.sticky)
        huge = s1.register("huge", number.exponent >= FP32.bias + width)  # This includes Inf and NaN.
        negative = s1.register("negative", number.sign & ~number.nan)
        is_signed = s1.register("is_signed", self.is_signed)
        size = s1.register("size", self.size)

        s2 = s1.next()
        # Only a number below 2^23 has a fraction, so the carry goes no further.
        rounded_low = (integer[:PRECISION] + round_up)[:PRECISION]
        magnitude = s2.wire("magnitude", Cat(rounded_low, integer[PRECISION:]))
        negated = s2.wire("negated", -magnitude, width)

        all_ones = Mux(size[1], Mux(size[0], 2**width - 1, 2**32 - 1), Mux(size[0], 2**16 - 1, 2**8 - 1))
        greatest = s2.wire("greatest", all_ones >> is_signed)
        # A number is in range if the bits above those of `greatest` are all copies of its sign.
        positive_fits = (magnitude & ~greatest) == 0
        negative_fits = (magnitude == 0) | (is_signed & (negated | greatest).all())
        fits = s2.wire("fits", ~huge & Mux(negative, negative_fits, positive_fits))
        least = Mux(is_signed, ~greatest, 0)
        saturated = Mux(negative, least, greatest)
        s2.load(self.o, Mux(fits, Mux(negative, negated, magnitude), saturated))
        s2.load(self.flags, raised(invalid=~fits, inexact=fits & inexact))
        return m

    @staticmethod
    def _to_fixed_point(stage: Stage, number: Operand, width: int) -> _FixedPoint:
        """Stage 1: splits the magnitude at its binary point. The integer must fit in `width` bits."""
        shift_bits = (width - 1).bit_length()
        leading_one = stage.wire("leading_one", number.exponent - FP32.bias, shift_bits)
        left_aligned = number.significand.shift_left(width - PRECISION)
        # The width is a power of two, so the complement is `width - 1 - leading_one`.
        integer = stage.wire("integer", Mux(number.exponent < FP32.bias, 0, left_aligned >> ~leading_one))

        # The guard and sticky bits are picked out by a mask, so they do not wait for the shifter.
        below_half = stage.wire("below_half", number.exponent < FP32.bias - 1)
        integer_bits = stage.wire("integer_bits", number.exponent - (FP32.bias - 1), shift_bits + 1)
        fraction_mask = stage.wire("fraction_mask", C(2**PRECISION - 1) >> integer_bits)
        sticky_mask = fraction_mask >> 1
        guard = ~below_half & (number.significand & fraction_mask & ~sticky_mask).any()
        sticky = Mux(below_half, ~number.zero, (number.significand & sticky_mask).any())
        return _FixedPoint(integer, guard=stage.wire("guard", guard), sticky=stage.wire("sticky", sticky))
