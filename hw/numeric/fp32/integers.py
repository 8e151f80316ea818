"""Conversions between integers and IEEE 754 FP32."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import PRECISION, Operand, Raised, leading_zeros, raised, rounds_up, shift_up


def _check(width: int) -> None:
    if width not in (32, 64):
        raise ValueError(f"width must be 32 or 64, not {width}")


class IntegerToFloat(wiring.Component):
    """Rounds an integer of `width` bits to FP32, to nearest even.

    The registers `o` and `flags` hold the result three cycles after `valid`. The stages take the
    magnitude, normalise it and round it.
    """

    valid: Signal
    is_signed: Signal
    i: Signal
    o: Signal
    flags: Signal

    def __init__(self, *, width: int) -> None:
        _check(width)
        inputs = {"valid": In(1), "is_signed": In(1), "i": In(width)}
        super().__init__({**inputs, "o": Out(FP32.bits), "flags": Out(Raised)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        negative = s1.wire("negative", self.is_signed & self.i[-1])
        magnitude = s1.keep("magnitude", Mux(negative, ~self.i[:-1] + 1, self.i))

        s2 = s1.next()
        count = leading_zeros(s2, magnitude)
        shifted = shift_up(s2, magnitude, count)
        significand = s2.keep("significand", shifted[-PRECISION:])
        guard = s2.keep("guard", shifted[-PRECISION - 1])
        sticky = s2.keep("sticky", shifted[: -PRECISION - 1].any())
        place = s2.keep("place", ~Cat(count))
        sign = s2.keep("sign", s1.keep("sign", negative))

        s3 = s2.next()
        exponent = s3.wire("exponent", Mux(significand[-1], place + FP32.bias, 0), FP32.exponent_bits)
        rounded = Cat(significand[:-1], exponent) + rounds_up(significand[0], guard, sticky)
        s3.load(self.o, Cat(rounded[: FP32.magnitude_bits], sign))
        s3.load(self.flags, raised(inexact=guard | sticky))
        return m


class FloatToInteger(wiring.Component):
    """Rounds FP32 to an integer of 8 << `size` bits, to nearest even or, with `truncate`, towards 0.

    The registers `o` and `flags` hold the result two cycles after `valid`, extended to `width` bits, which
    is the most that `size` may ask for. A value that rounds to outside the range gives its nearest end, a
    NaN gives the greatest, and both raise invalid alone.
    """

    valid: Signal
    is_signed: Signal
    truncate: Signal
    size: Signal
    i: Signal
    o: Signal
    flags: Signal

    def __init__(self, *, width: int) -> None:
        _check(width)
        inputs = {"valid": In(1), "is_signed": In(1), "truncate": In(1), "size": In(2), "i": In(FP32.bits)}
        super().__init__({**inputs, "o": Out(width), "flags": Out(Raised)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.o)
        s1 = Stage(m, self.valid)
        number = Operand(s1, "i", self.i)
        whole, guard, sticky = self._split(s1, number, width)
        up = s1.keep("up", rounds_up(whole[0], guard, sticky) & ~self.truncate)
        whole = s1.keep("whole", whole)
        inexact = s1.keep("inexact", guard | sticky)
        huge = s1.keep("huge", number.exponent >= FP32.bias + width)
        negative = s1.keep("negative", number.sign & ~number.nan)
        is_signed, size = s1.keep("is_signed", self.is_signed), s1.keep("size", self.size)

        s2 = s1.next()
        # Only a number below 2^23 has a fraction, so the carry goes no further.
        magnitude = s2.wire("magnitude", Cat((whole[:PRECISION] + up)[:PRECISION], whole[PRECISION:]))
        negated = s2.wire("negated", -magnitude, width)
        ones = Mux(size[1], Mux(size[0], 2**width - 1, 2**32 - 1), Mux(size[0], 2**16 - 1, 2**8 - 1))
        greatest = s2.wire("greatest", ones >> is_signed)
        fits_below = (magnitude == 0) | (is_signed & (negated | greatest).all())
        fits = s2.wire("fits", ~huge & Mux(negative, fits_below, (magnitude & ~greatest) == 0))
        end = Mux(negative, Mux(is_signed, ~greatest, 0), greatest)
        s2.load(self.o, Mux(fits, Mux(negative, negated, magnitude), end))
        s2.load(self.flags, raised(invalid=~fits, inexact=fits & inexact))
        return m

    @staticmethod
    def _split(stage: Stage, number: Operand, width: int) -> tuple[Value, Value, Value]:
        """The whole part, if it fits in `width` bits; the next bit; and whether any is set below that."""
        bits = (width - 1).bit_length()
        place = stage.wire("place", number.exponent - FP32.bias, bits)
        at_top = number.significand.shift_left(width - PRECISION)
        whole = stage.wire("whole", Mux(number.exponent < FP32.bias, 0, at_top >> ~place))
        below_half = stage.wire("below_half", number.exponent < FP32.bias - 1)
        whole_bits = stage.wire("whole_bits", number.exponent - (FP32.bias - 1), bits + 1)
        fraction = stage.wire("fraction", C(2**PRECISION - 1) >> whole_bits)
        guard = ~below_half & (number.significand & fraction & ~(fraction >> 1)).any()
        sticky = Mux(below_half, ~number.zero, (number.significand & fraction >> 1).any())
        return whole, stage.wire("guard", guard), stage.wire("sticky", sticky)
