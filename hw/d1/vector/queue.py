"""A thread's queue of decoded vector instructions."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import fifo, wiring
from amaranth.lib.wiring import In, Out

from ..scalar.ports import DISPATCH_CREDITS
from .decode import DECODED


class VectorQueue(wiring.Component):
    """Gains and loses up to two instructions a cycle, by dealing them in turn to two ordinary queues.

    `arriving` has a bit for each of `entries`. They reach the `window` two cycles later at best.
    `present` and `take` have a bit for each place of the window, and are high from the lowest up.
    The sender's credits keep it from overflowing.
    """

    entries: Any
    arriving: Signal
    window: Any
    present: Signal
    take: Signal
    empty: Signal

    def __init__(self) -> None:
        filling = {"entries": In(DECODED).array(2), "arriving": In(2)}
        draining = {"window": Out(DECODED).array(2), "present": Out(2), "take": In(2)}
        super().__init__({**filling, **draining, "empty": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        halves = [fifo.SyncFIFOBuffered(width=DECODED.size, depth=DISPATCH_CREDITS // 2) for _ in range(2)]
        tail = Signal()
        head = Signal()
        m.d.sync += [tail.eq(tail ^ self.arriving.xor()), head.eq(head ^ self.take.xor())]
        for n, half in enumerate(halves):
            m.submodules[f"half_{n}"] = half
            here, other = halves[n], halves[1 - n]
            m.d.comb += [
                half.w_en.eq(Mux(tail == n, self.arriving.any(), self.arriving.all())),
                half.w_data.eq(Mux((tail == n) & self.arriving[0], *self.entries)),
                half.r_en.eq(Mux(head == n, self.take[0], self.take[1])),
                self.window[n].eq(Mux(head, other.r_data, here.r_data)),
                self.present[n].eq(Mux(head, other.r_rdy, here.r_rdy)),
            ]
        m.d.comb += self.empty.eq(~halves[0].r_level.any() & ~halves[1].r_level.any())
        return m
