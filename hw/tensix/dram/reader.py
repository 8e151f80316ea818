"""The DRAM's AR and R channels."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...config import LINE_BYTES
from ..torus.packet import Kind, Status
from .intake import ERRAND, LINE_SHIFT, MESSAGE, PAGE_SHIFT


class Reader(wiring.Component):
    """Makes a burst of each read on `i`, which lies in one page, and a READ_DATA on `o` of each beat.

    Up to `bursts` are in flight, and `finished` marks the end of the oldest. `axi` is driven from registers.
    """

    i: stream.Interface
    o: stream.Interface
    axi: Any
    finished: Signal
    idle: Signal

    def __init__(self, *, address_bits: int, bursts: int) -> None:
        self._bursts = bursts
        super().__init__(
            {
                "i": In(stream.Signature(ERRAND)),
                "o": Out(stream.Signature(MESSAGE)),
                "axi": Out(
                    wiring.Signature(axi.read_members(address_bits=address_bits, data_bytes=LINE_BYTES))
                ),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.in_flight = in_flight = SyncFIFO(width=ERRAND.size, depth=self._bursts)
        m.submodules.lines = lines = SyncFIFO(width=MESSAGE.size, depth=2)
        self._ask(m, in_flight)
        m.d.comb += [
            self.axi.rready.eq(in_flight.r_rdy & lines.w_rdy),
            lines.w_en.eq(self.axi.rvalid & self.axi.rready),
            lines.w_data.eq(self._line(m, ERRAND(in_flight.r_data), lines.w_en)),
            self.finished.eq(lines.w_en & self.axi.rlast),
            in_flight.r_en.eq(self.finished),
            self.o.valid.eq(lines.r_rdy),
            self.o.payload.eq(lines.r_data),
            lines.r_en.eq(self.o.ready),
            self.idle.eq(~in_flight.r_rdy & ~lines.r_rdy),
        ]
        return m

    def _ask(self, m: Module, in_flight: SyncFIFO) -> None:
        bus, header = self.axi, self.i.payload.header
        m.d.comb += [
            self.i.ready.eq(in_flight.w_rdy & (~bus.arvalid | bus.arready)),
            in_flight.w_en.eq(self.i.valid & self.i.ready),
            in_flight.w_data.eq(self.i.payload),
            bus.arsize.eq(LINE_SHIFT),
            bus.arburst.eq(axi.Burst.INCR),
            bus.arcache.eq(axi.PLAIN_MEMORY),
        ]
        m.d.sync += bus.arvalid.eq(in_flight.w_en | bus.arvalid & ~bus.arready)
        with m.If(in_flight.w_en):
            m.d.sync += [
                bus.araddr.eq(header.address[LINE_SHIFT:] << LINE_SHIFT),
                bus.arlen.eq((header.address[:LINE_SHIFT] + header.length - 1)[LINE_SHIFT:PAGE_SHIFT]),
            ]

    def _line(self, m: Module, burst: data.View, taken: Signal) -> data.View:
        """The READ_DATA for the beat on R."""
        bus = self.axi
        line = Signal(MESSAGE)
        asked = burst.header
        beat = Signal(PAGE_SHIFT - LINE_SHIFT)
        first_byte = Signal(LINE_SHIFT)
        last_byte = Signal(LINE_SHIFT)
        with m.If(taken):
            m.d.sync += beat.eq(Mux(bus.rlast, 0, beat + 1))
        header = line.errand.header
        m.d.comb += [
            first_byte.eq(Mux(beat == 0, asked.address, 0)),
            last_byte.eq(Mux(bus.rlast, asked.address + asked.length - 1, LINE_BYTES - 1)),
            line.data.eq(Mux(axi.failed(bus.rresp), 0, bus.rdata)),
            line.errand.eq(burst),
            header.kind.eq(Kind.READ_DATA),
            header.status.eq(Mux(axi.failed(bus.rresp), Status.BUS_ERROR, Status.OK)),
            header.last.eq(asked.last & bus.rlast),
            header.address[:PAGE_SHIFT].eq(Cat(first_byte, asked.address[LINE_SHIFT:PAGE_SHIFT] + beat)),
            header.local.eq(Cat(first_byte, asked.local[LINE_SHIFT:] + beat)),
            header.length.eq((last_byte - first_byte)[:LINE_SHIFT] + 1),
        ]
        return line
