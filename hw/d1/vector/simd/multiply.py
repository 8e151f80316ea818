"""The SIMD unit's integer multiplier."""

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....common.shared import shared
from ....common.stage import Stage
from ....numeric.carry_save import compress
from ...isa import Simd
from ..ports import SIZE_BITS
from .elements import WORD, FunctionalUnit, bits_of_bytes, elements, for_each_byte, in_each_element
from .ports import OPERATION


class MultiplierLane(wiring.Component):
    """A partitioned, byte-serial 64-bit multiplier, which gives the low half of each element's product.

    It follows Horner's rule. Each step moves the total up a byte, and adds a times one byte of b, from the
    top one down. So a product takes a step for each byte of an element, and those push the last total out.
    """

    valid: Signal
    """A step starts."""
    size: Signal
    """Elements have 8 << size bits."""
    step: Signal
    """Which step this is, from 0. The operands and `size` must be the same in all."""
    a: Signal
    b: Signal
    o: Signal
    """The products, two cycles after their last step."""

    def __init__(self) -> None:
        control = {"valid": In(1), "size": In(SIZE_BITS), "step": In(OPERATION["step"].shape)}
        super().__init__({**control, "a": In(WORD), "b": In(WORD), "o": Out(WORD)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1 = Stage(m, self.valid)
        digits = s1.register("digits", for_each_byte(self.size, self.b, self._digit))
        multiplicand = s1.register("multiplicand", self.a)
        size = s1.register("size", self.size)

        s2 = s1.next()

        def shifted(value: Value, distance: int) -> Value:
            """Each element shifted left on its own."""
            kept = in_each_element(size, lambda width: (1 << width) - (1 << distance))
            return value[: WORD - distance].shift_left(distance) & kept

        total_sum = Signal(WORD, reset_less=True)
        total_carry = Signal(WORD, reset_less=True)
        partial_products = [shifted(multiplicand, bit) & bits_of_bytes(digits[bit::8]) for bit in range(8)]
        terms = [shifted(total_sum, 8), shifted(total_carry, 8), *partial_products]
        addends = [s2.wire(f"addend{n}", term) for n, term in enumerate(terms)]
        carries = s2.wire("carries", in_each_element(size, lambda width: (1 << width) - 2))
        total = compress(s2, addends, width=WORD, carries=carries)
        s2.load(total_sum, total.sum)
        s2.load(total_carry, total.carry)
        msbs = s2.register("msbs", in_each_element(size, lambda width: 1 << (width - 1)))

        # With each element's top bit cleared, no carry reaches the next. An XOR then adds the top bits.
        low_sum = (total_sum & ~msbs)[:-1] + (total_carry & ~msbs)[:-1]
        m.d.comb += self.o.eq(low_sum ^ ((total_sum ^ total_carry) & msbs))
        return m

    def _digit(self, element: Value) -> Value:
        """The byte of one of b's elements that this step multiplies by."""
        from_top = elements(element, 8)[::-1]
        step = self.step[: (len(from_top) - 1).bit_length()]
        return Value.cast(Array(from_top)[step]) if len(step) else element


class MultiplyUnit(FunctionalUnit):
    """Eight 64-bit lanes. A product must be given to them as each of its steps in turn."""

    FUNCTIONS = (Simd.MUL,)
    LATENCY = 2

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        size = decode.register("size", self.operation.size)
        step = decode.register("step", self.operation.step)
        stage = decode.next()
        results = []
        for n, (a, b) in enumerate(zip(elements(self.a, WORD), elements(self.b, WORD), strict=True)):
            lane = MultiplierLane()
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(stage.valid),
                lane.size.eq(size),
                lane.step.eq(step),
                lane.a.eq(a),
                lane.b.eq(b),
            ]
            results.append(lane.o)
        m.d.comb += self.result.eq(Cat(results))
        return m
