"""Fair choice of one requester among several."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class RoundRobin(wiring.Component):
    """Grants one of `requests` in the same cycle: `grant` is one-hot or zero, and `winner` is its index.

    The winner goes to the back of the line, so a steady request waits for at most `count - 1` others.
    With `hold` it goes to the front instead, and wins the next cycle too if it still asks.
    `hold` may depend on `grant`.
    """

    requests: Signal
    hold: Signal
    grant: Signal
    winner: Signal

    def __init__(self, count: int) -> None:
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        self._count = count
        index = range(max(count, 2))
        super().__init__({"requests": In(count), "hold": In(1), "grant": Out(count), "winner": Out(index)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        served = Signal(self._count)  # Those whose turn in this round has passed.
        due = Signal(self._count)
        candidates = Signal(self._count)
        below = Signal(self._count)
        m.d.comb += [
            due.eq(self.requests & ~served),
            candidates.eq(Mux(due.any(), due, self.requests)),
            below.eq((candidates - 1) & ~candidates),
            self.grant.eq(candidates & -candidates),
        ]
        for bit in range((self._count - 1).bit_length()):
            having_bit = sum(1 << index for index in range(self._count) if index >> bit & 1)
            m.d.comb += self.winner[bit].eq((self.grant & having_bit).any())
        with m.If(self.requests.any()):
            m.d.sync += served.eq(Mux(self.hold, below, below | self.grant))
        return m
