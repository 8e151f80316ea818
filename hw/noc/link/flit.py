"""What crosses a link with credit-based flow control: flits one way, and credits the other."""

from typing import Protocol

from amaranth import Cat, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.interface import Interface

COORDINATE_BITS = 8
TIME_BITS = 16
"""The width of a flit's `birth`, a cycle count that wraps."""
CREDIT_BITS = 2
"""A virtual channel returns up to three credits in a cycle."""

COORDINATE = data.StructLayout({"x": COORDINATE_BITS, "y": COORDINATE_BITS})
RECTANGLE = data.StructLayout(dict.fromkeys(("x0", "y0", "x1", "y1"), COORDINATE_BITS))
"""The nodes from (x0, y0) to (x1, y1), both included. A unicast's corners are equal."""


def flit_layout(*, data_bytes: int, header: ShapeLike, channels: int) -> data.StructLayout:
    """A whole packet: every packet is one flit. The network carries `data` and `header` unread."""
    return data.StructLayout(
        {
            "data": 8 * data_bytes,
            "header": header,
            "dest": RECTANGLE,
            "source": COORDINATE,  # Written by the first router.
            "birth": TIME_BITS,  # The cycle in which it entered that router, for age-based arbitration.
            "skip_source": 1,  # The sender gets no copy, even if it is in `dest`.
            "channel": range(channels),  # Its virtual channel on this link.
        }
    )


def credit_layout(channels: int) -> data.StructLayout:
    """How many buffer slots of each virtual channel have come free."""
    return data.StructLayout({"count": data.ArrayLayout(CREDIT_BITS, channels)})


def arrivals(flits: stream.Interface, channels: int) -> Value:
    """A bit for each of the first `channels` virtual channels: the link carries a flit of it."""
    return Cat(flits.valid & (flits.payload.channel == channel) for channel in range(channels))


class LinkInterface(Interface, Protocol):
    """One direction of a link with credit-based flow control. Neither stream has back-pressure."""

    flit: stream.Interface
    """From the sender, which spends a credit of the flit's virtual channel."""
    credit: stream.Interface
    """From the receiver, as its slots come free."""


def link_signature(flit: data.StructLayout, channels: int) -> wiring.Signature:
    """One direction of a link, as its sender sees it. The sender starts with a credit for every slot."""
    return wiring.Signature(
        {
            "flit": Out(stream.Signature(flit, always_ready=True)),
            "credit": In(stream.Signature(credit_layout(channels), always_ready=True)),
        }
    )
