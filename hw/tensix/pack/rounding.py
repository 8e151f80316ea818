"""The packer's arithmetic, from a word to an element of any format. It is all combinational.

Every rounding is to nearest, with ties away from zero. That needs only the first bit that is dropped, the
round bit, and no sticky bit.
"""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import greatest
from .. import fp16
from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, MAGNITUDE_BITS, WORD, Element, Size
from ..tiles import FACE, THRESHOLD_BITS, THRESHOLD_SHIFT, WORD_BITS, Relu

HEAT = 4
"""The exponents that are compared with each other at once."""
_FP32 = data.StructLayout({"fraction": WORD_BITS - EXPONENT_BITS - 1, "exponent": EXPONENT_BITS, "sign": 1})


class Precision(enum.Enum, shape=3):
    """What a word is first rounded to. Tenstorrent calls that the early format conversion."""

    RAW = 0
    """The word is not changed."""
    FP32 = 1
    """It loses no fraction, but is otherwise treated as if it were rounded."""
    TF32 = 2
    BF16 = 3
    E8M6 = 4
    """The first of a block float's two roundings."""


_DROPPED_BITS = {Precision.TF32: 13, Precision.BF16: 16, Precision.E8M6: 17}


class Rounder(wiring.Component):
    """Rounds a word. As on Tenstorrent's packers, a subnormal or -0 becomes +0, and a NaN an infinity."""

    i: Signal
    precision: enum.EnumView
    kept: Signal
    """Otherwise `o` is zero."""
    o: Signal
    """A word, with zeros for the bits that were dropped."""

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "precision": In(Precision), "kept": In(1), "o": Out(WORD_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        number = _FP32(self.i)
        magnitude = self.i[:-1]
        half = Signal.like(magnitude)
        dropped = Signal.like(magnitude)
        with m.Switch(self.precision):
            for precision, bits in _DROPPED_BITS.items():
                with m.Case(precision):
                    m.d.comb += [half.eq(1 << bits - 1), dropped.eq((1 << bits) - 1)]
        # One adder over both fields lets the fraction carry into the exponent.
        rounded = Signal.like(magnitude)
        m.d.comb += rounded.eq((magnitude + half) & ~dropped)
        # These two flush only after they have rounded, so the greatest subnormals become the least normal.
        flushes_late = self.precision.as_value().matches(Precision.BF16, Precision.E8M6)
        becomes_normal = flushes_late & rounded[-EXPONENT_BITS]

        result = Signal(_FP32)
        with m.If(self.precision == Precision.RAW):
            m.d.comb += result.eq(self.i)
        with m.Elif(number.exponent.all()):
            m.d.comb += [result.exponent.eq(number.exponent), result.sign.eq(number.sign)]
        with m.Elif(number.exponent.any() | becomes_normal):
            m.d.comb += result.eq(Cat(rounded, number.sign))
        m.d.comb += self.o.eq(Mux(self.kept, result, 0))
        return m


class Rectifier(wiring.Component):
    """The ReLU. Floats of one sign are in the same order as their bits, so it compares integers."""

    i: Signal
    """A word, from a `Rounder`."""
    relu: enum.EnumView
    threshold: Signal
    unrounded: Signal
    """`i` has all of its fraction. As on Blackhole, a clamp then compares only the top 16 bits."""
    o: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(WORD_BITS),
                "relu": In(Relu),
                "threshold": In(THRESHOLD_BITS),
                "unrounded": In(1),
                "o": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = WORD(self.i)
        clamps = self.relu == Relu.MAX_THRESHOLD
        threshold = Cat(C(0, THRESHOLD_SHIFT), self.threshold)
        compared = Cat(Mux(clamps & self.unrounded, 0, word.rest), word.top.fraction, word.top.exponent)
        exceeds = Signal()
        m.d.comb += exceeds.eq(compared > threshold)
        with m.If(
            (word.top.sign & (self.relu != Relu.NONE)) | ((self.relu == Relu.MIN_THRESHOLD) & ~exceeds)
        ):
            m.d.comb += self.o.eq(0)
        with m.Else():
            m.d.comb += self.o.eq(Mux(clamps & exceeds, threshold, self.i))
        return m


class Narrower(wiring.Component):
    """Makes a word's 16-bit element, or an 8-bit one in the low bits. A block float starts as a BF16."""

    i: Signal
    element: enum.EnumView
    o: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "element": In(Element), "o": Out(BF16.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = WORD(self.i)
        sign = word.top.sign
        with m.If(self.element == Element.FP16):
            m.d.comb += self.o.eq(fp16.narrow(self.i))
        with m.Elif(self.element == Element.INT8):
            m.d.comb += self.o.eq(Cat(_saturate(self.i[:-1], MAGNITUDE_BITS), sign))
        with m.Elif(self.element == Element.UINT8):
            m.d.comb += self.o.eq(Mux(sign, 0, _saturate(self.i[:-1], MAGNITUDE_BITS + 1)))
        with m.Else():
            m.d.comb += self.o.eq(word.top)
        return m


def _saturate(magnitude: Value, bits: int) -> Value:
    return magnitude[:bits] | magnitude[bits:].any().replicate(bits)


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
    """BF16. Its 8 significant bits hold the widest magnitude and its round bit. It is not a subnormal."""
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
