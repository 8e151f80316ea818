"""A short FIFO whose oldest entry is always in the same register."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out


class ShiftQueue(wiring.Component):
    """A FIFO that shifts towards entry 0, so that no multiplexer follows its registers.

    `push` and `pop` may come late in the cycle, as neither selects any data. A `speculative` queue keeps
    the two apart too. It counts every offer as pushed, and takes it back in the next cycle if it was not.
    """

    new: data.View
    """The entry on offer."""
    offer: Signal
    """`new` may be pushed. It loads the free registers, which otherwise hold still."""
    push: Signal
    """Keeps `new`. It needs `offer`, and an entry that is free even without `pop`."""
    pop: Signal
    """Drops entry 0, which must be present."""
    clear: Signal
    """Drops every entry, but not one that is pushed in this cycle."""
    entries: list[data.View]
    """The oldest first."""
    present: Signal
    """A bit for each entry that is in use, as a thermometer code."""

    def __init__(self, layout: data.StructLayout, *, depth: int, speculative: bool = False) -> None:
        self._speculative = speculative
        super().__init__(
            {
                "new": In(layout),
                "offer": In(1),
                "push": In(1),
                "pop": In(1),
                "clear": In(1),
                "entries": Out(layout).array(depth),
                "present": Out(depth),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = len(self.entries)
        in_use = Signal(depth)
        kept = Signal(depth)
        m.d.comb += [
            in_use.eq(Mux(self.clear, 0, self.present)),
            kept.eq(Mux(self.pop, in_use >> 1, in_use)),
        ]
        if self._speculative:
            counted = Signal(depth + 1)
            withdrawn = Signal()
            m.d.sync += [
                counted.eq(kept | Mux(self.offer, Cat(1, kept), 0)),
                withdrawn.eq(self.offer & ~self.push),
            ]
            m.d.comb += self.present.eq(Mux(withdrawn, counted >> 1, counted))
        else:
            m.d.sync += self.present.eq(kept | Mux(self.push, Cat(1, kept), 0))

        new = Value.cast(self.new)
        incoming = new
        for index in reversed(range(depth)):
            stored = Signal(len(new), name=f"stored_{index}", reset_less=True)
            m.d.comb += self.entries[index].eq(stored)
            with m.If(Mux(in_use[index], self.pop, self.offer)):
                m.d.sync += stored.eq(incoming)
            incoming = Mux(in_use[index], stored, new)
        return m
