"""The DRAM's AW, W and B channels, and every reply that carries no data."""

from typing import Any

from amaranth import Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...config import LINE_BYTES
from ..torus.packet import Kind, Status
from ..torus.replies import is_answered, reply
from .intake import ERRAND, LINE_SHIFT, MESSAGE


class Writer(wiring.Component):
    """Makes a one-beat burst of each sound write on `i`, and answers on `o` once B has come.

    Any other request only waits its turn for a reply, so that a refused `last` flit never overtakes the
    rest of its transfer. Up to `depth` are in flight, and `finished` marks the end of the oldest write.
    `axi` is driven from registers.
    """

    i: stream.Interface
    o: stream.Interface
    axi: Any
    finished: Signal
    idle: Signal

    def __init__(self, *, address_bits: int, depth: int) -> None:
        self._depth = depth
        super().__init__(
            {
                "i": In(stream.Signature(MESSAGE)),
                "o": Out(stream.Signature(ERRAND)),
                "axi": Out(
                    wiring.Signature(axi.write_members(address_bits=address_bits, data_bytes=LINE_BYTES))
                ),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.in_flight = in_flight = SyncFIFOBuffered(width=ERRAND.size, depth=self._depth)
        m.submodules.replies = replies = SyncFIFO(width=ERRAND.size, depth=2)
        self._send(m, in_flight)

        bus = self.axi
        oldest = ERRAND(in_flight.r_data)
        ended = Signal(ERRAND)
        may_end, on_bus = in_flight.r_rdy & replies.w_rdy, self._goes_on_bus(oldest.header)
        m.d.comb += [
            bus.bready.eq(may_end & on_bus),
            self.finished.eq(bus.bvalid & bus.bready),
            in_flight.r_en.eq(may_end & (bus.bvalid | ~on_bus)),
            ended.eq(oldest),
            replies.w_en.eq(in_flight.r_en & is_answered(ended.header)),
            replies.w_data.eq(ended),
            self.o.valid.eq(replies.r_rdy),
            self.o.payload.eq(replies.r_data),
            replies.r_en.eq(self.o.ready),
            self.idle.eq((in_flight.r_level == 0) & ~replies.r_rdy),
        ]
        with m.If(on_bus & axi.failed(bus.bresp)):
            m.d.comb += ended.header.status.eq(Status.BUS_ERROR)
        reply(m, self.o.payload.header, ERRAND(replies.r_data).header)
        return m

    @staticmethod
    def _goes_on_bus(header: Any) -> Any:
        return (header.kind == Kind.WRITE) & (header.status == Status.OK)

    def _send(self, m: Module, in_flight: SyncFIFOBuffered) -> None:
        bus = self.axi
        header = self.i.payload.errand.header
        start = Signal()
        m.d.comb += [
            self.i.ready.eq(in_flight.w_rdy & (~bus.awvalid | bus.awready) & (~bus.wvalid | bus.wready)),
            in_flight.w_en.eq(self.i.valid & self.i.ready),
            in_flight.w_data.eq(self.i.payload.errand),
            start.eq(in_flight.w_en & self._goes_on_bus(header)),
            bus.awsize.eq(LINE_SHIFT),
            bus.awburst.eq(axi.Burst.INCR),
            bus.awcache.eq(axi.PLAIN_MEMORY),
            bus.wlast.eq(1),
        ]
        m.d.sync += [
            bus.awvalid.eq(start | bus.awvalid & ~bus.awready),
            bus.wvalid.eq(start | bus.wvalid & ~bus.wready),
        ]
        beyond = (Const((1 << LINE_BYTES) - 1) << header.length[: LINE_SHIFT + 1])[:LINE_BYTES]
        with m.If(start):
            m.d.sync += [
                bus.awaddr.eq(header.address[LINE_SHIFT:] << LINE_SHIFT),
                bus.wdata.eq(self.i.payload.data),
                bus.wstrb.eq(~beyond << header.address[:LINE_SHIFT]),
            ]
