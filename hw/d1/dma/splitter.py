"""Lets a multicast get round dead parts, as one transfer for each node."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE
from ...noc.table.lookup import MODE
from .packets import NO_SEMAPHORE, TRANSFER, Kind


class MulticastSplitter(wiring.Component):
    """Passes transfers on at once, but for a multicast that is beyond the reach that `mode` gives.

    That becomes a multicast to each node of its rectangle alone, row by row, from the next cycle. The
    router drops those for this node and for dead ones, and only the last raises `sent`.
    """

    here: data.View
    mode: data.View
    i: Any
    o: Any

    def __init__(self) -> None:
        transfers = stream.Signature(TRANSFER)
        super().__init__({"here": In(COORDINATE), "mode": In(MODE), "i": In(transfers), "o": Out(transfers)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes, here, reach = self.i.payload.nodes, self.here, self.mode.reach
        in_row = (nodes.y0 == here.y) & (nodes.y1 == here.y) & (nodes.x0 >= reach.x0) & (nodes.x1 <= reach.x1)
        in_column = (
            (nodes.x0 == here.x) & (nodes.x1 == here.x) & (nodes.y0 >= reach.y0) & (nodes.y1 <= reach.y1)
        )
        splitting = Signal()
        x = Signal.like(here.x)
        y = Signal.like(here.y)
        m.d.comb += self.o.payload.eq(self.i.payload)

        with m.If(splitting):
            piece = self.o.payload
            m.d.comb += [self.o.valid.eq(1), piece.nodes.eq(Cat(x, y, x, y))]
            with m.If((x == nodes.x1) & (y == nodes.y1)):
                m.d.comb += self.i.ready.eq(self.o.ready)
                m.d.sync += splitting.eq(~self.o.ready)
            with m.Else():
                m.d.comb += piece.sent.eq(NO_SEMAPHORE)
                with m.If(self.o.ready & (x == nodes.x1)):
                    m.d.sync += [x.eq(nodes.x0), y.eq(y + 1)]
                with m.Elif(self.o.ready):
                    m.d.sync += x.eq(x + 1)
        with m.Elif(self.i.valid):
            with m.If(self.mode.enabled & (self.i.payload.kind == Kind.MULTICAST) & ~in_row & ~in_column):
                m.d.sync += [splitting.eq(1), x.eq(nodes.x0), y.eq(nodes.y0)]
            with m.Else():
                m.d.comb += [self.o.valid.eq(1), self.i.ready.eq(self.o.ready)]
        return m
