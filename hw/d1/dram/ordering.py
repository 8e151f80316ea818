"""Tells a read whether it must wait for earlier writes, as AXI does not order its two directions."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...dram.ordering import PAGE_OFFSET_BITS

PAGE_BITS = ADDRESS_BITS - PAGE_OFFSET_BITS
"""The width of the number of a 4 KiB page."""


class WriteTracker(wiring.Component):
    """Numbers the writes, which finish in order, and keeps the range of pages that they touch.

    A read takes a ticket as it arrives, which is the number of the next write. It can go once the writes
    before that one have finished, or at once if its page is outside the range. Unlike a scoreboard of pages,
    this never stalls a write, however scattered the writes are, and later writes cannot starve a read.

    Fewer than 2^`ticket_bits` writes may be unfinished. Tickets wrap, so a very old one can look new, which
    costs only a needless wait. The outputs follow `start` and `finish` in the next cycle.
    """

    start: Signal
    """A write to `write_page` begins."""
    write_page: Signal
    finish: Signal
    """The oldest write ends."""
    next_ticket: Signal
    """For a read that arrives now."""
    ticket: Signal
    """The ticket to look up."""
    pending: Signal
    """A write that began before `ticket` was taken has not finished."""
    read_page: Signal
    """The page to look up."""
    in_range: Signal
    """`read_page` is in a range that holds every unfinished write. It starts afresh when there is none."""
    idle: Signal
    """Every write has finished."""

    def __init__(self, *, ticket_bits: int) -> None:
        super().__init__(
            {
                "start": In(1),
                "write_page": In(PAGE_BITS),
                "finish": In(1),
                "next_ticket": Out(ticket_bits),
                "ticket": In(ticket_bits),
                "pending": Out(1),
                "read_page": In(PAGE_BITS),
                "in_range": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unfinished = Signal.like(self.ticket)
        lowest = Signal(PAGE_BITS)
        highest = Signal(PAGE_BITS)
        with m.If(self.start != self.finish):
            m.d.sync += unfinished.eq(unfinished + self.start - self.finish)
        with m.If(self.start):
            m.d.sync += self.next_ticket.eq(self.next_ticket + 1)
            with m.If(self.idle | (self.write_page < lowest)):
                m.d.sync += lowest.eq(self.write_page)
            with m.If(self.idle | (self.write_page > highest)):
                m.d.sync += highest.eq(self.write_page)

        later_writes = Signal.like(self.ticket)
        m.d.comb += [
            later_writes.eq(self.next_ticket - self.ticket),
            self.pending.eq(unfinished > later_writes),
            self.in_range.eq((lowest <= self.read_page) & (self.read_page <= highest)),
            self.idle.eq(unfinished == 0),
        ]
        return m
