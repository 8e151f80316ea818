"""Adds a line that the packer is about to write to the line that L1 holds."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ..tile_layout import LINE_BITS, Element
from ..tiles import WORD_BITS
from .adders import FLOAT_REGISTERS, FloatAdder, IntegerAdder

ADDEND = data.StructLayout(
    {
        "data": LINE_BITS,
        "element": Element,
        "accumulate": 1,  # Otherwise `data` is written as it is.
        "upper_half": 1,  # The half of the line that is written, if the elements are bytes.
    }
)
ACCUMULATOR_STEPS = FLOAT_REGISTERS + 1
"""The most lines that it holds."""
_HALF_BITS = WORD_BITS // 2
_BYTE_BITS = 8


class Accumulator(wiring.Component):
    """Passes a line in the same cycle, a sum of integers after two, and a sum of floats after five.

    Each of those three paths takes a line a cycle. To keep their order, a line waits until the other two are
    empty. All stages stall together with `o`.
    """

    i: stream.Interface
    """Of `ADDEND`."""
    old: stream.Interface
    """The line from L1, for each `ADDEND` that accumulates."""
    o: stream.Interface
    """The lines to write."""
    idle: Signal
    """The pipelines are empty."""

    def __init__(self) -> None:
        line = stream.Signature(LINE_BITS)
        super().__init__({"i": In(stream.Signature(ADDEND)), "old": In(line), "o": Out(line), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        addend = self.i.payload
        advances = self.o.ready
        # A valid bit for each rank of registers. Both paths start in the same rank.
        floats = Signal(ACCUMULATOR_STEPS)
        integers = Signal(2)
        is_integer = addend.element.as_value().matches(Element.INT32, Element.INT8, Element.UINT8)
        may_add = self.old.valid & ~Mux(is_integer, floats.any(), integers.any())
        adds = self.old.ready
        m.d.comb += [
            self.idle.eq(~floats.any() & ~integers.any()),
            self.i.ready.eq(advances & Mux(addend.accumulate, may_add, self.idle)),
            adds.eq(self.i.valid & self.i.ready & addend.accumulate),
        ]
        with m.If(advances):
            m.d.sync += [
                floats.eq(Cat(adds & ~is_integer, floats)),
                integers.eq(Cat(adds & is_integer, integers)),
            ]

        s0 = Stage(m, adds, 0)
        s1_new = ADDEND(s0.register("new", addend.as_value()))
        s1_old = s0.register("old", self.old.payload)
        s1 = Stage(m, integers[0] & advances)
        integer_sum = s1.register("integer_sum", _add_integers(s1, s1_old, s1_new))
        float_sum = _add_floats(m, s1_old, s1_new, load=Mux(advances, floats, 0))
        m.d.comb += [
            self.o.valid.eq(floats[-1] | integers[-1] | (self.i.valid & ~addend.accumulate & self.idle)),
            self.o.payload.eq(Mux(floats[-1], float_sum, Mux(integers[-1], integer_sum, addend.data))),
        ]
        return m


def _add_floats(m: Module, old: Value, new: data.View, *, load: Value) -> Value:
    """Each word has an adder for all of it or for its top half, and a smaller one for its low half."""
    words = []
    for lane in range(LINE_BITS // WORD_BITS):
        wide = FloatAdder(bits=WORD_BITS)
        low = FloatAdder(bits=_HALF_BITS)
        for name, adder in {"wide": wide, "low": low}.items():
            m.submodules[f"{name}_adder_{lane}"] = shared(adder)
            m.d.comb += [
                adder.old.eq(old.word_select(lane, WORD_BITS)),
                adder.addend.eq(new.data.word_select(lane, WORD_BITS)),
                adder.element.eq(new.element),
                adder.load.eq(load),
            ]
        words.append(wide.o | low.o)
    return Cat(words)


def _add_integers(s1: Stage, old: Value, new: data.View) -> Value:
    """A beat of bytes is half a line. It comes in both halves, and so does its sum."""
    m = s1.m

    def add_lanes(name: str, old: Value, bits: int) -> list[IntegerAdder]:
        adders = [IntegerAdder(bits=bits) for _ in range(len(old) // bits)]
        for lane, adder in enumerate(adders):
            m.submodules[f"{name}_adder_{lane}"] = shared(adder)
            m.d.comb += [
                adder.old.eq(old.word_select(lane, bits)),
                adder.addend.eq(new.data.word_select(lane, bits)),
            ]
        return adders

    word_adders = add_lanes("word", old, WORD_BITS)
    byte_adders = add_lanes(
        "byte", s1.wire("old_half", old.word_select(new.upper_half, LINE_BITS // 2)), _BYTE_BITS
    )
    m.d.comb += [adder.is_unsigned.eq(new.element == Element.UINT8) for adder in byte_adders]
    words, half_line = (Cat(adder.o for adder in adders) for adders in (word_adders, byte_adders))
    return Mux(new.element == Element.INT32, words, half_line.replicate(2))
