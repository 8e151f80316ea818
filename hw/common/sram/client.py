"""Joins a client to a port of the SRAM."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring


def connect_client(m: Module, name: str, client: Any, port: Any, *, ecc: bool) -> None:
    """Correcting a response leaves too little of a cycle to use it, so with `ecc` it comes a cycle later."""
    if not ecc:
        wiring.connect(m, client, port)
        return
    wiring.connect(m, client.request, port.request)
    valid = Signal(name=f"{name}_answered")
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
