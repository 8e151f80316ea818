"""Turns a row of a face, in any format, into 32-bit words."""

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ..tile_layout import (
    BF16,
    BLOCK_SIZES,
    EXPONENT_BITS,
    LINE_BITS,
    MAGNITUDE_BITS,
    POSITION_BITS,
    ROW_BITS,
    WORD,
    Size,
)
from ..tiles import FACE, WORD_BITS, Part


class Normaliser(wiring.Component):
    """Converts a block float's element to BF16, by a leading-zero count and a left shift. Combinational."""

    sign: Signal
    """The element's sign."""
    magnitude: Signal
    """The element's magnitude, with a narrow one in the top bits."""
    exponent: Signal
    """The shared exponent: that of the magnitude's top bit."""
    scale_down: Signal
    """For `Part.REST`: multiplies the value by 2^-8, and makes it a signed zero below 2^-126."""
    o: Signal
    """BF16. As on Tenstorrent's unpackers, a block float's -0 is -Inf, and its exponent wraps round."""

    def __init__(self) -> None:
        super().__init__(
            {
                "sign": In(1),
                "magnitude": In(MAGNITUDE_BITS),
                "exponent": In(EXPONENT_BITS),
                "scale_down": In(1),
                "o": Out(BF16.size),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        leading_zeros = Signal(range(MAGNITUDE_BITS))
        fraction = Signal(BF16["fraction"].width)
        # A priority encoder: the highest 1 wins, and is shifted out to become the hidden bit.
        for bit in range(MAGNITUDE_BITS):
            with m.If(self.magnitude[bit]):
                m.d.comb += [
                    leading_zeros.eq(MAGNITUDE_BITS - 1 - bit),
                    fraction.eq(self.magnitude << (len(fraction) - bit)),
                ]
        # The count has three bits, so the bit above it adds 8 with no adder.
        exponent_drop = Cat(leading_zeros, self.scale_down)
        underflows = self.scale_down & (self.exponent <= exponent_drop)
        result = BF16(self.o)
        m.d.comb += result.sign.eq(self.sign)
        with m.If(self.magnitude == 0):
            m.d.comb += result.exponent.eq((self.sign & ~self.scale_down).replicate(EXPONENT_BITS))
        with m.Elif(~underflows):
            m.d.comb += [result.exponent.eq(self.exponent - exponent_drop), result.fraction.eq(fraction)]
        return m


class RowDecoder(wiring.Component):
    """Picks one row of a face out of a line, and widens its 16 elements to words. Combinational.

    A 32-bit row fills a line, so only the first of a beat's two decoders is built `with_32_bit`.
    """

    line: Signal
    """A line of L1."""
    position: Signal
    """Where the row starts in `line`, in words."""
    size: enum.EnumView
    """The `Size` of an element."""
    exponent: Signal
    """The row's shared exponent, for a block float."""
    part: enum.EnumView
    """The `Part` of each 32-bit element to give. It exists only `with_32_bit`."""
    broadcast_column: Signal
    """Fills `o` with the row's first element."""
    o: Signal
    """The row, as 16 words."""

    def __init__(self, *, with_32_bit: bool) -> None:
        self._with_32_bit = with_32_bit
        super().__init__(
            {
                "line": In(LINE_BITS),
                "position": In(POSITION_BITS),
                "size": In(Size),
                "exponent": In(EXPONENT_BITS),
                **({"part": In(Part)} if with_32_bit else {}),
                "broadcast_column": In(1),
                "o": Out(ROW_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rows = self._select_rows(m)
        normalisers = [self._add_normaliser(m, rows, lane) for lane in range(FACE)]
        # The block floats are the default, which the other sizes override.
        decoded = Signal(ROW_BITS)
        m.d.comb += decoded.eq(_to_fp32([normaliser.o for normaliser in normalisers]))
        with m.If(self.size == Size.BITS_16):
            elements = [rows[BF16.size].word_select(lane, BF16.size) for lane in range(FACE)]
            m.d.comb += decoded.eq(_to_fp32(elements))
        if self._with_32_bit:
            self._decode_32_bit(m, normalisers, decoded)
        m.d.comb += self.o.eq(Mux(self.broadcast_column, decoded[:WORD_BITS].replicate(FACE), decoded))
        return m

    def _select_rows(self, m: Module) -> dict[int, Value]:
        """The row at `position`, for each width of element.

        One multiplexer tree serves them all: each level halves the one before, by a bit of `position`.
        """
        bits = WORD_BITS
        rows = {bits: Value.cast(self.line)}
        for takes_upper in reversed(list(self.position)):
            wider = rows[bits]
            bits //= 2
            row = Signal(FACE * bits, name=f"row_of_{bits}_bits")
            m.d.comb += row.eq(Mux(takes_upper, wider[len(row) :], wider[: len(row)]))
            rows[bits] = row
        return rows

    def _add_normaliser(self, m: Module, rows: dict[int, Value], lane: int) -> Normaliser:
        """Gives it the lane's element, padded below to the 8 bits of `Bfp8_b`."""
        normaliser = Normaliser()
        m.submodules[f"normaliser_{lane}"] = shared(normaliser)
        m.d.comb += normaliser.exponent.eq(self.exponent)
        with m.Switch(self.size):
            for size, bits in BLOCK_SIZES.items():
                with m.Case(size):
                    element = rows[bits].word_select(lane, bits) << (MAGNITUDE_BITS + 1 - bits)
                    m.d.comb += Cat(normaliser.magnitude, normaliser.sign).eq(element)
        return normaliser

    def _decode_32_bit(self, m: Module, normalisers: list[Normaliser], decoded: Signal) -> None:
        """Gives each word's `part`. REST is a block float of one element, so it borrows the normalisers."""
        words = [WORD(self.line.word_select(lane, WORD_BITS)) for lane in range(FACE)]
        with m.If(self.size == Size.BITS_32):
            for word, normaliser in zip(words, normalisers, strict=True):
                not_normal = word.top.exponent.all() | (word.top.exponent == 0)
                m.d.comb += [
                    normaliser.sign.eq(word.top.sign & ~not_normal),
                    normaliser.magnitude.eq(word.rest[-MAGNITUDE_BITS:]),
                    normaliser.exponent.eq(Mux(not_normal, 0, word.top.exponent)),
                    normaliser.scale_down.eq(1),
                ]
            with m.If(self.part == Part.FINITE):
                m.d.comb += decoded.eq(Cat(Mux(word.top.exponent.all(), 0, word) for word in words))
            with m.Elif(self.part != Part.REST):
                m.d.comb += decoded.eq(self.line)


def _to_fp32(elements: list[Value]) -> Value:
    """Widens each BF16 by putting zeros below it."""
    return Cat(Cat(C(0, WORD_BITS - BF16.size), element) for element in elements)
