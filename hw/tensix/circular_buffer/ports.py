"""What the circular buffers' users send and receive."""

from amaranth import Value
from amaranth.lib import data, enum

from ..faults import BUFFER_BITS, Cause
from ..torus.packet import L1_ADDRESS_BITS

PAGE_BITS = 16
"""The width of a page count, and of the counters, which wrap."""


class Op(enum.Enum, shape=4):
    """The first four work at a buffer's back, on free pages, and the next four at its front, on held ones.

    The last two assign the client's own pointers. A code that is not listed acts as WRITE_POINTER.
    """

    RESERVE = 0
    PUSH = 1
    WRITE_POINTER = 2
    RESERVABLE = 3
    WAIT = 4
    POP = 5
    READ_POINTER = 6
    AVAILABLE = 7
    SET_WRITE_POINTER = 8
    SET_READ_POINTER = 9


def is_one_of(op: enum.EnumView, *choices: Op) -> Value:
    return op.as_value().matches(*choices)


def at_front(op: enum.EnumView) -> Value:
    """Whether `op` is a consumer's, which works on held pages at the read pointer."""
    return is_one_of(op, Op.WAIT, Op.POP, Op.READ_POINTER, Op.AVAILABLE, Op.SET_READ_POINTER)


class Need(enum.Enum, shape=2):
    """What a sleeping client lacks: free pages for a RESERVE, or held ones for a WAIT."""

    NOTHING = 0
    SPACE = 1
    DATA = 2


SETUP = data.StructLayout(
    {
        "buffer": BUFFER_BITS,
        "base": L1_ADDRESS_BITS,
        "page_size": L1_ADDRESS_BITS,  # In bytes.
        "pages": PAGE_BITS,
        "filled": 1,
        "on_tensor": 1,
    }
)
"""Initialises a buffer, with every client's pointers at `base`, or removes it if `pages` is zero.

It starts full if `filled`, and otherwise empty. With `on_tensor`, a pop without a push raises no warning.
A setup has no response. Every command that is taken in a later cycle sees it.
"""

COMMAND = data.StructLayout({"op": Op, "buffer": BUFFER_BITS, "pages": PAGE_BITS, "address": L1_ADDRESS_BITS})
"""One of Metalium's `cb_*` calls, a query of a pointer, or an assignment of `address` to one."""

RESPONSE = data.StructLayout(
    {
        "cause": Cause,
        "refused": 1,
        "enough": 1,
        "pages": PAGE_BITS,
        "address": L1_ADDRESS_BITS,
        "page_size": L1_ADDRESS_BITS,
        "end": L1_ADDRESS_BITS,
    }
)
"""Every command gets one. `cause` is a fault if `refused`, and otherwise a warning or NONE.

`pages` are those free, at the back, or held, at the front, once the command has acted. `enough` says that
they are at least the command's, which answers RESERVABLE and AVAILABLE. `address` is the client's pointer
at that side before any move, and `end` is the first byte after the buffer.
"""

WAIT = data.StructLayout({"need": Need, "buffer": BUFFER_BITS, "wanted": PAGE_BITS, "present": PAGE_BITS})
"""What a sleeping client waits for. `present` counts free pages or held ones. All zero if it is awake."""
