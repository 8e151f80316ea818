"""The pipelined multiplier."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from .alu import extend_word
from .isa import Multiply


def operands_layout(function: ShapeLike, xlen: int, tag: ShapeLike) -> data.StructLayout:
    """What the multiplier and the divider take. `tag` comes back with the result."""
    return data.StructLayout({"function": function, "word": 1, "a": xlen, "b": xlen, "tag": tag})


def result_layout(xlen: int, tag: ShapeLike) -> data.StructLayout:
    return data.StructLayout({"value": xlen, "tag": tag})


class Multiplier(wiring.Component):
    """Takes a product a cycle, and gives each two cycles later, from a register."""

    i: Any
    o: Any
    idle: Signal

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen, self._tag = xlen, tag
        super().__init__(
            {
                "i": In(stream.Signature(operands_layout(Multiply, xlen, tag), always_ready=True)),
                "o": Out(stream.Signature(result_layout(xlen, tag), always_ready=True)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        xlen, half, given = self._xlen, self._xlen // 2, self.i.payload
        low, across_a, across_b, high, correction = (
            Signal(xlen, name=name, reset_less=True)
            for name in ("low", "across_a", "across_b", "high", "correction")
        )
        summing = Signal()
        upper = Signal()
        word = Signal()
        tag = Signal(self._tag)
        m.d.sync += [summing.eq(self.i.valid), self.o.valid.eq(summing)]

        # The product is unsigned. Each negative operand then takes the other off its upper half.
        a_negative = given.a[-1] & ((given.function == Multiply.MULH) | (given.function == Multiply.MULHSU))
        b_negative = given.b[-1] & (given.function == Multiply.MULH)
        with m.If(self.i.valid):
            m.d.sync += [
                low.eq(given.a[:half] * given.b[:half]),
                across_a.eq(given.a[half:] * given.b[:half]),
                across_b.eq(given.a[:half] * given.b[half:]),
                high.eq(given.a[half:] * given.b[half:]),
                correction.eq(Mux(a_negative, given.b, 0) + Mux(b_negative, given.a, 0)),
                upper.eq(given.function != Multiply.MUL),
                word.eq(given.word),
                tag.eq(given.tag),
            ]

        middle = Signal(half + 2)
        bottom = Signal(xlen)
        top = Signal(xlen)
        m.d.comb += [
            middle.eq(low[half:] + across_a[:half] + across_b[:half]),
            bottom.eq(middle[:half] << half | low[:half]),
            top.eq(high + across_a[half:] + across_b[half:] - correction + middle[half:]),
            self.idle.eq(~summing & ~self.o.valid),
        ]
        with m.If(summing):
            m.d.sync += [
                self.o.payload.value.eq(Mux(upper, top, extend_word(bottom, word))),
                self.o.payload.tag.eq(tag),
            ]
        return m
