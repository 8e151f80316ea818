"""The CONTROL calls."""

from typing import Protocol

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.select import one_hot_select
from ...noc.link.flit import COORDINATE_BITS
from ..circular_buffer.ports import SETUP
from ..circular_buffer.table import SETUP_CYCLES
from ..faults import Cause
from ..isa import BUFFER_SHAPE, Control, Group
from ..noc_ports import DESTS_BITS
from ..torus.packet import L1_ADDRESS_BITS
from .calls import Service, is_call
from .ports import CLOCK_BITS, PROCESSORS

SETUP_FAULT_LATENCY = SETUP_CYCLES + 1
"""Cycles from a setup's handshake until the circular buffers show its fault."""

_SETUP_PAIR = data.StructLayout({"base": 32, "page_size": 32})
"""The held pair, as a SETUP reads it."""


class SetupInterface(Interface, Protocol):
    """One processor's port to the `SetupArbiter`."""

    valid: Signal
    """Asks for `setup`, until `done`."""
    setup: data.View
    """A `SETUP`."""
    done: Signal
    """The circular buffers have taken the setup, and checked it."""
    bad: Signal
    """With `done`: they found it a BAD_BUFFER."""


SETUP_CALL = wiring.Signature({"valid": Out(1), "setup": Out(SETUP), "done": In(1), "bad": In(1)})
"""A `SetupInterface`, as the processor sees it."""


class ControlCalls(Service):
    """Every CONTROL call but SETUP. Each takes one cycle, though FINISH first sleeps while `engine_busy`."""

    now: Signal
    """The cycle count, for CLOCK."""
    place: Signal
    """x below y, for PLACE."""
    engine_busy: Signal
    """The processor's stage of the tile engine has commands that have yet to take effect."""
    pair: Signal
    """The held pair: `a` below `b` of the last HOLD."""
    dests: Signal
    """`a` of the last DESTS."""
    linked: Signal
    """Its `b` was not 0."""

    def __init__(self) -> None:
        super().__init__(
            {
                "now": In(CLOCK_BITS),
                "place": In(2 * COORDINATE_BITS),
                "engine_busy": In(1),
                "pair": Out(64),
                "dests": Out(DESTS_BITS),
                "linked": Out(1),
            }
        )

    def serves(self, call: data.View) -> Value:
        return is_call(call, Group.CONTROL, *(control for control in Control if control != Control.SETUP))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        m.d.comb += self.done.eq(self.active & ~self.waiting)
        # NOTE has no case: its event is all that it is for.
        with m.If(self.active), m.Switch(call.function):
            with m.Case(Control.HOLD.value):
                m.d.sync += self.pair.eq(Cat(call.a, call.b))
            with m.Case(Control.DESTS.value):
                # It saturates. No torus has as many places as the greatest count, so that is still wrong.
                overflows = call.a[DESTS_BITS:].any()
                m.d.sync += self.dests.eq(call.a | overflows.replicate(DESTS_BITS))
                m.d.sync += self.linked.eq(call.b.any())
            with m.Case(Control.FINISH.value):
                m.d.comb += self.waiting.eq(self.engine_busy)
            with m.Case(Control.RAISE.value):
                causes = [cause.value for cause in Cause if cause != Cause.NONE]
                with m.If(call.a.matches(*causes)):
                    m.d.comb += [Value.cast(self.cause).eq(call.a), self.address.eq(call.b)]
                with m.Else():
                    m.d.comb += self.cause.eq(Cause.ILLEGAL_COMMAND)
            with m.Case(Control.CLOCK.value):
                m.d.comb += self.result.eq(self.now.word_select(call.a == 1, len(self.result)))
            with m.Case(Control.PLACE.value):
                m.d.comb += self.result.eq(self.place)
        return m


class SetupCalls(Service):
    """SETUP, which is done when `port` is. Numbers that would not fit there are refused at once."""

    port: SetupInterface
    """To the circular buffers, through the `SetupArbiter`."""

    def __init__(self, *, buffers: int) -> None:
        self._buffers = buffers
        super().__init__({"port": Out(SETUP_CALL)})

    def serves(self, call: data.View) -> Value:
        return is_call(call, Group.CONTROL, Control.SETUP)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        port = self.port
        shape = BUFFER_SHAPE(call.b[: BUFFER_SHAPE.size])
        pair = _SETUP_PAIR(self.held)
        no_such_buffer = Signal()
        too_wide = Signal()
        refused = no_such_buffer | too_wide
        m.d.comb += [port.setup[name].eq(shape[name]) for name in BUFFER_SHAPE.members]
        m.d.comb += [
            no_such_buffer.eq(call.a >= self._buffers),
            # A setup of no pages removes the buffer, and its base and page size do not matter.
            too_wide.eq((pair.base | pair.page_size)[L1_ADDRESS_BITS:].any() & shape.pages.any()),
            port.valid.eq(self.active & ~no_such_buffer & ~too_wide),
            port.setup.buffer.eq(call.a),
            port.setup.base.eq(pair.base),
            port.setup.page_size.eq(pair.page_size),
            self.done.eq((self.active & refused) | port.done),
        ]
        with m.If(self.done & (refused | port.bad)):
            m.d.comb += [
                self.cause.eq(Mux(no_such_buffer, Cause.NO_SUCH_BUFFER, Cause.BAD_BUFFER)),
                self.buffer.eq(call.a),
                self.address.eq(Mux(no_such_buffer, call.a, pair.base)),
            ]
        return m


class SetupArbiter(wiring.Component):
    """Shares the circular buffers' setup port among the processors, round-robin.

    A setup has no response, and its fault names no client. So only one is in flight at a time, for
    `SETUP_FAULT_LATENCY` cycles, and a fault at the end of those is its own.
    """

    users: list[SetupInterface]
    """One for each processor."""
    setup: stream.Interface
    """Of `SETUP`, to the circular buffers. `valid` waits for `ready`, so every beat is taken."""
    bad: Signal
    """The circular buffers show a BAD_BUFFER."""
    idle: Signal
    """No setup is starting or in flight."""

    def __init__(self) -> None:
        super().__init__(
            {
                "users": In(SETUP_CALL).array(PROCESSORS),
                "setup": Out(stream.Signature(SETUP)),
                "bad": In(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.arbiter = arbiter = RoundRobin(PROCESSORS)
        owner = Signal(PROCESSORS)  # One-hot.
        in_flight = Signal(SETUP_FAULT_LATENCY)  # A shift register, which a setup's bit passes along.
        requests = Cat(user.valid for user in self.users)
        setups = (Value.cast(user.setup) for user in self.users)
        m.d.comb += [
            arbiter.requests.eq(Mux(self.setup.ready & ~in_flight.any(), requests, 0)),
            self.setup.valid.eq(arbiter.requests.any()),
            self.setup.payload.eq(one_hot_select(arbiter.grant, setups)),
            self.idle.eq(~self.setup.valid & ~in_flight.any()),
        ]
        m.d.sync += in_flight.eq(Cat(self.setup.valid, in_flight[:-1]))
        with m.If(self.setup.valid):
            m.d.sync += owner.eq(arbiter.grant)
        for number, user in enumerate(self.users):
            done = owner[number] & in_flight[-1]
            m.d.comb += [user.done.eq(done), user.bad.eq(done & self.bad)]
        return m
