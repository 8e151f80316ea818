"""One lane that rounds FP32 to any format."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .formats import BIAS_BITS, DRAW_BITS, FLAGS, FP32, NARROW_FORMATS, Denormals, Format, Rounding, fields

_CODE_BITS = max(spec.magnitude_bits for spec in NARROW_FORMATS.values())
_FRACTION_BITS = max(spec.fraction_bits for spec in NARROW_FORMATS.values())
_HALF = 1 << (DRAW_BITS - 1)
"""Half a unit in the last place, as a value of `remainder`."""

_SIGNIFICAND = data.StructLayout({"remainder": DRAW_BITS, "kept": 1 + _FRACTION_BITS})
"""A significand in units of the result's last place, with the binary point between the fields."""

_PADDING = _SIGNIFICAND.size - 1 - FP32.fraction_bits
"""Zeros below an FP32 significand that bring it to that width."""

_UNROUNDED = data.StructLayout({"remainder": DRAW_BITS, "code": FP32.exponent_bits + _FRACTION_BITS})
"""A magnitude in fixed point: the code at or below it, and the fraction of the way on to the next code.

The code has the exponent above the fraction, so a carry out of the fraction rounds up to the next binade.
For a tiny magnitude, it counts multiples of the least denormal.
"""

_ALIGNED = data.StructLayout(
    {
        "unrounded": _UNROUNDED,
        "sticky": 1,  # Bits were lost below `unrounded`.
        "sign": 1,
        "tiny": 1,  # Below the target's least normal.
        "huge": 1,  # The exponent is past the target's greatest.
        "zero": 1,  # This and the rest classify the FP32 input.
        "denormal": 1,
        "infinite": 1,
        "nan": 1,
    }
)
"""The pipeline register between the two stages."""


class _Rounded(NamedTuple):
    magnitude: Value
    """The code without its sign, and with a bit to spare for a carry."""
    inexact: Value


class Encoder(wiring.Component):
    """Rounds FP32 to any format, to nearest even or stochastically. Its latency is 1.

    `value`, `format`, `bias` and `rounding` are taken in a cycle when `advance` is high. From the next
    cycle until the next advance, `code` and `flags` follow combinationally from them and from `draw`.

    Both modes add an increment below the last place and truncate, so they share one adder. The increment
    is a half for nearest, and `draw` for stochastic. FP32 and the reserved formats are copied and raise
    no flag.
    """

    advance: Signal
    """The enable of the pipeline register."""
    format: Signal
    """The `Format` of the result."""
    bias: Signal
    """The result's exponent bias. Only a configurable format reads it."""
    rounding: Signal
    """The `Rounding` mode."""
    value: Signal
    """The FP32 number to round."""
    draw: Signal
    """A uniformly random number, for stochastic rounding. It is read in the cycle of the result."""
    code: Signal
    """The result, in the low bits, with zeros above."""
    flags: data.View
    """Of `FLAGS`: the exceptions that the result raises."""

    def __init__(self) -> None:
        super().__init__(
            {
                "advance": In(1),
                "format": In(Format),
                "bias": In(BIAS_BITS),
                "rounding": In(Rounding),
                "value": In(FP32.bits),
                "draw": In(DRAW_BITS),
                "code": Out(FP32.bits),
                "flags": Out(FLAGS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        next_aligned = self._align(m)

        aligned = Signal(_ALIGNED, reset_less=True)
        round_format = Signal(Format, reset_less=True)
        round_stochastic = Signal(reset_less=True)
        with m.If(self.advance):
            m.d.sync += [
                aligned.eq(next_aligned),
                round_format.eq(self.format),
                round_stochastic.eq(self.rounding == Rounding.STOCHASTIC),
            ]

        rounded = self._round(m, aligned, round_format.as_value(), round_stochastic)
        self._pack(m, aligned, round_format.as_value(), rounded)
        return m

    def _align(self, m: Module) -> data.View:
        """Stage 1: rebiases the exponent, and shifts the result's last place to the binary point."""
        operand = data.View(fields(FP32), self.value)
        offset = Signal(FP32.exponent_bits)  # The FP32 exponent that rebiases to 0.
        # A tiny value shifts right by as much as its FP32 exponent is below this.
        denormal_base = Signal(FP32.exponent_bits, init=FP32.denormal_exponent)
        normal_shift = Signal(
            range(_FRACTION_BITS)
        )  # Any other drops the fraction bits that the format lacks.
        with m.Switch(self.format):
            for format, spec in NARROW_FORMATS.items():
                with m.Case(format):
                    bias = self.bias if spec.configurable else spec.bias
                    spare_bits = _FRACTION_BITS - spec.fraction_bits
                    m.d.comb += [
                        offset.eq(FP32.bias - bias),
                        denormal_base.eq(FP32.bias + spec.denormal_exponent + spare_bits - bias),
                        normal_shift.eq(spare_bits),
                    ]

        normal = Signal()
        tiny = Signal()
        exponent = Signal(FP32.exponent_bits)
        shift = Signal(FP32.exponent_bits)
        effective_exponent = operand.exponent | ~normal  # An FP32 denormal's is 1.
        m.d.comb += [
            normal.eq(operand.exponent.any()),
            tiny.eq(operand.exponent <= offset),
            exponent.eq(operand.exponent - offset),
            shift.eq(Mux(tiny, denormal_base - effective_exponent, normal_shift)),
        ]
        significand, sticky = _shift_right(m, Cat(operand.fraction, normal) << _PADDING, shift)
        kept = data.View(_SIGNIFICAND, significand).kept

        next_aligned = Signal(_ALIGNED)
        m.d.comb += [
            next_aligned.unrounded.eq(significand),
            next_aligned.sticky.eq(sticky),
            next_aligned.sign.eq(operand.sign),
            next_aligned.tiny.eq(tiny),
            next_aligned.zero.eq(~normal & ~operand.fraction.any()),
            next_aligned.denormal.eq(~normal & operand.fraction.any()),
            next_aligned.infinite.eq(operand.exponent.all() & ~operand.fraction.any()),
            next_aligned.nan.eq(operand.exponent.all() & operand.fraction.any()),
        ]
        # A normal result has its exponent in place of the hidden bit.
        with m.If(~tiny), m.Switch(self.format):
            for format, spec in NARROW_FORMATS.items():
                with m.Case(format):
                    m.d.comb += [
                        next_aligned.unrounded.code.eq(Cat(kept[: spec.fraction_bits], exponent)),
                        next_aligned.huge.eq(exponent > (spec.greatest_code >> spec.fraction_bits)),
                    ]
            with m.Default():
                m.d.comb += next_aligned.unrounded.code.eq(Cat(kept[:_FRACTION_BITS], exponent))
        return next_aligned

    def _round(self, m: Module, aligned: data.View, format: Value, stochastic: Value) -> _Rounded:
        """Stage 2: adds the rounding increment below the last place, and truncates."""
        increment = Signal(DRAW_BITS)
        incremented = Signal(_UNROUNDED)
        tie = Signal()
        magnitude = Signal(_CODE_BITS + 1)
        inexact = Signal()
        m.d.comb += [
            increment.eq(Mux(stochastic, self.draw, _HALF)),
            incremented.eq(aligned.unrounded.as_value() + increment),
            # A tie has been rounded up, so clearing the last bit gives the even neighbour.
            tie.eq(~stochastic & (aligned.unrounded.remainder == _HALF) & ~aligned.sticky),
            magnitude.eq(Cat(incremented.code[0] & ~tie, incremented.code[1:])),
            inexact.eq(aligned.unrounded.remainder.any() | aligned.sticky),
        ]

        # With F fraction bits, the hole runs from 2^F − 1 least denormals to 2^(F + 1). That gap is
        # 2^F + 1 wide, so it takes 2^F more increments. A tie goes up, which is to the even code.
        hole_increment = Signal(DRAW_BITS + _FRACTION_BITS)
        hole_sum = Signal(_UNROUNDED)
        m.d.comb += hole_sum.eq(incremented.as_value()[: _SIGNIFICAND.size + 1] + hole_increment)
        with m.Switch(format):
            for code, spec in NARROW_FORMATS.items():
                if spec.denormals is Denormals.GRADUAL:
                    continue
                top = spec.fraction_bits  # F
                least_normal = spec.least_normal_code
                with m.Case(code):
                    if spec.denormals is Denormals.HOLE:
                        m.d.comb += hole_increment.eq(increment << top)
                        past_greatest_denormal = incremented.code[top : top + 2].any()
                        crosses_hole = hole_sum.code[top + 1]
                        with m.If(aligned.tiny & past_greatest_denormal):
                            m.d.comb += [
                                magnitude.eq(Mux(crosses_hole, least_normal, least_normal - 1)),
                                inexact.eq(1),
                            ]
                    else:
                        # Flush to zero, unless the value has rounded up to the least normal.
                        with m.If(aligned.tiny):
                            m.d.comb += [
                                magnitude.eq(Mux(incremented.code[top + 1], least_normal, 0)),
                                inexact.eq(~aligned.zero),
                            ]
        return _Rounded(magnitude=magnitude, inexact=inexact)

    def _pack(self, m: Module, aligned: data.View, format: Value, rounded: _Rounded) -> None:
        """Stage 2: deals with overflow, Inf, NaN and the sign, and raises the flags."""
        magnitude = rounded.magnitude
        is_narrow = Signal()
        invalid = Signal()
        overflows = Signal()
        saturates = Signal()
        special_code = Signal(_CODE_BITS)
        sign = Signal(_CODE_BITS)
        below_zero = aligned.sign & ~aligned.zero
        with m.Switch(format):
            for code, spec in NARROW_FORMATS.items():
                with m.Case(code):
                    exponent = magnitude[spec.fraction_bits : spec.magnitude_bits]
                    # Rounding may have carried the magnitude past the greatest finite code.
                    carried = magnitude[spec.magnitude_bits] if spec.saturates else exponent.all()
                    m.d.comb += [
                        is_narrow.eq(1),
                        saturates.eq(spec.saturates),
                        invalid.eq(aligned.nan if spec.signed else aligned.nan | below_zero),
                        overflows.eq(aligned.huge | carried),
                        special_code.eq(Mux(invalid, spec.nan_code, spec.infinity_code)),
                    ]
                    if spec.signed:
                        # A format with no NaN clamps one to its positive maximum.
                        negative = aligned.sign & ~aligned.nan if spec.saturates else aligned.sign
                        m.d.comb += sign.eq(negative << spec.magnitude_bits)

        with m.If(is_narrow):
            m.d.comb += [
                self.code.eq(sign | Mux(invalid | overflows, special_code, magnitude[:_CODE_BITS])),
                self.flags.invalid.eq(invalid),
                self.flags.denormal.eq(aligned.denormal),
                # An Inf that stays an Inf is exact, so it is no overflow.
                self.flags.overflow.eq(overflows & (saturates | ~aligned.infinite) & ~invalid),
                self.flags.underflow.eq(aligned.tiny & rounded.inexact & ~invalid),
            ]
        with m.Else():  # FP32 was aligned without a shift, so it is all still there.
            m.d.comb += self.code.eq(Cat(aligned.unrounded.as_value()[_PADDING:], aligned.sign))


def _shift_right(m: Module, value: Value, places: Value) -> tuple[Value, Value]:
    """A logarithmic shifter. Gives `value >> places`, and the sticky bit: whether a set bit fell off."""
    width = _SIGNIFICAND.size
    stages = (width - 1).bit_length()
    # A longer shift takes every stage, which is enough to move all the bits out.
    too_far = places[stages:].any()
    value = value[:width]
    lost = []
    for stage in range(stages):
        distance = 1 << stage
        shifts = places[stage] | too_far
        shifted = Signal(width, name=f"shifted{stage}")
        m.d.comb += shifted.eq(Mux(shifts, value >> distance, value))
        lost.append(shifts & value[:distance].any())
        value = shifted
    return value, Cat(*lost).any()
