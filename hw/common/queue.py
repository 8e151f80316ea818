"""A fall-through FIFO, which adds no latency."""

from amaranth import Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class BypassQueue(wiring.Component):
    """Holds up to `depth` beats in order. When it is empty, a beat passes through in the same cycle.

    It is a chain of `depth` skid buffers, so nothing depends combinationally on `o.ready`. Each adds one
    multiplexer to the path from `i` to `o`, so use `amaranth.lib.fifo` for more than a few.
    """

    i: stream.Interface
    """Of `payload`. `ready` comes straight from a register."""
    o: stream.Interface
    """Of `payload`, in order."""
    room: Signal
    """Promises that `i` will be ready in the next cycle. It is for a producer that cannot stall once it has
    started, such as a memory read. With a depth of 2, that producer runs at full rate."""

    def __init__(self, payload: ShapeLike, *, depth: int) -> None:
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        self._depth = depth
        self._width = Shape.cast(payload).width
        port = stream.Signature(payload)
        super().__init__({"i": In(port), "o": Out(port), "room": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Slot 0 is next to `i`. A slot is ready when it is empty, and the last one passes its beat to `o`.
        full = [Signal(name=f"full_{slot}") for slot in range(self._depth)]
        ready = [*(~flag for flag in full), self.o.ready]
        valid = self.i.valid
        payload = Value.cast(self.i.payload)
        for slot in range(self._depth):
            stored = Signal(self._width, name=f"stored_{slot}", reset_less=True)
            offered = Signal(self._width, name=f"offered_{slot}")
            m.d.comb += offered.eq(Mux(valid & ready[slot], payload, stored))
            valid = valid | full[slot]
            payload = offered
            m.d.sync += [stored.eq(offered), full[slot].eq(valid & ~ready[slot + 1])]

        # Slot 0 is full in the next cycle only if it has a beat that it cannot pass on. At depth 1 that
        # depends on `o.ready`, which `room` must not, so it assumes a stall.
        may_stall = full[1] if self._depth > 1 else 1
        m.d.comb += [
            self.i.ready.eq(ready[0]),
            self.room.eq(~((self.i.valid | full[0]) & may_stall)),
            self.o.valid.eq(valid),
            Value.cast(self.o.payload).eq(payload),
        ]
        return m
