"""Eight narrow products, summed in fixed point at the greatest of their exponents."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from .formats import A_BITS, B_BITS, FP16_REBIAS, SUM_BITS, SUM_EXPONENT_BITS, TERMS
from .operand import OPERAND, fields_of

_PRODUCT_BITS = A_BITS + B_BITS
_SHIFT_BITS = 4
"""A longer shift leaves nothing of a product either."""


def pairwise_maxima(stage: Stage, values: Sequence[Value], *, name: str) -> list[Signal]:
    """One level of a comparator tree."""
    pairs = zip(values[::2], values[1::2], strict=True)
    return [stage.wire(f"{name}{n}", Mux(x < y, y, x)) for n, (x, y) in enumerate(pairs)]


class ProductSum(wiring.Component):
    """Stages 2 to 5 of half a lane. It takes a step in every cycle, and never stalls.

    Stage 2 adds the exponents and starts on their maximum, stage 3 multiplies and finds each shift, stage 4
    aligns and adds four products at a time, and stage 5 adds those two sums.
    """

    valid: Signal
    """In stage 2."""
    a: list[object]
    """Eight `OPERAND`s, as is `b`."""
    b: list[object]
    adds: Signal
    """In stage 3: the first two terms are the whole significands of `a[0]` and of `b[1]`."""
    fp16: Signal
    """The operands were FP16, so the exponent of zero is that format's 0."""
    bias: Signal
    """In stage 4: what to take from the sum of two exponent fields, to get the product's."""
    underflow_limit: Signal
    """In stage 4: if no such sum is greater than this, both outputs are 0."""
    exponent: Signal
    """For stage 5."""
    sum: Signal
    """For stage 6, in two's complement."""

    def __init__(self, *, takes_addends: bool) -> None:
        self._takes_addends = takes_addends
        super().__init__(
            {
                "valid": In(1),
                "a": In(OPERAND).array(TERMS),
                "b": In(OPERAND).array(TERMS),
                "adds": In(1),
                "fp16": In(1),
                "bias": In(8),
                "underflow_limit": In(8),
                "exponent": Out(SUM_EXPONENT_BITS),
                "sum": Out(SUM_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s2 = Stage(m, self.valid, 2)
        s3 = s2.next()
        s4 = s3.next()
        s5 = s4.next()
        terms = [(fields_of(a), fields_of(b)) for a, b in zip(self.a, self.b, strict=True)]

        exponents = [s2.wire(f"exponent{k}", a.exponent + b.exponent) for k, (a, b) in enumerate(terms)]
        of_two = pairwise_maxima(s2, exponents, name="max_of_2_")
        of_two = [s2.register(f"max_of_2_{n}", each) for n, each in enumerate(of_two)]
        (greatest,) = pairwise_maxima(s3, pairwise_maxima(s3, of_two, name="max_of_4_"), name="max_of_8_")

        products: list[Value] = [a.significand[:A_BITS] * b.significand[:B_BITS] for a, b in terms]
        if self._takes_addends:
            products[0] = Mux(self.adds, terms[0][0].significand, products[0])
            products[1] = Mux(self.adds, terms[1][1].significand, products[1])
        aligned = []
        for k, (a, b) in enumerate(terms):
            distance = s3.wire(
                f"distance{k}", greatest - s2.register(f"exponent{k}", exponents[k]), len(greatest)
            )
            shift = Mux(distance[_SHIFT_BITS:].any(), 2**_SHIFT_BITS - 1, distance[:_SHIFT_BITS])
            product = s3.register(f"product{k}", products[k])
            negative = s3.register(f"negative{k}", a.sign ^ b.sign)
            aligned.append(_align(s4, k, product, s3.register(f"shift{k}", shift), negative))

        halves = [s4.register(f"half{n}", _total(aligned[n::2]), SUM_BITS - 1) for n in range(2)]
        underflows = self._rebias(s4, s3.register("greatest", greatest))
        # Each term was offset by 2^12, and the eight offsets come to the top bit.
        total = s5.wire("total", halves[0] + halves[1]) ^ (1 << SUM_BITS - 1)
        m.d.comb += self.sum.eq(s5.register("sum", Mux(underflows, 0, total)))
        return m

    def _rebias(self, s4: Stage, greatest: Value) -> Signal:
        """Drives `exponent`. Returns whether it has underflowed, for stage 5."""
        both_nonzero = greatest[-1]
        field = s4.wire("field", Mux(both_nonzero, greatest[:-1], Mux(self.fp16, 2 * FP16_REBIAS, 0)))
        underflows = s4.wire("underflows", field <= self.underflow_limit)
        exponent = s4.register("exponent", Mux(underflows, 0, field - self.bias), SUM_EXPONENT_BITS)
        s4.m.d.comb += self.exponent.eq(exponent)
        return s4.register("underflowed", underflows)


def _align(s4: Stage, k: int, product: Value, shift: Value, negative: Value) -> Signal:
    """The shifted product in offset binary, over a guard bit that is still to be added to it.

    Complementing the guard bit too makes that one addition both negate and round, with ties away from zero.
    """
    shifted = s4.wire(f"shifted{k}", product.shift_left(1) >> shift)
    offset = 1 << _PRODUCT_BITS + 1
    return s4.wire(f"aligned{k}", shifted ^ Mux(negative, offset - 1, offset))


def _total(aligned: Sequence[Value]) -> Value:
    first, *rest = (part for term in aligned for part in (term[1:], term[0]))
    return sum(rest, first)
