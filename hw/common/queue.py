"""Buffering that costs no latency."""

from amaranth import Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class BypassQueue(wiring.Component):
    """Holds up to `depth` beats in order. When it is empty, a beat passes through in the same cycle.

    Nothing depends combinationally on `o.ready`. `room` promises that `i` will be ready in the next
    cycle, for a producer that cannot stall once it has started; with a depth of 2 such a producer runs
    at full rate. At depth 1 it is a skid buffer. Each slot adds one multiplexer to the path from `i`
    to `o`, so use `amaranth.lib.fifo` for more than a few.
    """

    i: stream.Interface
    o: stream.Interface
    room: Signal

    def __init__(self, payload: ShapeLike, *, depth: int) -> None:
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        self._depth = depth
        self._width = Shape.cast(payload).width
        port = stream.Signature(payload)
        super().__init__({"i": In(port), "o": Out(port), "room": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        full = [Signal(name=f"full_{slot}") for slot in range(self._depth)]
        ready = [*(~flag for flag in full), self.o.ready]
        valid, payload = self.i.valid, Value.cast(self.i.payload)
        for slot in range(self._depth):
            held = Signal(self._width, name=f"held_{slot}", reset_less=True)
            passed = Signal(self._width, name=f"passed_{slot}")
            m.d.comb += passed.eq(Mux(valid & ready[slot], payload, held))
            valid, payload = valid | full[slot], passed
            m.d.sync += [held.eq(passed), full[slot].eq(valid & ~ready[slot + 1])]

        may_stall = full[1] if self._depth > 1 else 1
        m.d.comb += [
            self.i.ready.eq(ready[0]),
            self.room.eq(~((self.i.valid | full[0]) & may_stall)),
            self.o.valid.eq(valid),
            Value.cast(self.o.payload).eq(payload),
        ]
        return m
