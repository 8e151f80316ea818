"""Turns a matrix operand into the BF16 that a lane multiplies."""

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..formats import BIAS_BITS, FORMATS, Format, fields
from .dot_lane import BF16

_CFLOAT8_143 = fields(FORMATS[Format.CFLOAT8_143])
_CFLOAT8_152 = fields(FORMATS[Format.CFLOAT8_152])
_BF16_BIAS = FORMATS[Format.BFLOAT16].bias


class Widen(wiring.Component):
    """Gives the CFloat8 `code` as BF16, which holds every one of them as a zero or a normal number.

    So the lanes need only BF16 multipliers. Combinational.
    """

    code: Signal
    """A number in either CFloat8 format."""
    format: Signal
    """Its `Format`. Any but `CFLOAT8_152` reads as `CFLOAT8_143`."""
    bias: Signal
    """Its exponent bias."""
    o: Signal
    """The same number in BF16."""

    def __init__(self) -> None:
        super().__init__({"code": In(8), "format": In(Format), "bias": In(BIAS_BITS), "o": Out(BF16.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        as_143 = data.View(_CFLOAT8_143, self.code)
        as_152 = data.View(_CFLOAT8_152, self.code)

        # Both formats unpack into the wider exponent and the wider fraction of the two.
        exponent = Signal(len(as_152.exponent))
        fraction = Signal(len(as_143.fraction))
        with m.If(self.format == Format.CFLOAT8_152):
            m.d.comb += [exponent.eq(as_152.exponent), fraction.eq(as_152.fraction.shift_left(1))]
        with m.Else():
            m.d.comb += [exponent.eq(as_143.exponent), fraction.eq(as_143.fraction)]

        # A denormal shifts left until its leading one has left the fraction, to become the hidden bit.
        denormal_shift = Mux(fraction[-1], 1, Mux(fraction[-2], 2, 3))
        shift = Signal(range(len(fraction) + 1))
        m.d.comb += shift.eq(Mux(exponent.any(), 0, denormal_shift))
        normalised = (fraction << shift)[: len(fraction)]

        # A denormal is 0.M × 2^−bias, so its exponent field of 0 counts as it stands.
        nonzero = exponent.any() | fraction.any()
        wide_exponent = Signal(BF16["exponent"].width)
        m.d.comb += wide_exponent.eq(Mux(nonzero, _BF16_BIAS - self.bias + exponent - shift, 0))
        padding = C(0, BF16["fraction"].width - len(fraction))
        m.d.comb += self.o.eq(Cat(padding, normalised, wide_exponent, as_143.sign))
        return m
