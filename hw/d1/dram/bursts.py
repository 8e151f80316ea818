"""The address side of a DRAM port's reads: breaks each job into bursts, far ahead of their data."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...dram.ordering import PAGE_OFFSET_BITS
from ..dma.packets import ROW_BITS
from ..dma.transfer_check import OFFSET_BITS
from .ordering import PAGE_BITS

INDEX_BITS = PAGE_OFFSET_BITS - OFFSET_BITS
"""The width of a line's place in its page."""
LINE = data.StructLayout({"index": INDEX_BITS, "page": PAGE_BITS})
BURST = data.StructLayout({"first": LINE, "lines": INDEX_BITS + 1})
"""Consecutive lines of one 4 KiB page."""


def rows_layout(ticket_bits: int) -> data.StructLayout:
    """What a job reads: `rows` rows of `bytes` bytes, `stride` apart, the first at `address`."""
    sizes = dict.fromkeys(("address", "stride", "bytes"), ADDRESS_BITS)
    return data.StructLayout({**sizes, "rows": ROW_BITS, "ticket": ticket_bits})


class BurstSplitter(wiring.Component):
    """Gives a burst for each page that each row touches, one a cycle, from the cycle after it takes a job.

    `i` stalls until the job before has given its last. A burst waits while an earlier write may be to its
    page. An empty job has no burst, and is a fence: it is not taken until every earlier write has finished.
    """

    i: stream.Interface
    """Of `rows_layout`."""
    o: stream.Interface
    """Of `BURST`. A write that begins can take `valid` away."""
    ticket: Signal
    """To the `WriteTracker`: the ticket of the job in hand, or else of the one on `i`."""
    pending: Signal
    """From it: writes before `ticket` are unfinished."""
    in_range: Signal
    """From it: the page of the burst on `o` may have an unfinished write."""
    busy: Signal
    """It has bursts left to give."""

    def __init__(self, *, ticket_bits: int) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(rows_layout(ticket_bits))),
                "o": Out(stream.Signature(BURST)),
                "ticket": Out(ticket_bits),
                "pending": In(1),
                "in_range": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout = rows_layout(len(self.ticket))
        rest = Signal(layout)  # The rows after the one in progress.
        upcoming = Signal(layout)  # The rows from the next to begin, of this job or of a new one.
        line = Signal(LINE)
        last_line = Signal(LINE)
        ordered = Signal()  # The writes before this job have finished.

        empty = (self.i.payload.bytes == 0) | (self.i.payload.rows == 0)
        ends_row = line.page == last_line.page
        m.d.comb += [
            upcoming.eq(Mux(self.busy, rest, self.i.payload)),
            self.ticket.eq(upcoming.ticket),
            self.i.ready.eq(~self.busy & ~(empty & self.pending)),
            self.o.valid.eq(self.busy & (ordered | ~self.in_range)),
            self.o.payload.first.eq(line),
            self.o.payload.lines.eq(Mux(ends_row, last_line.index, 2**INDEX_BITS - 1) - line.index + 1),
        ]

        taken = self.o.valid & self.o.ready
        begins_job = self.i.valid & ~self.busy & ~empty
        with m.If(begins_job | (self.busy & ~ordered)):
            m.d.sync += ordered.eq(~self.pending)
        with m.If(begins_job | (taken & ends_row & rest.rows.any())):
            m.d.sync += [
                self.busy.eq(1),
                line.eq(upcoming.address[OFFSET_BITS:]),
                last_line.eq((upcoming.address + upcoming.bytes - 1)[OFFSET_BITS:]),
                rest.eq(upcoming),
                rest.address.eq(upcoming.address + upcoming.stride),
                rest.rows.eq(upcoming.rows - 1),
            ]
        with m.Elif(taken):
            m.d.sync += [self.busy.eq(~ends_row), line.page.eq(line.page + 1), line.index.eq(0)]
        return m
