"""How a compute kernel tells the host what its inits set up, and what its operations need.

A card's unpacker, math unit and packer each run a small program that the last init wrote, on formats that the
last start-up or reconfig chose. Our commands carry their own options, so only the host keeps that state.
"""

from amaranth.lib import data, enum

BUFFER_SHIFT = 26
"""Where operand `b` of an unpack or a pack has its circular buffer's index. The hardware ignores it."""


class Routine(enum.Enum, shape=5):
    """What a unit is programmed for. Some have a `variant`."""

    KEPT = 0
    """In a note: the unit's program does not change."""
    ENDED = 1
    """An uninit has taken the program away. The variant is the routine that it is the uninit of."""
    COPY = 2
    """The variant has bit 0 if faces are exchanged, and bit 1 if each is transposed."""
    TRANSPOSE = 3
    TRANSPOSE_DST = 4
    """The variant is 1 for 32-bit elements."""
    UNARY_BCAST = 5
    """The variant is the `BroadcastType`."""
    BINARY = 6
    """The variant is the `BroadcastType`, and above its two bits the `EltwiseBinaryType`."""
    REUSE_DST = 7
    """As BINARY, with the `EltwiseBinaryReuseDestType` in place of the broadcast."""
    MATMUL = 8
    """The variant has bit 0 for a block that has more rows than columns, and bit 1 if an init transposes."""
    REDUCE = 9
    """The variant is the `ReduceDim`, or 3 for v0.81's sum of rows, which is a product.

    It has bit 2 for a maximum whose init cannot serve for a sum.
    """
    BLOCK_MAX = 10
    TILIZE = 11
    UNTILIZE = 12
    PACK_TILES = 13
    PACK_ROWS = 14
    """The variant is `block_ct_dim`, and above its five bits `full_ct_dim`."""
    FAST_TILIZE = 15
    TILIZE_TO_REDUCE = 16
    """Only the unpacker has it. The math unit has REDUCE."""
    FAST_UNTILIZE = 17
    """The packer has PACK_ROWS with it."""


class Startup(enum.Enum, shape=2):
    """Whether a call also configures the whole engine."""

    NONE = 0
    FULL_INIT = 1
    """An init of v0.67 that does, which a kernel may call at any time."""
    ONCE = 2
    """`compute_kernel_hw_startup`."""


class Switch(enum.Enum, shape=3):
    """A change or a use of a setting that is no part of a unit's routine."""

    REMAP_OFF = 0
    REMAP_ON = 1
    """Dst's rows are addressed as the packer needs them to untilize."""
    NEEDS_REMAP = 2
    ADDING_KEPT = 3
    """The packer goes on adding to L1 after a long init, as v0.67's does and v0.81's does not."""
    ADDS_IN_DOUBT = 4
    """A pack that adds only for that reason."""
    REMAP_SKIPPED = 5
    """An init that counts on an earlier one for the remap."""
    PAST_ROW = 6
    """A tilize of more tiles than its init said that a row has."""


SETUP = data.StructLayout(
    {
        "routine": Routine,
        "variant": 16,
        "through_b": 1,  # In an unpack's tag: a card takes the tile through Src B, whichever Src we use.
        "startup": Startup,  # In a note.
    }
)
"""The detail of a SETUP note, and of an OPERATION tag."""

FORMATS = data.StructLayout({"a": 8, "b": 8, "old_a": 8, "old_b": 8})
"""The value of a SETUP note: the buffers whose formats Src A, or the packer, and Src B are given.

Each is a buffer's index plus one, or 0 for none. With an old buffer, a format changes only if the two differ.
"""
