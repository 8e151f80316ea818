"""Unpacks a word of Src for the multipliers."""

from typing import Literal, NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..tiles import WORD_BITS
from .formats import A_BITS, B_BITS, BIAS, CONTROL, INTEGER_LOW_BITS, OPERAND_EXPONENT, SIGNIFICAND_BITS, TF32

_INTEGER_BITS = 10
_INTEGER_FACTOR_BITS = {"a": 8, "b": 10}
_INTEGER_EXPONENT = 128
"""All integers get this one, so that none is shifted, and no product underflows."""


class Operand(NamedTuple):
    """An unpacked word. `exponent` is for stage 2, and the other two are for stage 3."""

    exponent: Value
    significand: Value
    sign: Value


OPERAND = wiring.Signature(
    {"exponent": Out(OPERAND_EXPONENT.size), "significand": Out(SIGNIFICAND_BITS), "sign": Out(1)}
)
"""The port of an `Operand`."""

ONE = Operand(C(OPERAND_EXPONENT.const({"field": BIAS, "nonzero": 1}).as_bits()), C(0), C(0))
"""The other factor of an addend. Only its exponent is used, as addends bypass the multipliers."""


def fields_of(port: object) -> Operand:
    """The signals of an `OPERAND` port."""
    return Operand(*(getattr(port, name) for name in Operand._fields))


def drive(m: Module, port: object, operand: Operand) -> None:
    m.d.comb += [signal.eq(value) for signal, value in zip(fields_of(port), operand, strict=True)]


class OperandDecoder(wiring.Component):
    """Stage 1 for one word of Src A or of Src B. Its outputs hold until the next `valid`."""

    valid: Signal
    word: Signal
    control: data.View
    """The step's `CONTROL`."""
    enable: Signal
    """If this is low, the operand is zero."""
    o: object
    """An `OPERAND`. The significand is whole, or else it has the phase's part in its low bits."""

    def __init__(self, src: Literal["a", "b"]) -> None:
        self._src = src
        super().__init__(
            {
                "valid": In(1),
                "word": In(WORD_BITS),
                "control": In(CONTROL),
                "enable": In(1),
                "o": Out(OPERAND),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        s2 = s1.next()
        control = self.control
        word = TF32(self.word)
        nonzero = s1.wire("nonzero", self.enable & (control.integer | word.exponent.any()))
        # A zero's field must be 0, or its sum with another could carry into `nonzero`.
        field = Mux(self.enable, Mux(control.integer, _INTEGER_EXPONENT, word.exponent), 0)
        magnitude = Mux(control.integer, self._integer_bits(), self._float_bits())
        sign = word.sign ^ control.subtracts if self._src == "b" else word.sign
        significand = s1.register("significand", Mux(nonzero, magnitude, 0))
        operand = Operand(
            exponent=s1.register("exponent", Cat(field, nonzero)),
            significand=s2.register("significand", significand),
            sign=s2.register("sign", s1.register("sign", sign)),
        )
        drive(m, self.o, operand)
        return m

    def _choose(self, *, whole: Value, high: Value, low: Value) -> Value:
        is_low = self.control.phase[f"low_{self._src}"]
        return Mux(self.control.whole_operands, whole, Mux(is_low, low, high))

    def _float_bits(self) -> Value:
        """The high part is the significand's first bits, and the low part as many after those."""
        significand = Cat(TF32(self.word).fraction, 1)
        bits = A_BITS if self._src == "a" else B_BITS
        padded = significand.shift_left(bits)
        return self._choose(whole=significand, high=significand[-bits:], low=padded[-2 * bits : -bits])

    def _integer_bits(self) -> Value:
        """A's top two bits are lost in a product."""
        magnitude = self.word[:_INTEGER_BITS]
        low_bits = INTEGER_LOW_BITS[self._src]
        high = magnitude[low_bits : _INTEGER_FACTOR_BITS[self._src]]
        return self._choose(whole=magnitude, high=high, low=magnitude[:low_bits])
