"""Joins the five processors, and the host, to their ports of L1."""

from collections.abc import Sequence
from typing import cast

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ...common.pipeline_register import PipelineRegister
from ...common.queue import BypassQueue
from ...common.sram.protocol import SramInterface
from ..noc.l1 import SharedPort, access_signature


def share_port(
    m: Module, clients: Sequence[SramInterface], port: SramInterface, *, fields: tuple[str, ...]
) -> SharedPort:
    """Multiplexes `clients` onto `port`. They use only those `fields` of a request, and take every response.

    The caller adds the result as a submodule.
    """
    width = len(port.request.payload.mask)
    access = access_signature(width=width, fields=fields, context=1)
    shared_port = SharedPort(access, width=width, users=len(clients))
    wiring.connect(m, shared_port.port, port)
    for client, user in zip(clients, shared_port.users, strict=True):
        m.d.comb += [user.request.payload[name].eq(client.request.payload[name]) for name in fields]
        m.d.comb += [
            user.request.valid.eq(client.request.valid),
            client.request.ready.eq(user.request.ready),
            client.response.valid.eq(user.done.valid),
            # `done` has the data alone, and a processor needs the fault too.
            client.response.payload.eq(port.response.payload),
        ]
    return shared_port


def register_responses(m: Module, clients: Sequence[SramInterface]) -> tuple[list[SramInterface], Value]:
    """Ports for `share_port`, whose responses reach `clients` a cycle later, and whether none is on its way.

    L1's read data comes late in its cycle, and a processor has yet to align it and forward it.
    """
    ports = [
        cast(SramInterface, client.signature.create(path=(f"data_port_user_{number}",)))
        for number, client in enumerate(clients)
    ]
    valid = Signal(len(clients), name="data_response_valid")
    payload = Signal.like(ports[0].response.payload, name="data_response", reset_less=True)
    answered = Cat(port.response.valid for port in ports)
    m.d.sync += valid.eq(answered)
    with m.If(answered.any()):
        m.d.sync += payload.eq(ports[0].response.payload)
    for client, port, is_valid in zip(clients, ports, valid, strict=True):
        m.d.comb += [
            port.request.valid.eq(client.request.valid),
            port.request.payload.eq(client.request.payload),
            client.request.ready.eq(port.request.ready),
            client.response.valid.eq(is_valid),
            client.response.payload.eq(payload),
        ]
    return ports, ~valid.any()


def connect_host(m: Module, host: SramInterface, port: SramInterface) -> None:
    """Joins the core's `host` port to `port`, with a register slice for the requests.

    L1's `ready` depends combinationally on the request, and no output of the core may depend on an input.
    """
    request = host.request.payload.shape()
    m.submodules.host_skid_buffer = skid_buffer = BypassQueue(request, depth=1)
    m.submodules.host_register = register = PipelineRegister(request)
    wiring.connect(m, wiring.flipped(host.request), skid_buffer.i)
    wiring.connect(m, skid_buffer.o, register.i)
    wiring.connect(m, register.o, port.request)
    m.d.comb += [
        host.response.valid.eq(port.response.valid),
        # The port's queue has no reset, so its payload is unknown until the first response.
        host.response.payload.eq(Mux(port.response.valid, port.response.payload, 0)),
        port.response.ready.eq(host.response.ready),
    ]
