"""A queue too long for flip-flops, in single-ported SRAM."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .queue import BypassQueue
from .shared import shared
from .sram.bank import Bank


class DeepQueue(wiring.Component):
    """Takes and gives a beat a cycle, two cycles later. `freed`: one of its `depth` places is free again.

    `i` has no `ready`, so its sender must count the places. Beats alternate between two banks. A write
    wins its bank, and the read that it delays is then clear of the next.
    """

    i: Any
    o: Any
    freed: Signal
    empty: Signal

    def __init__(self, *, width: int, depth: int) -> None:
        if depth < 4 or depth % 2:
            raise ValueError(f"depth must be even and at least 4, not {depth}")
        self._width, self._depth = width, depth
        super().__init__(
            {
                "i": In(stream.Signature(width, always_ready=True)),
                "o": Out(stream.Signature(width)),
                "freed": Out(1),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.front = front = BypassQueue(self._width, depth=2)
        wiring.connect(m, front.o, wiring.flipped(self.o))
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        level = Signal(range(self._depth + 1))
        m.d.comb += [
            self.freed.eq(level.any() & front.room & ~(self.i.valid & (tail[0] == head[0]))),
            self.empty.eq(~level.any() & ~self.o.valid),
        ]
        m.d.sync += [level.eq(level + self.i.valid - self.freed), front.i.valid.eq(self.freed)]
        for place, moves in ((tail, self.i.valid), (head, self.freed)):
            with m.If(moves):
                m.d.sync += place.eq(Mux(place == self._depth - 1, 0, place + 1))

        banks = [Bank(rows=self._depth // 2, width=self._width, mask_bits=1) for _ in range(2)]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = shared(bank)
            m.d.comb += [
                bank.write.eq(self.i.valid & (tail[0] == number)),
                bank.enable.eq(bank.write | self.freed & (head[0] == number)),
                bank.row.eq(Mux(bank.write, tail, head) >> 1),
                bank.mask.eq(1),
                bank.write_data.eq(self.i.payload),
            ]
        # The head has moved on from the bank that was read.
        m.d.comb += front.i.payload.eq(Mux(head[0], banks[0].read_data, banks[1].read_data))
        return m
