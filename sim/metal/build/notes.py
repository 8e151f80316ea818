"""The encoding of NOTE calls, by which a kernel sends the host its prints, waypoints and zones."""

from enum import IntEnum, auto


class Note(IntEnum):
    """The low byte of a NOTE's `a`. The rest of `a` is its detail, and `b` is its value.

    TEXT is the literal at an address, or for address 0, the bytes that came as PARTs. SIGNED and UNSIGNED
    have their size as the detail. HIGH is the upper word of the next integer or DOUBLE. ELEMENT has a format,
    and above that a block's exponent. WORD is one of an array. BASE is a letter, as in `format`.
    """

    TEXT, PART, CHARACTER = auto(), auto(), auto()
    SIGNED, UNSIGNED, DOUBLE, HIGH, ELEMENT, WORD = auto(), auto(), auto(), auto(), auto(), auto()
    WIDTH, PRECISION, FIXED, BASE = auto(), auto(), auto(), auto()
    WAYPOINT, ZONE_BEGIN, ZONE_END = auto(), auto(), auto()
