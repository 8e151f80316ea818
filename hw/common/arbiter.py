"""A round-robin arbiter."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .select import encode_one_hot


class RoundRobin(wiring.Component):
    """Grants one of `count` requests, in the same cycle.

    The winner takes the lowest priority, so a steady request waits for at most `count - 1` other grants.

    This is a mask-based round-robin arbiter: a fixed-priority arbiter that first looks only at the
    requesters above the last winner, and at all of them if none of those is asking.
    """

    requests: Signal
    """A bit for each requester."""
    hold: Signal
    """Gives the winner the highest priority instead, so that it wins again if it still asks in the next
    cycle. It may depend on `grant`."""
    grant: Signal
    """One-hot, or zero if there is no request."""
    winner: Signal
    """The index of the bit that is set in `grant`."""

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        self._count = count
        index = range(max(count, 2))
        super().__init__({"requests": In(count), "hold": In(1), "grant": Out(count), "winner": Out(index)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mask = Signal(self._count)  # The requesters whose turn in this round has passed.
        unmasked = Signal(self._count)
        candidates = Signal(self._count)
        below_winner = Signal(self._count)
        m.d.comb += [
            unmasked.eq(self.requests & ~mask),
            candidates.eq(Mux(unmasked.any(), unmasked, self.requests)),
            # x & -x is the lowest set bit of x, and (x - 1) & ~x is every bit below that one.
            below_winner.eq((candidates - 1) & ~candidates),
            self.grant.eq(candidates & -candidates),
        ]
        encode_one_hot(m, self.grant, index=self.winner)
        with m.If(self.requests.any()):
            m.d.sync += mask.eq(Mux(self.hold, below_winner, below_winner | self.grant))
        return m
