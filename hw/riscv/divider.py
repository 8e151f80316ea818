"""The iterative divider of the M extension."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import enum, stream, wiring
from amaranth.lib.wiring import In, Out

from .alu import extend_word
from .isa import Divide
from .multiplier import operands_layout, result_layout

DIGIT_BITS = 2
"""Quotient bits that one iteration finds."""


class State(enum.Enum, shape=3):
    IDLE = 0
    ALIGN = 1
    DIVIDE = 2
    SIGN = 3
    DONE = 4


class _Registers:
    """The division in progress. The numbers are magnitudes."""

    def __init__(self, xlen: int) -> None:
        self.quotient = Signal(xlen)
        """Starts as the dividend, which shifts out at the top as the quotient shifts in at the bottom."""
        self.remainder = Signal(xlen)
        self.divisor = Signal(xlen)
        self.triple_divisor = Signal(xlen + DIGIT_BITS)
        self.digits_left = Signal(range(xlen // DIGIT_BITS + 1))
        self.wants_remainder = Signal()
        self.negate_result = Signal()
        self.word = Signal()


class Divider(wiring.Component):
    """A radix-4 restoring divider: it works on one pair at a time, and finds two quotient bits a cycle.

    It skips the dividend's leading zero bytes, so small numbers divide sooner. The result is offered
    3 + 4 × (the bytes in the dividend's magnitude, at least one) cycles after the operands were taken.
    Division by zero and overflow give RISC-V's results.
    """

    i: stream.Interface
    """Of `operands_layout`. It is ready only once the last result has been taken."""
    o: stream.Interface
    """Of `result_layout`, from a register, which holds it until it is taken."""

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen = xlen
        super().__init__(
            {
                "i": In(stream.Signature(operands_layout(Divide, xlen, tag))),
                "o": Out(stream.Signature(result_layout(xlen, tag))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        registers = _Registers(self._xlen)
        state = Signal(State)
        m.d.comb += [self.i.ready.eq(state == State.IDLE), self.o.valid.eq(state == State.DONE)]

        operands = self.i.payload
        signed = (operands.function == Divide.DIV) | (operands.function == Divide.REM)
        is_remainder = (operands.function == Divide.REM) | (operands.function == Divide.REMU)
        a = Signal(self._xlen)
        b = Signal(self._xlen)
        a_negative = Signal()
        b_negative = Signal()
        m.d.comb += [
            a.eq(extend_word(operands.a, operands.word, signed=signed)),
            b.eq(extend_word(operands.b, operands.word, signed=signed)),
            a_negative.eq(signed & a[-1]),
            b_negative.eq(signed & b[-1]),
        ]
        with m.Switch(state):
            with m.Case(State.IDLE), m.If(self.i.valid):
                m.d.sync += [
                    registers.quotient.eq(Mux(a_negative, -a, a)),
                    registers.divisor.eq(Mux(b_negative, -b, b)),
                    registers.wants_remainder.eq(is_remainder),
                    # A remainder has the dividend's sign, and a quotient the product of both signs.
                    registers.negate_result.eq(a_negative ^ (b_negative & ~is_remainder)),
                    registers.word.eq(operands.word),
                    self.o.payload.tag.eq(operands.tag),
                    state.eq(State.ALIGN),
                ]
            with m.Case(State.ALIGN):
                self._align(m, registers)
                m.d.sync += state.eq(State.DIVIDE)
            with m.Case(State.DIVIDE):
                self._find_digit(m, registers)
                with m.If(registers.digits_left == 1):
                    m.d.sync += state.eq(State.SIGN)
            with m.Case(State.SIGN):
                self._apply_sign(m, registers)
                m.d.sync += state.eq(State.DONE)
            with m.Case(State.DONE), m.If(self.o.ready):
                m.d.sync += state.eq(State.IDLE)
        return m

    def _align(self, m: Module, registers: _Registers) -> None:
        """Shifts out the dividend's leading zero bytes, and makes the one multiple that needs an adder."""
        m.d.sync += [
            registers.remainder.eq(0),
            registers.triple_divisor.eq(registers.divisor + 2 * registers.divisor),
        ]
        # The last assignment wins, which is for the fewest bytes that hold the dividend.
        for bits in range(self._xlen, 0, -8):
            with m.If(~registers.quotient[bits:].any()):
                m.d.sync += [
                    registers.quotient.eq(registers.quotient << (self._xlen - bits)),
                    registers.digits_left.eq(bits // DIGIT_BITS),
                ]

    def _find_digit(self, m: Module, registers: _Registers) -> None:
        """One iteration: tries 1, 2 and 3 times the divisor in parallel, and keeps the largest that fits."""
        partial_remainder = Cat(registers.quotient[-DIGIT_BITS:], registers.remainder)
        m.d.sync += [
            registers.remainder.eq(partial_remainder),
            registers.quotient.eq(registers.quotient << DIGIT_BITS),
            registers.digits_left.eq(registers.digits_left - 1),
        ]
        multiples = (registers.divisor, registers.divisor << 1, registers.triple_divisor)
        for digit, multiple in enumerate(multiples, start=1):
            difference = Signal(len(partial_remainder) + 1, name=f"difference_{digit}")
            m.d.comb += difference.eq(partial_remainder - multiple)
            borrow = difference[-1]
            with m.If(~borrow):
                m.d.sync += [registers.remainder.eq(difference), registers.quotient[:DIGIT_BITS].eq(digit)]

    def _apply_sign(self, m: Module, registers: _Registers) -> None:
        """Loads the result."""
        magnitude = Mux(registers.wants_remainder, registers.remainder, registers.quotient)
        value = Mux(registers.negate_result, -magnitude, magnitude)[: self._xlen]
        # Dividing by zero gives all ones. Its remainder is the dividend, which the iterations give anyway.
        is_ordinary = registers.divisor.any() | registers.wants_remainder
        m.d.sync += self.o.payload.value.eq(Mux(is_ordinary, extend_word(value, registers.word), -1))
