"""Takes the DRAM's requests from both NoCs, judges them, and cuts reads at AXI's page boundaries."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.axi import PAGE_BYTES
from ...config import LINE_BYTES
from ...noc.link.flit import COORDINATE
from ..torus.packet import FLIT, HEADER, Kind, Status
from ..torus.replies import refusal
from ..torus.topology import TRAVEL

LINE_SHIFT, PAGE_SHIFT = exact_log2(LINE_BYTES), exact_log2(PAGE_BYTES)

ERRAND = data.StructLayout({"header": HEADER, "peer": COORDINATE, "noc": range(len(TRAVEL))})
"""A request or its response, with the node that asked and the NoC that it used."""
MESSAGE = data.StructLayout({"data": 8 * LINE_BYTES, "errand": ERRAND})


class Intake(wiring.Component):
    """Passes on a request a cycle from the streams `i`, in rotation, with its `status` filled in.

    `reads` marks a read that goes to memory. It comes out as a piece for each page that it touches,
    the final one `last`, and the requests behind it wait. `writes` marks a write that goes to memory.
    """

    i: Any
    o: stream.Interface
    reads: Signal
    writes: Signal

    def __init__(self, *, address_bits: int) -> None:
        self._address_bits = address_bits
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)).array(len(TRAVEL)),
                "o": Out(stream.Signature(MESSAGE)),
                "reads": Out(1),
                "writes": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held = Signal(MESSAGE, reset_less=True)
        header, piece = held.errand.header, self.o.payload.errand.header
        to_page_end = Signal(range(PAGE_BYTES + 1))
        goes_on = Signal()
        free = Signal()
        m.d.comb += [
            to_page_end.eq(PAGE_BYTES - header.address[:PAGE_SHIFT]),
            goes_on.eq(self.reads & (header.length > to_page_end)),
            free.eq(~self.o.valid | self.o.ready & ~goes_on),
            self.o.payload.eq(held),
        ]
        with m.If(self.reads):
            m.d.comb += [piece.last.eq(~goes_on), piece.length.eq(Mux(goes_on, to_page_end, header.length))]

        arrival = self._choose(m, free)
        asked = arrival.errand.header
        with m.If(free):
            m.d.sync += self.o.valid.eq(Cat(source.valid for source in self.i).any())
        with m.If(Cat(source.ready for source in self.i).any()):
            m.d.sync += [
                held.eq(arrival),
                self.reads.eq((asked.status == Status.OK) & (asked.kind == Kind.READ) & asked.length.any()),
                self.writes.eq((asked.status == Status.OK) & (asked.kind == Kind.WRITE)),
            ]
        with m.Elif(self.o.valid & self.o.ready & goes_on):
            m.d.sync += [
                header.address.eq((header.address[PAGE_SHIFT:] + 1) << PAGE_SHIFT),
                header.local.eq(header.local + to_page_end),
                header.length.eq(header.length - to_page_end),
            ]
        return m

    def _choose(self, m: Module, free: Signal) -> data.View:
        m.submodules.rotation = rotation = RoundRobin(len(self.i))
        flit = Signal(FLIT)
        arrival = Signal(MESSAGE)
        m.d.comb += [
            rotation.requests.eq(Mux(free, Cat(source.valid for source in self.i), 0)),
            Cat(source.ready for source in self.i).eq(rotation.grant),
            flit.eq(Mux(rotation.winner, self.i[1].payload, self.i[0].payload)),
            arrival.data.eq(flit.data),
            arrival.errand.header.eq(flit.header),
            arrival.errand.header.status.eq(refusal(flit.header, self._judge(m, flit.header))),
            arrival.errand.peer.eq(flit.source),
            arrival.errand.noc.eq(rotation.winner),
        ]
        return arrival

    def _judge(self, m: Module, header: data.View) -> Any:
        status = Signal(Status)
        size = 1 << self._address_bits
        offset, is_read = header.address[:LINE_SHIFT], header.kind == Kind.READ
        in_bank = (header.address < size) & (header.address + header.length <= size)
        is_write = (header.kind == Kind.WRITE) & (offset + header.length <= LINE_BYTES)
        with m.If(~in_bank | ~(is_read | is_write)):
            m.d.comb += status.eq(Status.NO_ADDRESS)
        with m.Elif(is_read & (offset != header.local[:LINE_SHIFT])):
            m.d.comb += status.eq(Status.INCONGRUENT)
        return status
