"""Where each row of a tile's faces lies in L1, for the unpacker and the packer."""

from itertools import product

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..config import LINE_BYTES
from .tiles import (
    BLOCK_FORMATS,
    ELEMENT_BITS,
    FACE,
    PLACEMENT,
    STRIDE_BITS,
    TILE,
    TILE_BYTES,
    TILE_SHAPES,
    WORD_BITS,
    DataFormat,
    Height,
    TileShape,
)
from .torus.packet import L1_ADDRESS_BITS

LINE_BITS = 8 * LINE_BYTES
OFFSET_BITS = exact_log2(LINE_BYTES)
LINE_NUMBER_BITS = L1_ADDRESS_BITS - OFFSET_BITS + 1
"""Wide enough that a tile which runs off the end of L1 is refused, and does not wrap round."""
ADDRESS = data.StructLayout({"offset": OFFSET_BITS, "line": LINE_NUMBER_BITS})

ROW_BITS = FACE * WORD_BITS
QUAD_ROWS = 4
ROW_INDEX = data.StructLayout(
    {
        "row": range(FACE),
        "right": 1,  # The face is in the tile's right half.
        "lower": 1,  # The face is in the tile's lower half.
    }
)
"""One of the 64 rows of a full tile's faces. As a number, it counts them in order."""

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


class Element(enum.Enum, shape=3):
    """How the bits of an element are to be read."""

    FP32 = 0
    BF16 = 1
    FP16 = 2
    BLOCK = 3
    INT32 = 4
    UINT16 = 5
    INT8 = 6
    UINT8 = 7


_ELEMENTS = {
    DataFormat.Float16_b: Element.BF16,
    DataFormat.Float16: Element.FP16,
    DataFormat.Int32: Element.INT32,
    DataFormat.UInt32: Element.INT32,
    DataFormat.UInt16: Element.UINT16,
    DataFormat.Int8: Element.INT8,
    DataFormat.UInt8: Element.UINT8,
    **dict.fromkeys(BLOCK_FORMATS, Element.BLOCK),
}
"""Every other format code is treated as FP32."""

GEOMETRY = data.StructLayout(
    {
        "element": Element,
        "size": Size,
        "face_shift": range(exact_log2(FACE) + 1),  # A face has 2 to this power rows.
        "has_right": 1,  # The tile has the faces on the right.
        "has_lower": 1,
        "group_shift": range(exact_log2(QUAD_ROWS) + 1),  # One access has 2 to this power rows of a face.
        "exponent_bytes": range(LINE_BYTES + 1),
        "ignored": OFFSET_BITS,  # A mask of the address's bits that are below the tile's alignment.
        "strided": 1,
        "pitch": STRIDE_BITS + OFFSET_BITS,  # If `strided`, the bytes from one row of the tile to the next.
    }
)
"""All that an address generator needs to know of a `PLACEMENT`."""


def _in_faces(format: DataFormat, shape: TileShape) -> dict[str, int]:
    """The fields of a `GEOMETRY` that depend on both. A group of rows must not straddle two lines."""
    alignment = min(shape.exponent_bytes(format) or shape.size(format), LINE_BYTES)
    group = min(alignment * 8 // (FACE * ELEMENT_BITS[format]), shape.face_rows, QUAD_ROWS)
    return {
        "group_shift": exact_log2(group),
        "exponent_bytes": shape.exponent_bytes(format),
        "ignored": alignment - 1,
    }


class PlacementDecoder(wiring.Component):
    """Looks up the geometry of a tile, in a table of every size of element and shape. Combinational."""

    i: data.View
    """A `PLACEMENT`."""
    o: data.View
    """Its `GEOMETRY`."""
    extent: Signal
    """The bytes in the tile or, if it is `strided`, in one of its rows."""

    def __init__(self) -> None:
        extent = range(TILE_BYTES[DataFormat.Float32] + 1)
        super().__init__({"i": In(PLACEMENT), "o": Out(GEOMETRY), "extent": Out(extent)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self.o
        element = Signal(Element)
        size = Signal(Size)
        with m.Switch(self.i.format):
            for format, kind in _ELEMENTS.items():
                with m.Case(format):
                    m.d.comb += [element.eq(kind), size.eq(_size(format))]

        block = element == Element.BLOCK
        height = Signal(Height.as_shape())
        code = self.i.height.as_value()
        has_lower = code == Height.ROWS_32.value
        strided = self.i.stride.any() & ~block
        m.d.comb += [
            height.eq(Mux(code > Height.ROWS_1.value, Height.ROWS_1.value, code)),
            geometry.element.eq(element),
            geometry.size.eq(size),
            geometry.has_right.eq(~self.i.narrow),
            geometry.has_lower.eq(has_lower),
            geometry.face_shift.eq(exact_log2(TILE) - height - has_lower),
            geometry.strided.eq(strided),
        ]
        # Formats whose elements have the same size lie in the same way, unless only one is a block float.
        formats = {(_size(format), format in BLOCK_FORMATS): format for format in DataFormat}
        with m.Switch(Cat(size, block, height, self.i.narrow)):
            for ((width, is_block), format), shape in product(formats.items(), TILE_SHAPES):
                with m.Case(Cat(width, C(is_block, 1), shape.height, C(shape.narrow, 1))):
                    m.d.comb += [geometry[name].eq(value) for name, value in _in_faces(format, shape).items()]
                    m.d.comb += self.extent.eq(shape.size(format))
        with m.If(strided):
            self._decode_rows(m, size.as_value())
        return m

    def _decode_rows(self, m: Module, size: Value) -> None:
        geometry = self.o
        m.d.comb += geometry.group_shift.eq(0)
        with m.Switch(Cat(size, self.i.narrow)):
            for bits, columns in product((32, 16, 8), (TILE, FACE)):
                row_bytes = columns * bits // 8
                unit = min(row_bytes, LINE_BYTES)
                with m.Case(Cat(Size[f"BITS_{bits}"], C(columns == FACE, 1))):
                    m.d.comb += [
                        geometry.ignored.eq(unit - 1),
                        geometry.pitch.eq(self.i.stride << exact_log2(unit)),
                        self.extent.eq(row_bytes),
                    ]


def _size(format: DataFormat) -> Size:
    return Size[f"BITS_{ELEMENT_BITS[format]}"]


class RowLocator(wiring.Component):
    """The address calculation for one row of a tile's faces. It is combinational."""

    base: Signal
    """The address in the tile's command."""
    geometry: data.View
    """The tile's `GEOMETRY`."""
    index: data.View
    """The `ROW_INDEX` to find."""
    exponents: Signal
    """Asks for a block float's exponents instead."""
    present: Signal
    """The tile has that row."""
    address: data.View
    """The `ADDRESS` of the row's first byte."""
    exponent_offset: Signal
    """Where the row's exponent is, in its line."""

    def __init__(self) -> None:
        super().__init__(
            {
                "base": In(L1_ADDRESS_BITS),
                "geometry": In(GEOMETRY),
                "index": In(ROW_INDEX),
                "exponents": In(1),
                "present": Out(1),
                "address": Out(ADDRESS),
                "exponent_offset": Out(OFFSET_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self.geometry
        index = self.index
        size = geometry.size.as_value()
        start = Signal.like(self.base)
        number = Signal(ROW_INDEX.size)  # The row's place among those that the tile has.
        face = Mux(geometry.has_right, Cat(index.right, index.lower), index.lower)
        has_face = (geometry.has_right | ~index.right) & (geometry.has_lower | ~index.lower)
        m.d.comb += [
            start.eq(Cat(self.base[:OFFSET_BITS] & ~geometry.ignored, self.base[OFFSET_BITS:])),
            number.eq(face << geometry.face_shift | index.row),
            self.present.eq(has_face & (index.row >> geometry.face_shift == 0)),
            self.exponent_offset.eq(start | number),
        ]
        with m.If(geometry.strided):
            # A row of a left face is followed by the same row of the right face.
            tile_row = Cat(index.row, index.lower)
            m.d.comb += self.address.eq(
                start + (index.right << OFFSET_BITS >> size) + tile_row * geometry.pitch
            )
        with m.Elif(self.exponents):
            m.d.comb += self.address.eq(start)
        with m.Else():
            m.d.comb += self.address.eq(start + geometry.exponent_bytes + (number << OFFSET_BITS >> size))
        return m
