"""How the parts of a NoC interface share a port of L1."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.queue import BypassQueue
from ...common.select import one_hot_select
from ...common.sram.protocol import port_signature, request_layout
from ...config import LINE_BYTES

OFFSET_BITS = exact_log2(LINE_BYTES)


def access_signature(*, width: int, fields: tuple[str, ...], note: ShapeLike) -> wiring.Signature:
    """As a user sees its share of a port: requests with some of the SRAM's `fields`, the rest being zero.

    Each request's `note` comes back with its data once it has committed, at least two cycles later.
    """
    members = request_layout(width).members
    request = data.StructLayout({**{name: members[name] for name in fields}, "note": note})
    done = data.StructLayout({"data": 8 * width, "note": note})
    return wiring.Signature(
        {"request": Out(stream.Signature(request)), "done": In(stream.Signature(done, always_ready=True))}
    )


def byte_mask(address: Value, length: Value) -> Value:
    """The lanes of `length` bytes from `address`, which lie in one line."""
    offset, lanes = address[:OFFSET_BITS], Const((1 << LINE_BYTES) - 1)
    end = (offset + length[: OFFSET_BITS + 1])[: OFFSET_BITS + 1]
    return (lanes << offset)[:LINE_BYTES] & (
        ~(lanes << end[:OFFSET_BITS])[:LINE_BYTES] | end[OFFSET_BITS].replicate(LINE_BYTES)
    )


def line_address(address: Value) -> Value:
    return Cat(Const(0, OFFSET_BITS), address[OFFSET_BITS:])


class SharedPort(wiring.Component):
    """Serves `users` in rotation, a request a cycle, with registers between them and the SRAM's `ready`.

    A user asks only when it has room for the result, so none can hold up another.
    """

    users: Any
    port: Any
    idle: Signal

    def __init__(self, access: wiring.Signature, *, width: int, users: int) -> None:
        super().__init__(
            {"users": In(access).array(users), "port": Out(port_signature(width)), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        asked = self.users[0].request.payload.shape()
        layout = data.StructLayout({"access": asked, "user": len(self.users)})
        m.submodules.rotation = rotation = RoundRobin(len(self.users))
        m.submodules.skid = skid = BypassQueue(layout, depth=1)
        requests = [user.request for user in self.users]
        chosen = one_hot_select(rotation.grant, (Value.cast(request.payload) for request in requests))
        m.d.comb += [
            rotation.requests.eq(Cat(request.valid for request in requests)),
            rotation.hold.eq(~skid.i.ready),
            Cat(request.ready for request in requests).eq(
                rotation.grant & skid.i.ready.replicate(len(requests))
            ),
            skid.i.valid.eq(rotation.requests.any()),
            skid.i.payload.eq(Cat(chosen, rotation.grant)),
        ]

        request, response = self.port.request, self.port.response
        offered = Signal(layout, reset_less=True)
        m.d.comb += skid.o.ready.eq(~request.valid | request.ready)
        with m.If(skid.o.ready):
            m.d.sync += request.valid.eq(skid.o.valid)
            with m.If(skid.o.valid):
                m.d.sync += offered.eq(skid.o.payload)
        m.d.comb += [request.payload[name].eq(offered.access[name]) for name, _ in asked if name != "note"]

        # Responses are always taken, so each comes in the cycle after its request.
        served = Signal(len(self.users))
        note = Signal(asked["note"].shape, reset_less=True)
        m.d.sync += served.eq(offered.user & (request.valid & request.ready).replicate(len(served)))
        with m.If(request.valid):
            m.d.sync += note.eq(offered.access.note)
        for user, is_served in zip(self.users, served, strict=True):
            m.d.comb += [
                user.done.valid.eq(is_served),
                user.done.payload.data.eq(response.payload.data),
                user.done.payload.note.eq(note),
            ]
        m.d.comb += [response.ready.eq(1), self.idle.eq(~request.valid & ~served.any())]
        return m
