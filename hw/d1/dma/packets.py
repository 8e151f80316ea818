"""What D1 nodes send each other, and how programs describe a transfer. See docs/blocks/d1_node.md."""

from enum import IntEnum

from amaranth.lib import data, enum

from ...common.sram.protocol import ADDRESS_BITS, WORD_BITS, Fault
from ...config import HEADER_BITS, LINE_BYTES
from ...noc.link.flit import COORDINATE, RECTANGLE, flit_layout

# The message classes. Each has a virtual channel of its own, which avoids protocol deadlock: a request
# waits only for room among the responses, and a response waits for nothing.
REQUESTS = 0
RESPONSES = 1
CLASSES = 2

SEMAPHORE_BITS = 8
"""The width of a semaphore's number."""
NO_SEMAPHORE = (1 << SEMAPHORE_BITS) - 1
COUNT_BITS = 16
"""The width of a semaphore's value."""
LARGEST_COUNT = (1 << COUNT_BITS) - 1
ROW_BITS = 16
"""The width of a transfer's number of rows, once it has been checked."""
MOST_ROWS = (1 << ROW_BITS) - 1
KIND_BITS = 2
"""The width of its `Kind`, likewise."""
DRAM_ROWS = 32
"""A DRAM port can stand in any of the first this many rows of a mesh."""


class Packet(enum.Enum, shape=3):
    """What a flit asks for. The first four are requests, and the rest responses."""

    WRITE = 0  # Writes a line: one flit of a push or a multicast, or a host's write.
    READ = 1  # A pull, whose `TRANSFER` is the data. It is answered by `DATA`.
    REGISTER_WRITE = 2
    REGISTER_READ = 3
    DATA = 4  # One line of a pull. It is written as a `WRITE` is.
    ACKNOWLEDGE = 5  # Answers a register access, or a `WRITE` with `acknowledge`.
    COMMITTED = 6  # From a DRAM port: a push is in its memory, or a line of it has failed.
    NOTICE = 7  # To the host's bridge, unasked: an interrupt, whose `NOTICE` is the data.


HEADER = data.StructLayout(
    {
        "mask": LINE_BYTES,  # A write enable for each byte of the data.
        "address": ADDRESS_BITS,  # The line or the register; or the source line that could not be read.
        "semaphore": SEMAPHORE_BITS,  # Rises at the destination, once the `last` flit has committed.
        "kind": Packet,
        "fault": Fault,  # The SRAM's, at the sender. A flit with one writes nothing.
        "last": 1,  # The last flit of its transfer. An `ACKNOWLEDGE` echoes its request's.
        "acknowledge": 1,  # Makes a `WRITE` non-posted: it is answered.
    }
)
assert HEADER.size == HEADER_BITS

SHORT_PACKET = data.StructLayout(
    {
        "data": WORD_BITS,
        "address": ADDRESS_BITS,
        "kind": Packet,
        "fault": Fault,
        "last": 1,
        "dest": COORDINATE,
    }
)
"""The fields that vary in a packet for one node that writes no line, such as an `ACKNOWLEDGE`."""

FLIT = flit_layout(data_bytes=LINE_BYTES, header=HEADER, channels=CLASSES)
"""The router's flit, with the header's fields named. On a link the header is plain bits."""

NOTICE = data.StructLayout({"exit": 1, "fault": 1})
"""What a node tells its host of: a run that has ended well, and a fault."""


class Kind(IntEnum):
    """What a transfer does. 0 is none of them, so that a descriptor that was never filled in faults."""

    PUSH = 1  # Copies `local` to `remote`.
    PULL = 2  # Copies `remote` to `local`.
    MULTICAST = 3  # Pushes to every node of a rectangle but the sender, or from DRAM to all of it.


TRANSFER = data.StructLayout(
    {
        "local_stride": ADDRESS_BITS,  # Bytes from one row to the next, in this node.
        "remote_stride": ADDRESS_BITS,  # Likewise in the other.
        "rows": 32,
        "kind": 8,  # A `Kind`.
        "arrived": SEMAPHORE_BITS,  # Rises at each destination, once all the data has committed there.
        "sent": SEMAPHORE_BITS,  # Rises at the source, once all the data has been read.
        "dram": 8,  # 0, or 1 + the row of a DRAM port, in whose memory `remote` then is.
        "local": ADDRESS_BITS,  # The first row's address in this node.
        "remote": ADDRESS_BITS,  # Likewise in the other.
        "bytes": ADDRESS_BITS,  # In a row.
        "nodes": RECTANGLE,  # A push or a pull uses only the first corner.
    }
)
"""A strided 2D copy, as four 64-bit words: `dma_set`'s rs1 and rs2, then `dma_start`'s."""

DESCRIPTOR = data.StructLayout({"transfer": TRANSFER, "next": ADDRESS_BITS})
"""An element of a scatter-gather list, at the start of a 64-byte line. A `next` of 0 ends the list."""
