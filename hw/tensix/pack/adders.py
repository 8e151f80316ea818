"""The adders that accumulate into L1 as Blackhole's do. docs/blocks/tensix_pack.md has their rules."""

from typing import NamedTuple

from amaranth import C, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.stage import Stage
from ...numeric.fp32.fields import leading_zeros, normalise, rounds_up
from ..fp16 import FP16
from ..tile_layout import BF16, EXPONENT_BITS, Element
from ..tiles import WORD_BITS

FLOAT_REGISTERS = 4
"""A `FloatAdder`'s latency."""
_GUARD_BITS = 3
"""Below a significand: the guard, round and sticky bits."""
_FLOATS = {
    Element.FP32: data.StructLayout({"fraction": 23, "exponent": EXPONENT_BITS, "sign": 1}),
    Element.BF16: BF16,
    Element.FP16: FP16,
}
_CONTROL = data.StructLayout(
    {
        "element": Element,
        "sign": 1,  # Of the greater operand, or of an infinite result.
        "subtracts": 1,
        "exponent": EXPONENT_BITS,  # Of the greater operand.
        "infinite": 1,  # An operand has the exponent field 255.
        "nan": 1,
    }
)
"""What goes down the pipeline beside the significands."""


class _Operand(NamedTuple):
    sign: Value
    exponent: Value
    fraction: Value

    @property
    def significand(self) -> Value:
        """A subnormal counts as zero."""
        return Mux(self.exponent.any(), Cat(self.fraction, 1), 0)

    @property
    def infinite(self) -> Value:
        return self.exponent.all() & ~self.fraction.any()

    @property
    def nan(self) -> Value:
        return self.exponent.all() & self.fraction.any()


class FloatAdder(wiring.Component):
    """A single-path adder of five stages: swap, align, add, normalise, and round to nearest even.

    It adds every kind of float that fits in its `bits`, 16 or 32. A 16-bit one is in the top bits of each
    port. For any other `element`, `o` is zero.
    """

    old: Signal
    """From L1."""
    addend: Signal
    """From the encoder, which makes no BF16 that is a NaN."""
    element: enum.EnumView
    load: Signal
    """An enable for each rank of registers."""
    o: Signal
    """The sum, from logic behind the last rank."""

    def __init__(self, *, bits: int) -> None:
        self._bits = bits
        super().__init__(
            {
                "old": In(bits),
                "addend": In(bits),
                "element": In(Element),
                "load": In(FLOAT_REGISTERS),
                "o": Out(bits),
            }
        )

    @property
    def _floats(self) -> dict[Element, data.StructLayout]:
        return {element: layout for element, layout in _FLOATS.items() if layout.size <= self._bits}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s1, s2, s3, s4 = (Stage(m, load, number) for number, load in enumerate(self.load, start=1))
        control, greater, lesser, distance = self._swap(s1)

        # Stage 2: every bit that is shifted out goes into the sticky bit.
        extended = lesser.shift_left(_GUARD_BITS)
        shift_bits = (len(extended) - 1).bit_length()
        shift = s2.wire("shift", distance[:shift_bits] | distance[shift_bits:].any().replicate(shift_bits))
        lost = s2.wire("lost", extended & ~(C(-1, len(extended)) << shift), len(extended))
        aligned = s2.register("aligned", extended >> shift | lost.any())
        greater = s2.register("greater", greater).shift_left(_GUARD_BITS)
        control = _CONTROL(s2.register("control", control.as_value()))

        # Stage 3: the difference cannot be negative, so an inversion and a carry in make it.
        width = len(greater) + 1
        addend = Cat(aligned, C(0, 1)) ^ control.subtracts.replicate(width)
        total = s3.register("total", greater + addend + control.subtracts, width)
        control = _CONTROL(s3.register("control", control.as_value()))

        # Stage 4. The top bit of `total` is a carry, which is worth twice the greater operand's leading one.
        count = leading_zeros(s4, total)
        normal = s4.register("normal", normalise(s4, total, count))
        exponent = Signal(signed(EXPONENT_BITS + 1), name="s5_exponent", reset_less=True)
        s4.load(exponent, control.exponent + 1 - Cat(count))
        control = _CONTROL(s4.register("control", control.as_value()))

        with m.Switch(control.element):
            for element, layout in self._floats.items():
                with m.Case(element):
                    self._round(m, element, layout(self.o[-layout.size :]), control, normal, exponent)
        return m

    def _unpack(self, s1: Stage, name: str, word: Signal) -> _Operand:
        """A short fraction is padded below. FP16's exponent keeps its own bias, and so is never 255."""
        m = s1.m
        exponent = Signal(EXPONENT_BITS, name=f"s1_{name}_exponent")
        fraction = Signal(
            max(each["fraction"].width for each in self._floats.values()), name=f"s1_{name}_fraction"
        )
        with m.Switch(self.element):
            for element, layout in self._floats.items():
                with m.Case(element):
                    number = layout(word[-layout.size :])
                    m.d.comb += [
                        exponent.eq(number.exponent),
                        fraction[-len(number.fraction) :].eq(number.fraction),
                    ]
        return _Operand(word[-1], exponent, fraction)

    def _swap(self, s1: Stage) -> tuple[data.View, Value, Value, Value]:
        """Stage 1. Registers the control, the greater and lesser significands, and their distance."""
        old = self._unpack(s1, "old", self.old)
        new = self._unpack(s1, "new", self.addend)
        # Magnitudes are in the order of their bits. What lies below a 16-bit element can only break a tie.
        swaps = s1.wire("swaps", self.addend[:-1] > self.old[:-1])
        subtracts = old.sign ^ new.sign
        # A BF16 has NaNs only as results: one in L1 acts as an infinity, which a real infinity overrules.
        takes_nans = self.element == Element.FP32
        control = Signal(_CONTROL, name="s1_control")
        s1.m.d.comb += [
            control.element.eq(self.element),
            control.sign.eq(Mux(swaps | new.exponent.all(), new.sign, old.sign)),
            control.subtracts.eq(subtracts),
            control.exponent.eq(Mux(swaps, new.exponent, old.exponent)),
            control.infinite.eq(old.exponent.all() | new.exponent.all()),
            control.nan.eq((old.infinite & new.infinite & subtracts) | (takes_nans & (old.nan | new.nan))),
        ]
        distance = Mux(swaps, new.exponent - old.exponent, old.exponent - new.exponent)
        return (
            _CONTROL(s1.register("control", control.as_value())),
            s1.register("greater", Mux(swaps, new.significand, old.significand)),
            s1.register("lesser", Mux(swaps, old.significand, new.significand)),
            s1.register("distance", distance, EXPONENT_BITS),
        )

    @staticmethod
    def _round(
        m: Module, element: Element, result: data.View, control: data.View, normal: Value, exponent: Value
    ) -> None:
        """Stage 5. Drives `result`, whose fields start as zeros."""
        dropped = len(normal) - 1 - len(result.fraction)
        fraction = normal[dropped:-1]
        up = rounds_up(fraction[0], normal[dropped - 1], normal[: dropped - 1].any())
        field = exponent[: len(result.exponent)]
        magnitude = Cat(result.fraction, result.exponent)
        is_zero = ~normal[-1]
        m.d.comb += result.sign.eq(control.sign & ~(is_zero & control.subtracts))
        if element is Element.FP16:
            # Blackhole's FP16 also saturates below 2^-15, and when two of the top two binades cancel.
            out_of_range = exponent[len(field) :].any() | Cat(fraction, field).all()
            with m.If(Mux(is_zero, control.exponent[1 : len(field)].all(), out_of_range)):
                m.d.comb += magnitude.eq(-1)
            with m.Elif(~is_zero & field.any()):
                m.d.comb += magnitude.eq(Cat(fraction, field) + up)
            return
        with m.If(control.nan):
            m.d.comb += [result.sign.eq(0), result.exponent.eq(-1), result.fraction[-1].eq(1)]
        with m.Elif(control.infinite):
            m.d.comb += [result.sign.eq(control.sign), result.exponent.eq(-1)]
        # A sum that is too small is exact, so it does not matter that it is flushed before it is rounded.
        with m.Elif(~is_zero & (exponent > 0)):
            m.d.comb += magnitude.eq(
                Mux(field.all(), field.shift_left(len(fraction)), Cat(fraction, field) + up)
            )


class IntegerAdder(wiring.Component):
    """Adds two sign-magnitude integers of `bits` bits, and saturates. Combinational.

    As on Blackhole, an operand with the greatest magnitude acts as an infinity: it is the result.
    """

    old: Signal
    addend: Signal
    is_unsigned: Signal
    """The operands have no sign. Only a byte can be so, and a wider adder lacks this port."""
    o: Signal

    def __init__(self, *, bits: int) -> None:
        self._has_unsigned = bits < WORD_BITS
        unsigned = {"is_unsigned": In(1)} if self._has_unsigned else {}
        super().__init__({"old": In(bits), "addend": In(bits), **unsigned, "o": Out(bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        old, old_sign = self.old[:-1], self.old[-1]
        new, new_sign = self.addend[:-1], self.addend[-1]
        total = Signal(len(self.o))
        m.d.comb += total.eq(old + new)
        with m.If(new.all()):
            m.d.comb += self.o.eq(self.addend)
        with m.Elif(old.all()):
            m.d.comb += self.o.eq(self.old)
        with m.Elif(old_sign == new_sign):
            m.d.comb += self.o.eq(Cat(_saturated(total), old_sign & (old | new).any()))
        with m.Elif(old > new):
            m.d.comb += self.o.eq(Cat((old - new)[: len(old)], old_sign))
        with m.Else():
            m.d.comb += self.o.eq(Cat((new - old)[: len(old)], new_sign & (old != new)))
        if self._has_unsigned:
            with m.If(self.is_unsigned):
                m.d.comb += self.o.eq(
                    _saturated(Cat(total[:-1], old_sign + new_sign + total[-1])[: len(total) + 1])
                )
        return m


def _saturated(total: Value) -> Value:
    """A sum without its carry, or all ones if it has one."""
    return total[:-1] | total[-1].replicate(len(total) - 1)
