"""IEEE 754 FP32 comparisons, minimum and maximum."""

from amaranth import Module, Mux, Signal
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ..formats import FP32
from .fields import Operand


class Comparison(enum.Enum, shape=3):
    MINIMUM, MAXIMUM, EQUAL, LESS, LESS_EQUAL = range(5)


class Compare(wiring.Component):
    """Gives the lesser or the greater of `a` and `b`, or all ones if a relation holds and 0 if not.

    The registers `o` and `invalid` hold the result in the cycle after `valid`. The minimum and maximum
    ignore one NaN, and put −0 below +0. They and `EQUAL` are invalid for a signalling NaN, and the other
    two for any NaN.
    """

    valid: Signal
    comparison: Signal
    a: Signal
    b: Signal
    o: Signal
    invalid: Signal

    def __init__(self) -> None:
        inputs = {"valid": In(1), "comparison": In(Comparison), "a": In(FP32.bits), "b": In(FP32.bits)}
        super().__init__({**inputs, "o": Out(FP32.bits), "invalid": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        a, b = Operand(stage, "a", self.a), Operand(stage, "b", self.b)
        minimum, maximum, equal, less, less_equal = (self.comparison == each for each in Comparison)
        unordered = stage.wire("unordered", a.nan | b.nan)
        same = stage.wire("same", (self.a == self.b) | (a.zero & b.zero))
        # Either answer will do where the two have the same bits.
        below = stage.wire("below", Mux(a.sign ^ b.sign, a.sign, (a.magnitude < b.magnitude) ^ a.sign))

        takes_a = b.nan | (~a.nan & (below ^ maximum))
        extreme = Mux(a.nan & b.nan, FP32.nan_code, Mux(takes_a, self.a, self.b))
        holds = ~unordered & Mux(same, ~less, below & ~equal)
        stage.load(self.o, Mux(minimum | maximum, extreme, Mux(holds, 2**FP32.bits - 1, 0)))
        stage.load(self.invalid, a.signalling | b.signalling | (unordered & (less | less_equal)))
        return m
