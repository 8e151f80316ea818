"""One lane that rounds FP32 to any format."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .formats import BIAS_BITS, DRAW_BITS, FLAGS, FP32, NARROW_FORMATS, Denormals, Format, Rounding, fields

_CODE_BITS = max(spec.magnitude_bits for spec in NARROW_FORMATS.values())
_FRACTION_BITS = max(spec.fraction_bits for spec in NARROW_FORMATS.values())
_HALF = 1 << (DRAW_BITS - 1)

_SIGNIFICAND = data.StructLayout({"excess": DRAW_BITS, "kept": 1 + _FRACTION_BITS})
"""A significand in units of the result's last place, with the binary point between the fields."""

_PADDING = _SIGNIFICAND.size - 1 - FP32.fraction_bits

_POSITION = data.StructLayout({"excess": DRAW_BITS, "code": FP32.exponent_bits + _FRACTION_BITS})
"""A magnitude as the code below it and the way on to the next. A tiny one counts in least denormals."""

_ALIGNED = data.StructLayout(
    {
        "position": _POSITION,
        "sticky": 1,  # Bits were lost below `position`.
        "sign": 1,
        "tiny": 1,  # Below the least normal.
        "huge": 1,  # The exponent is past the format's.
        "zero": 1,
        "denormal": 1,
        "infinite": 1,
        "nan": 1,
    }
)


class Encoder(wiring.Component):
    """Rounds the FP32 `value` to `code`, which is in the low bits with zeros above. Its latency is 1.

    `value`, `format`, `bias` and `rounding` are taken in a cycle when `advance` is high. From the next
    cycle until the next advance, `code` and `flags` follow combinationally from them and from `draw`,
    which must be uniformly random for stochastic rounding.

    Only a configurable format reads `bias`. FP32 and the reserved formats are copied and raise no flag.
    """

    advance: Signal
    format: Signal
    bias: Signal
    rounding: Signal
    value: Signal
    draw: Signal
    code: Signal
    flags: data.View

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
        aligning = self._align(m)

        aligned = Signal(_ALIGNED, reset_less=True)
        round_format = Signal(Format, reset_less=True)
        round_stochastic = Signal(reset_less=True)
        with m.If(self.advance):
            m.d.sync += [
                aligned.eq(aligning),
                round_format.eq(self.format),
                round_stochastic.eq(self.rounding == Rounding.STOCHASTIC),
            ]

        magnitude, inexact = self._round(m, aligned, round_format.as_value(), round_stochastic)
        self._pack(m, aligned, round_format.as_value(), magnitude, inexact)
        return m

    def _align(self, m: Module) -> data.View:
        """Stage 1: rebiases the exponent, and shifts the result's last place to the binary point."""
        operand = data.View(fields(FP32), self.value)
        offset = Signal(FP32.exponent_bits)  # The FP32 exponent that rebiases to 0.
        pivot = Signal(FP32.exponent_bits, init=FP32.denormal_exponent)  # That of an unshifted denormal.
        normal_shift = Signal(range(_FRACTION_BITS))
        with m.Switch(self.format):
            for format, spec in NARROW_FORMATS.items():
                with m.Case(format):
                    bias = self.bias if spec.configurable else spec.bias
                    spare_bits = _FRACTION_BITS - spec.fraction_bits
                    m.d.comb += [
                        offset.eq(FP32.bias - bias),
                        pivot.eq(FP32.bias + spec.denormal_exponent + spare_bits - bias),
                        normal_shift.eq(spare_bits),
                    ]

        normal = Signal()
        tiny = Signal()
        exponent = Signal(FP32.exponent_bits)
        shift = Signal(FP32.exponent_bits)
        m.d.comb += [
            normal.eq(operand.exponent.any()),
            tiny.eq(operand.exponent <= offset),
            exponent.eq(operand.exponent - offset),
            shift.eq(Mux(tiny, pivot - (operand.exponent | ~normal), normal_shift)),
        ]
        significand, sticky = _shift_right(m, Cat(operand.fraction, normal) << _PADDING, shift)
        kept = data.View(_SIGNIFICAND, significand).kept

        aligning = Signal(_ALIGNED)
        m.d.comb += [
            aligning.position.eq(significand),
            aligning.sticky.eq(sticky),
            aligning.sign.eq(operand.sign),
            aligning.tiny.eq(tiny),
            aligning.zero.eq(~normal & ~operand.fraction.any()),
            aligning.denormal.eq(~normal & operand.fraction.any()),
            aligning.infinite.eq(operand.exponent.all() & ~operand.fraction.any()),
            aligning.nan.eq(operand.exponent.all() & operand.fraction.any()),
        ]
        with m.If(~tiny), m.Switch(self.format):
            for format, spec in NARROW_FORMATS.items():
                with m.Case(format):
                    m.d.comb += [
                        aligning.position.code.eq(Cat(kept[: spec.fraction_bits], exponent)),
                        aligning.huge.eq(exponent > spec.greatest_code >> spec.fraction_bits),
                    ]
            with m.Default():
                m.d.comb += aligning.position.code.eq(Cat(kept[:_FRACTION_BITS], exponent))
        return aligning

    def _round(self, m: Module, aligned: data.View, format: Value, stochastic: Value) -> tuple[Value, Value]:
        """Stage 2: adds a share of the gap between codes, and truncates. Gives (magnitude, inexact)."""
        share = Signal(DRAW_BITS)
        nudged = Signal(_POSITION)
        tie = Signal()
        magnitude = Signal(_CODE_BITS + 1)
        inexact = Signal()
        m.d.comb += [
            share.eq(Mux(stochastic, self.draw, _HALF)),
            nudged.eq(aligned.position.as_value() + share),
            tie.eq(~stochastic & (aligned.position.excess == _HALF) & ~aligned.sticky),
            magnitude.eq(Cat(nudged.code[0] & ~tie, nudged.code[1:])),
            inexact.eq(aligned.position.excess.any() | aligned.sticky),
        ]

        # With F fraction bits, the hole runs from 2^F − 1 least denormals to 2^(F + 1). That gap is
        # 2^F + 1 wide, so it takes 2^F more shares. A tie goes up, which is to the even code.
        more_shares = Signal(DRAW_BITS + _FRACTION_BITS)
        across = Signal(_POSITION)
        m.d.comb += across.eq(nudged.as_value()[: _SIGNIFICAND.size + 1] + more_shares)
        with m.Switch(format):
            for code, spec in NARROW_FORMATS.items():
                if spec.denormals is Denormals.GRADUAL:
                    continue
                top, least_normal = spec.fraction_bits, spec.least_normal_code
                with m.Case(code):
                    if spec.denormals is Denormals.HOLE:
                        m.d.comb += more_shares.eq(share << top)
                        with m.If(aligned.tiny & nudged.code[top : top + 2].any()):
                            m.d.comb += [
                                magnitude.eq(Mux(across.code[top + 1], least_normal, least_normal - 1)),
                                inexact.eq(1),
                            ]
                    else:
                        with m.If(aligned.tiny):
                            m.d.comb += [
                                magnitude.eq(Mux(nudged.code[top + 1], least_normal, 0)),
                                inexact.eq(~aligned.zero),
                            ]
        return magnitude, inexact

    def _pack(self, m: Module, aligned: data.View, format: Value, magnitude: Value, inexact: Value) -> None:
        """Stage 2: deals with overflow, Inf, NaN and the sign, and raises the flags."""
        narrow = Signal()
        invalid = Signal()
        too_great = Signal()
        saturates = Signal()
        substitute = Signal(_CODE_BITS)
        sign = Signal(_CODE_BITS)
        below_zero = aligned.sign & ~aligned.zero
        with m.Switch(format):
            for code, spec in NARROW_FORMATS.items():
                with m.Case(code):
                    exponent = magnitude[spec.fraction_bits : spec.magnitude_bits]
                    carried = magnitude[spec.magnitude_bits] if spec.saturates else exponent.all()
                    m.d.comb += [
                        narrow.eq(1),
                        saturates.eq(spec.saturates),
                        invalid.eq(aligned.nan if spec.signed else aligned.nan | below_zero),
                        too_great.eq(aligned.huge | carried),
                        substitute.eq(Mux(invalid, spec.nan_code, spec.infinity_code)),
                    ]
                    if spec.signed:
                        negative = aligned.sign & ~aligned.nan if spec.saturates else aligned.sign
                        m.d.comb += sign.eq(negative << spec.magnitude_bits)

        with m.If(narrow):
            m.d.comb += [
                self.code.eq(sign | Mux(invalid | too_great, substitute, magnitude[:_CODE_BITS])),
                self.flags.invalid.eq(invalid),
                self.flags.denormal.eq(aligned.denormal),
                self.flags.overflow.eq(too_great & (saturates | ~aligned.infinite) & ~invalid),
                self.flags.underflow.eq(aligned.tiny & inexact & ~invalid),
            ]
        with m.Else():  # FP32 was aligned without a shift, so it is all still there.
            m.d.comb += self.code.eq(Cat(aligned.position.as_value()[_PADDING:], aligned.sign))


def _shift_right(m: Module, value: Value, places: Value) -> tuple[Value, Value]:
    """Gives `value >> places`, and whether a set bit fell off the end."""
    width = _SIGNIFICAND.size
    stages = (width - 1).bit_length()
    clears = places[stages:].any()
    value, lost = value[:width], []
    for stage in range(stages):
        moves = places[stage] | clears
        shifted = Signal(width, name=f"shifted{stage}")
        m.d.comb += shifted.eq(Mux(moves, value >> (1 << stage), value))
        lost.append(moves & value[: 1 << stage].any())
        value = shifted
    return value, Cat(*lost).any()
