"""The packet format of Tensix's NoCs. Every packet is one flit, with a header beside its data."""

from amaranth.lib import data, enum

from ...config import LINE_BYTES
from ...noc.link.flit import flit_layout

REMOTE_ADDRESS_BITS = 36
L1_ADDRESS_BITS = 22
"""Enough for the end of the largest L1, and so for any length."""
TAG_BITS = 6
"""The width of a transaction ID, by which an initiator matches responses to their transfer."""

REQUEST = 0
RESPONSE = 1
CLASSES = (REQUEST, RESPONSE)
"""The message classes. Each has its own virtual channels, so that requests can never block responses."""
CHANNELS = 2 * len(CLASSES)
"""Virtual channels. A flit's is its class, plus 2 once it has crossed the dateline of the ring it is on."""


class Kind(enum.Enum, shape=3):
    """A node serves requests in order of arrival, and sends each response to its request's source.

    READ asks for `length` bytes from `address`, to go to `local`. A READ_DATA comes back for each line
    of the destination: `length` bytes for `local`, in that line's byte lanes, the final one `last`.

    WRITE carries `length` bytes for `address`, within one line and in its byte lanes. It gets an ACK,
    once it has committed, if it is its transfer's `last` or if it fails.

    The atomics act on the 32-bit word at `address`, with the operand in data bits 0 to 31 and the value
    to compare in 32 to 63. Each is `last`, and its ACK has the old value in data bits 0 to 31.

    An ACK repeats its request's header, apart from `kind` and `status`. A READ that is refused gets one
    READ_DATA that does likewise, and is `last`. A READ_DATA that is not OK carries no data.
    """

    READ = 0
    WRITE = 1
    INCREMENT = 2
    SWAP = 3
    COMPARE_SWAP = 4
    READ_DATA = 5
    ACK = 6


class Status(enum.Enum, shape=3):
    """How a request ended, as its response tells the initiator."""

    OK = 0
    PASSED_OVER = 1
    """No error: a node with no L1 lies in a multicast's rectangle. It answers just the `last` flit."""
    NO_NODE = 2
    """The place is vacant."""
    NO_ADDRESS = 3
    """The node has no such address, or cannot do that operation there."""
    INCONGRUENT = 4
    """A read of DRAM has ends at different offsets in their lines."""
    BUS_ERROR = 5
    """The DRAM's AXI port gave SLVERR or DECERR."""


HEADER = data.StructLayout(
    {
        "kind": Kind,
        "status": Status,
        "last": 1,  # The final flit of its transfer.
        "multicast": 1,
        "tag": TAG_BITS,
        "address": REMOTE_ADDRESS_BITS,
        "local": L1_ADDRESS_BITS,
        "length": L1_ADDRESS_BITS,  # In bytes.
    }
)
"""`tag` and `local` are the initiator's, and `address` is in the node that serves the request."""

FLIT = flit_layout(data_bytes=LINE_BYTES, header=HEADER, channels=CHANNELS)
"""`dest` runs from (x0, y0) to (x1, y1) in its NoC's direction of travel, and may wrap round the torus."""
