"""What crosses a link: flits one way, and credits the other."""

from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

COORDINATE_BITS = 8
TIME_BITS = 16
CREDIT_BITS = 2

COORDINATE = data.StructLayout({"x": COORDINATE_BITS, "y": COORDINATE_BITS})
RECTANGLE = data.StructLayout(dict.fromkeys(("x0", "y0", "x1", "y1"), COORDINATE_BITS))
"""The nodes from (x0, y0) to (x1, y1), both included. A unicast's corners are equal."""


def flit_layout(*, data_bytes: int, header: ShapeLike, channels: int) -> data.StructLayout:
    """A whole packet. The network carries `data` and `header` unread, and fills in `source` and `birth`."""
    return data.StructLayout(
        {
            "data": 8 * data_bytes,
            "header": header,
            "dest": RECTANGLE,
            "source": COORDINATE,
            "birth": TIME_BITS,
            "skip_source": 1,
            "channel": range(channels),
        }
    )


def credit_layout(channels: int) -> data.StructLayout:
    """How many slots of each channel have come free."""
    return data.StructLayout({"count": data.ArrayLayout(CREDIT_BITS, channels)})


def link_signature(flit: data.StructLayout, channels: int) -> wiring.Signature:
    """One direction of a link, as its sender sees it. The sender starts with a credit for every slot."""
    return wiring.Signature(
        {
            "flit": Out(stream.Signature(flit, always_ready=True)),
            "credit": In(stream.Signature(credit_layout(channels), always_ready=True)),
        }
    )
