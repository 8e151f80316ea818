"""How a node with no L1 responds to a request. The DRAM and the vacant place share these rules."""

from amaranth import Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from .packet import Kind, Status


def status_without_l1(header: data.View, unicast_status: ValueLike) -> Value:
    """The status that a request gets. A multicast is for nodes with an L1, so it is always PASSED_OVER."""
    return Value.cast(Mux(header.multicast, Status.PASSED_OVER, unicast_status))


def needs_reply(header: data.View) -> Value:
    """Whether a request that ended with `header.status` gets a reply.

    All do but a WRITE flit that neither failed nor ends its transfer: the last flit's ACK covers that.
    """
    no_error = (header.status == Status.OK) | (header.status == Status.PASSED_OVER)
    return header.last | (header.kind != Kind.WRITE) | ~no_error


def drive_reply_header(m: Module, reply: data.View, request: data.View) -> None:
    """Makes `reply` the header of the one reply to a request that ended with `request.status`."""
    m.d.comb += [reply.eq(request), reply.kind.eq(Kind.ACK)]
    with m.If(request.kind == Kind.READ):
        m.d.comb += [reply.kind.eq(Kind.READ_DATA), reply.last.eq(1)]


def drive_unicast_dest(m: Module, flit: data.View, place: data.View) -> None:
    """Addresses `flit` to the one node at `place`, as a rectangle whose corners are equal."""
    m.d.comb += [
        flit.dest.x0.eq(place.x),
        flit.dest.x1.eq(place.x),
        flit.dest.y0.eq(place.y),
        flit.dest.y1.eq(place.y),
    ]
