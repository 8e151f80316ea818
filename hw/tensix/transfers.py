"""What the NoC tells the circular buffers about its transfers, so that they can name a misuse."""

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from .faults import CLIENT_BITS
from .torus.packet import L1_ADDRESS_BITS


def transfers_signature(tags: int) -> wiring.Signature:
    """As the NoC drives it, from registers.

    `issued` has one beat for each read or write that touches the local L1, from `start` up to but not
    including `end`. It comes no later than the response to its command. `fills` marks a read.

    The transfer's bit of `busy` is high from that same cycle until all of a read's data has committed, or
    all of a write's has been read out of L1. It is low by the time that a barrier which covers it returns.
    """
    issued = data.StructLayout(
        {
            "tag": range(max(tags, 2)),
            "client": CLIENT_BITS,
            "fills": 1,
            "start": L1_ADDRESS_BITS,
            "end": L1_ADDRESS_BITS,
        }
    )
    return wiring.Signature({"issued": Out(stream.Signature(issued, always_ready=True)), "busy": Out(tags)})
