"""The `router` block: a switch with XY routing, counters and a fault register."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...config import RouterConfig
from ..link.flit import COORDINATE, COORDINATE_BITS, RECTANGLE, TIME_BITS, flit_layout, link_signature
from ..link.sender import Delay
from ..topology import Direction
from .switch import Switch
from .xy_routing import EXITS, XYRouting, xy_turns

COUNTER_BITS = 32
COUNTERS = data.ArrayLayout(COUNTER_BITS, len(Direction))


class Cause(enum.Enum, shape=2):
    """Why a flit was dropped."""

    NONE = 0
    OUTSIDE = 1
    ASTRAY = 2
    OVERFLOW = 3


FAULT = data.StructLayout({"cause": Cause, "port": Direction, "source": COORDINATE, "dest": RECTANGLE})


class Routing(NamedTuple):
    """What becomes of the flit that is entering the switch. `XYRouting` gives the meanings."""

    outputs: Value
    outside: Value
    astray: Value


def router_flit(config: RouterConfig) -> data.StructLayout:
    return flit_layout(data_bytes=config.data_bytes, header=config.header_bits, channels=config.classes)


class Router(wiring.Component):
    """A mesh router, with a link in and a link out in each of five directions.

    A flit can leave in the cycle after it arrives, and `link_delay` later if it is bound for another
    router. No output depends combinationally on an input. While `idle`, no state changes until a flit,
    a credit or `fault_clear` arrives.
    """

    x: Signal
    y: Signal
    columns: Signal
    rows: Signal
    now: Signal
    flits: data.View
    stalls: data.View
    fault: data.View
    fault_clear: Signal
    idle: Signal

    exits = EXITS

    def __init__(self, config: RouterConfig, more_ports: Mapping[str, wiring.Member] = {}) -> None:
        self._config = config
        link = link_signature(router_flit(config), config.classes)
        super().__init__(
            {
                **dict.fromkeys(("x", "y", "columns", "rows"), In(COORDINATE_BITS)),
                "now": In(TIME_BITS),
                **{
                    f"{side.label}_{end}": flow(link)
                    for side in Direction
                    for end, flow in (("in", In), ("out", Out))
                },
                "flits": Out(COUNTERS),
                "stalls": Out(COUNTERS),
                "fault": Out(FAULT),
                "fault_clear": In(1),
                "idle": Out(1),
                **more_ports,
            }
        )

    def link_in(self, side: Direction) -> Any:
        return getattr(self, f"{side.label}_in")

    def link_out(self, side: Direction) -> Any:
        return getattr(self, f"{side.label}_out")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        turns = xy_turns(channels=config.classes, read_ports=config.read_ports, exits=self.exits)
        m.submodules.switch = switch = Switch(
            router_flit(config), channels=config.classes, slots=[config.slots] * len(Direction), turns=turns
        )
        routings, empty = self._enter_all(m, switch)
        delays = [self._leave(m, side, switch) for side in Direction]
        m.d.comb += [
            switch.route.eq(Cat(routings[turn.input].outputs[turn.output] for turn in turns)),
            self.idle.eq(empty & Cat(delay.idle for delay in delays).all()),
            self.flits.eq(self._count(m, "flits", Cat(link.flit.valid for link in switch.o))),
            self.stalls.eq(self._count(m, "stalls", switch.stalled)),
        ]
        self._record_fault(m, switch, routings)
        return m

    def _enter_all(self, m: Module, switch: Switch) -> tuple[list[Routing], Value]:
        """Returns each input's routing, and whether no input holds anything."""
        routings = []
        for side, link in zip(Direction, switch.i, strict=True):
            wiring.connect(m, wiring.flipped(self.link_in(side)), link)
            self._stamp(m, side, link.flit.payload)
            routings.append(self._by_xy(m, side, link.flit.payload))
        return routings, switch.idle

    def _stamp(self, m: Module, side: Direction, flit: Any) -> None:
        if side == Direction.LOCAL:
            m.d.comb += [flit.source.x.eq(self.x), flit.source.y.eq(self.y), flit.birth.eq(self.now)]

    def _by_xy(self, m: Module, side: Direction, flit: Any) -> Routing:
        m.submodules[f"{side.label}_routing"] = routing = XYRouting(side)
        m.d.comb += [getattr(routing, pin).eq(getattr(self, pin)) for pin in ("x", "y", "columns", "rows")]
        m.d.comb += [routing.dest.eq(flit.dest), routing.skip_source.eq(flit.skip_source)]
        return Routing(routing.outputs, routing.outside, routing.astray)

    def _leave(self, m: Module, side: Direction, switch: Switch) -> Delay:
        config = self._config
        cycles = 0 if side == Direction.LOCAL else config.link_delay
        delay = Delay(router_flit(config), channels=config.classes, flit_cycles=cycles, credit_cycles=cycles)
        m.submodules[f"{side.label}_delay"] = delay
        wiring.connect(m, switch.o[side], delay.i)
        wiring.connect(m, delay.o, wiring.flipped(self.link_out(side)))
        return delay

    @staticmethod
    def _count(m: Module, name: str, events: Any) -> Value:
        counters = [Signal(COUNTER_BITS, name=f"{side.label}_{name}") for side in Direction]
        for counter, event in zip(counters, events, strict=True):
            with m.If(event):
                m.d.sync += counter.eq(counter + 1)
        return Cat(counters)

    def _record_fault(self, m: Module, switch: Switch, routings: list[Routing]) -> None:
        with m.If(self.fault_clear):
            m.d.sync += self.fault.eq(0)
        with m.If(self.fault_clear | (self.fault.cause == Cause.NONE)):
            for side in reversed(Direction):  # The lowest port wins a tie.
                flit, routing, overflow = switch.i[side].flit, routings[side], switch.overflow[side]
                with m.If(flit.valid & (routing.outside | routing.astray | overflow)):
                    cause = Mux(overflow, Cause.OVERFLOW, Mux(routing.outside, Cause.OUTSIDE, Cause.ASTRAY))
                    m.d.sync += [
                        self.fault.cause.eq(cause),
                        self.fault.port.eq(side),
                        self.fault.source.eq(flit.payload.source),
                        self.fault.dest.eq(flit.payload.dest),
                    ]
