"""Keeps reads and writes of the same 4 KiB page in order, as AXI does not order its two directions."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.axi import PAGE_BYTES
from ..common.shared import shared

PAGE_OFFSET_BITS = exact_log2(PAGE_BYTES)


class PageScoreboard(wiring.Component):
    """Tracks which pages have an outstanding access, in a content-addressable memory of `pages` entries.

    Up to `accesses` may be outstanding, and they finish in order. So an entry needs no counter: it holds the
    sequence number of the latest access to its page, and is freed when that one finishes. Both outputs
    follow `page` in the same cycle, and `start` and `finish` in the next.
    """

    page: Signal
    """The number of the page to look up, or to start an access to."""
    start: Signal
    """An access to `page` begins. It needs `room`."""
    finish: Signal
    """The oldest access ends."""
    hit: Signal
    """`page` has an outstanding access."""
    room: Signal
    """`page` has an entry already, or one is free."""

    def __init__(self, *, page_bits: int, pages: int, accesses: int) -> None:
        self._pages = pages
        self._accesses = accesses
        super().__init__(
            {"page": In(page_bits), "start": In(1), "finish": In(1), "hit": Out(1), "room": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The sequence numbers of the next access to start and to finish. They wrap.
        started = Signal(range(self._accesses + 1))
        finished = Signal(range(self._accesses + 1))
        m.d.sync += [
            started.eq(started + self.start),
            finished.eq(finished + self.finish),
        ]

        # A bit for each entry.
        valid = Signal(self._pages)
        hits = Signal(self._pages)
        freed = Signal(self._pages)
        selected = Signal(self._pages)

        same_page = []
        latest_is_oldest = []
        for entry in range(self._pages):
            page = Signal.like(self.page, name=f"page_{entry}", reset_less=True)
            latest = Signal.like(started, name=f"latest_{entry}", reset_less=True)
            same_page.append(page == self.page)
            latest_is_oldest.append(latest == finished)
            with m.If(self.start & selected[entry]):
                m.d.sync += [page.eq(self.page), latest.eq(started)]

        lowest_free = ~valid & (valid + 1)
        m.d.comb += [
            hits.eq(valid & Cat(same_page)),
            freed.eq(Mux(self.finish, Cat(latest_is_oldest), 0)),
            self.hit.eq(hits.any()),
            self.room.eq(self.hit | ~valid.all()),
            selected.eq(Mux(self.hit, hits, lowest_free)),
        ]
        # An entry that is freed and started in the same cycle stays valid.
        m.d.sync += valid.eq(valid & ~freed | Mux(self.start, selected, 0))
        return m


class PageOrdering(wiring.Component):
    """An interlock against read-after-write and write-after-read hazards, with a scoreboard each way.

    An access must wait while its page has one outstanding in the other direction. Those in one direction
    need no check, as AXI orders bursts with the same ID. The user keeps at most `reads` and `writes`
    outstanding, and the writes can be to `write_pages` different pages. Both outputs follow `page` in the
    same cycle, and the other inputs in the next.
    """

    page: Signal
    """The number of the next access's page."""
    may_read: Signal
    """A read of `page` may start."""
    may_write: Signal
    """A write to `page` may start."""
    read_start: Signal
    """A read of `page` starts."""
    write_start: Signal
    """A write to `page` starts."""
    read_finish: Signal
    """The oldest read has had all its data."""
    write_finish: Signal
    """The oldest write has had its response."""

    def __init__(self, *, page_bits: int, reads: int, writes: int, write_pages: int) -> None:
        self._reads = reads
        self._writes = writes
        self._write_pages = write_pages
        super().__init__(
            {
                "page": In(page_bits),
                "may_read": Out(1),
                "may_write": Out(1),
                "read_start": In(1),
                "write_start": In(1),
                "read_finish": In(1),
                "write_finish": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        reads = PageScoreboard(page_bits=len(self.page), pages=self._reads, accesses=self._reads)
        writes = PageScoreboard(page_bits=len(self.page), pages=self._write_pages, accesses=self._writes)
        m.submodules.reads = shared(reads)
        m.submodules.writes = shared(writes)
        m.d.comb += [
            reads.page.eq(self.page),
            reads.start.eq(self.read_start),
            reads.finish.eq(self.read_finish),
            writes.page.eq(self.page),
            writes.start.eq(self.write_start),
            writes.finish.eq(self.write_finish),
            # Every read can have an entry to itself, so only a write can find no room.
            self.may_read.eq(~writes.hit),
            self.may_write.eq(writes.room & ~reads.hit),
        ]
        return m
