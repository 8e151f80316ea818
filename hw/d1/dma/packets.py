"""What D1 nodes send each other, and how programs describe a transfer. See docs/blocks/d1_node.md."""

from enum import IntEnum

from amaranth.lib import data, enum

from ...common.sram.protocol import ADDRESS_BITS, Fault
from ...config import HEADER_BITS, LINE_BYTES
from ...noc.link.flit import RECTANGLE, flit_layout

REQUESTS, RESPONSES = range(2)
CLASSES = 2

SEMAPHORE_BITS = 8
NO_SEMAPHORE = (1 << SEMAPHORE_BITS) - 1
COUNT_BITS = 16
LARGEST_COUNT = (1 << COUNT_BITS) - 1
ROW_BITS = 16
MOST_ROWS = (1 << ROW_BITS) - 1


class Packet(enum.Enum, shape=3):
    """The first four are requests, and the last two responses."""

    WRITE, READ, REGISTER_WRITE, REGISTER_READ, DATA, ACKNOWLEDGE = range(6)


HEADER = data.StructLayout(
    {
        "mask": LINE_BYTES,
        "address": ADDRESS_BITS,
        "semaphore": SEMAPHORE_BITS,
        "kind": Packet,
        "fault": Fault,
        "last": 1,
        "acknowledge": 1,
    }
)
assert HEADER.size == HEADER_BITS

FLIT = flit_layout(data_bytes=LINE_BYTES, header=HEADER, channels=CLASSES)
"""The router's flit, with the header's fields named. On a link the header is plain bits."""


class Kind(IntEnum):
    """0 is none of them, so that a descriptor that was never filled in faults."""

    PUSH, PULL, MULTICAST = range(1, 4)


TRANSFER = data.StructLayout(
    {
        "local_stride": ADDRESS_BITS,
        "remote_stride": ADDRESS_BITS,
        "rows": 32,
        "kind": 8,
        "arrived": SEMAPHORE_BITS,
        "sent": SEMAPHORE_BITS,
        "unused": 8,
        "local": ADDRESS_BITS,
        "remote": ADDRESS_BITS,
        "bytes": ADDRESS_BITS,
        "nodes": RECTANGLE,
    }
)
"""Four 64-bit words: `dma_set`'s rs1 and rs2, then `dma_start`'s. It is also the data of a `READ`."""

DESCRIPTOR = data.StructLayout({"transfer": TRANSFER, "next": ADDRESS_BITS})
"""The start of a 64-byte line of SRAM. A `next` of 0 ends the list."""
