"""The packer's arithmetic, from FP32 to TF32, BF16 and block floating point. It is all combinational.

Every rounding is to nearest, with ties away from zero. That needs only the first bit that is dropped, the
round bit, and no sticky bit.
"""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import greatest
from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, MAGNITUDE_BITS, WORD, Size
from ..tiles import FACE, WORD_BITS

TF32_DROPPED_BITS = 13
HEAT = 4
"""The exponents that are compared with each other at once."""


def _round(m: Module, word: Value, round_up: Value, result: Signal) -> None:
    """Drives `result` with the top bits of an FP32 word, rounded up in magnitude if `round_up`.

    As on Tenstorrent's packers, a subnormal or -0 becomes +0, and a NaN the infinity of its sign.
    """
    top = WORD(word).top
    magnitude = word[-len(result) : -1]
    with m.If(top.exponent.all()):
        m.d.comb += result[-EXPONENT_BITS - 1 :].eq(Cat(top.exponent, top.sign))
    with m.Elif(top.exponent.any()):
        # One adder over both fields lets the fraction carry into the exponent.
        m.d.comb += result.eq(Cat((magnitude + round_up)[: len(magnitude)], top.sign))


class Tf32Converter(wiring.Component):
    """Rounds an FP32 word to 10 bits of fraction."""

    i: Signal
    """FP32."""
    o: Signal
    """The top bits of the word. The rest are zero."""

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "o": Out(WORD_BITS - TF32_DROPPED_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        _round(m, self.i, self.i[TF32_DROPPED_BITS - 1], self.o)
        return m


class Bf16Converter(wiring.Component):
    """Rounds an FP32 word to BF16, or prepares it for a block float.

    For a block float it truncates instead. The 8 significant bits that are left hold the widest magnitude
    and its round bit, so nothing is lost that `Aligner` depends on.
    """

    i: Signal
    """FP32."""
    block: Signal
    """Truncates."""
    round_twice: Signal
    """With `block`: rounds to 7 significant bits, the first of a block float's two roundings."""
    o: Signal
    """BF16."""

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "block": In(1), "round_twice": In(1), "o": Out(BF16.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = WORD(self.i)
        round_up = Signal()
        m.d.comb += round_up.eq(Mux(self.block, self.round_twice & word.top.fraction[0], word.rest[-1]))
        _round(m, self.i, round_up, self.o)
        return m


class MaxExponent(wiring.Component):
    """Finds a row's shared exponent, by a tournament of two rounds."""

    i: Signal
    """A row of a face, in BF16."""
    o: Signal
    """The greatest of its exponent fields."""

    def __init__(self) -> None:
        super().__init__({"i": In(FACE * BF16.size), "o": Out(EXPONENT_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        candidates: list[Value] = [BF16(self.i.word_select(lane, BF16.size)).exponent for lane in range(FACE)]
        winners = [
            greatest(m, candidates[first : first + HEAT], name=f"heat_{first // HEAT}")
            for first in range(0, FACE, HEAT)
        ]
        m.d.comb += self.o.eq(greatest(m, winners, name="final"))
        return m


class Aligner(wiring.Component):
    """Makes a block float's element: shifts a significand right to its row's exponent, and rounds it."""

    i: Signal
    """BF16, from a `Bf16Converter` with `block`."""
    exponent: Signal
    """The row's shared exponent."""
    size: enum.EnumView
    """The element's `Size`."""
    o: Signal
    """A `Bfp8_b` element: a sign above a magnitude. A narrower element is its top bits."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(BF16.size),
                "exponent": In(EXPONENT_BITS),
                "size": In(Size),
                "o": Out(MAGNITUDE_BITS + 1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        number = BF16(self.i)
        hidden_bit = number.exponent.any()
        significand = Cat(number.fraction, hidden_bit)
        shift = Signal(EXPONENT_BITS)
        aligned = Signal(MAGNITUDE_BITS + 1)  # The magnitude, above its round bit.
        magnitude = Signal(MAGNITUDE_BITS)
        shift_bits = MAGNITUDE_BITS.bit_length()
        shifts_out = shift[shift_bits:].any()
        # The greatest magnitude saturates, as a carry cannot raise an exponent that the row shares.
        saturated = aligned.all().replicate(MAGNITUDE_BITS)
        m.d.comb += [
            shift.eq(self.exponent - number.exponent),
            aligned.eq(Mux(shifts_out, 0, significand >> shift[:shift_bits])),
            magnitude.eq((aligned[1:] + aligned[0]) | saturated),
        ]

        # A zero has no sign, and only the bits that this size keeps can make it nonzero.
        nonzero = Signal()
        with m.Switch(self.size):
            for size, bits in BLOCK_SIZES.items():
                with m.Case(size):
                    # The least that rounds up into those bits. So this need not wait for the rounding.
                    dropped_bits = len(aligned) - (bits - 1)
                    m.d.comb += nonzero.eq(aligned >= (1 << dropped_bits) - 1)
        m.d.comb += self.o.eq(Cat(magnitude, number.sign & nonzero))
        return m
