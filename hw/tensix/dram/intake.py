"""The DRAM's front end: it arbitrates between the NoCs, checks requests, and splits reads into pages."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.arbiter import RoundRobin
from ...common.axi import PAGE_BYTES
from ...config import LINE_BYTES
from ...dram.ordering import PAGE_OFFSET_BITS
from ...noc.link.flit import COORDINATE
from ..torus.packet import FLIT, HEADER, Kind, Status
from ..torus.replies import status_without_l1
from ..torus.topology import TRAVEL

LINE_OFFSET_BITS = exact_log2(LINE_BYTES)

REQUEST_CONTEXT = data.StructLayout({"header": HEADER, "initiator": COORDINATE, "noc": range(len(TRAVEL))})
"""The header of a request or of its response, with the node that asked and the NoC that it used."""
MESSAGE = data.StructLayout({"data": 8 * LINE_BYTES, "context": REQUEST_CONTEXT})
"""A request or a response with its line of data."""


class Intake(wiring.Component):
    """Takes a request a cycle from the NoCs, round-robin, and offers it a cycle later with its `status`.

    No AXI burst may cross a 4 KiB page. So a read that goes to memory comes out as a piece for each page
    that it touches, the final one `last`, and the requests behind it wait.
    """

    i: list[stream.Interface]
    """Of `FLIT`: each NoC's requests."""
    o: stream.Interface
    """Of `MESSAGE`: every request, even one that is refused."""
    is_read: Signal
    """The request on `o` is a read that goes to memory."""
    is_write: Signal
    """The request on `o` is a write that goes to memory."""

    def __init__(self, *, address_bits: int) -> None:
        self._address_bits = address_bits
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)).array(len(TRAVEL)),
                "o": Out(stream.Signature(MESSAGE)),
                "is_read": Out(1),
                "is_write": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        current = Signal(MESSAGE, reset_less=True)
        to_page_end = Signal(range(PAGE_BYTES + 1))
        crosses_page = Signal()  # A register: what is left of a read goes on into another page.
        can_accept = Signal()
        remaining = current.context.header  # What is left of the request.
        piece = self.o.payload.context.header
        m.d.comb += [
            to_page_end.eq(PAGE_BYTES - remaining.address[:PAGE_OFFSET_BITS]),
            can_accept.eq(~self.o.valid | self.o.ready & ~crosses_page),
            self.o.payload.eq(current),
        ]
        with m.If(self.is_read):
            m.d.comb += [
                piece.last.eq(~crosses_page),
                piece.length.eq(Mux(crosses_page, to_page_end, remaining.length)),
            ]

        arrival = self._arbitrate(m, can_accept)
        header = arrival.context.header
        passed_checks = header.status == Status.OK
        # AXI has no empty burst, so a read of no bytes only gets a reply.
        reads_memory = passed_checks & (header.kind == Kind.READ) & header.length.any()
        with m.If(can_accept):
            m.d.sync += self.o.valid.eq(Cat(source.valid for source in self.i).any())
        with m.If(Cat(source.ready for source in self.i).any()):
            m.d.sync += [
                current.eq(arrival),
                self.is_read.eq(reads_memory),
                crosses_page.eq(
                    reads_memory & (header.address[:PAGE_OFFSET_BITS] + header.length > PAGE_BYTES)
                ),
                self.is_write.eq(passed_checks & (header.kind == Kind.WRITE)),
            ]
        with m.Elif(self.o.valid & self.o.ready & crosses_page):
            m.d.sync += [
                remaining.address.eq((remaining.address[PAGE_OFFSET_BITS:] + 1) << PAGE_OFFSET_BITS),
                remaining.local.eq(remaining.local + to_page_end),
                remaining.length.eq(remaining.length - to_page_end),
                crosses_page.eq(remaining.address[:PAGE_OFFSET_BITS] + remaining.length > 2 * PAGE_BYTES),
            ]
        return m

    def _arbitrate(self, m: Module, can_accept: Signal) -> data.View:
        """Takes one NoC's request, and returns it as a `MESSAGE` with its status."""
        m.submodules.arbiter = arbiter = RoundRobin(len(self.i))
        flit = Signal(FLIT)
        arrival = Signal(MESSAGE)
        status = status_without_l1(flit.header, self._check(m, flit.header))
        m.d.comb += [
            # `can_accept` comes late, so the choice and the checks do not wait for it.
            arbiter.requests.eq(Cat(source.valid for source in self.i)),
            arbiter.hold.eq(~can_accept),
            Cat(source.ready for source in self.i).eq(Mux(can_accept, arbiter.grant, 0)),
            flit.eq(Mux(arbiter.winner, self.i[1].payload, self.i[0].payload)),
            arrival.data.eq(flit.data),
            arrival.context.header.eq(flit.header),
            arrival.context.header.status.eq(status),
            arrival.context.initiator.eq(flit.source),
            arrival.context.noc.eq(arbiter.winner),
        ]
        return arrival

    def _check(self, m: Module, header: data.View) -> Value:
        """The `Status` of a unicast request."""
        status = Signal(Status)
        size = 1 << self._address_bits
        offset = header.address[:LINE_OFFSET_BITS]
        in_bank = (header.address < size) & (header.address + header.length <= size)
        is_read = header.kind == Kind.READ
        is_line_write = (header.kind == Kind.WRITE) & (offset + header.length <= LINE_BYTES)
        with m.If(~in_bank | ~(is_read | is_line_write)):
            m.d.comb += status.eq(Status.NO_ADDRESS)
        # Each beat becomes a flit with no realignment, so both ends need the same offset in their lines.
        with m.Elif(is_read & (offset != header.local[:LINE_OFFSET_BITS])):
            m.d.comb += status.eq(Status.INCONGRUENT)
        return status.as_value()
