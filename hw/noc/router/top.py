"""The `router` block: a switch with XY routing, counters and a fault register."""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...config import RouterConfig, Slots
from ..link.flit import (
    COORDINATE_BITS,
    TIME_BITS,
    LinkInterface,
    flit_layout,
    link_signature,
)
from ..link.sender import Delay
from ..topology import Direction
from .faults import FAULT, FaultRecord
from .switch import Switch
from .xy_routing import EXITS, XYRouting, xy_turns

COUNTER_BITS = 32
COUNTERS = data.ArrayLayout(COUNTER_BITS, len(Direction))
"""A wrapping counter for each output."""


class Route(NamedTuple):
    """The result of route computation for the flit that is entering the switch."""

    outputs: Value
    """A bit for each `Direction` that gets a copy."""
    outside: Value
    """It is dropped as `Cause.OUTSIDE`."""
    astray: Value
    """It is dropped as `Cause.ASTRAY`."""


class InputStage(NamedTuple):
    """What the logic between the input links and the switch gives to the rest of a router."""

    routes: list[Route]
    """For each input."""
    empty: Value
    """Neither that logic nor the switch holds a flit."""


def router_flit(config: RouterConfig) -> data.StructLayout:
    """A mesh's flit. There is one virtual channel for each message class."""
    return flit_layout(data_bytes=config.data_bytes, header=config.header_bits, channels=config.classes)


def input_slots(config: RouterConfig, side: Direction) -> Slots:
    """The router's buffer for the flits that come from `side`."""
    return config.injection_slots if side == Direction.LOCAL else config.link_slots


def output_slots(config: RouterConfig, side: Direction) -> Slots:
    """The buffer that the router counts on, for the flits that it sends to `side`."""
    return config.ejection_slots if side == Direction.LOCAL else config.link_slots


class Router(wiring.Component):
    """A mesh router, with a link in and a link out in each of five directions.

    It is a single-cycle, input-buffered router with virtual channels and credit-based flow control. A flit
    can leave in the cycle after it arrives, and `link_delay` later if it is bound for another router. No
    output depends combinationally on an input.

    The links are the ports `<direction>_in` and `<direction>_out`, which `link_in` and `link_out` give.
    """

    x: Signal
    """This router's column. Hold it steady, and likewise the next three."""
    y: Signal
    """This router's row."""
    columns: Signal
    """The mesh's width."""
    rows: Signal
    """The mesh's height."""
    now: Signal
    """A cycle count that is the same at every router. It becomes the `birth` of a local flit."""
    flits: data.View
    """`COUNTERS` of the flits sent."""
    stalls: data.View
    """`COUNTERS` of the cycles in which a flit waited and none was sent."""
    fault: data.View
    """The `FAULT` of the first dropped flit, from the next cycle until `fault_clear`."""
    fault_clear: Signal
    """Clears `fault`. A fault in the same cycle is kept."""
    idle: Signal
    """No state changes until a flit, a credit or `fault_clear` arrives."""

    exits = EXITS
    """The turns that the switch is built with. A subclass with other routing may allow more."""
    routed: tuple[str, ...] = ("dest",)
    """The fields of a flit that the next router's routing reads, which cross the switch early."""

    def __init__(self, config: RouterConfig, more_ports: Mapping[str, wiring.Member] = {}) -> None:
        self._config = config
        link = link_signature(router_flit(config), config.classes)
        links = {}
        for side in Direction:
            links[f"{side.label}_in"] = In(link)
            links[f"{side.label}_out"] = Out(link)
        super().__init__(
            {
                "x": In(COORDINATE_BITS),
                "y": In(COORDINATE_BITS),
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
                "now": In(TIME_BITS),
                **links,
                "flits": Out(COUNTERS),
                "stalls": Out(COUNTERS),
                "fault": Out(FAULT),
                "fault_clear": In(1),
                "idle": Out(1),
                **more_ports,
            }
        )

    def link_in(self, side: Direction) -> LinkInterface:
        """The link that brings flits from `side`."""
        return getattr(self, f"{side.label}_in")

    def link_out(self, side: Direction) -> LinkInterface:
        """The link that takes flits to `side`."""
        return getattr(self, f"{side.label}_out")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        turns = xy_turns(channels=config.classes, read_ports=config.read_ports, exits=self.exits)
        m.submodules.switch = switch = Switch(
            router_flit(config),
            routed=self.routed,
            channels=config.classes,
            input_slots=[input_slots(config, side) for side in Direction],
            output_slots=[output_slots(config, side) for side in Direction],
            turns=turns,
        )
        inputs = self._input_stage(m, switch)
        delays = [self._output_link(m, side, switch) for side in Direction]
        m.d.comb += [
            switch.route.eq(Cat(inputs.routes[turn.input].outputs[turn.output] for turn in turns)),
            self.idle.eq(inputs.empty & Cat(delay.idle for delay in delays).all()),
            self.flits.eq(self._count(m, "flits", Cat(link.flit.valid for link in switch.o))),
            self.stalls.eq(self._count(m, "stalls", switch.stalled)),
        ]
        self._record_fault(m, switch, inputs.routes)
        return m

    def _input_stage(self, m: Module, switch: Switch) -> InputStage:
        """Joins each input link straight to the switch, and routes its flit in the same cycle."""
        routes = []
        for side, link in zip(Direction, switch.i, strict=True):
            wiring.connect(m, wiring.flipped(self.link_in(side)), link)
            self._stamp(m, side, link.flit.payload)
            routes.append(self._route_xy(m, side, link.flit.payload))
        return InputStage(routes, empty=switch.idle)

    def _stamp(self, m: Module, side: Direction, flit: data.View) -> None:
        """Overwrites the source and the birth of a flit that is entering the network."""
        if side == Direction.LOCAL:
            m.d.comb += [flit.source.x.eq(self.x), flit.source.y.eq(self.y), flit.birth.eq(self.now)]

    def _route_xy(self, m: Module, side: Direction, flit: data.View) -> Route:
        routing = XYRouting(side)
        m.submodules[f"{side.label}_routing"] = shared(routing)
        m.d.comb += [
            routing.x.eq(self.x),
            routing.y.eq(self.y),
            routing.columns.eq(self.columns),
            routing.rows.eq(self.rows),
            routing.dest.eq(flit.dest),
            routing.skip_source.eq(flit.skip_source),
        ]
        return Route(routing.outputs, routing.outside, routing.astray)

    def _output_link(self, m: Module, side: Direction, switch: Switch) -> Delay:
        """Joins an output of the switch to its link, through `link_delay` registers unless it is local."""
        config = self._config
        cycles = 0 if side == Direction.LOCAL else config.link_delay
        delay = Delay(router_flit(config), channels=config.classes, flit_cycles=cycles, credit_cycles=cycles)
        m.submodules[f"{side.label}_delay"] = delay
        wiring.connect(m, switch.o[side], delay.i)
        wiring.connect(m, delay.o, wiring.flipped(self.link_out(side)))
        return delay

    @staticmethod
    def _count(m: Module, name: str, events: Value) -> Value:
        """Counts the cycles in which each bit of `events` is high. Returns the `COUNTERS`."""
        counters = [Signal(COUNTER_BITS, name=f"{side.label}_{name}") for side in Direction]
        for side, counter in zip(Direction, counters, strict=True):
            with m.If(events[side]):
                m.d.sync += counter.eq(counter + 1)
        return Cat(counters)

    def _record_fault(self, m: Module, switch: Switch, routes: list[Route]) -> None:
        record = FaultRecord()
        m.submodules.fault_record = shared(record)
        m.d.comb += [record.clear.eq(self.fault_clear), self.fault.eq(record.fault)]
        for side, route, verdict in zip(Direction, routes, record.verdicts, strict=True):
            flit = switch.i[side].flit
            m.d.comb += [
                verdict.valid.eq(flit.valid),
                verdict.payload.source.eq(flit.payload.source),
                verdict.payload.dest.eq(flit.payload.dest),
                verdict.payload.outside.eq(route.outside),
                verdict.payload.astray.eq(route.astray),
                verdict.payload.overflow.eq(switch.overflow[side]),
            ]
