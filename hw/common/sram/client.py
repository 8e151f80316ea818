"""Connects a client to a port of the SRAM."""

from amaranth import Module, Signal
from amaranth.lib import wiring

from .protocol import SramInterface


def connect_client(
    m: Module, name: str, client: SramInterface, port: SramInterface | wiring.FlippedInterface, *, ecc: bool
) -> None:
    """Connects the two directly, or with `ecc` through a pipeline register on the response.

    Error correction leaves too little of the cycle for the client to use the data, so the response then
    comes one cycle later. `name` is the prefix of the register's signals.
    """
    if not ecc:
        wiring.connect(m, client, port)
        return
    wiring.connect(m, client.request, port.request)
    valid = Signal(name=f"{name}_response_valid")
    response = Signal.like(port.response.payload, name=f"{name}_response", reset_less=True)
    m.d.comb += [
        client.response.valid.eq(valid),
        client.response.payload.eq(response),
        port.response.ready.eq(~valid | client.response.ready),
    ]
    with m.If(port.response.ready):
        m.d.sync += valid.eq(port.response.valid)
        with m.If(port.response.valid):
            m.d.sync += response.eq(port.response.payload)
