"""The pipelined multiplier of the M extension."""

from amaranth import Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .alu import extend_word
from .isa import Multiply


def operands_layout(function: ShapeLike, xlen: int, tag: ShapeLike) -> data.StructLayout:
    """What the multiplier and the divider take."""
    return data.StructLayout(
        {
            "function": function,  # A `Multiply` or a `Divide`.
            "word": 1,  # One of RV64's 32-bit forms, such as `mulw`.
            "a": xlen,
            "b": xlen,
            "tag": tag,  # The caller's own, which comes back with the result.
        }
    )


def result_layout(xlen: int, tag: ShapeLike) -> data.StructLayout:
    """What the multiplier and the divider give."""
    return data.StructLayout({"value": xlen, "tag": tag})


class Multiplier(wiring.Component):
    """Takes a pair of operands a cycle, and gives each result two cycles later. It never stalls.

    Stage 1 makes four unsigned partial products, from the operands' halves. Stage 2 adds them, and
    corrects the upper half of the product for signed operands.
    """

    i: stream.Interface
    """Of `operands_layout`. Always ready."""
    o: stream.Interface
    """Of `result_layout`, from a register. It must be taken at once."""
    idle: Signal
    """No product is in stage 2 or on `o`."""

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen = xlen
        self._tag = tag
        super().__init__(
            {
                "i": In(stream.Signature(operands_layout(Multiply, xlen, tag), always_ready=True)),
                "o": Out(stream.Signature(result_layout(xlen, tag), always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        xlen = self._xlen
        half = xlen // 2
        operands = self.i.payload

        # The partial products are named for the half of `a`, and then the half of `b`.
        low_low = Signal(xlen, reset_less=True)
        high_low = Signal(xlen, reset_less=True)
        low_high = Signal(xlen, reset_less=True)
        high_high = Signal(xlen, reset_less=True)
        sign_correction = Signal(xlen, reset_less=True)
        s2_valid = Signal()
        s2_wants_upper = Signal()
        s2_word = Signal()
        s2_tag = Signal(self._tag)
        m.d.sync += [s2_valid.eq(self.i.valid), self.o.valid.eq(s2_valid)]

        # Read as unsigned, a negative operand is 2^xlen too large. That adds the other operand to the
        # product's upper half, so stage 2 subtracts it again.
        a_is_signed = (operands.function == Multiply.MULH) | (operands.function == Multiply.MULHSU)
        b_is_signed = operands.function == Multiply.MULH
        a_negative = operands.a[-1] & a_is_signed
        b_negative = operands.b[-1] & b_is_signed
        with m.If(self.i.valid):
            m.d.sync += [
                low_low.eq(operands.a[:half] * operands.b[:half]),
                high_low.eq(operands.a[half:] * operands.b[:half]),
                low_high.eq(operands.a[:half] * operands.b[half:]),
                high_high.eq(operands.a[half:] * operands.b[half:]),
                sign_correction.eq(Mux(a_negative, operands.b, 0) + Mux(b_negative, operands.a, 0)),
                s2_wants_upper.eq(operands.function != Multiply.MUL),
                s2_word.eq(operands.word),
                s2_tag.eq(operands.tag),
            ]

        middle = Signal(half + 2)  # The product's second quarter, and its carry into the upper half.
        lower = Signal(xlen)
        upper = Signal(xlen)
        m.d.comb += [
            middle.eq(low_low[half:] + high_low[:half] + low_high[:half]),
            lower.eq((middle[:half] << half) | low_low[:half]),
            upper.eq(high_high + high_low[half:] + low_high[half:] - sign_correction + middle[half:]),
            self.idle.eq(~s2_valid & ~self.o.valid),
        ]
        with m.If(s2_valid):
            m.d.sync += [
                self.o.payload.value.eq(Mux(s2_wants_upper, upper, extend_word(lower, s2_word))),
                self.o.payload.tag.eq(s2_tag),
            ]
        return m
