"""One NoC's router, and what every node of the two tori has round its pair of them."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...noc.link.endpoint import Ejector, Injector
from ...noc.link.flit import COORDINATE_BITS, TIME_BITS, link_signature
from ...noc.link.sender import Delay
from ...noc.router.switch import Switch
from .packet import CHANNELS, CLASSES, FLIT
from .routing import FIRST, LOCAL, PORTS, SECOND, TorusRouting, torus_turns
from .topology import TRAVEL, link_names

LINK = link_signature(FLIT, CHANNELS)
PLACE_PORTS = {**dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS)), "now": In(TIME_BITS)}
LINK_PORTS = {
    name: member
    for noc, ways in enumerate(TRAVEL)
    for out, in_ in (link_names(noc, way) for way in ways)
    for name, member in ((in_, In(LINK)), (out, Out(LINK)))
}
LOCAL_SLOTS = 4


def ring_slots(hop_cycles: int) -> int:
    """A channel's slots at the end of a ring link: one more than fills the link."""
    return hop_cycles + 3


class TorusRouter(wiring.Component):
    """Carries one NoC. The node has a stream to `send` on, and one to `receive` from, for each class.

    Together the `send` streams move a flit a cycle. The router fills in `source`, `birth` and `channel`,
    and discards a flit that names a place outside the torus, or no receiver. A flit is offered on
    `receive` 2 + hops × `hop_cycles` cycles after it was sent, and `receive` depends on registers alone.
    """

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    now: Signal
    i: Any
    o: Any
    send: Any
    receive: Any
    idle: Signal

    def __init__(self, *, noc: int, hop_cycles: int) -> None:
        self._noc, self._hop_cycles = noc, hop_cycles
        super().__init__(
            {
                **PLACE_PORTS,
                "i": In(LINK).array(2),
                "o": Out(LINK).array(2),
                "send": In(stream.Signature(FLIT)).array(len(CLASSES)),
                "receive": Out(stream.Signature(FLIT)).array(len(CLASSES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slots = (LOCAL_SLOTS, ring_slots(self._hop_cycles), ring_slots(self._hop_cycles))
        switch = Switch(FLIT, channels=CHANNELS, slots=slots, turns=torus_turns())
        m.submodules.switch = shared(switch)
        idle = [switch.idle, self._join_node(m, switch)]
        for port, link_in, link_out in zip((FIRST, SECOND), self.i, self.o, strict=True):
            # The latency is a router's pipeline rather than a long wire, so credits come straight back.
            delay = Delay(FLIT, channels=CHANNELS, flit_cycles=self._hop_cycles - 1, credit_cycles=0)
            m.submodules[f"delay_{port}"] = delay
            wiring.connect(m, wiring.flipped(link_in), switch.i[port])
            wiring.connect(m, switch.o[port], delay.i)
            wiring.connect(m, delay.o, wiring.flipped(link_out))
            idle.append(delay.idle)
        routings = [TorusRouting(noc=self._noc, entry=port) for port in PORTS]
        for port, routing in enumerate(routings):
            m.submodules[f"routing_{port}"] = routing
            flit = switch.i[port].flit.payload
            m.d.comb += [
                getattr(routing, pin).eq(getattr(self, pin)) for pin in ("x", "y", "columns", "rows")
            ]
            m.d.comb += [getattr(routing, name).eq(flit[name]) for name in ("source", "dest", "skip_source")]
        m.d.comb += [
            switch.route.eq(Cat(routing.route for routing in routings)),
            self.idle.eq(Cat(idle).all()),
        ]
        return m

    def _join_node(self, m: Module, switch: Switch) -> Signal:
        """Connects the local port. Returns whether nothing waits there."""
        sizes = {"classes": len(CLASSES), "channels": CHANNELS, "slots": LOCAL_SLOTS}
        m.submodules.injector = injector = Injector(FLIT, **sizes)
        m.submodules.ejector = ejector = Ejector(FLIT, **sizes)
        wiring.connect(m, injector.o, switch.i[LOCAL])
        wiring.connect(m, switch.o[LOCAL], ejector.i)
        flit = switch.i[LOCAL].flit.payload
        m.d.comb += [flit.source.x.eq(self.x), flit.source.y.eq(self.y), flit.birth.eq(self.now)]
        for kind in CLASSES:
            wiring.connect(m, ejector.o[kind], wiring.flipped(self.receive[kind]))
            # Discarding here leaves the switch none to drop, so three read ports free three slots at most.
            send, dest = self.send[kind], self.send[kind].payload.dest
            xs, ys = (dest.x0, dest.x1), (dest.y0, dest.y1)
            outside = Cat(*(x >= self.columns for x in xs), *(y >= self.rows for y in ys)).any()
            only_here = Cat(*(x == self.x for x in xs), *(y == self.y for y in ys)).all()
            discard = Signal(name=f"discard_{kind}")
            m.d.comb += [
                discard.eq(outside | only_here & send.payload.skip_source),
                injector.i[kind].valid.eq(send.valid & ~discard),
                injector.i[kind].payload.eq(send.payload),
                send.ready.eq(injector.i[kind].ready | discard),
            ]
        return ejector.idle


class TorusNode(wiring.Component):
    """The base of whatever stands at a place of the tori: its pins, its eight links and its two routers."""

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    now: Signal

    def __init__(self, members: Mapping[str, wiring.Member], *, hop_cycles: int) -> None:
        self._hop_cycles = hop_cycles
        super().__init__({**PLACE_PORTS, **members, **LINK_PORTS})

    def add_routers(self, m: Module) -> list[TorusRouter]:
        routers = [TorusRouter(noc=noc, hop_cycles=self._hop_cycles) for noc in range(len(TRAVEL))]
        for noc, router in enumerate(routers):
            m.submodules[f"router_{noc}"] = shared(router)
            m.d.comb += [getattr(router, pin).eq(getattr(self, pin)) for pin in PLACE_PORTS]
            for way, link_in, link_out in zip(TRAVEL[noc], router.i, router.o, strict=True):
                out, in_ = link_names(noc, way)
                wiring.connect(m, wiring.flipped(getattr(self, in_)), link_in)
                wiring.connect(m, link_out, wiring.flipped(getattr(self, out)))
        return routers
