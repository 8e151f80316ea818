"""Tiles, their formats, and the commands that unpack and pack them. Declarations only."""

from amaranth.lib import data, enum, stream

from .torus.packet import L1_ADDRESS_BITS

TILE = 32
FACE = 16
"""A tile is four row-major faces: top left, top right, bottom left, bottom right."""
FACES = 4
LANES = 2 * FACE
FACE_BEATS = FACE * FACE // LANES
TILE_BEATS = FACES * FACE_BEATS
WORD_BITS = 32

BEAT = data.ArrayLayout(WORD_BITS, LANES)
"""Two rows of a face, as FP32 or 32-bit integers. A tile moves as 32 beats, in the order of its faces."""
BEATS = stream.Signature(data.StructLayout({"data": BEAT.size}))


class DataFormat(enum.Enum, shape=5):
    """With Metalium's names and values."""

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
"""Their 32 bits are unpacked and packed as they are."""
BLOCK_FORMATS = {DataFormat.Bfp8_b: 8, DataFormat.Bfp4_b: 4, DataFormat.Bfp2_b: 2}
"""Each with the bits of an element. The tile starts with an exponent byte for each row of each face."""
ENGINE_FORMATS = (*WORD_FORMATS, DataFormat.Float16_b, *BLOCK_FORMATS)
"""What the tile engine takes. The others can only be stored and moved."""

EXPONENT_BYTES = FACES * FACE
TILE_BYTES = {
    **dict.fromkeys(WORD_FORMATS, 4 * TILE * TILE),
    **dict.fromkeys((DataFormat.Float16_b, DataFormat.Float16, DataFormat.UInt16), 2 * TILE * TILE),
    **dict.fromkeys((DataFormat.Int8, DataFormat.UInt8), TILE * TILE),
    **{format: EXPONENT_BYTES + TILE * TILE * bits // 8 for format, bits in BLOCK_FORMATS.items()},
}

STRIDE_BITS = 12
"""A `stride` of 0 means a tile in faces. Any other means 32 rows of 32 elements, that many 64-byte lines
apart. A block float has no such form, and ignores it."""


class Broadcast(enum.Enum, shape=2):
    """What fills the tile: nothing new, its column 0, its row 0, or its first element."""

    NONE, COLUMN, ROW, SCALAR = range(4)


class Part(enum.Enum, shape=2):
    """Splits FP32 for the matrix engine, which reads only the top 16 bits of a word.

    FINITE is the value, but +0 for an infinity or a NaN. REST is what the next 7 bits of its fraction are
    worth, with its sign: zero if that is below 2^-126, and +0 for a subnormal, an infinity or a NaN.
    The fourth code acts as WHOLE.
    """

    WHOLE, FINITE, REST = range(3)


UNPACK_OPTIONS = data.StructLayout(
    {"format": DataFormat, "transpose": 1, "broadcast": Broadcast, "part": Part, "stride": STRIDE_BITS}
)
"""The broadcast comes before the transpose. `part` applies to `WORD_FORMATS` alone."""

PACK_OPTIONS = data.StructLayout({"format": DataFormat, "precise": 1, "relu": 1, "stride": STRIDE_BITS})
"""`precise` is Metalium's `bfp8_pack_precise`. `relu` first makes 0 of every word whose top bit is set."""

UNPACK_COMMAND = data.StructLayout({"address": L1_ADDRESS_BITS, "options": UNPACK_OPTIONS})
PACK_COMMAND = data.StructLayout({"address": L1_ADDRESS_BITS, "options": PACK_OPTIONS})
"""In both, `address` is in bytes, and its low six bits are ignored."""
