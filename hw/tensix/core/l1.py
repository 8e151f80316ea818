"""Joins the five processors, and the host, to their ports of L1."""

from collections.abc import Sequence

from amaranth import Module, Mux
from amaranth.lib import wiring

from ...common.sram.protocol import SramInterface
from ...common.stream_fifo import StreamFifo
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


def connect_host(m: Module, host: SramInterface, port: SramInterface) -> None:
    """Joins the core's `host` port to `port`, with a FIFO for the requests.

    L1's `ready` depends combinationally on the request, and no output of the core may depend on an input.
    """
    m.submodules.host_queue = queue = StreamFifo(host.request.payload.shape(), depth=2)
    wiring.connect(m, wiring.flipped(host.request), queue.i)
    wiring.connect(m, queue.o, port.request)
    m.d.comb += [
        host.response.valid.eq(port.response.valid),
        # The port's queue has no reset, so its payload is unknown until the first response.
        host.response.payload.eq(Mux(port.response.valid, port.response.payload, 0)),
        port.response.ready.eq(host.response.ready),
    ]
