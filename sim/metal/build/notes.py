"""The encoding of NOTE calls, by which a kernel sends the host its prints, waypoints and zones."""

from enum import IntEnum, auto


class Note(IntEnum):
    """The low byte of a NOTE's operand `a`. The rest of `a` is its detail, and `b` is its value."""

    TRANSACTION = auto()
    """The transaction id of later reads, or with detail bit 1, of later writes. Bit 0 is the NoC."""
    SPOILT_STATE = auto()
    """The next transfer's command buffer is not as a `_set_state` left it. The value is its remote core.

    The detail's low byte has the NoC, bit 1 if no size was set, and bit 2 if an ordinary transfer came last.
    Above it are the `Prepared` that the call needs, and the one that the buffer holds.
    """

    TEXT = auto()
    """The literal at an address, or for address 0, the bytes that came as PARTs."""
    PART = auto()
    CHARACTER = auto()
    SIGNED = auto()
    """An integer, with its size as the detail. So is UNSIGNED."""
    UNSIGNED = auto()
    DOUBLE = auto()
    HIGH = auto()
    """The upper word of the next integer or DOUBLE."""
    ELEMENT = auto()
    """An element of a tile. The detail has its format, and above that a block's exponent."""
    WORD = auto()
    """One word of an array."""
    WIDTH = auto()
    PRECISION = auto()
    FIXED = auto()
    BASE = auto()
    """A letter, as in Python's `format`."""
    FORMAT = auto()
    """The format at an address. The detail is the number of its arguments, which come next."""
    BOOLEAN = auto()
    POINTER = auto()
    ENUMERATION = auto()
    """The description of the next integer's type. The detail is 1 if its values are flags."""
    SEQUENCE = auto()
    """With 1, starts an argument that has many elements, and with 0, ends it."""
    WAYPOINT = auto()
    ZONE_BEGIN = auto()
    ZONE_END = auto()

    SETUP = auto()
    """An init or a reconfig of the tile engine: see setups.py."""
    REDUCE_MASK = auto()
    """The `Keep` that the packer is given. The detail is 1 if a reduction's init gave it."""
    SWITCH = auto()
    """The value is a `Switch`."""
    VECTOR_INIT = auto()
    """The init of a vector function. The detail is its `VectorSetup`."""


PRINTED = range(Note.TEXT, Note.ZONE_END + 1)
"""The notes that are for the printer."""


class Prepared(IntEnum):
    """The kind of transfer that one of a card's command buffers is ready to send."""

    NOTHING = 0
    READ = auto()
    WRITE = auto()
    POSTED_WRITE = auto()
    MULTICAST = auto()
    ATOMIC = auto()
    INLINE_WRITE = auto()
    POSTED_INLINE_WRITE = auto()
