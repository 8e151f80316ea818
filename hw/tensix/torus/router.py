"""One NoC's router, and the base class of every node on the two tori."""

from collections.abc import Mapping

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.select import one_hot_select
from ...common.shared import shared
from ...config import RingConfig, Slots
from ...noc.link.endpoint import Ejector, Injector
from ...noc.link.flit import TIME_BITS, LinkInterface, link_signature
from ...noc.link.sender import Delay
from ...noc.router.switch import Switch
from .packet import CHANNELS, CLASSES, FLIT
from .routing import FIRST, LOCAL, POSITION_PORTS, SECOND, TorusRouting, torus_turns
from .topology import TRAVEL, link_names

LINK = link_signature(FLIT, CHANNELS)
RINGS = (FIRST, SECOND)


def _link_ports() -> dict[str, wiring.Member]:
    ports = {}
    for noc, directions in enumerate(TRAVEL):
        for direction in directions:
            names = link_names(noc, direction)
            ports[names.in_] = In(LINK)
            ports[names.out] = Out(LINK)
    return ports


PLACE_PORTS = {**POSITION_PORTS, "now": In(TIME_BITS)}
"""The pins of every node, which `TorusNode` explains."""
LINK_PORTS = _link_ports()
"""A node's eight links: one in and one out, on both rings of both NoCs."""


def _slots(ring: RingConfig, *, most: int) -> Slots:
    """While a blocked channel holds a pool, each other channel moves only a flit in a credit's round trip."""
    return Slots(reserved=1, shared=most - 1) if ring.pooled_links else Slots(reserved=most)


def ring_slots(ring: RingConfig) -> Slots:
    """The buffer at the end of a ring link. One channel can have a flit more than keeps the link full."""
    return _slots(ring, most=ring.hop_cycles + 3)


def local_slots(ring: RingConfig) -> Slots:
    """The buffer between a router and its own node, in either direction: just enough for a flit a cycle.

    A class never has more than three flits there, which is as many as one credit can free.
    """
    return _slots(ring, most=3)


class TorusRouter(wiring.Component):
    """One NoC's input-buffered router, with virtual channels and credit-based flow control.

    The router fills in a flit's `source`, `birth` and `channel`, and discards one that names a place outside
    the torus, or no receiver. With nothing in its way, a flit is offered on `receive` 2 + hops × `hop_cycles`
    cycles after it was sent.
    """

    # The pins of its `TorusNode`.
    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    now: Signal

    i: list[LinkInterface]
    """From the previous router on the first ring, and on the second."""
    o: list[LinkInterface]
    """To the next router on each ring."""
    send: list[stream.Interface]
    """Of `FLIT`, from the node: one stream for each message class. Together they move a flit a cycle."""
    receive: list[stream.Interface]
    """Of `FLIT`, to the node: one stream for each message class. They depend on registers alone."""
    idle: Signal
    """It holds no flit, and owes no credit."""

    def __init__(self, *, noc: int, ring: RingConfig) -> None:
        self._noc = noc
        self._ring = ring
        super().__init__(
            {
                **PLACE_PORTS,
                "i": In(LINK).array(len(RINGS)),
                "o": Out(LINK).array(len(RINGS)),
                "send": In(stream.Signature(FLIT)).array(len(CLASSES)),
                "receive": Out(stream.Signature(FLIT)).array(len(CLASSES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        slots = (local_slots(self._ring), ring_slots(self._ring), ring_slots(self._ring))
        switch = Switch(
            FLIT,
            routed=["dest", "source"],
            channels=CHANNELS,
            input_slots=slots,
            output_slots=slots,
            turns=torus_turns(),
        )
        m.submodules.switch = shared(switch)
        injector = self._inject(m, switch)
        ejector = self._eject(m, switch)
        delays = self._connect_rings(m, switch)
        self._compute_routes(m, switch, injector)
        m.d.comb += self.idle.eq(Cat(part.idle for part in (switch, ejector, *delays)).all())
        return m

    def _inject(self, m: Module, switch: Switch) -> Injector:
        """Joins `send` to the switch's local input."""
        injector = Injector(FLIT, classes=len(CLASSES), channels=CHANNELS, slots=local_slots(self._ring))
        m.submodules.injector = injector
        wiring.connect(m, injector.o, switch.i[LOCAL])
        # These override the fields that `connect` has just driven.
        flit = switch.i[LOCAL].flit.payload
        m.d.comb += [
            flit.source.x.eq(self.x),
            flit.source.y.eq(self.y),
            flit.birth.eq(self.now),
        ]
        for send, port in zip(self.send, injector.i, strict=True):
            wiring.connect(m, wiring.flipped(send), port)
        return injector

    def _is_inside(self, dest: data.View) -> Value:
        """Whether both corners are in the torus."""
        return Cat(
            dest.x0 < self.columns, dest.x1 < self.columns, dest.y0 < self.rows, dest.y1 < self.rows
        ).all()

    def _eject(self, m: Module, switch: Switch) -> Ejector:
        """Joins the switch's local output to `receive`."""
        ejector = Ejector(FLIT, classes=len(CLASSES), channels=CHANNELS, slots=local_slots(self._ring))
        m.submodules.ejector = ejector
        wiring.connect(m, switch.o[LOCAL], ejector.i)
        for message_class in CLASSES:
            wiring.connect(m, ejector.o[message_class], wiring.flipped(self.receive[message_class]))
        return ejector

    def _connect_rings(self, m: Module, switch: Switch) -> list[Delay]:
        """Joins the links to the switch, and pads each output so that a hop takes `hop_cycles`."""
        delays = []
        for port, link_in, link_out in zip(RINGS, self.i, self.o, strict=True):
            # The latency is a router's pipeline rather than a long wire, so credits come straight back.
            delay = Delay(FLIT, channels=CHANNELS, flit_cycles=self._ring.hop_cycles - 1, credit_cycles=0)
            m.submodules[f"delay_{port}"] = delay
            wiring.connect(m, wiring.flipped(link_in), switch.i[port])
            wiring.connect(m, switch.o[port], delay.i)
            wiring.connect(m, delay.o, wiring.flipped(link_out))
            delays.append(delay)
        return delays

    def _compute_routes(self, m: Module, switch: Switch, injector: Injector) -> None:
        """Routes each flit in the cycle that it arrives, before it is buffered.

        Each class's local flit is routed while the injector chooses between them, and not after.
        """
        here = Cat(self.x, self.y)
        local_routes = [
            self._route(m, f"local_{message_class}", LOCAL, send.payload, here)
            for message_class, send in enumerate(self.send)
        ]
        # The switch drops a flit that has no route.
        routed = [each.ready & self._is_inside(each.payload.dest) for each in injector.i]
        routes = [one_hot_select(routed, local_routes)]
        for port in RINGS:
            flit = switch.i[port].flit.payload
            routes.append(self._route(m, f"ring_{port}", port, flit, flit.source.as_value()))
        m.d.comb += switch.route.eq(Cat(routes))

    def _route(self, m: Module, name: str, entry: int, flit: data.View, source: Value) -> Signal:
        """A bit for each turn from `entry`, which `flit` takes."""
        m.submodules[f"{name}_routing"] = routing = TorusRouting(noc=self._noc, entry=entry)
        m.d.comb += [getattr(routing, pin).eq(getattr(self, pin)) for pin in POSITION_PORTS]
        m.d.comb += [
            routing.source.eq(source),
            routing.dest.eq(flit.dest),
            routing.skip_source.eq(flit.skip_source),
        ]
        return routing.route


class TorusNode(wiring.Component):
    """The base of whatever stands at a place of the tori: its pins, its eight links and its two routers.

    The position comes from pins rather than parameters, so that one Verilog module serves every place.
    """

    x: Signal
    """This node's column."""
    y: Signal
    """This node's row."""
    columns: Signal
    """The torus's width."""
    rows: Signal
    """The torus's height."""
    now: Signal
    """A cycle count that all nodes share. It is a flit's `birth`, for the routers' age-based arbitration."""

    def __init__(self, members: Mapping[str, wiring.Member], *, ring: RingConfig) -> None:
        self._ring = ring
        super().__init__({**PLACE_PORTS, **members, **LINK_PORTS})

    def add_routers(self, m: Module) -> list[TorusRouter]:
        """Adds a router for each NoC, wired to the pins and links. The caller joins `send` and `receive`."""
        routers = []
        for noc, directions in enumerate(TRAVEL):
            router = TorusRouter(noc=noc, ring=self._ring)
            m.submodules[f"router_{noc}"] = shared(router)
            m.d.comb += [getattr(router, pin).eq(getattr(self, pin)) for pin in PLACE_PORTS]
            for direction, link_in, link_out in zip(directions, router.i, router.o, strict=True):
                names = link_names(noc, direction)
                wiring.connect(m, wiring.flipped(getattr(self, names.in_)), link_in)
                wiring.connect(m, link_out, wiring.flipped(getattr(self, names.out)))
            routers.append(router)
        return routers
