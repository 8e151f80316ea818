"""The CONTROL calls."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.select import one_hot_select
from ...noc.link.flit import COORDINATE_BITS
from ..circular_buffer.ports import SETUP
from ..faults import Cause
from ..isa import BUFFER_SHAPE, Control, Group
from ..noc_ports import DESTS_BITS
from ..torus.packet import L1_ADDRESS_BITS
from .calls import Service, is_call
from .ports import CLOCK_BITS, PROCESSORS

SETUP_CALL = wiring.Signature({"valid": Out(1), "setup": Out(SETUP), "done": In(1), "bad": In(1)})
VERDICT_CYCLES = 3
"""From a setup's handshake until the circular buffers show its fault."""


class ControlCalls(Service):
    """All but SETUP. Each takes one cycle, though FINISH first sleeps while `engine_busy`."""

    now: Signal
    place: Signal
    engine_busy: Signal
    pair: Signal
    dests: Signal

    def __init__(self) -> None:
        inputs = {"now": In(CLOCK_BITS), "place": In(2 * COORDINATE_BITS), "engine_busy": In(1)}
        super().__init__({**inputs, "pair": Out(64), "dests": Out(DESTS_BITS)})

    def serves(self, call: Any) -> Value:
        return is_call(call, Group.CONTROL, *(control for control in Control if control != Control.SETUP))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        m.d.comb += self.done.eq(self.active & ~self.waiting)
        with m.If(self.active), m.Switch(call.function):
            with m.Case(Control.HOLD.value):
                m.d.sync += self.pair.eq(Cat(call.a, call.b))
            with m.Case(Control.DESTS.value):
                # No torus has as many places as the greatest count, so one too large stays wrong.
                m.d.sync += self.dests.eq(call.a | call.a[DESTS_BITS:].any().replicate(DESTS_BITS))
            with m.Case(Control.FINISH.value):
                m.d.comb += self.waiting.eq(self.engine_busy)
            with m.Case(Control.RAISE.value):
                with m.If(call.a.matches(*(cause.value for cause in Cause if cause != Cause.NONE))):
                    m.d.comb += [Value.cast(self.cause).eq(call.a), self.address.eq(call.b)]
                with m.Else():
                    m.d.comb += self.cause.eq(Cause.ILLEGAL_COMMAND)
            with m.Case(Control.CLOCK.value):
                m.d.comb += self.result.eq(self.now.word_select(call.a == 1, len(self.result)))
            with m.Case(Control.PLACE.value):
                m.d.comb += self.result.eq(self.place)
        return m


class SetupCalls(Service):
    """SETUP. It refuses by itself the numbers that are too wide for `port`."""

    port: Any

    def __init__(self, *, buffers: int) -> None:
        self._buffers = buffers
        super().__init__({"port": Out(SETUP_CALL)})

    def serves(self, call: Any) -> Value:
        return is_call(call, Group.CONTROL, Control.SETUP)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call, port = self.call, self.port
        shape = BUFFER_SHAPE(call.b[: BUFFER_SHAPE.size])
        base, page_size = self.held[:32], self.held[32:]
        unknown, too_wide = Signal(name="unknown"), Signal(name="too_wide")
        m.d.comb += [port.setup[name].eq(shape[name]) for name in BUFFER_SHAPE.members]
        m.d.comb += [
            unknown.eq(call.a >= self._buffers),
            too_wide.eq((base | page_size)[L1_ADDRESS_BITS:].any() & shape.pages.any()),
            port.valid.eq(self.active & ~unknown & ~too_wide),
            port.setup.buffer.eq(call.a),
            port.setup.base.eq(base),
            port.setup.page_size.eq(page_size),
            self.done.eq(self.active & (unknown | too_wide) | port.done),
        ]
        with m.If(self.done & (unknown | too_wide | port.bad)):
            m.d.comb += [
                self.cause.eq(Mux(unknown, Cause.NO_SUCH_BUFFER, Cause.BAD_BUFFER)),
                self.buffer.eq(call.a),
                self.address.eq(Mux(unknown, call.a, base)),
            ]
        return m


class SetupPort(wiring.Component):
    """Passes on one processor's setup at a time, so that `bad`, the buffers' verdict, has one owner."""

    users: Any
    setup: Any
    bad: Signal
    idle: Signal

    def __init__(self) -> None:
        users = In(SETUP_CALL).array(PROCESSORS)
        super().__init__(
            {"users": users, "setup": Out(stream.Signature(SETUP)), "bad": In(1), "idle": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.rotation = rotation = RoundRobin(PROCESSORS)
        owner = Signal(PROCESSORS)
        age = Signal(VERDICT_CYCLES)
        asking = Cat(user.valid for user in self.users)
        m.d.comb += [
            rotation.requests.eq(Mux(self.setup.ready & ~age.any(), asking, 0)),
            self.setup.valid.eq(rotation.requests.any()),
            self.setup.payload.eq(one_hot_select(rotation.grant, (Value.cast(u.setup) for u in self.users))),
            self.idle.eq(~self.setup.valid & ~age.any()),
        ]
        m.d.sync += age.eq(Cat(self.setup.valid, age[:-1]))
        with m.If(self.setup.valid):
            m.d.sync += owner.eq(rotation.grant)
        for user, owns in zip(self.users, owner, strict=True):
            m.d.comb += [user.done.eq(owns & age[-1]), user.bad.eq(owns & age[-1] & self.bad)]
        return m
