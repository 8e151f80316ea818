"""The SIMD unit's integer arithmetic, logic and shifts."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....common.shared import shared
from ....common.stage import Stage
from ...isa import Simd
from .elements import WIDTHS, Part, among, by_size, choose, elements, pick, repeated

_WORD = WIDTHS[-1]
_HALF = _WORD // 2
_BYTE_TOPS = repeated(0x80, 8, _WORD)
_SLOTS = {low: low & -low or _WORD for low in range(0, _WORD, 8)}
"""The widest element that can start at each byte. One shifter or multiplier serves all that start there."""

_ARITHMETIC = (Simd.ADD, Simd.SUB, Simd.MIN, Simd.MINU, Simd.MAX, Simd.MAXU, Simd.EQ, Simd.LT, Simd.LTU)
_LOGIC = (Simd.AND, Simd.OR, Simd.XOR, Simd.ANDN, Simd.SELECT, Simd.MOVE)
_CONSTANT_SHIFTS = (Simd.SLLI, Simd.SRLI, Simd.SRAI)
_SHIFTS = (Simd.SLL, Simd.SRL, Simd.SRA, *_CONSTANT_SHIFTS)


def _gathered(slots: Mapping[int, Value], width: int) -> Value:
    return Cat(slots[low][:width] for low in range(0, _WORD, width))


class IntegerLane(wiring.Component):
    """Works on 64 bits, as elements of any size. `o` has the result in the cycle after `valid`.

    `amount` is that of the shifts by a constant.
    """

    valid: Signal
    operation: Any
    size: Signal
    amount: Signal
    a: Signal
    b: Signal
    d: Signal
    o: Signal

    def __init__(self) -> None:
        controls = {"valid": In(1), "operation": In(Simd), "size": In(2), "amount": In(range(_WORD))}
        super().__init__({**controls, **dict.fromkeys("abd", In(_WORD)), "o": Out(_WORD)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        multiplies = stage.wire("multiplies", self._does(Simd.MUL))
        choices = {_ARITHMETIC: self._arithmetic(stage), _SHIFTS: self._shift(stage)}
        value = stage.keep("value", choose(self.operation, choices, self._logic()))
        product = self._multiply(Stage(m, stage.wire("multiplier_valid", self.valid & multiplies)))
        m.d.comb += self.o.eq(Mux(stage.keep("multiplies", multiplies), product, value))
        return m

    def _does(self, *functions: Simd) -> Value:
        return among(self.operation, *functions)

    def _logic(self) -> Value:
        a, b, d = self.a, self.b, self.d
        values = (a & b, a | b, a ^ b, a & ~b, (a & d) | (b & ~d))
        return choose(
            self.operation, {(each,): value for each, value in zip(_LOGIC, values, strict=False)}, a
        )

    def _arithmetic(self, stage: Stage) -> Value:
        """One adder serves every size, as no carry passes top bits that are cleared. a − b is ~(~a + b)."""
        a, b = self.a, self.b
        tops = stage.wire("tops", by_size(self.size, lambda width: repeated(1 << width - 1, width, _WORD)))
        augend = stage.wire("augend", Mux(self._does(Simd.ADD), a, ~a))
        partial = stage.wire("partial", (augend & ~tops)[:-1] + (b & ~tops)[:-1])
        total = stage.wire("total", partial ^ ((augend ^ b) & tops))

        differs = stage.wire("differs", a ^ b)
        negative = Mux(self._does(Simd.MIN, Simd.MAX, Simd.LT), a, b)
        less = (differs & negative) | (~differs & partial)
        verdicts = Mux(self._does(Simd.EQ), ~self._smear(stage, "unequal", differs, up=True), less)
        holds = self._smear(stage, "holds", stage.wire("verdicts", verdicts & tops), up=False)
        takes_a = stage.wire("takes_a", Mux(self._does(Simd.MIN, Simd.MINU), holds, ~holds))
        choices = {(Simd.ADD,): total, (Simd.SUB,): ~total, (Simd.EQ, Simd.LT, Simd.LTU): holds}
        return choose(self.operation, choices, b ^ (differs & takes_a))

    def _smear(self, stage: Stage, name: str, value: Value, *, up: bool) -> Value:
        """ORs each element's bits up into its top bit, or copies a lone top bit down over the element."""
        within_bytes = [(distance, 1) for distance in (1, 2, 4)]
        across_bytes = [(width, self.size > size) for size, width in enumerate(WIDTHS[:-1])]
        for distance, wanted in within_bytes + across_bytes if up else across_bytes + within_bytes:
            source = value & _BYTE_TOPS if distance in WIDTHS else value
            moved = source[:-distance].shift_left(distance) if up else source[distance:]
            value = stage.wire(f"{name}{distance}", value | Mux(wanted, moved, 0))
        return value

    def _shift(self, stage: Stage) -> Value:
        left = stage.wire("left", self._does(Simd.SLL, Simd.SLLI))
        keeps_sign = stage.wire("keeps_sign", self._does(Simd.SRA, Simd.SRAI))
        greatest = stage.wire("greatest_amount", by_size(self.size, lambda width: width - 1))
        own = stage.wire("own_bits", by_size(self.size, lambda width: 2**width - 1))
        constant = stage.wire("constant", self._does(*_CONSTANT_SHIFTS))
        slots = {}
        for low, bits in _SLOTS.items():
            a, asked = self.a[low : low + bits], Mux(constant, self.amount, self.b[low : low + 8])
            amount = stage.wire(f"amount{low}", asked & greatest, (bits - 1).bit_length())
            sign = keeps_sign & pick(self.size, [a[min(width, bits) - 1] for width in WIDTHS])
            fill = stage.wire(f"fill{low}", Mux(sign, 2**bits - 1, 0))
            lowered = ((a ^ fill) & own[:bits]) >> amount ^ fill
            slots[low] = stage.wire(f"shifted{low}", Mux(left, (a << amount)[:bits], lowered))
        return by_size(self.size, lambda width: _gathered(slots, width))

    def _multiply(self, stage: Stage) -> Value:
        """A product's low bits need only the factors' low bits, so narrow elements need no masks.

        For one 64-bit element, the two 32-bit multipliers make the cross terms.
        """
        slots = {}
        for low, bits in _SLOTS.items():
            bits = min(bits, _HALF)
            a, b = self.a[low : low + bits], self.b[low : low + bits]
            if bits == _HALF:
                b = Mux(self.size.all(), elements(self.b, _HALF)[low == 0], b)
            slots[low] = stage.keep(f"product{low}", a * b, bits)
        bottom = stage.keep("bottom", self.a[:_HALF] * self.b[:_HALF])
        whole = Cat(bottom[:_HALF], (bottom[_HALF:] + slots[0] + slots[_HALF])[:_HALF])
        size = stage.keep("size", self.size)
        return by_size(size, lambda width: whole if width == _WORD else _gathered(slots, width))


class Integers(Part):
    """Eight 64-bit lanes."""

    FUNCTIONS = (*_ARITHMETIC, *_LOGIC, *_SHIFTS, Simd.MUL)
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operation = self.operation
        words = [elements(operand, _WORD) for operand in (self.a, self.b, self.d)]
        results = []
        for n, (a, b, d) in enumerate(zip(*words, strict=True)):
            lane = IntegerLane()
            m.submodules[f"lane{n}"] = shared(lane)
            m.d.comb += [lane.valid.eq(self.valid), lane.operation.eq(operation.function)]
            m.d.comb += [lane.size.eq(operation.size), lane.amount.eq(operation.scalar)]
            m.d.comb += [lane.a.eq(a), lane.b.eq(b), lane.d.eq(d)]
            results.append(lane.o)
        m.d.comb += self.result.eq(Cat(results))
        return m
