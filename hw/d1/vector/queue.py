"""A thread's queue of decoded vector instructions."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, fifo, wiring
from amaranth.lib.wiring import In, Out

from ..scalar.ports import DISPATCH_CREDITS, DISPATCH_WIDTH
from .decode import DECODED

WINDOW = 2
"""How many of a thread's oldest instructions can issue in one cycle."""


class VectorQueue(wiring.Component):
    """A FIFO that gains and loses up to two instructions a cycle.

    It is two interleaved banks, each an ordinary FIFO with one port a side. An instruction reaches the window
    two cycles after it arrives, at best. There is no back-pressure: the sender's credits prevent overflow.
    """

    decoded: list[data.View]
    """The `DECODED` instruction of each dispatch lane."""
    arriving: Signal
    """A bit for each of those that is this thread's. Either may come alone."""
    window: list[data.View]
    """The oldest `DECODED` instructions, oldest first."""
    present: Signal
    """A bit for each slot of `window` that holds an instruction, as a thermometer code."""
    take: Signal
    """A bit for each slot to remove, as a thermometer code."""
    empty: Signal
    """It holds nothing, not even on the way to `window`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "decoded": In(DECODED).array(DISPATCH_WIDTH),
                "arriving": In(DISPATCH_WIDTH),
                "window": Out(DECODED).array(WINDOW),
                "present": Out(WINDOW),
                "take": In(WINDOW),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [fifo.SyncFIFOBuffered(width=DECODED.size, depth=DISPATCH_CREDITS // 2) for _ in range(2)]
        # The banks of the next write and of the oldest instruction. Each flips when an odd number moves.
        tail = Signal()
        head = Signal()
        m.d.sync += [
            tail.eq(tail ^ self.arriving.xor()),
            head.eq(head ^ self.take.xor()),
        ]
        for n, bank in enumerate(banks):
            m.submodules[f"bank_{n}"] = bank
            other = banks[1 - n]
            m.d.comb += [
                # The tail's bank takes the first instruction, whichever its lane, and the other the second.
                bank.w_en.eq(Mux(tail == n, self.arriving.any(), self.arriving.all())),
                bank.w_data.eq(Mux((tail == n) & self.arriving[0], self.decoded[0], self.decoded[1])),
                bank.r_en.eq(Mux(head == n, self.take[0], self.take[1])),
                self.window[n].eq(Mux(head, other.r_data, bank.r_data)),
                self.present[n].eq(Mux(head, other.r_rdy, bank.r_rdy)),
            ]
        m.d.comb += self.empty.eq(~banks[0].r_level.any() & ~banks[1].r_level.any())
        return m
