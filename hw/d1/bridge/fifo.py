"""A FIFO whose ends are streams with a struct payload."""

from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out


class StreamFifo(wiring.Component):
    """Holds `depth` beats, and offers each from the cycle after it came.

    Neither end depends combinationally on the other.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, layout: data.StructLayout, *, depth: int) -> None:
        self._width = layout.size
        self._depth = depth
        port = stream.Signature(layout)
        super().__init__({"i": In(port), "o": Out(port)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = SyncFIFO(width=self._width, depth=self._depth)
        m.d.comb += [
            fifo.w_en.eq(self.i.valid),
            fifo.w_data.eq(self.i.payload),
            self.i.ready.eq(fifo.w_rdy),
            self.o.valid.eq(fifo.r_rdy),
            self.o.payload.eq(fifo.r_data),
            fifo.r_en.eq(self.o.ready),
        ]
        return m
