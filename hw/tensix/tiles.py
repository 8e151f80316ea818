"""Tiles, their formats, and the commands that unpack and pack them. Declarations only."""

from typing import NamedTuple

from amaranth.lib import data, enum, stream

from .torus.packet import L1_ADDRESS_BITS

TILE = 32
"""The rows of a tile, and its columns."""
FACE = 16
"""The rows of a face, and its columns."""
FACES = 4
"""A tile is four row-major faces: top left, top right, bottom left, bottom right."""
LANES = 2 * FACE
"""The words that the tile engine moves in a cycle."""
FACE_BEATS = FACE * FACE // LANES
TILE_BEATS = FACES * FACE_BEATS
WORD_BITS = 32

BEAT = data.ArrayLayout(WORD_BITS, LANES)
"""Two rows of a face, as FP32 or 32-bit integers. A tile moves as 32 beats, in the order of its faces."""
BEATS = stream.Signature(data.StructLayout({"data": BEAT.size}))
"""A stream of `BEAT`s. `data` is flat, so that it is one port in the Verilog."""
QUAD = data.ArrayLayout(WORD_BITS, 2 * LANES)
"""Four rows of a face. An unpacker gives a tile as 16 of them, in the order of its faces."""
QUADS = stream.Signature(data.StructLayout({"data": QUAD.size}))
TILE_QUADS = TILE_BEATS // 2

DST_MODE = data.StructLayout(
    {
        "wide": 1,  # Metalium's `fp32_dest_acc_en`: Dst holds 32 bits an element, and not 16.
        "whole": 1,  # Metalium's `dst_full_sync_en`: the two halves are held as one.
        "fp16": 1,  # The kernel's floats have 5 bits of exponent, so 16 bits of Dst are FP16 and not BF16.
    }
)
"""Every unit reads and writes Dst as words in FP32's layout. A 16-bit Dst keeps part of a word that is
written, and does not round: the top half or, with `fp16`, the sign, 10 bits of fraction, and an exponent
field that is 0 or from 113 to 143."""


class DataFormat(enum.Enum, shape=5):
    """The formats of a tile in L1, with Metalium's names and values. `Float16_b` is BF16."""

    Float32 = 0
    Float16 = 1
    Tf32 = 4
    Float16_b = 5
    Bfp8_b = 6
    Bfp4_b = 7
    Int32 = 8
    UInt16 = 9
    Int8 = 14
    Bfp2_b = 15
    UInt32 = 24
    UInt8 = 30


WORD_FORMATS = (DataFormat.Float32, DataFormat.Tf32, DataFormat.Int32, DataFormat.UInt32)
BYTE_FORMATS = (DataFormat.Int8, DataFormat.UInt8)
"""The matrix unit's integers. `Int8` is a sign above a magnitude. In a word, that sign is the top bit."""
INTEGER_FORMATS = (DataFormat.Int32, DataFormat.UInt32, DataFormat.UInt16, *BYTE_FORMATS)
BLOCK_FORMATS = {DataFormat.Bfp8_b: 8, DataFormat.Bfp4_b: 4, DataFormat.Bfp2_b: 2}
"""Block floating point, with the bits of each element.

The 16 elements in a row of a face share one exponent byte. The tile starts with all of those.
"""
ELEMENT_BITS = {
    **dict.fromkeys(WORD_FORMATS, 32),
    **dict.fromkeys((DataFormat.Float16_b, DataFormat.Float16, DataFormat.UInt16), 16),
    **dict.fromkeys(BYTE_FORMATS, 8),
    **BLOCK_FORMATS,
}
SUMMED_FORMATS = tuple(each for each in DataFormat if each not in (*BLOCK_FORMATS, DataFormat.UInt16))
"""What the packer can add to L1."""

EXPONENT_BYTES = FACES * FACE
LEAST_EXPONENT_BYTES = 16
"""A small tile's exponents are padded to this many bytes."""


class Height(enum.Enum, shape=3):
    """The rows of a tile, as the number of times that 32 is halved. The other two codes act as ROWS_1."""

    ROWS_32 = 0
    ROWS_16 = 1
    ROWS_8 = 2
    ROWS_4 = 3
    ROWS_2 = 4
    ROWS_1 = 5


class TileShape(NamedTuple):
    """A tile in L1, which is the top left corner of the 32×32 that Src and Dst hold.

    It has only the faces that it covers, and with fewer than 16 rows, only those rows of each.
    """

    rows: int = TILE
    columns: int = TILE

    def __str__(self) -> str:
        return f"{self.rows}×{self.columns}"

    @property
    def height(self) -> Height:
        return Height[f"ROWS_{self.rows}"]

    @property
    def narrow(self) -> bool:
        return self.columns == FACE

    @property
    def face_rows(self) -> int:
        return min(self.rows, FACE)

    @property
    def elements(self) -> int:
        return self.rows * self.columns

    def exponent_bytes(self, format: DataFormat) -> int:
        return max(self.elements // FACE, LEAST_EXPONENT_BYTES) if format in BLOCK_FORMATS else 0

    def size(self, format: DataFormat) -> int:
        """In bytes."""
        return self.exponent_bytes(format) + self.elements * ELEMENT_BITS[format] // 8


FULL_TILE = TileShape()
TILE_SHAPES = tuple(TileShape(TILE >> height.value, columns) for columns in (TILE, FACE) for height in Height)
TILE_BYTES = {format: FULL_TILE.size(format) for format in DataFormat}
"""The size of a 32×32 tile in each format."""

STRIDE_BITS = 10
"""A `stride` of 0 means a tile in faces. Another means that its rows are whole, and that many units apart.
A unit is a 64-byte line, or a row of the tile if that is less. A block float has no such form, and ignores
it."""


class Broadcast(enum.Enum, shape=2):
    """Which elements the unpacker repeats over the whole tile."""

    NONE = 0
    COLUMN = 1
    """Column 0 fills every column."""
    ROW = 2
    """One row fills every row."""
    SCALAR = 3
    """The first element of one row fills the tile."""


class Cut(enum.Enum, shape=2):
    """How much of a word is kept, by truncation."""

    WHOLE = 0
    """All 32 bits."""
    TF32 = 1
    """The top 19, which are all that the matrix unit's arithmetic reads."""
    BF16 = 2
    """The top 16."""
    FP16 = 3
    """The top 19, within FP16's range. Only an unpacker makes this cut: the matrix unit takes it as WHOLE."""


class Keep(enum.Enum, shape=2):
    """The elements that are kept, of a packed tile. The others become 0."""

    ALL = 0
    COLUMN = 1
    """Column 0."""
    ROW = 2
    """Row 0."""
    FIRST = 3
    """The first element."""


class Relu(enum.Enum, shape=2):
    """The packer's ReLU, with Metalium's values. All but NONE make 0 of a word whose top bit is set."""

    NONE = 0
    ZERO = 1
    MIN_THRESHOLD = 2
    """Also makes 0 of a float that does not exceed the threshold."""
    MAX_THRESHOLD = 3
    """Also clamps a float to the threshold."""


_PLACEMENT = {
    "format": DataFormat,
    "height": Height,
    "narrow": 1,  # The tile has 16 columns.
    "stride": STRIDE_BITS,
}
PLACEMENT = data.StructLayout(_PLACEMENT)
"""The options that say which bytes a tile has. Both kinds of command start with them."""

UNPACK_OPTIONS = data.StructLayout(
    {
        **_PLACEMENT,
        "transpose": 1,
        # Applied before the transpose. With ROW or SCALAR the tile is in faces, and `stride` is the row.
        "broadcast": Broadcast,
        "cut": Cut,  # Of `WORD_FORMATS`. With BF16, a `UInt16` is the top half of its word, and not the low.
        "by_face": 1,  # With `Broadcast.ROW`: each face is filled from its own row of that number.
        "exchange": 1,  # Last of all, faces 1 and 2 change places.
    }
)

PACK_OPTIONS = data.StructLayout(
    {
        **_PLACEMENT,
        "precise": 1,  # Metalium's `bfp8_pack_precise`: round a block float once, not twice.
        "relu": Relu,
        "keep": Keep,  # Blackhole's edge mask, which a reduction sets. It is applied before all else.
        "accumulate": 1,  # Adds to the tile in L1, if it has one of the `SUMMED_FORMATS`.
    }
)

THRESHOLD_SHIFT = 13
THRESHOLD_BITS = WORD_BITS - 1 - THRESHOLD_SHIFT
"""A ReLU's threshold is a TF32 with no sign: an FP32 word's bits from `THRESHOLD_SHIFT` up."""

UNPACK_COMMAND = data.StructLayout({"address": L1_ADDRESS_BITS, "options": UNPACK_OPTIONS})
PACK_COMMAND = data.StructLayout(
    {"address": L1_ADDRESS_BITS, "options": PACK_OPTIONS, "threshold": THRESHOLD_BITS}
)
"""In both, `address` is in bytes, and is rounded down to a multiple of the tile's alignment. That is a line
or, if less, the size of a block float's exponents, of a row that has a `stride`, or of any other tile."""
