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
ROW_INDEX = data.StructLayout(
    {
        "row": range(FACE),
        "right": 1,  # The face is in the tile's right half.
        "lower": 1,  # The face is in the tile's lower half.
    }
)
"""One of the 64 rows of a tile's faces. As a number, it counts them in order."""

POSITION_BITS = exact_log2(LINE_BITS // WORD_BITS)
"""Of an offset into a line, in 32-bit words. The shortest row, of `Bfp2_b`, is one word."""
EXPONENT_BITS = 8
MAGNITUDE_BITS = 7
"""Of a `Bfp8_b` element. The narrower block floats are handled as its top bits."""
BF16 = data.StructLayout({"fraction": 7, "exponent": EXPONENT_BITS, "sign": 1})
WORD = data.StructLayout({"rest": WORD_BITS - BF16.size, "top": BF16})
"""An FP32 word, seen as a BF16 above the rest of its fraction."""


class Size(enum.Enum, shape=3):
    """The width of an element. A line holds 2 to this power rows of a face, so it serves as a shift."""

    BITS_32 = 0
    BITS_16 = 1
    BITS_8 = 2
    BITS_4 = 3
    BITS_2 = 4


BLOCK_SIZES = {Size.BITS_8: 8, Size.BITS_4: 4, Size.BITS_2: 2}
"""The sizes of the block floats, each with its number of bits."""

_SIZES = {
    DataFormat.Float16_b: Size.BITS_16,
    DataFormat.Bfp8_b: Size.BITS_8,
    DataFormat.Bfp4_b: Size.BITS_4,
    DataFormat.Bfp2_b: Size.BITS_2,
}
"""Every other format code is treated as 32 bits."""


class RowLocator(wiring.Component):
    """The address calculation for one row of a tile's faces. It is combinational."""

    address: Signal
    """The tile's first byte in L1."""
    format: enum.EnumView
    """The tile's `DataFormat`."""
    stride: Signal
    """Lines from one row of a row-major tile to the next, or 0 for a tile in faces."""
    index: data.View
    """The `ROW_INDEX` to find."""
    exponents: Signal
    """Asks for a block float's line of exponents instead."""
    size: enum.EnumView
    """The `Size` of an element."""
    block: Signal
    """The format is a block float."""
    single_row: Signal
    """`line` holds only one of a beat's two rows, so the beat takes two accesses."""
    line: Signal
    """The number of the line that holds the row."""
    position: Signal
    """Where the row starts in `line`, in words."""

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
                "single_row": Out(1),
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

        index = self.index
        base = self.address[OFFSET_BITS:]
        log_rows_per_line = self.size.as_value()
        is_32_bit = self.size == Size.BITS_32
        strided = Signal()
        # In a row-major tile, a row of a left face is followed by the same row of the right face.
        row_in_line = Mux(strided, index.right, index.row)
        m.d.comb += [
            strided.eq(self.stride.any() & ~self.block),
            self.single_row.eq(strided | is_32_bit),
            self.position.eq((row_in_line << POSITION_BITS) >> log_rows_per_line),
        ]
        with m.If(strided):
            # At 32 bits a row of the tile is two lines, and the right face has the second.
            tile_row = Cat(index.row, index.lower)
            m.d.comb += self.line.eq(base + (is_32_bit & index.right) + tile_row * self.stride)
        with m.Elif(self.exponents):
            m.d.comb += self.line.eq(base)
        with m.Else():
            # Adding `block` skips the line of exponents.
            m.d.comb += self.line.eq(base + self.block + (index.as_value() >> log_rows_per_line))
        return m
