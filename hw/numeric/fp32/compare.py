"""IEEE 754 FP32 comparisons, minimum and maximum."""

from amaranth import Module, Mux, Signal
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import Operand


class Comparison(enum.Enum, shape=3):
    MINIMUM = 0
    MAXIMUM = 1
    EQUAL = 2
    LESS = 3
    LESS_EQUAL = 4


class Compare(wiring.Component):
    """Compares two FP32 values. It takes a pair in any cycle, and never stalls. Its latency is 1.

    The minimum and maximum ignore one NaN, and put −0 below +0. No relation holds with a NaN.
    """

    valid: Signal
    """The inputs are to be compared."""
    comparison: Signal
    """A `Comparison`."""
    a: Signal
    """The left operand."""
    b: Signal
    """The right operand."""
    o: Signal
    """A register: the lesser or the greater operand, or for a relation all ones if it holds and 0 if not."""
    invalid: Signal
    """A register: an operand was a signalling NaN, or for `LESS` and `LESS_EQUAL` any NaN."""

    def __init__(self) -> None:
        inputs = {"valid": In(1), "comparison": In(Comparison), "a": In(FP32.bits), "b": In(FP32.bits)}
        super().__init__({**inputs, "o": Out(FP32.bits), "invalid": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        a = Operand(stage, "a", self.a)
        b = Operand(stage, "b", self.b)
        is_minimum = self.comparison == Comparison.MINIMUM
        is_maximum = self.comparison == Comparison.MAXIMUM
        is_equal = self.comparison == Comparison.EQUAL
        is_less = self.comparison == Comparison.LESS
        is_less_equal = self.comparison == Comparison.LESS_EQUAL

        unordered = stage.wire("unordered", a.nan | b.nan)
        equal = stage.wire("equal", (self.a == self.b) | (a.zero & b.zero))
        # Sign and magnitude: of two negative numbers, the greater magnitude is the lesser. Either answer
        # will do where the two have the same bits.
        less = stage.wire("less", Mux(a.sign ^ b.sign, a.sign, (a.magnitude < b.magnitude) ^ a.sign))

        takes_a = b.nan | (~a.nan & (less ^ is_maximum))
        extreme = Mux(a.nan & b.nan, FP32.nan_code, Mux(takes_a, self.a, self.b))
        holds = ~unordered & Mux(equal, ~is_less, less & ~is_equal)
        stage.load(self.o, Mux(is_minimum | is_maximum, extreme, Mux(holds, 2**FP32.bits - 1, 0)))
        stage.load(self.invalid, a.signalling | b.signalling | (unordered & (is_less | is_less_equal)))
        return m
