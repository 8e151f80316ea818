"""A round-robin arbiter."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .select import encode_one_hot


class RoundRobin(wiring.Component):
    """Grants one of `count` requests, in the same cycle.

    The winner takes the lowest priority, so a steady request waits for at most `count - 1` other grants.

    This is a matrix arbiter: a request wins unless one that is ahead of it asks too. Who is ahead of whom
    follows from a registered mask of those up to the last winner, so a grant is one AND-OR of the requests.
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
        # The condition changes no logic, but lets a simulator skip an arbiter that nobody asks.
        with m.If(self.requests.any()):
            grants = [
                request & ~(self.requests & _ahead_of(n, mask)).any()
                for n, request in enumerate(self.requests)
            ]
            m.d.comb += self.grant.eq(Cat(grants))
            below_winner = Cat(self.grant[n + 1 :].any() for n in range(self._count))
            m.d.sync += mask.eq(below_winner | Mux(self.hold, 0, self.grant))
        encode_one_hot(m, self.grant, index=self.winner)
        return m


def _ahead_of(requester: int, mask: Signal) -> Value:
    """A bit for each requester that has priority over this one."""
    lower = (1 << requester) - 1
    return Mux(mask[requester], ~mask | lower, ~mask & lower)
