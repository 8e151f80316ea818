"""Decides which ports of the SRAM get their banks."""

from itertools import combinations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class BankArbiter(wiring.Component):
    """A matrix arbiter for all the banks at once. Where ports collide, the least recently served wins.

    So a port waits for at most one request from each other port. Comparing the ports' banks in pairs is
    shallower than an arbiter at each bank, whose requests would have to be decoded and its grants gathered.
    """

    requests: Signal
    """A bit for each port."""
    banks: list[Signal]
    """The bank that each asks for."""
    locks: Signal
    """If that port is granted, it also wins its bank in the next cycle."""
    ahead_of: list[Signal]
    """For each port, a bit for each other that would beat it. They come from registers."""
    grants: Signal
    """The ports that ask and are not beaten. Combinational."""

    def __init__(self, *, ports: int, banks: int) -> None:
        super().__init__(
            {
                "requests": In(ports),
                "banks": In(range(max(banks, 2))).array(ports),
                "locks": In(ports),
                "ahead_of": Out(ports).array(ports),
                "grants": Out(ports),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports = range(len(self.requests))
        pairs = combinations(ports, 2)
        order = {(low, high): Signal(name=f"port_{low}_before_{high}", init=1) for low, high in pairs}
        for (low, high), low_first in order.items():
            m.d.comb += [self.ahead_of[high][low].eq(low_first), self.ahead_of[low][high].eq(~low_first)]

        # For each port, a bit for each other that asks for the same bank and goes first.
        beaten_by = [Signal.like(self.requests, name=f"beaten_by_{port}") for port in ports]
        beaten = Cat(rivals.any() for rivals in beaten_by)
        holding = Signal.like(self.requests)
        served = Signal.like(self.requests)
        m.d.comb += [
            self.grants.eq(self.requests & ~beaten),
            holding.eq(self.grants & self.locks),
            served.eq(self.grants & ~self.locks),
        ]
        # The condition changes no logic, but lets a simulator skip an arbiter that nobody asks.
        with m.If(self.requests.any()):
            for (low, high), low_first in order.items():
                collide = Signal(name=f"port_{low}_collides_with_{high}")
                m.d.comb += [
                    collide.eq(self.banks[low] == self.banks[high]),
                    beaten_by[high][low].eq(collide & self.requests[low] & low_first),
                    beaten_by[low][high].eq(collide & self.requests[high] & ~low_first),
                ]
                # A port that holds its bank goes to the front, and one that is served to the back.
                low_gains = (holding[low] & ~holding[high]) | (served[high] & ~served[low])
                high_gains = (holding[high] & ~holding[low]) | (served[low] & ~served[high])
                m.d.sync += low_first.eq(Mux(low_first, ~high_gains, low_gains))
        return m
