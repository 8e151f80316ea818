"""Masks and sizes of the elements in a register."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from ...common.sram.protocol import WORD_BYTES
from ...numeric.formats import FORMATS
from ..isa import VECTOR_BYTES
from .simd.elements import mux4

SIZES = range(4)
"""Elements have 1 << size bytes."""


def thermometer(count: Value, width: int) -> Value:
    """A thermometer code: `width` bits, of which the lowest `count` are set."""
    return ~(Const(-1, width).as_unsigned() << count)[:width]


def format_size(entry: data.View) -> Value:
    """The size of the elements that a format table `FORMAT_ENTRY` has in memory."""

    def has_bits(bits: int) -> Value:
        return entry.type.as_value().matches(*(code for code, spec in FORMATS.items() if spec.bits == bits))

    return Mux(has_bits(8), 0, Mux(has_bits(16), 1, 2))


def byte_mask(m: Module, elements: Value, size: Value) -> Signal:
    """Widens a mask with a bit for each element into one with a bit for each byte."""
    byte_enables = Signal(VECTOR_BYTES)
    with m.Switch(size):
        for n in SIZES:
            with m.Case(n):
                in_register = elements[: VECTOR_BYTES >> n]
                m.d.comb += byte_enables.eq(Cat(bit.replicate(1 << n) for bit in in_register))
    return byte_enables


def rotate_bytes_down(m: Module, value: Value, count: Value) -> Value:
    """A barrel rotator of radix 4, which is smaller and faster than one of radix 2."""
    for low in range(0, len(count), 2):
        rotated = Signal(len(value), name=f"rotated_{1 << low}")
        choices = [value.rotate_right(8 * digit << low) for digit in range(4)]
        m.d.comb += rotated.eq(Array(choices)[count[low : low + 2]])
        value = rotated
    return value


def broadcast_first(word: Value, size: Value) -> Value:
    """Fills a word with its first element. `word` is eight bytes, or a mask with a bit for each."""
    bits_per_byte = len(word) // WORD_BYTES
    return mux4(size, [word[: bits_per_byte << n].replicate(WORD_BYTES >> n) for n in SIZES])
