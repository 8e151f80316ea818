"""How a node with no L1 answers a request: what the DRAM and the vacant place share."""

from amaranth import Module, Mux, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from .packet import Kind, Status


def refusal(header: data.View, otherwise: ValueLike) -> Value:
    """The status of a request at a node with no L1, which is `otherwise` unless it is a multicast."""
    return Value.cast(Mux(header.multicast, Status.PASSED_OVER, otherwise))


def is_answered(header: data.View) -> Value:
    """Whether a request that ended with `header.status` gets a reply."""
    went_well = (header.status == Status.OK) | (header.status == Status.PASSED_OVER)
    return header.last | (header.kind != Kind.WRITE) | ~went_well


def reply(m: Module, answer: data.View, request: data.View) -> None:
    """Drives the header `answer` with the one reply to a request that ended with `request.status`."""
    m.d.comb += [answer.eq(request), answer.kind.eq(Kind.ACK)]
    with m.If(request.kind == Kind.READ):
        m.d.comb += [answer.kind.eq(Kind.READ_DATA), answer.last.eq(1)]


def address_to(m: Module, flit: data.View, place: data.View) -> None:
    """Makes `flit` a unicast to `place`."""
    m.d.comb += [flit.dest[f"{axis}{corner}"].eq(place[axis]) for axis in "xy" for corner in (0, 1)]
