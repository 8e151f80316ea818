"""The priorities of a switch's matrix arbiters.

A matrix arbiter keeps, in registers, who goes ahead of whom. Its grant is then `first_in_order`, which is one
AND-OR gate deep, and all the work of rotating priorities and comparing ages is done in the cycle before.
"""

from itertools import combinations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..link.flit import TIME_BITS


def order_layout(count: int) -> data.ArrayLayout:
    """A priority matrix: row n has a bit for each of `count` requesters that goes ahead of requester n."""
    return data.ArrayLayout(count, count)


def rows(order: data.View) -> list[Value]:
    """The rows of an `order_layout`, with the diagonal, which is always zero, as a constant."""
    count = len(order)
    return [order[number] & ~Const(1 << number, count) for number in range(count)]


class RotatingOrder(wiring.Component):
    """Round-robin priorities: the winner goes last, so a steady request waits for `count - 1` at most."""

    grant: Signal
    """This cycle's winner, one-hot, or zero if there was no request."""
    used: Signal
    """The grant was used. If not, the winner goes first instead."""
    favoured: Signal
    """Requesters that go ahead of all the others in the next cycle, and take turns among themselves."""
    order: data.View
    """The `order_layout` for this cycle. A register."""

    def __init__(self, count: int) -> None:
        by_number = [(1 << number) - 1 for number in range(count)]
        super().__init__(
            {
                "grant": In(count),
                "used": In(1),
                "favoured": In(count),
                "order": Out(order_layout(count), init=by_number),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self.grant)
        passed = Signal(count)  # The requesters whose turn in this round is over.
        next_passed = Signal(count)
        below_winner = Cat(self.grant[number + 1 :].any() for number in range(count))
        m.d.comb += next_passed.eq(
            Mux(self.grant.any(), below_winner | Mux(self.used, self.grant, 0), passed)
        )
        m.d.sync += passed.eq(next_passed)
        for number in range(count):
            lower = (1 << number) - 1
            in_turn = Signal(count, name=f"ahead_in_turn_{number}")
            m.d.comb += in_turn.eq(Mux(next_passed[number], ~next_passed | lower, ~next_passed & lower))
            ahead = Mux(self.favoured[number], self.favoured & in_turn, self.favoured | in_turn)
            m.d.sync += self.order[number].eq(ahead)
        return m


class Oldest(wiring.Component):
    """Finds the requesters whose flits have the earliest birth. Combinational.

    Plain round-robin at each hop would halve a source's share for every router on its way.
    """

    requests: Signal
    """A bit for each requester."""
    births: list[Signal]
    """The birth of each one's flit."""
    oldest: Signal
    """The requests than which none is older. Births that are spread round the whole clock may leave none."""

    def __init__(self, count: int) -> None:
        super().__init__({"requests": In(count), "births": In(TIME_BITS).array(count), "oldest": Out(count)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = len(self.requests)
        older: list[list[Value]] = [[] for _ in range(count)]
        for a, b in combinations(range(count), 2):
            # Births wrap, so the sign of the difference tells which came first.
            difference = Signal(TIME_BITS, name=f"birth_difference_{a}_{b}")
            m.d.comb += difference.eq(self.births[a] - self.births[b])
            negative = difference[-1]
            older[b].append(self.requests[a] & negative)
            older[a].append(self.requests[b] & ~negative & (self.births[a] != self.births[b]))
        m.d.comb += self.oldest.eq(self.requests & ~Cat(Cat(others).any() for others in older))
        return m
