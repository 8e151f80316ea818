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


class State(enum.Enum, shape=2):
    IDLE = 0
    ALIGN = 1
    DIVIDE = 2
    DONE = 3


class _Registers:
    """The division in progress. The numbers are magnitudes."""

    def __init__(self, xlen: int) -> None:
        self.quotient = Signal(xlen, reset_less=True)
        """Starts as the dividend, which shifts out at the top as the quotient shifts in at the bottom."""
        self.remainder = Signal(xlen, reset_less=True)
        self.divisor = Signal(xlen, reset_less=True)
        self.triple_divisor = Signal(xlen + DIGIT_BITS, reset_less=True)
        self.divisor_negative = Signal()
        """The divisor was only inverted, so each of its multiples is 1 short, which a borrow makes up."""
        self.dividend_carries = Signal()
        """The dividend's negation carries into its upper half, which is then waiting in `remainder`."""
        self.digits_left = Signal(range(xlen // DIGIT_BITS + 1))
        self.wants_remainder = Signal()
        self.negate_result = Signal()
        self.word = Signal()


class Divider(wiring.Component):
    """A radix-4 restoring divider: it works on one pair at a time, and finds two quotient bits a cycle.

    It skips the dividend's leading zero bytes, so small numbers divide sooner. The result is offered
    2 + 4 × (the bytes in the dividend's magnitude, at least one) cycles after the operands were taken.
    Division by zero and overflow give RISC-V's results.
    """

    i: stream.Interface
    """Of `operands_layout`. It is ready only once the last result has been taken."""
    o: stream.Interface
    """Of `result_layout`, held until it is taken. The value is negated on its way, so register it."""
    cancel: Signal
    """Abandons a division. It is read only in the cycle after the operands were taken."""

    def __init__(self, *, xlen: int, tag: ShapeLike) -> None:
        self._xlen = xlen
        super().__init__(
            {
                "i": In(stream.Signature(operands_layout(Divide, xlen, tag))),
                "o": Out(stream.Signature(result_layout(xlen, tag))),
                "cancel": In(1),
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
        half = self._xlen // 2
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
                # The dividend is negated by halves (carry-select), so that no carry chain is a word long.
                m.d.sync += [
                    registers.quotient.eq(Mux(a_negative, Cat((-a[:half])[:half], ~a[half:]), a)),
                    registers.remainder[:half].eq(-a[half:]),
                    registers.dividend_carries.eq(a_negative & ~a[:half].any()),
                    registers.divisor.eq(Mux(b_negative, ~b, b)),
                    registers.divisor_negative.eq(b_negative),
                    registers.wants_remainder.eq(is_remainder),
                    # A remainder has the dividend's sign, and a quotient the product of both signs.
                    registers.negate_result.eq(a_negative ^ (b_negative & ~is_remainder)),
                    registers.word.eq(operands.word),
                    self.o.payload.tag.eq(operands.tag),
                    state.eq(State.ALIGN),
                ]
            with m.Case(State.ALIGN):
                self._align(m, registers)
                m.d.sync += state.eq(Mux(self.cancel, State.IDLE, State.DIVIDE))
            with m.Case(State.DIVIDE):
                self._find_digit(m, registers)
                with m.If(registers.digits_left == 1):
                    m.d.sync += state.eq(State.DONE)
            with m.Case(State.DONE), m.If(self.o.ready):
                m.d.sync += state.eq(State.IDLE)
        self._apply_sign(m, registers)
        return m

    def _align(self, m: Module, registers: _Registers) -> None:
        """Shifts out the dividend's leading zero bytes, and makes the one multiple that needs an adder."""
        half = self._xlen // 2
        upper = Mux(registers.dividend_carries, registers.remainder[:half], registers.quotient[half:])
        dividend = Signal(self._xlen)
        m.d.comb += dividend.eq(Cat(registers.quotient[:half], upper))
        short = registers.divisor_negative
        m.d.sync += [
            registers.remainder.eq(0),
            registers.triple_divisor.eq(registers.divisor + Cat(short, registers.divisor) + short),
        ]
        # The last assignment wins, which is for the fewest bytes that hold the dividend.
        for bits in range(self._xlen, 0, -8):
            with m.If(~dividend[bits:].any()):
                m.d.sync += [
                    registers.quotient.eq(dividend << (self._xlen - bits)),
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
        short = registers.divisor_negative
        multiples = (registers.divisor, Cat(short, registers.divisor), registers.triple_divisor)
        for digit, multiple in enumerate(multiples, start=1):
            difference = Signal(len(partial_remainder) + 1, name=f"difference_{digit}")
            m.d.comb += difference.eq((Cat(0, partial_remainder) - Cat(short, multiple))[1:])
            borrow = difference[-1]
            with m.If(~borrow):
                m.d.sync += [registers.remainder.eq(difference), registers.quotient[:DIGIT_BITS].eq(digit)]

    def _apply_sign(self, m: Module, registers: _Registers) -> None:
        """Drives the result."""
        magnitude = Mux(registers.wants_remainder, registers.remainder, registers.quotient)
        value = Mux(registers.negate_result, -magnitude, magnitude)[: self._xlen]
        # Dividing by zero gives all ones. Its remainder is the dividend, which the iterations give anyway.
        is_ordinary = registers.divisor.any() | registers.divisor_negative | registers.wants_remainder
        m.d.comb += self.o.payload.value.eq(Mux(is_ordinary, extend_word(value, registers.word), -1))
