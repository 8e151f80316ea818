"""One lane that widens any format to FP32."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from .formats import BIAS_BITS, FLAGS, FP32, NARROW_FORMATS, Denormals, Format, FormatSpec, fields

_FRACTION_BITS = max(spec.fraction_bits for spec in NARROW_FORMATS.values())

_OPERAND = data.StructLayout(
    {
        "fraction": _FRACTION_BITS,  # Left-aligned.
        "exponent": FP32.exponent_bits,
        "sign": 1,
        "offset": FP32.exponent_bits,  # FP32's bias less the format's.
        "special": 1,  # Inf or NaN.
        "denormals": data.StructLayout({"gradual": 1, "hole": 1, "flushed": 1}),  # One-hot, or none.
    }
)
"""A number in any narrow format, unpacked."""


class Decoder(wiring.Component):
    """Widens a number to FP32, exactly. Combinational.

    Every narrow format is first unpacked into the same fields, so that they all share one normaliser and
    one exponent adder. FP32 and the reserved formats are copied and raise no flag.
    """

    format: Signal
    """The `Format` of `code`."""
    bias: Signal
    """The exponent bias. Only a configurable format reads it."""
    code: Signal
    """The number, in the low bits. The rest are ignored."""
    value: Signal
    """The same number in FP32."""
    flags: data.View
    """Of `FLAGS`: `invalid` for a NaN, and `denormal` for a denormal."""

    def __init__(self) -> None:
        super().__init__(
            {
                "format": In(Format),
                "bias": In(BIAS_BITS),
                "code": In(FP32.bits),
                "value": Out(FP32.bits),
                "flags": Out(FLAGS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operand = Signal(_OPERAND)
        is_narrow = Signal()
        with m.Switch(self.format):
            for format, spec in NARROW_FORMATS.items():
                with m.Case(format):
                    m.d.comb += is_narrow.eq(1)
                    self._unpack(m, spec, operand)

        zero_exponent = Signal()
        has_fraction = Signal()
        m.d.comb += [
            zero_exponent.eq(operand.exponent == 0),
            has_fraction.eq(operand.fraction.any()),
            self.flags.invalid.eq(operand.special & has_fraction),
            self.flags.denormal.eq(zero_exponent & has_fraction),
        ]

        normalised, leading_zeros = _normalise(m, operand.fraction)
        exponent = Signal(FP32.exponent_bits)
        fraction = Signal(_FRACTION_BITS)
        m.d.comb += [exponent.eq(operand.exponent + operand.offset), fraction.eq(operand.fraction)]
        with m.If(operand.special):
            m.d.comb += exponent.eq(-1)  # All ones.
        with m.Elif(zero_exponent & (~has_fraction | operand.denormals.flushed)):
            m.d.comb += [exponent.eq(0), fraction.eq(0)]
        with m.Elif(zero_exponent & (operand.denormals.gradual | operand.denormals.hole)):
            # A narrow denormal is a normal number in FP32. Its leading one shifts out, as the hidden bit.
            m.d.comb += [
                exponent.eq(operand.offset - operand.denormals.hole - leading_zeros),
                fraction.eq(normalised << 1),
            ]

        widened = Signal(fields(FP32))
        m.d.comb += [
            widened.sign.eq(operand.sign),
            widened.exponent.eq(exponent),
            widened.fraction.eq(fraction << (FP32.fraction_bits - _FRACTION_BITS)),
            self.value.eq(Mux(is_narrow, widened, self.code)),
        ]
        return m

    def _unpack(self, m: Module, spec: FormatSpec, operand: data.View) -> None:
        """Drives `operand` from `code`, read as that format."""
        code = data.View(fields(spec), self.code[: spec.bits])
        m.d.comb += [
            operand.sign.eq(code.sign),
            operand.exponent.eq(code.exponent),
            operand.fraction.eq(code.fraction << (_FRACTION_BITS - spec.fraction_bits)),
            operand.offset.eq(FP32.bias - (self.bias if spec.configurable else spec.bias)),
            operand.special.eq(0 if spec.saturates else code.exponent.all()),
            # With FP32's own exponent range, a denormal stays a denormal and needs no handling.
            operand.denormals.gradual.eq(spec.denormals is Denormals.GRADUAL and spec.bias != FP32.bias),
            operand.denormals.hole.eq(spec.denormals is Denormals.HOLE),
            operand.denormals.flushed.eq(spec.denormals is Denormals.FLUSHED),
        ]


def _normalise(m: Module, fraction: Value) -> tuple[Value, Value]:
    """Shifts `fraction` left until its top bit is set. Gives the result, and how far it moved."""
    leading_zeros = Signal(range(len(fraction)))
    shifted = Signal(len(fraction))
    # A priority encoder: the last assignment wins, which is for the highest bit that is set.
    for position in range(len(fraction)):
        with m.If(fraction[position]):
            m.d.comb += leading_zeros.eq(len(fraction) - 1 - position)
    m.d.comb += shifted.eq(fraction << leading_zeros)
    return shifted, leading_zeros
