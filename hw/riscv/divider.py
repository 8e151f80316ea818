"""The divider."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import enum, stream, wiring
from amaranth.lib.wiring import In, Out

from .alu import extend_word
from .isa import Divide
from .multiplier import operands_layout, result_layout


class Step(enum.Enum, shape=3):
    IDLE, ALIGN, DIVIDE, SIGN, DONE = range(5)


class Divider(wiring.Component):
    """Divides one pair at a time, two quotient bits a cycle, skipping the dividend's leading zero bytes.

    The result is offered 3 + 4 × (the bytes in the dividend's magnitude, at least one) cycles after the
    operands were taken. Division by zero and overflow give RISC-V's results.
    """

    i: Any
    o: Any

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen = xlen
        operands, result = operands_layout(Divide, xlen, tag), result_layout(xlen, tag)
        super().__init__({"i": In(stream.Signature(operands)), "o": Out(stream.Signature(result))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        xlen, given = self._xlen, self.i.payload
        # The dividend leaves the top of `shifter` as the quotient enters its bottom.
        shifter, remainder, divisor = (
            Signal(xlen, name=name) for name in ("shifter", "remainder", "divisor")
        )
        thrice = Signal(xlen + 2)
        left = Signal(range(xlen // 2 + 1))
        step = Signal(Step)
        wants_remainder = Signal()
        negate = Signal()
        word = Signal()
        m.d.comb += [self.i.ready.eq(step == Step.IDLE), self.o.valid.eq(step == Step.DONE)]

        signed = (given.function == Divide.DIV) | (given.function == Divide.REM)
        a = Signal(xlen)
        b = Signal(xlen)
        a_negative = Signal()
        b_negative = Signal()
        m.d.comb += [
            a.eq(extend_word(given.a, given.word, signed=signed)),
            b.eq(extend_word(given.b, given.word, signed=signed)),
            a_negative.eq(signed & a[-1]),
            b_negative.eq(signed & b[-1]),
        ]
        with m.Switch(step):
            with m.Case(Step.IDLE), m.If(self.i.valid):
                is_remainder = (given.function == Divide.REM) | (given.function == Divide.REMU)
                m.d.sync += [
                    shifter.eq(Mux(a_negative, -a, a)),
                    divisor.eq(Mux(b_negative, -b, b)),
                    wants_remainder.eq(is_remainder),
                    negate.eq(a_negative ^ (b_negative & ~is_remainder)),
                    word.eq(given.word),
                    self.o.payload.tag.eq(given.tag),
                    step.eq(Step.ALIGN),
                ]
            with m.Case(Step.ALIGN):
                m.d.sync += [remainder.eq(0), thrice.eq(divisor + 2 * divisor), step.eq(Step.DIVIDE)]
                for bits in range(xlen, 0, -8):  # The last that holds wins.
                    with m.If(~shifter[bits:].any()):
                        m.d.sync += [shifter.eq(shifter << (xlen - bits)), left.eq(bits // 2)]
            with m.Case(Step.DIVIDE):
                partial = Cat(shifter[-2:], remainder)
                m.d.sync += [remainder.eq(partial), shifter.eq(shifter << 2), left.eq(left - 1)]
                for digit, multiple in enumerate((divisor, divisor << 1, thrice), start=1):
                    difference = Signal(xlen + 3, name=f"less_{digit}")
                    m.d.comb += difference.eq(partial - multiple)
                    with m.If(~difference[-1]):
                        m.d.sync += [remainder.eq(difference), shifter[:2].eq(digit)]
                with m.If(left == 1):
                    m.d.sync += step.eq(Step.SIGN)
            with m.Case(Step.SIGN):
                magnitude = Mux(wants_remainder, remainder, shifter)
                value = extend_word(Mux(negate, -magnitude, magnitude)[:xlen], word)
                m.d.sync += [
                    self.o.payload.value.eq(Mux(divisor.any() | wants_remainder, value, -1)),
                    step.eq(Step.DONE),
                ]
            with m.Case(Step.DONE), m.If(self.o.ready):
                m.d.sync += step.eq(Step.IDLE)
        return m
