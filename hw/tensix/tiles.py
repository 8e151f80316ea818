"""Tiles, their formats, and the commands that unpack and pack them. Declarations only."""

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
"""Every unit reads and writes Dst as words in FP32's layout. A 16-bit Dst keeps part of a word that is written,
and does not round: the top half or, with `fp16`, the sign, 10 bits of fraction, and an exponent field that is 0
or from 113 to 143."""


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
"""Their 32 bits are unpacked and packed as they are, except that the packer rounds `Tf32`."""
BLOCK_FORMATS = {DataFormat.Bfp8_b: 8, DataFormat.Bfp4_b: 4, DataFormat.Bfp2_b: 2}
"""Block floating point, with the bits of each element.

The 16 elements in a row of a face share one exponent byte. The tile starts with all 64 of those.
"""
ENGINE_FORMATS = (*WORD_FORMATS, DataFormat.Float16_b, *BLOCK_FORMATS)
"""What the tile engine takes. The others can only be stored and moved."""

EXPONENT_BYTES = FACES * FACE
TILE_BYTES = {
    **dict.fromkeys(WORD_FORMATS, 4 * TILE * TILE),
    **dict.fromkeys((DataFormat.Float16_b, DataFormat.Float16, DataFormat.UInt16), 2 * TILE * TILE),
    **dict.fromkeys((DataFormat.Int8, DataFormat.UInt8), TILE * TILE),
    **{format: EXPONENT_BYTES + TILE * TILE * bits // 8 for format, bits in BLOCK_FORMATS.items()},
}
"""The size of a tile in each format."""

STRIDE_BITS = 12
"""A `stride` of 0 means a tile in faces. Another means 32 rows of 32 elements, that many 64-byte lines
apart. A block float has no such form, and ignores it."""


class Broadcast(enum.Enum, shape=2):
    """Which elements the unpacker repeats over the whole tile."""

    NONE = 0
    COLUMN = 1
    """Column 0 fills every column."""
    ROW = 2
    """Row 0 fills every row."""
    SCALAR = 3
    """The first element fills the tile."""


class Cut(enum.Enum, shape=2):
    """How much of a word is kept, by truncation. The fourth code acts as WHOLE."""

    WHOLE = 0
    """All 32 bits."""
    TF32 = 1
    """The top 19, which are all that the matrix unit's arithmetic reads."""
    BF16 = 2
    """The top 16."""


class Keep(enum.Enum, shape=2):
    """The elements that are kept, of a packed tile. The others become 0."""

    ALL = 0
    COLUMN = 1
    """Column 0."""
    ROW = 2
    """Row 0."""
    FIRST = 3
    """The first element."""


UNPACK_OPTIONS = data.StructLayout(
    {
        "format": DataFormat,
        "transpose": 1,
        "broadcast": Broadcast,  # Applied before the transpose.
        "cut": Cut,
        "stride": STRIDE_BITS,
        "by_face": 1,  # With `Broadcast.ROW`: each face is filled from its own row 0.
        "exchange": 1,  # Last of all, faces 1 and 2 change places.
    }
)

PACK_OPTIONS = data.StructLayout(
    {
        "format": DataFormat,
        "precise": 1,  # Metalium's `bfp8_pack_precise`: round a block float once, not twice.
        "relu": 1,  # First make 0 of every word whose top bit is set.
        "stride": STRIDE_BITS,
        "keep": Keep,  # Blackhole's edge mask, which a reduction sets. It is applied before all else.
    }
)

UNPACK_COMMAND = data.StructLayout({"address": L1_ADDRESS_BITS, "options": UNPACK_OPTIONS})
PACK_COMMAND = data.StructLayout({"address": L1_ADDRESS_BITS, "options": PACK_OPTIONS})
"""In both, `address` is in bytes, and its low six bits are ignored."""
