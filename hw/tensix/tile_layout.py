"""Where each row of a tile's faces lies in L1, for the unpacker and the packer."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..config import LINE_BYTES
from .tiles import FACE, STRIDE_BITS, WORD_BITS, DataFormat
from .torus.packet import L1_ADDRESS_BITS

LINE_BITS = 8 * LINE_BYTES
OFFSET_BITS = exact_log2(LINE_BYTES)
LINE_NUMBER_BITS = L1_ADDRESS_BITS - OFFSET_BITS + 2
"""Wide enough that a tile which runs off the end of L1 is refused, and does not wrap round."""

ROW_BITS = FACE * WORD_BITS
ROW_INDEX = data.StructLayout({"row": range(FACE), "right": 1, "lower": 1})
"""One of the 64 rows of a tile's faces. As a number, it counts them in order."""

POSITION_BITS = exact_log2(LINE_BITS // WORD_BITS)
EXPONENT_BITS = 8
MAGNITUDE_BITS = 7
"""Of a `Bfp8_b` element. The narrower block floats are handled as its top bits."""
BF16 = data.StructLayout({"fraction": 7, "exponent": EXPONENT_BITS, "sign": 1})
WORD = data.StructLayout({"rest": WORD_BITS - BF16.size, "top": BF16})


class Size(enum.Enum, shape=3):
    """Of an element. A line holds 2 to this power rows of a face."""

    BITS_32, BITS_16, BITS_8, BITS_4, BITS_2 = range(5)


BLOCK_SIZES = {Size.BITS_8: 8, Size.BITS_4: 4, Size.BITS_2: 2}
_SIZES = {
    DataFormat.Float16_b: Size.BITS_16,
    DataFormat.Bfp8_b: Size.BITS_8,
    DataFormat.Bfp4_b: Size.BITS_4,
    DataFormat.Bfp2_b: Size.BITS_2,
}


class RowLocator(wiring.Component):
    """Finds row `index` of a tile or, with `exponents`, a block float's first line. It has no registers.

    The row starts `position` words into `line`. If it is `alone`, that line lacks the beat's other row.
    """

    address: Signal
    format: Signal
    stride: Signal
    index: data.View
    exponents: Signal
    size: enum.EnumView
    block: Signal
    alone: Signal
    line: Signal
    position: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "address": In(L1_ADDRESS_BITS),
                "format": In(DataFormat),
                "stride": In(STRIDE_BITS),
                "index": In(ROW_INDEX),
                "exponents": In(1),
                "size": Out(Size),
                "block": Out(1),
                "alone": Out(1),
                "line": Out(LINE_NUMBER_BITS),
                "position": Out(POSITION_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        with m.Switch(self.format):
            for format, size in _SIZES.items():
                with m.Case(format):
                    m.d.comb += [self.size.eq(size), self.block.eq(size in BLOCK_SIZES)]

        strided = Signal()
        base, index, shift = self.address[OFFSET_BITS:], self.index, self.size.as_value()
        words = self.size == Size.BITS_32
        m.d.comb += [
            strided.eq(self.stride.any() & ~self.block),
            self.alone.eq(strided | words),
            self.position.eq((Mux(strided, index.right, index.row) << POSITION_BITS) >> shift),
        ]
        with m.If(strided):
            m.d.comb += self.line.eq(base + (words & index.right) + Cat(index.row, index.lower) * self.stride)
        with m.Elif(self.exponents):
            m.d.comb += self.line.eq(base)
        with m.Else():
            m.d.comb += self.line.eq(base + self.block + (index.as_value() >> shift))
        return m
