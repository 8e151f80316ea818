"""The encoding of NOTE calls, by which a kernel sends the host its prints, waypoints and zones."""

from enum import IntEnum, auto


class Note(IntEnum):
    """The low byte of a NOTE's operand `a`. The rest of `a` is its detail, and `b` is its value."""

    TRANSACTION = auto()
    """The transaction id of later reads, or with detail bit 1, of later writes. Bit 0 is the NoC."""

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
    WAYPOINT = auto()
    ZONE_BEGIN = auto()
    ZONE_END = auto()
