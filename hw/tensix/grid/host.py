"""One port by which a host reaches the L1 of every core in a grid."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.sram.protocol import WORD_BYTES, port_signature, request_layout
from ...config import L1_SIZES

CORE_BYTES = L1_SIZES[-1]
"""Core n's L1 starts at n times this, with the cores numbered row by row."""
IN_FLIGHT = 7


class HostSwitch(wiring.Component):
    """Takes a request a cycle while they are for one core, and waits for its responses before changing core.

    An address beyond the last core goes whole to core 0, whose L1 refuses it.
    """

    host: Any
    cores: Any
    idle: Signal

    def __init__(self, *, cores: int) -> None:
        port = port_signature(WORD_BYTES)
        super().__init__({"host": In(port), "cores": Out(port).array(cores), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, count = request_layout(WORD_BYTES), len(self.cores)
        request, response = self.host.request, self.host.response
        m.submodules.queue = queue = SyncFIFO(width=layout.size, depth=2)
        oldest, offset_bits = layout(queue.r_data), exact_log2(CORE_BYTES)
        sent = Signal(layout)
        wanted, current = (Signal(range(max(count, 2)), name=name) for name in ("wanted", "current"))
        in_flight = Signal(range(IN_FLIGHT + 1))
        exists, offering, taken = (Signal(name=name) for name in ("exists", "offering", "taken"))
        m.d.comb += [
            queue.w_en.eq(request.valid),
            queue.w_data.eq(request.payload),
            request.ready.eq(queue.w_rdy),
            exists.eq(oldest.address[offset_bits:] < count),
            wanted.eq(Mux(exists, oldest.address[offset_bits:], 0)),
            sent.eq(oldest),
            sent.address.eq(Mux(exists, oldest.address[:offset_bits], oldest.address)),
            offering.eq(queue.r_rdy & (wanted == current) & (in_flight != IN_FLIGHT)),
            taken.eq(offering & Cat(core.request.ready for core in self.cores).bit_select(current, 1)),
            queue.r_en.eq(taken),
            self.idle.eq(~queue.r_rdy & (in_flight == 0)),
        ]
        m.d.sync += in_flight.eq(in_flight + taken - (response.valid & response.ready))
        with m.If(queue.r_rdy & (in_flight == 0)):
            m.d.sync += current.eq(wanted)
        for number, core in enumerate(self.cores):
            m.d.comb += [
                core.request.valid.eq(offering & (current == number)),
                core.request.payload.eq(sent),
                core.response.ready.eq(response.ready),
            ]
        with m.Switch(current):
            for number, core in enumerate(self.cores):
                with m.Case(number):
                    m.d.comb += Cat(response.valid, response.payload).eq(
                        Cat(core.response.valid, Value.cast(core.response.payload))
                    )
        return m
