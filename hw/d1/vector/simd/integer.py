"""The SIMD unit's integer arithmetic, logic and shifts."""

from collections.abc import Mapping

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ....common.shared import shared
from ....common.stage import Stage
from ...isa import Simd
from ..ports import SIZE_BITS
from .elements import (
    WIDTHS,
    FunctionalUnit,
    elements,
    is_one_of,
    mux4,
    mux_by_function,
    mux_by_size,
    repeated,
)

_WORD = WIDTHS[-1]
_HALF = _WORD // 2
_BYTE_MSBS = repeated(0x80, 8, _WORD)
_WIDEST_AT = {low: (low & -low) or _WORD for low in range(0, _WORD, 8)}
"""By the bit at which a byte starts, the widest element that can start there: that bit's alignment.

One shifter and one multiplier serve all the elements that start at the same bit.
"""

_ARITHMETIC = (Simd.ADD, Simd.SUB, Simd.MIN, Simd.MINU, Simd.MAX, Simd.MAXU, Simd.EQ, Simd.LT, Simd.LTU)
_LOGIC = (Simd.AND, Simd.OR, Simd.XOR, Simd.ANDN, Simd.SELECT, Simd.MOVE)
_CONSTANT_SHIFTS = (Simd.SLLI, Simd.SRLI, Simd.SRAI)
_SHIFTS = (Simd.SLL, Simd.SRL, Simd.SRA, *_CONSTANT_SHIFTS)


def _packed(results: Mapping[int, Value], width: int) -> Value:
    """A word of `width`-bit elements, from the results that start at each byte."""
    return Cat(results[low][:width] for low in range(0, _WORD, width))


class IntegerLane(wiring.Component):
    """A partitioned 64-bit ALU, for elements of any size. It takes one cycle, and never stalls."""

    valid: Signal
    """An operation starts."""
    operation: "enum.EnumView[Simd]"
    size: Signal
    """Elements have 8 << size bits."""
    amount: Signal
    """The distance of a shift by a constant."""
    a: Signal
    b: Signal
    d: Signal
    """For `vselect`: its set bits choose a, and its clear bits b."""
    o: Signal
    """The result, in the cycle after `valid`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": In(1),
                "operation": In(Simd),
                "size": In(SIZE_BITS),
                "amount": In(range(_WORD)),
                "a": In(_WORD),
                "b": In(_WORD),
                "d": In(_WORD),
                "o": Out(_WORD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        multiplies = stage.wire("multiplies", self._is(Simd.MUL))
        choices = {_ARITHMETIC: self._arithmetic(stage), _SHIFTS: self._shift(stage)}
        value = stage.register("value", mux_by_function(self.operation, choices, self._logic()))
        # The multipliers' registers load only for a multiplication.
        multiplier_stage = Stage(m, stage.wire("multiplier_valid", self.valid & multiplies))
        product = self._multiply(multiplier_stage)
        m.d.comb += self.o.eq(Mux(stage.register("multiplies", multiplies), product, value))
        return m

    def _is(self, *functions: Simd) -> Value:
        return is_one_of(self.operation, *functions)

    def _logic(self) -> Value:
        a = self.a
        b = self.b
        choices: dict[tuple[Simd, ...], Value] = {
            (Simd.AND,): a & b,
            (Simd.OR,): a | b,
            (Simd.XOR,): a ^ b,
            (Simd.ANDN,): a & ~b,
            (Simd.SELECT,): (a & self.d) | (b & ~self.d),
        }
        return mux_by_function(self.operation, choices, default=a)  # The default is `MOVE`.

    def _arithmetic(self, stage: Stage) -> Value:
        """One adder serves every size, as in SWAR (SIMD within a register). a − b is ~(~a + b)."""
        a = self.a
        b = self.b
        # With each element's top bit cleared, no carry reaches the next. An XOR then adds the top bits.
        msbs = stage.wire(
            "msbs", mux_by_size(self.size, lambda width: repeated(1 << (width - 1), width, _WORD))
        )
        augend = stage.wire("augend", Mux(self._is(Simd.ADD), a, ~a))
        low_sum = stage.wire("low_sum", (augend & ~msbs)[:-1] + (b & ~msbs)[:-1])
        total = stage.wire("total", low_sum ^ ((augend ^ b) & msbs))

        # A comparison is worked out in each element's top bit. If the top bits differ they decide, and
        # otherwise the carry into them does.
        differs = stage.wire("differs", a ^ b)
        less_by_msb = Mux(self._is(Simd.MIN, Simd.MAX, Simd.LT), a, b)
        less = (differs & less_by_msb) | (~differs & low_sum)
        equal = ~self._smear(stage, "unequal", differs, up=True)
        outcomes = stage.wire("outcomes", Mux(self._is(Simd.EQ), equal, less) & msbs)
        true_mask = self._smear(stage, "true_mask", outcomes, up=False)

        takes_a = stage.wire("takes_a", Mux(self._is(Simd.MIN, Simd.MINU), true_mask, ~true_mask))
        min_or_max = b ^ (differs & takes_a)
        choices = {(Simd.ADD,): total, (Simd.SUB,): ~total, (Simd.EQ, Simd.LT, Simd.LTU): true_mask}
        return mux_by_function(self.operation, choices, default=min_or_max)

    def _smear(self, stage: Stage, name: str, value: Value, *, up: bool) -> Value:
        """ORs each element's bits up into its top bit, or copies a lone top bit down over the element.

        It is a logarithmic shift-and-OR. A step between bytes is enabled only for elements that are wider.
        """
        within_bytes = [(distance, 1) for distance in (1, 2, 4)]
        across_bytes = [(width, self.size > size) for size, width in enumerate(WIDTHS[:-1])]
        steps = (within_bytes + across_bytes) if up else (across_bytes + within_bytes)
        for distance, enabled in steps:
            source = (value & _BYTE_MSBS) if distance in WIDTHS else value
            moved = source[:-distance].shift_left(distance) if up else source[distance:]
            value = stage.wire(f"{name}_{distance}", value | Mux(enabled, moved, 0))
        return value

    def _shift(self, stage: Stage) -> Value:
        """A barrel shifter for each byte at which an element can start."""
        left = stage.wire("left", self._is(Simd.SLL, Simd.SLLI))
        arithmetic = stage.wire("arithmetic", self._is(Simd.SRA, Simd.SRAI))
        constant = stage.wire("constant", self._is(*_CONSTANT_SHIFTS))
        amount_mask = stage.wire("amount_mask", mux_by_size(self.size, lambda width: width - 1))
        element_mask = stage.wire("element_mask", mux_by_size(self.size, lambda width: (1 << width) - 1))
        results = {}
        for low, bits in _WIDEST_AT.items():
            a = self.a[low : low + bits]
            requested = Mux(constant, self.amount, self.b[low : low + 8])
            amount = stage.wire(f"amount_{low}", requested & amount_mask, (bits - 1).bit_length())
            # A negative element is inverted before and after a logical shift, which makes it arithmetic.
            negative = arithmetic & mux4(self.size, [a[min(width, bits) - 1] for width in WIDTHS])
            invert = stage.wire(f"invert_{low}", Mux(negative, (1 << bits) - 1, 0))
            shifted_right = (((a ^ invert) & element_mask[:bits]) >> amount) ^ invert
            results[low] = stage.wire(f"shifted_{low}", Mux(left, (a << amount)[:bits], shifted_right))
        return mux_by_size(self.size, lambda width: _packed(results, width))

    def _multiply(self, stage: Stage) -> Value:
        """A product's low bits need only the factors' low bits, so narrow elements need no masks.

        For one 64-bit element, the two 32-bit multipliers make the cross terms, and a third the low term.
        """
        products = {}
        for low, widest in _WIDEST_AT.items():
            bits = min(widest, _HALF)
            a = self.a[low : low + bits]
            b = self.b[low : low + bits]
            if bits == _HALF:
                other_half = self.b[_HALF:] if low == 0 else self.b[:_HALF]
                b = Mux(self.size.all(), other_half, b)
            products[low] = stage.register(f"product_{low}", a * b, bits)
        low_term = stage.register("low_term", self.a[:_HALF] * self.b[:_HALF])
        upper_half = (low_term[_HALF:] + products[0] + products[_HALF])[:_HALF]
        whole = Cat(low_term[:_HALF], upper_half)
        size = stage.register("size", self.size)
        return mux_by_size(size, lambda width: whole if width == _WORD else _packed(products, width))


class IntegerUnit(FunctionalUnit):
    """Eight 64-bit lanes. No element crosses from one to the next."""

    FUNCTIONS = (*_ARITHMETIC, *_LOGIC, *_SHIFTS, Simd.MUL)
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        words = zip(elements(self.a, _WORD), elements(self.b, _WORD), elements(self.d, _WORD), strict=True)
        results = []
        for n, (a, b, d) in enumerate(words):
            lane = IntegerLane()
            m.submodules[f"lane_{n}"] = shared(lane)
            m.d.comb += [
                lane.valid.eq(self.valid),
                lane.operation.eq(self.operation.function),
                lane.size.eq(self.operation.size),
                lane.amount.eq(self.operation.scalar),
                lane.a.eq(a),
                lane.b.eq(b),
                lane.d.eq(d),
            ]
            results.append(lane.o)
        m.d.comb += self.result.eq(Cat(results))
        return m
