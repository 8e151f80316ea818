"""Masks and sizes of the elements in a register."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from ...numeric.formats import FORMATS
from ..isa import VECTOR_BYTES
from .simd.elements import pick

SIZES = range(4)
"""Elements have 1 << size bytes."""


def below(count: Value, width: int) -> Value:
    """`width` bits, of which the lowest `count` are set."""
    return ~(Const(-1, width).as_unsigned() << count)[:width]


def size_of(entry: data.View) -> Value:
    """The size of a format's codes."""
    narrow = {bits: [code for code, spec in FORMATS.items() if spec.bits == bits] for bits in (8, 16)}
    code = entry.type.as_value()
    return Mux(code.matches(*narrow[8]), 0, Mux(code.matches(*narrow[16]), 1, 2))


def byte_mask(m: Module, elements: Value, size: Value) -> Signal:
    """A bit for each byte, from one for each element."""
    selected = Signal(VECTOR_BYTES)
    with m.Switch(size):
        for n in SIZES:
            with m.Case(n):
                m.d.comb += selected.eq(Cat(bit.replicate(1 << n) for bit in elements[: VECTOR_BYTES >> n]))
    return selected


def repeat_first(word: Value, size: Value) -> Value:
    """The first element of eight bytes, or of eight bits that stand for them, repeated to fill them."""
    unit = len(word) // 8
    return pick(size, [word[: unit << n].replicate(8 >> n) for n in SIZES])
