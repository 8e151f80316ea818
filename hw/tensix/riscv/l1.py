"""A processor's loads and stores on their way to L1."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...common.queue import BypassQueue
from ...common.sram.protocol import WORD_BYTES, Fault, Op, port_signature
from ...config import L1_SIZES

IN_FLIGHT = 4
L1_BITS = ceil_log2(max(L1_SIZES))
L1_ADDRESS = data.StructLayout({"byte": 2, "half": 1, "word": L1_BITS - 3})

_WRITTEN = {"write": 1, "address": L1_ADDRESS, "mask": 4, "data": 32}
_ORIGIN = {"write": 1, "address": L1_ADDRESS, "pc": 32}
ACCESS = data.StructLayout(_WRITTEN | _ORIGIN)
"""`mask` and `data` are for the 32-bit word that holds `address`."""
ANSWER = data.StructLayout({**_ORIGIN, "refused": 1, "data": 32})


class L1Port(wiring.Component):
    """Sends each access in the next cycle, and answers them in order.

    `i.ready` and the request come from registers, so L1's arbiters are in no path of the pipeline.
    """

    i: Any
    o: Any
    memory: Any
    idle: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(ACCESS)),
                "o": Out(stream.Signature(ANSWER, always_ready=True)),
                "memory": Out(port_signature(WORD_BYTES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        written, origin = data.StructLayout(_WRITTEN), data.StructLayout(_ORIGIN)
        m.submodules.skid = skid = BypassQueue(written, depth=1)
        m.submodules.in_flight = in_flight = SyncFIFO(width=origin.size, depth=IN_FLIGHT)
        request, response = self.memory.request, self.memory.response
        access, oldest = self.i.payload, origin(in_flight.r_data)
        m.d.comb += [
            self.i.ready.eq(skid.i.ready & in_flight.w_rdy),
            skid.i.valid.eq(self.i.valid & in_flight.w_rdy),
            skid.i.payload.eq(Cat(access[name] for name in _WRITTEN)),
            in_flight.w_en.eq(self.i.valid & skid.i.ready),
            in_flight.w_data.eq(Cat(access[name] for name in _ORIGIN)),
            skid.o.ready.eq(~request.valid | request.ready),
            self.idle.eq(~in_flight.r_rdy),
        ]

        sent: Any = Signal(written)
        with m.If(skid.o.ready):
            m.d.sync += request.valid.eq(skid.o.valid)
            with m.If(skid.o.valid):
                m.d.sync += sent.eq(skid.o.payload)
        m.d.comb += [
            request.payload.op.eq(Mux(sent.write, Op.WRITE, Op.READ)),
            request.payload.address.eq(Cat(Const(0, L1_ADDRESS["word"].offset), sent.address.word)),
            request.payload.mask.eq(Mux(sent.address.half, sent.mask << len(sent.mask), sent.mask)),
            request.payload.data.eq(sent.data.replicate(2)),
            response.ready.eq(1),
            in_flight.r_en.eq(response.valid),
            self.o.valid.eq(response.valid),
            *(self.o.payload[name].eq(oldest[name]) for name in _ORIGIN),
            self.o.payload.refused.eq(response.payload.fault != Fault.NONE),
            self.o.payload.data.eq(response.payload.data.word_select(oldest.address.half, 32)),
        ]
        return m
