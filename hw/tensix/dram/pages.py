"""Keeps reads and writes in order. AXI does not, between its two directions."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class PagesInFlight(wiring.Component):
    """Knows which pages have an access in flight, for up to `accesses` that finish in order on `pages`.

    `start` begins an access to `page`, and needs `room`. `finish` ends the oldest. `busy` says that
    `page` has one. Both outputs follow `page` in the same cycle, and `start` and `finish` in the next.
    """

    page: Signal
    start: Signal
    finish: Signal
    busy: Signal
    room: Signal

    def __init__(self, *, page_bits: int, pages: int, accesses: int) -> None:
        self._pages, self._accesses = pages, accesses
        super().__init__(
            {"page": In(page_bits), "start": In(1), "finish": In(1), "busy": Out(1), "room": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        started, finished = (Signal(range(self._accesses + 1), name=name) for name in ("started", "finished"))
        m.d.sync += [started.eq(started + self.start), finished.eq(finished + self.finish)]

        # An entry lasts until the latest access to its page has finished.
        used, matching, ending, chosen = (
            Signal(self._pages, name=name) for name in ("used", "matching", "ending", "chosen")
        )
        matches, ends = [], []
        for entry in range(self._pages):
            page = Signal.like(self.page, name=f"page_{entry}", reset_less=True)
            latest = Signal.like(started, name=f"latest_{entry}", reset_less=True)
            matches.append(page == self.page)
            ends.append(latest == finished)
            with m.If(self.start & chosen[entry]):
                m.d.sync += [page.eq(self.page), latest.eq(started)]
        m.d.comb += [
            matching.eq(used & Cat(matches)),
            ending.eq(Mux(self.finish, Cat(ends), 0)),
            self.busy.eq(matching.any()),
            self.room.eq(self.busy | ~used.all()),
            chosen.eq(Mux(self.busy, matching, ~used & (used + 1))),
        ]
        m.d.sync += used.eq(used & ~ending | Mux(self.start, chosen, 0))
        return m
