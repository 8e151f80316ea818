"""Sharing one port of L1 among several users, and helpers for its 64-byte lines."""

from typing import Protocol

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.queue import BypassQueue
from ...common.select import one_hot_select
from ...common.sram.protocol import SramInterface, port_signature, request_layout
from ...config import LINE_BYTES

OFFSET_BITS = exact_log2(LINE_BYTES)
"""The bits of an address that select a byte in its line."""


class L1Access(Interface, Protocol):
    """One user's share of a port of L1."""

    request: stream.Interface
    """Some of the fields of the SRAM's request, the rest being zero, and a `context` of the user's own."""
    done: stream.Interface
    """The `data` that a request read, and its `context`, once it has committed: at least two cycles later.
    It has no back-pressure."""


def access_signature(*, width: int, fields: tuple[str, ...], context: ShapeLike) -> wiring.Signature:
    """An `L1Access` of `width` bytes, as its user sees it. `context` is the shape of its `context`."""
    members = request_layout(width).members
    sram_fields = {name: members[name] for name in fields}
    request = data.StructLayout({**sram_fields, "context": context})
    done = data.StructLayout({"data": 8 * width, "context": context})
    return wiring.Signature(
        {"request": Out(stream.Signature(request)), "done": In(stream.Signature(done, always_ready=True))}
    )


def byte_mask(address: Value, length: Value) -> Value:
    """The byte lanes of `length` bytes from `address`, which lie in one line."""
    all_lanes = Const((1 << LINE_BYTES) - 1)
    start = address[:OFFSET_BITS]
    end = (start + length[: OFFSET_BITS + 1])[: OFFSET_BITS + 1]
    from_start = (all_lanes << start)[:LINE_BYTES]
    before_end = ~(all_lanes << end[:OFFSET_BITS])[:LINE_BYTES]
    reaches_line_end = end[OFFSET_BITS]
    return from_start & (before_end | reaches_line_end.replicate(LINE_BYTES))


def line_address(address: Value) -> Value:
    """`address`, rounded down to the start of its line."""
    return Cat(Const(0, OFFSET_BITS), address[OFFSET_BITS:])


class SharedPort(wiring.Component):
    """Multiplexes several users onto one port of the SRAM, round-robin, at a request a cycle.

    A skid buffer and a register stand between the users and the SRAM's `ready`, and add a cycle. A user asks
    only when it has room for the result, so none can hold up another.
    """

    users: list[L1Access]
    """Each has the signature `access`."""
    port: SramInterface
    """To the SRAM."""
    idle: Signal
    """No request is waiting for the SRAM, or being answered."""

    def __init__(self, access: wiring.Signature, *, width: int, users: int) -> None:
        super().__init__(
            {"users": In(access).array(users), "port": Out(port_signature(width)), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self.users)
        access_layout = self.users[0].request.payload.shape()
        layout = data.StructLayout({"access": access_layout, "user": count})  # `user` is one-hot.

        m.submodules.arbiter = arbiter = RoundRobin(count)
        m.submodules.skid_buffer = skid_buffer = BypassQueue(layout, depth=1)
        requests = [user.request for user in self.users]
        granted = one_hot_select(arbiter.grant, (Value.cast(request.payload) for request in requests))
        m.d.comb += [
            arbiter.requests.eq(Cat(request.valid for request in requests)),
            arbiter.hold.eq(~skid_buffer.i.ready),
            Cat(request.ready for request in requests).eq(
                arbiter.grant & skid_buffer.i.ready.replicate(count)
            ),
            skid_buffer.i.valid.eq(arbiter.requests.any()),
            skid_buffer.i.payload.eq(Cat(granted, arbiter.grant)),
        ]

        request = self.port.request
        offered = Signal(layout, reset_less=True)
        m.d.comb += skid_buffer.o.ready.eq(~request.valid | request.ready)
        with m.If(skid_buffer.o.ready):
            m.d.sync += request.valid.eq(skid_buffer.o.valid)
            with m.If(skid_buffer.o.valid):
                m.d.sync += offered.eq(skid_buffer.o.payload)
        for name in access_layout.members:
            if name != "context":
                m.d.comb += request.payload[name].eq(offered.access[name])

        # Responses are always taken, so each comes in the cycle after its request.
        response = self.port.response
        response_user = Signal(count)
        response_context = Signal(access_layout["context"].shape, reset_less=True)
        m.d.sync += response_user.eq(offered.user & (request.valid & request.ready).replicate(count))
        with m.If(request.valid):
            m.d.sync += response_context.eq(offered.access.context)
        for number, user in enumerate(self.users):
            m.d.comb += [
                user.done.valid.eq(response_user[number]),
                user.done.payload.data.eq(response.payload.data),
                user.done.payload.context.eq(response_context),
            ]
        m.d.comb += [
            response.ready.eq(1),
            self.idle.eq(~request.valid & ~response_user.any()),
        ]
        return m
