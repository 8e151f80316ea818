"""Proofs of a link's credits, and of the router."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ....hw.config import RouterConfig, Slots
from ....hw.noc.link.flit import flit_layout
from ....hw.noc.link.sender import Credits, Delay
from ....hw.noc.router.buffer import InputBuffer, QueueSpec
from ....hw.noc.router.top import Router
from ....hw.noc.topology import Direction
from .harness import Harness

LOCAL, EAST, WEST, SOUTH, NORTH = Direction


class CreditsNeverOverflow(Harness):
    """Over a delayed link, a sender with credit never overflows a buffer of two slots, whose flits fork."""

    SLOTS, QUEUES = 2, 2

    def build(self, m: Module) -> None:
        flit = flit_layout(data_bytes=1, header=1, channels=1)
        m.submodules.credits = credits = Credits(channels=1, slots=Slots(self.SLOTS))
        m.submodules.wire = wire = Delay(flit, channels=1, flit_cycles=1, credit_cycles=1)
        queues = [QueueSpec(channel=0, read_port=port) for port in range(self.QUEUES)]
        m.submodules.buffer = buffer = InputBuffer(
            flit, routed=[], channels=1, slots=Slots(self.SLOTS), queues=queues
        )
        wiring.connect(m, wire.o, buffer.i)
        wiring.connect(m, wire.i.credit, credits.returned)
        m.d.comb += [
            credits.spend.eq(self.free("sends") & credits.available),
            wire.i.flit.valid.eq(credits.spend),
            buffer.route.eq(self.free("route", self.QUEUES)),
            buffer.take.eq(self.free("takes", self.QUEUES) & buffer.waiting),
        ]
        spent = Signal(range(self.SLOTS + 2))
        returned = Mux(credits.returned.valid, credits.returned.payload.count[0], 0)
        m.d.sync += spent.eq(spent + credits.spend - returned)

        self.claim("no_overflow", ~buffer.overflow)
        self.claim("credits_are_counted", (spent <= self.SLOTS) & (credits.available == (spent < self.SLOTS)))
        self.claim("none_leaks", ~(buffer.idle & wire.idle) | (spent == 0))
        self.cover("exhausted", ~credits.available & buffer.waiting.all())
        self.cover("two_return_at_once", returned == 2)


class PoolKeepsItsReserve(Harness):
    """Two classes never overflow a pool that they share, and neither ever waits for the other's flits."""

    SLOTS = Slots(reserved=1, shared=2)
    CLASSES = 2

    def build(self, m: Module) -> None:
        flit = flit_layout(data_bytes=1, header=1, channels=self.CLASSES)
        m.submodules.credits = credits = Credits(channels=self.CLASSES, slots=self.SLOTS)
        queues = [QueueSpec(channel, read_port=channel) for channel in range(self.CLASSES)]
        buffer = InputBuffer(flit, routed=[], channels=self.CLASSES, slots=self.SLOTS, queues=queues)
        m.submodules.buffer = buffer
        wiring.connect(m, buffer.i.credit, credits.returned)
        sent = buffer.i.flit
        m.d.comb += [
            sent.payload.channel.eq(self.free("channel")),
            sent.valid.eq(self.free("sends") & credits.available.bit_select(sent.payload.channel, 1)),
            credits.spend.eq(sent.valid << sent.payload.channel),
            buffer.route.eq(self.free("route", self.CLASSES)),
            buffer.take.eq(self.free("takes", self.CLASSES) & buffer.waiting),
        ]
        spent = [Signal(range(self.SLOTS.most + 2), name=f"spent_{n}") for n in range(self.CLASSES)]
        for channel, count in enumerate(spent):
            m.d.sync += count.eq(count + credits.spend[channel] - credits.returned.payload.count[channel])
            self.claim(f"has_its_reserve_{channel}", (count != 0) | credits.available[channel])
        self.claim("no_overflow", ~buffer.overflow)
        self.claim("none_leaks", ~buffer.idle | (Cat(spent) == 0))
        self.cover("one_class_takes_all_it_may", (spent[0] == self.SLOTS.most) & (spent[1] == 1))
        self.cover("both_share", (spent[0] == 2) & (spent[1] == 2))


class RouterDeliversOnce(Harness):
    """In any traffic, the middle router of 3×3 sends a flit once, unchanged, by each right port and no other.

    It marks any one flit, by its header, with any rectangle, and is never idle while it owes that flit.
    """

    CONFIG = RouterConfig(data_bytes=1, header_bits=1, classes=1, slots=1)
    HERE, SIZE = 1, 3

    def build(self, m: Module) -> None:
        m.submodules.router = router = Router(self.CONFIG)
        m.d.comb += [router.x.eq(self.HERE), router.y.eq(self.HERE)]
        m.d.comb += [router.columns.eq(self.SIZE), router.rows.eq(self.SIZE)]
        marked, data = Signal(name="marked"), Signal(name="marked_data")
        owed = Signal(len(Direction))
        marks = self.free("marks", Direction)

        for side in Direction:
            flit = self._send(m, side, router.link_in(side))
            m.d.comb += flit.payload.header.eq(~marked & (marks == side))
            with m.If(flit.valid & flit.payload.header):
                m.d.sync += [
                    marked.eq(1),
                    data.eq(flit.payload.data),
                    owed.eq(self._exits(side, flit.payload)),
                ]
        for side in Direction:
            flit = self._receive(m, side, router.link_out(side))
            with m.If(flit.valid & flit.payload.header):
                self.claim(f"owed_{side.label}", owed[side] & (flit.payload.data == data))
                m.d.sync += owed[side].eq(0)
        self.claim("not_lost", ~(router.idle & owed.any()))
        self.cover("forks_five_ways", owed.all())
        self.cover("all_delivered", marked & (owed == 0) & router.idle)

    def _exits(self, entry: Direction, flit: Any) -> Value:
        """Along the row and then along each column, and never back."""
        x0, y0, x1, y1 = (flit.dest[corner] for corner in ("x0", "y0", "x1", "y1"))
        legal = (x0 <= x1) & (y0 <= y1) & (x1 < self.SIZE) & (y1 < self.SIZE)
        column, row = (x0 <= self.HERE) & (x1 >= self.HERE), (y0 <= self.HERE) & (y1 >= self.HERE)
        exits = {
            LOCAL: column & row & ~(flit.skip_source & (entry == LOCAL)),
            EAST: (x1 > self.HERE) & (entry in (LOCAL, WEST)),
            WEST: (x0 < self.HERE) & (entry in (LOCAL, EAST)),
            SOUTH: column & (y1 > self.HERE) & (entry != SOUTH),
            NORTH: column & (y0 < self.HERE) & (entry != NORTH),
        }
        return Cat(exits[side] & legal for side in Direction)

    def _send(self, m: Module, side: Direction, link: Any) -> Any:
        """Any flits, when there is a credit."""
        flit, spent = link.flit, Signal(range(self.CONFIG.slots + 1), name=f"spent_{side.label}")
        corners = (flit.payload.dest[corner][:2] for corner in ("x0", "y0", "x1", "y1"))
        chosen = Cat(*corners, flit.payload.skip_source, flit.payload.data[0], flit.payload.birth[0])
        m.d.comb += chosen.eq(self.free(f"flit_{side.label}", len(chosen)))
        m.d.comb += flit.valid.eq(self.free(f"sends_{side.label}") & (spent < self.CONFIG.slots))
        m.d.sync += spent.eq(spent + flit.valid - Mux(link.credit.valid, link.credit.payload.count[0], 0))
        return flit

    def _receive(self, m: Module, side: Direction, link: Any) -> Any:
        """Returns its credits at any pace."""
        held = Signal(range(self.CONFIG.slots + 2), name=f"held_{side.label}")
        returns = self.free(f"returns_{side.label}") & held.any()
        m.d.comb += [link.credit.valid.eq(returns), link.credit.payload.count[0].eq(returns)]
        m.d.sync += held.eq(held + link.flit.valid - returns)
        self.claim(f"has_credit_{side.label}", held <= self.CONFIG.slots)
        return link.flit
