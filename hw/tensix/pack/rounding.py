"""The packer's arithmetic. Nothing here has registers."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, MAGNITUDE_BITS, WORD, Size
from ..tiles import FACE, WORD_BITS

NAN = 0x7FC0
GREATEST = 0x7F7F


class Shortener(wiring.Component):
    """Makes a word BF16: rounded or, for a `block` float, cut short and finite.

    Rounding ties away needs no sticky bit, so the cut loses nothing that a block float depends on. With
    `twice` it is a rounding to 7 significant bits.
    """

    i: Signal
    block: Signal
    twice: Signal
    o: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(WORD_BITS), "block": In(1), "twice": In(1), "o": Out(BF16.size)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = WORD(self.i)
        top = word.top
        up = Signal()
        special = top.exponent.all()
        # An element whose exponent is 254 sets its row's, so the second rounding does the first's work.
        m.d.comb += up.eq(
            Mux(self.block, self.twice & top.fraction[0] & ~top.exponent[1:].all(), word.rest[-1])
        )
        with m.If(self.block & special):
            m.d.comb += [self.o.eq(GREATEST), BF16(self.o).sign.eq(top.sign)]
        with m.Elif(self.block & (top.exponent == 0)):
            m.d.comb += self.o.eq(0)
        with m.Elif(special & Cat(word.rest, top.fraction).any()):
            m.d.comb += self.o.eq(NAN)
        with m.Else():
            m.d.comb += [self.o.eq(Cat(top.fraction, top.exponent) + up), BF16(self.o).sign.eq(top.sign)]
        return m


class GreatestExponent(wiring.Component):
    """Of a row of BF16."""

    i: Signal
    o: Signal

    def __init__(self) -> None:
        super().__init__({"i": In(FACE * BF16.size), "o": Out(EXPONENT_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        left: list[Value] = [BF16(self.i.word_select(lane, BF16.size)).exponent for lane in range(FACE)]
        for match in range(FACE - 1):
            a, b, *left = left
            winner = Signal(EXPONENT_BITS, name=f"winner_{match}")
            m.d.comb += winner.eq(Mux(a > b, a, b))
            left.append(winner)
        m.d.comb += self.o.eq(left[0])
        return m


class Aligner(wiring.Component):
    """Rounds what a `Shortener` gave to an element under its row's `exponent`, in the top bits of `o`."""

    i: Signal
    exponent: Signal
    size: enum.EnumView
    o: Signal

    def __init__(self) -> None:
        inputs = {"i": In(BF16.size), "exponent": In(EXPONENT_BITS), "size": In(Size)}
        super().__init__({**inputs, "o": Out(MAGNITUDE_BITS + 1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        number = BF16(self.i)
        distance = Signal(EXPONENT_BITS)
        halves = Signal(MAGNITUDE_BITS + 1)
        magnitude = Signal(MAGNITUDE_BITS)
        near = MAGNITUDE_BITS.bit_length()
        significand = Cat(number.fraction, number.exponent.any())
        m.d.comb += [
            distance.eq(self.exponent - number.exponent),
            halves.eq(Mux(distance[near:].any(), 0, significand >> distance[:near])),
            magnitude.eq(halves[1:] + (halves[0] & ~halves.all())),
        ]
        nonzero = Signal()
        with m.Switch(self.size):
            for size, bits in BLOCK_SIZES.items():
                with m.Case(size):
                    m.d.comb += nonzero.eq(magnitude[1 - bits :].any())
        m.d.comb += self.o.eq(Cat(magnitude, number.sign & nonzero))
        return m
