"""Turns the NoCs' reads into AXI bursts, and the bursts' beats into READ_DATA."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...config import LINE_BYTES
from ...dram.ordering import PAGE_OFFSET_BITS
from ...dram.reader import AxiReader, read_request_layout
from ..torus.packet import L1_ADDRESS_BITS, REMOTE_ADDRESS_BITS, Kind, Status
from .intake import LINE_OFFSET_BITS, MESSAGE, REQUEST_CONTEXT

AXI_READ = read_request_layout(
    address_bits=REMOTE_ADDRESS_BITS, length_bits=L1_ADDRESS_BITS, context=REQUEST_CONTEXT
)


class Reader(wiring.Component):
    """Makes an AXI burst of each read, and a READ_DATA of each beat.

    A beat is offered on `o` in the cycle after it came, and a stall there holds up R. `i` stalls while AR
    does, or while `bursts` are outstanding.
    """

    i: stream.Interface
    """Of `REQUEST_CONTEXT`: reads of at least one byte, each within one 4 KiB page."""
    o: stream.Interface
    """Of `MESSAGE`: a READ_DATA for each line."""
    axi: axi.ReadChannels
    """To the memory, driven from registers."""
    finished: Signal
    """The oldest burst's last beat is being taken from R."""
    idle: Signal
    """No burst is outstanding, and nothing waits on `o`."""

    def __init__(self, *, address_bits: int, bursts: int) -> None:
        self._address_bits = address_bits
        self._bursts = bursts
        channels = axi.read_members(address_bits=address_bits, data_bytes=LINE_BYTES)
        super().__init__(
            {
                "i": In(stream.Signature(REQUEST_CONTEXT)),
                "o": Out(stream.Signature(MESSAGE)),
                "axi": Out(wiring.Signature(channels)),
                "finished": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.master = master = AxiReader(
            AXI_READ, address_bits=self._address_bits, data_bytes=LINE_BYTES, bursts=self._bursts
        )
        # Two slots pass a line a cycle, and keep RREADY from depending on the NoC's `ready`.
        m.submodules.responses = responses = SyncFIFO(width=MESSAGE.size, depth=2)
        wiring.connect(m, master.axi, wiring.flipped(self.axi))
        header = self.i.payload.header
        m.d.comb += [
            master.i.valid.eq(self.i.valid),
            master.i.payload.eq(Cat(header.address, header.length, self.i.payload)),
            self.i.ready.eq(master.i.ready),
            master.o_room.eq(responses.w_rdy),
            responses.w_en.eq(master.o.valid),
            responses.w_data.eq(self._read_data(m, master.o.payload)),
            self.o.valid.eq(responses.r_rdy),
            self.o.payload.eq(responses.r_data),
            responses.r_en.eq(self.o.ready),
            self.finished.eq(master.finished),
            self.idle.eq(master.idle & ~responses.r_rdy),
        ]
        return m

    @staticmethod
    def _read_data(m: Module, beat: data.View) -> data.View:
        """The `MESSAGE` for one beat. Only a burst's first and last beats can be partial lines."""
        request = beat.context.header
        first_byte = Signal(LINE_OFFSET_BITS)
        last_byte = Signal(LINE_OFFSET_BITS)
        m.d.comb += [
            first_byte.eq(Mux(beat.index == 0, request.address, 0)),
            last_byte.eq(Mux(beat.last, request.address + request.length - 1, LINE_BYTES - 1)),
        ]

        response = Signal(MESSAGE)
        header = response.context.header
        line_in_page = request.address[LINE_OFFSET_BITS:PAGE_OFFSET_BITS] + beat.index
        local_line = request.local[LINE_OFFSET_BITS:] + beat.index
        m.d.comb += [
            response.data.eq(Mux(beat.failed, 0, beat.data)),
            response.context.eq(beat.context),
            header.kind.eq(Kind.READ_DATA),
            header.status.eq(Mux(beat.failed, Status.BUS_ERROR, Status.OK)),
            header.last.eq(request.last & beat.last),
            header.address[:PAGE_OFFSET_BITS].eq(Cat(first_byte, line_in_page)),
            header.local.eq(Cat(first_byte, local_line)),
            header.length.eq((last_byte - first_byte)[:LINE_OFFSET_BITS] + 1),
        ]
        return response
