"""Turns a row of a face, in any format, into 32-bit words. It is all combinational."""

from amaranth import C, Cat, Module, Mux, Signal
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from .. import fp16
from ..tile_layout import (
    BF16,
    EXPONENT_BITS,
    LINE_BITS,
    MAGNITUDE_BITS,
    ROW_BITS,
    WORD,
    Element,
    Size,
)
from ..tiles import FACE, WORD_BITS, Cut

BYTE_BITS = MAGNITUDE_BITS + 1


class ByteDecoder(wiring.Component):
    """Widens an 8-bit integer, or normalises a block float's element by a leading-zero count and a shift."""

    i: Signal
    """A sign above a magnitude, unless it is a `UINT8`. A narrower block float is in the top bits."""
    element: enum.EnumView
    """`INT8` or `UINT8`. Any other is taken as `BLOCK`."""
    exponent: Signal
    """A block float's shared exponent: that of the magnitude's top bit."""
    o: Signal
    """The word. As on Tenstorrent's unpackers, a block float's -0 is -Inf, and its exponent wraps round."""

    def __init__(self) -> None:
        super().__init__(
            {"i": In(BYTE_BITS), "element": In(Element), "exponent": In(EXPONENT_BITS), "o": Out(WORD_BITS)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        magnitude = self.i[:-1]
        sign = self.i[-1]
        normal = Signal(BF16)
        m.d.comb += [normal.sign.eq(sign), normal.exponent.eq(sign.replicate(EXPONENT_BITS))]
        leading_zeros = Signal(range(MAGNITUDE_BITS))
        # A priority encoder: the highest 1 wins, and is shifted out to become the hidden bit.
        for bit in range(MAGNITUDE_BITS):
            with m.If(magnitude[bit]):
                m.d.comb += [
                    leading_zeros.eq(MAGNITUDE_BITS - 1 - bit),
                    normal.fraction.eq(magnitude << (len(normal.fraction) - bit)),
                ]
        with m.If(magnitude.any()):
            m.d.comb += normal.exponent.eq(self.exponent - leading_zeros)

        with m.If(self.element == Element.UINT8):
            m.d.comb += self.o.eq(self.i)
        with m.Elif(self.element == Element.INT8):
            m.d.comb += self.o.eq(Cat(magnitude, C(0, WORD_BITS - BYTE_BITS), sign))
        with m.Else():
            m.d.comb += WORD(self.o).top.eq(normal)
        return m


class HalfDecoder(wiring.Component):
    """Widens a 16-bit element."""

    i: Signal
    element: enum.EnumView
    """`FP16`, `UINT16` or `BF16`."""
    cut: enum.EnumView
    """With `Cut.BF16`, a `UINT16` goes in the top half, which is all that a 16-bit Dst keeps."""
    o: Signal
    """The word."""

    def __init__(self) -> None:
        super().__init__({"i": In(BF16.size), "element": In(Element), "cut": In(Cut), "o": Out(WORD_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        with m.If(self.element == Element.FP16):
            m.d.comb += self.o.eq(fp16.widen(self.i))
        with m.Elif((self.element == Element.UINT16) & (self.cut != Cut.BF16)):
            m.d.comb += self.o.eq(self.i)
        with m.Else():
            m.d.comb += WORD(self.o).top.eq(self.i)
        return m


class WordDecoder(wiring.Component):
    """Cuts a 32-bit element."""

    i: Signal
    cut: enum.EnumView
    o: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "cut": In(Cut), "o": Out(WORD_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        narrowed = Signal(fp16.FP16.size)
        m.d.comb += [narrowed.eq(fp16.narrow(self.i)), self.o.eq(self.i)]
        with m.Switch(self.cut):
            with m.Case(Cut.TF32):
                m.d.comb += fp16.TF32_WORD(self.o).rest.eq(0)
            with m.Case(Cut.BF16):
                m.d.comb += WORD(self.o).rest.eq(0)
            with m.Case(Cut.FP16):
                m.d.comb += self.o.eq(fp16.widen(narrowed))
        return m


class RowDecoder(wiring.Component):
    """Widens the 16 elements of row `number` of a group.

    A group lies within a line. So only row 0 can have 32-bit elements, and only rows 0 and 1 16-bit ones.
    """

    group: Signal
    """Rows of a face, from bit 0. An element of less than a byte has been padded below to one."""
    element: enum.EnumView
    size: enum.EnumView
    cut: enum.EnumView
    exponent: Signal
    """The row's shared exponent, for a block float."""
    broadcast_column: Signal
    """Fills `o` with the row's first element."""
    o: Signal
    """The row, as 16 words."""

    def __init__(self, *, number: int) -> None:
        self._first = number * FACE
        super().__init__(
            {
                "group": In(LINE_BITS),
                "element": In(Element),
                "size": In(Size),
                "cut": In(Cut),
                "exponent": In(EXPONENT_BITS),
                "broadcast_column": In(1),
                "o": Out(ROW_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decoded = Signal(ROW_BITS)
        m.d.comb += decoded.eq(Cat(self._decode_byte(m, lane) for lane in range(FACE)))
        for size, bits, decode in (
            (Size.BITS_16, 16, self._decode_half),
            (Size.BITS_32, 32, self._decode_word),
        ):
            if self._first * bits < LINE_BITS:
                words = Cat(decode(m, lane) for lane in range(FACE))
                with m.If(self.size == size):
                    m.d.comb += decoded.eq(words)
        m.d.comb += self.o.eq(Mux(self.broadcast_column, decoded[:WORD_BITS].replicate(FACE), decoded))
        return m

    def _decode_byte(self, m: Module, lane: int) -> Signal:
        decoder = ByteDecoder()
        m.submodules[f"byte_{lane}"] = shared(decoder)
        m.d.comb += [
            decoder.i.eq(self.group.word_select(self._first + lane, BYTE_BITS)),
            decoder.element.eq(self.element),
            decoder.exponent.eq(self.exponent),
        ]
        return decoder.o

    def _decode_half(self, m: Module, lane: int) -> Signal:
        decoder = HalfDecoder()
        m.submodules[f"half_{lane}"] = shared(decoder)
        m.d.comb += [
            decoder.i.eq(self.group.word_select(self._first + lane, BF16.size)),
            decoder.element.eq(self.element),
            decoder.cut.eq(self.cut),
        ]
        return decoder.o

    def _decode_word(self, m: Module, lane: int) -> Signal:
        decoder = WordDecoder()
        m.submodules[f"word_{lane}"] = shared(decoder)
        m.d.comb += [decoder.i.eq(self.group.word_select(lane, WORD_BITS)), decoder.cut.eq(self.cut)]
        return decoder.o
