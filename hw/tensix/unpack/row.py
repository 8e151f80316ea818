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
    """Gives as BF16 the value of a block float's element or, if `lowered`, 2^-8 of it."""

    sign: Signal
    magnitude: Signal
    exponent: Signal
    lowered: Signal
    o: Signal

    def __init__(self) -> None:
        element = {"sign": In(1), "magnitude": In(MAGNITUDE_BITS), "exponent": In(EXPONENT_BITS)}
        super().__init__({**element, "lowered": In(1), "o": Out(BF16.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        zeros = Signal(range(MAGNITUDE_BITS))
        fraction = Signal(BF16["fraction"].width)
        for bit in range(MAGNITUDE_BITS):
            with m.If(self.magnitude[bit]):
                m.d.comb += [
                    zeros.eq(MAGNITUDE_BITS - 1 - bit),
                    fraction.eq(self.magnitude << (len(fraction) - bit)),
                ]
        drop = Cat(zeros, self.lowered)
        infinite = self.exponent.all() & self.magnitude[-1]
        result = BF16(self.o)
        m.d.comb += result.sign.eq(self.sign)
        with m.If(self.magnitude.any() & (self.exponent > drop)):
            m.d.comb += [
                result.exponent.eq(self.exponent - drop),
                result.fraction.eq(Mux(infinite, 0, fraction)),
            ]
        return m


class RowDecoder(wiring.Component):
    """Decodes the row that starts `position` words into `line`. It has no registers.

    A 32-bit row fills a line, so only the first decoder of a beat's two needs to know such `words`.
    """

    line: Signal
    position: Signal
    size: enum.EnumView
    exponent: Signal
    part: enum.EnumView
    first_column: Signal
    o: Signal

    def __init__(self, *, words: bool) -> None:
        self._words = words
        super().__init__(
            {
                "line": In(LINE_BITS),
                "position": In(POSITION_BITS),
                "size": In(Size),
                "exponent": In(EXPONENT_BITS),
                **({"part": In(Part)} if words else {}),
                "first_column": In(1),
                "o": Out(ROW_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rows = self._narrow(m)
        decoded = Signal(ROW_BITS)
        normalisers = [self._normaliser(m, rows, lane) for lane in range(FACE)]
        m.d.comb += decoded.eq(_widen([normaliser.o for normaliser in normalisers]))
        with m.If(self.size == Size.BITS_16):
            halves = [rows[BF16.size].word_select(lane, BF16.size) for lane in range(FACE)]
            m.d.comb += decoded.eq(_widen(halves))
        if self._words:
            self._split(m, normalisers, decoded)
        m.d.comb += self.o.eq(Mux(self.first_column, decoded[:WORD_BITS].replicate(FACE), decoded))
        return m

    def _narrow(self, m: Module) -> dict[int, Value]:
        """The row for each width of element. Each is half of the one before."""
        bits, rows = WORD_BITS, {WORD_BITS: Value.cast(self.line)}
        for upper in reversed(list(self.position)):
            wider, bits = rows[bits], bits // 2
            rows[bits] = row = Signal(FACE * bits, name=f"row_of_{bits}_bits")
            m.d.comb += row.eq(Mux(upper, wider[len(row) :], wider[: len(row)]))
        return rows

    def _normaliser(self, m: Module, rows: dict[int, Value], lane: int) -> Normaliser:
        normaliser = Normaliser()
        m.submodules[f"normaliser_{lane}"] = shared(normaliser)
        m.d.comb += normaliser.exponent.eq(self.exponent)
        with m.Switch(self.size):
            for size, bits in BLOCK_SIZES.items():
                with m.Case(size):
                    element = rows[bits].word_select(lane, bits) << (MAGNITUDE_BITS + 1 - bits)
                    m.d.comb += Cat(normaliser.magnitude, normaliser.sign).eq(element)
        return normaliser

    def _split(self, m: Module, normalisers: list[Normaliser], decoded: Signal) -> None:
        """The rest of a word is a block float of one element, so it borrows the lane's normaliser."""
        words = [WORD(self.line.word_select(lane, WORD_BITS)) for lane in range(FACE)]
        with m.If(self.size == Size.BITS_32):
            for word, normaliser in zip(words, normalisers, strict=True):
                special = word.top.exponent.all() | (word.top.exponent == 0)
                m.d.comb += [
                    normaliser.sign.eq(word.top.sign & ~special),
                    normaliser.magnitude.eq(word.rest[-MAGNITUDE_BITS:]),
                    normaliser.exponent.eq(Mux(special, 0, word.top.exponent)),
                    normaliser.lowered.eq(1),
                ]
            with m.If(self.part == Part.FINITE):
                m.d.comb += decoded.eq(Cat(Mux(word.top.exponent.all(), 0, word) for word in words))
            with m.Elif(self.part != Part.REST):
                m.d.comb += decoded.eq(self.line)


def _widen(halves: list[Value]) -> Value:
    return Cat(Cat(C(0, WORD_BITS - BF16.size), half) for half in halves)
