"""FIFOs whose ends are streams with a struct payload: one in flip-flops, and one in a RAM macro."""

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from .shared import shared
from .sram.two_port import TwoPortRam


class StreamFifo(wiring.Component):
    """Holds `depth` beats, and offers each from the cycle after it came.

    Neither end depends combinationally on the other.
    """

    i: stream.Interface
    """Of `layout`."""
    o: stream.Interface
    """Of `layout`, in order."""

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


class RamFifo(wiring.Component):
    """Holds `depth` beats in a two-port RAM, and offers each from two cycles after it came.

    The RAM's read register is the head of the queue. Neither end depends combinationally on the other.
    `purpose` names the RAM's module.
    """

    i: stream.Interface
    """Of `layout`."""
    o: stream.Interface
    """Of `layout`, in order."""
    empty: Signal
    """No beat is held, not even one that has yet to reach `o`."""

    def __init__(self, layout: data.StructLayout, *, depth: int, purpose: str) -> None:
        if depth < 2 or depth.bit_count() != 1:
            raise ValueError(f"depth must be a power of two and at least 2, not {depth}")
        self._width = layout.size
        self._depth = depth
        self._purpose = purpose
        port = stream.Signature(layout)
        super().__init__({"i": In(port), "o": Out(port), "empty": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ram = TwoPortRam(rows=self._depth, width=self._width, purpose=self._purpose)
        m.submodules.ram = shared(ram)
        level = Signal(range(self._depth + 1))
        write_row = Signal(range(self._depth))
        read_row = Signal(range(self._depth))
        # `level` counts the head too, so the RAM is never full, and equal rows mean that it is empty.
        head_is_free = ~self.o.valid | self.o.ready
        popped = self.o.valid & self.o.ready
        m.d.comb += [
            self.i.ready.eq(~level[-1]),
            self.empty.eq(~level.any()),
            ram.write_enable.eq(self.i.valid & self.i.ready),
            ram.write_row.eq(write_row),
            ram.mask.eq(1),
            ram.write_data.eq(self.i.payload),
            ram.read_enable.eq(head_is_free & (read_row != write_row)),
            ram.read_row.eq(read_row),
            self.o.payload.eq(ram.read_data),
        ]
        m.d.sync += self.o.valid.eq(ram.read_enable | ~head_is_free)
        with m.If(ram.write_enable):
            m.d.sync += write_row.eq(write_row + 1)
        with m.If(ram.read_enable):
            m.d.sync += read_row.eq(read_row + 1)
        with m.If(ram.write_enable & ~popped):
            m.d.sync += level.eq(level + 1)
        with m.Elif(popped & ~ram.write_enable):
            m.d.sync += level.eq(level - 1)
        return m
