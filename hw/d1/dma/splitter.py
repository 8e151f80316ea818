"""Unicast-based multicast, for a rectangle that XY routing cannot reach because of dead nodes or links."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE
from ...noc.table.lookup import MODE
from .packets import NO_SEMAPHORE, TRANSFER, Kind


class MulticastSplitter(wiring.Component):
    """Splits a multicast that is beyond the router's reach into one transfer for each node.

    The routing table routes only unicasts. So such a multicast becomes a multicast to each node of its
    rectangle alone, row by row, from the next cycle, and `i` stalls until the last is taken. The router
    drops those for this node and for dead ones. Other transfers pass with no latency.
    """

    here: data.View
    """This node's `COORDINATE`."""
    mode: data.View
    """The router's `MODE`. Nothing is split while its table is disabled."""
    i: stream.Interface
    """Of `TRANSFER`."""
    o: stream.Interface
    """Of `TRANSFER`."""

    def __init__(self) -> None:
        transfers = stream.Signature(TRANSFER)
        super().__init__({"here": In(COORDINATE), "mode": In(MODE), "i": In(transfers), "o": Out(transfers)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes = self.i.payload.nodes
        splitting = Signal()
        # The node that the present piece is for.
        x = Signal.like(self.here.x)
        y = Signal.like(self.here.y)
        m.d.comb += self.o.payload.eq(self.i.payload)

        with m.If(splitting):
            piece = self.o.payload
            m.d.comb += [self.o.valid.eq(1), piece.nodes.eq(Cat(x, y, x, y))]
            with m.If((x == nodes.x1) & (y == nodes.y1)):
                m.d.comb += self.i.ready.eq(self.o.ready)
                m.d.sync += splitting.eq(~self.o.ready)
            with m.Else():
                m.d.comb += piece.sent.eq(NO_SEMAPHORE)  # `sent` rises once, with the last piece.
                with m.If(self.o.ready & (x == nodes.x1)):
                    m.d.sync += [x.eq(nodes.x0), y.eq(y + 1)]
                with m.Elif(self.o.ready):
                    m.d.sync += x.eq(x + 1)
        with m.Elif(self.i.valid):
            with m.If(self._needs_splitting()):
                m.d.sync += [splitting.eq(1), x.eq(nodes.x0), y.eq(nodes.y0)]
            with m.Else():
                m.d.comb += [self.o.valid.eq(1), self.i.ready.eq(self.o.ready)]
        return m

    def _needs_splitting(self) -> Value:
        """A multicast goes whole only if it keeps to this node's row or column, within the reach."""
        nodes = self.i.payload.nodes
        reach = self.mode.reach
        in_row = (nodes.y0 == self.here.y) & (nodes.y1 == self.here.y)
        in_column = (nodes.x0 == self.here.x) & (nodes.x1 == self.here.x)
        reached_by_row = in_row & (nodes.x0 >= reach.x0) & (nodes.x1 <= reach.x1)
        reached_by_column = in_column & (nodes.y0 >= reach.y0) & (nodes.y1 <= reach.y1)
        is_multicast = self.i.payload.kind == Kind.MULTICAST
        return self.mode.enabled & is_multicast & ~reached_by_row & ~reached_by_column
