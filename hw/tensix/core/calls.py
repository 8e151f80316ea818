"""Sees one processor's calls through: hands each to its service, and reports how it went."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..circular_buffer.ports import Op
from ..faults import BUFFER_BITS, Cause
from ..isa import CALL, Control, Group, Processor
from ..math.ports import MathOp
from .incidents import Slot
from .ports import EVENT, INCIDENT

OUTCOME = {"done": 1, "waiting": 1, "result": 32, "cause": Cause, "buffer": BUFFER_BITS, "address": 64}
"""What a service says of the call in hand. Each is zero at other times, so that they can be ORed."""


def is_call(call: Any, group: Group, *functions: Any) -> Value:
    return (call.group == group.value) & call.function.matches(*(getattr(f, "value", f) for f in functions))


class Service(wiring.Component):
    """Carries out the calls that it `serves`.

    It may start on one while `active`, and raises `done` for one cycle, with any `result`. It is `waiting`
    in the cycles in which the call sleeps. A `cause` lasts one cycle, with `done` or before it, and `active`
    then drops until that has been reported. While `idle`, none of its own state is about to change.
    """

    call: Any
    held: Signal
    active: Signal
    done: Signal
    waiting: Signal
    result: Signal
    cause: Any
    buffer: Signal
    address: Signal
    idle: Signal

    def __init__(self, members: Mapping[str, wiring.Member]) -> None:
        outcome = {name: Out(shape) for name, shape in OUTCOME.items()}
        given = {"call": In(CALL), "held": In(64), "active": In(1)}
        super().__init__({**given, **outcome, "idle": Out(1, init=1), **members})

    def serves(self, call: Any) -> Value:
        """Whether the call is this service's. Each subclass says."""
        raise NotImplementedError


class CallUnit(wiring.Component):
    """A call ends in the cycle in which its service is done, unless it has a fault or a warning.

    That is first offered on `report`, and if the core then halts, the call never ends. `calling` is high
    from a call's second cycle. While `halt`, no service starts anything.
    """

    call: Any
    result: Signal
    held: Signal
    now: Signal
    halt: Signal
    calling: Signal
    waiting: Signal
    event: Any
    report: Any
    idle: Signal

    def __init__(self, processor: Processor, services: Mapping[str, Service]) -> None:
        self._processor, self._services = processor, services
        super().__init__(
            {
                "call": In(stream.Signature(CALL)),
                "result": Out(32),
                "held": In(64),
                "now": In(32),
                "halt": In(1),
                "calling": Out(1),
                "waiting": Out(1),
                "event": Out(stream.Signature(EVENT, always_ready=True)),
                "report": Out(stream.Signature(INCIDENT)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call = self.call
        finished = Signal()  # The service is done, but the call has yet to end.
        kept_result = Signal.like(self.result, reset_less=True)
        active = Signal()
        m.d.comb += active.eq(call.valid & ~finished & ~self.report.valid & ~self.halt)
        outcome = self._dispatch(m, active)
        done, clean = outcome["done"], outcome["cause"] == Cause.NONE
        m.d.comb += [
            call.ready.eq((done & clean | finished & ~self.halt) & ~self.report.valid),
            self.result.eq(Mux(finished, kept_result, outcome["result"])),
            self.waiting.eq(outcome["waiting"]),
        ]
        m.d.sync += finished.eq((finished | done) & ~call.ready)
        with m.If(done):
            m.d.sync += kept_result.eq(outcome["result"])

        m.submodules.slot = slot = Slot()
        wiring.connect(m, slot.o, wiring.flipped(self.report))
        m.d.comb += [slot.i[name].eq(outcome[name]) for name in ("cause", "buffer", "address")]
        m.d.comb += [slot.i.processor.eq(self._processor), slot.i.pc.eq(call.payload.pc)]

        recorded = self._record(m)
        services_idle = Cat(service.idle for service in self._services.values()).all()
        m.d.comb += self.idle.eq(recorded & services_idle & ~done & clean & ~(finished & ~self.halt))
        return m

    def _dispatch(self, m: Module, active: Signal) -> dict[str, Any]:
        """Gives the call to its service, and returns the `OUTCOME`."""
        call = self.call.payload
        served = Signal(len(self._services))
        for chosen, (name, service) in zip(served, self._services.items(), strict=True):
            m.submodules[name] = service  # pyright: ignore
            m.d.comb += [
                chosen.eq(service.serves(call)),
                service.call.eq(call),
                service.held.eq(self.held),
                service.active.eq(active & chosen),
            ]
        outcome: dict[str, Any] = {name: Signal(shape, name=f"any_{name}") for name, shape in OUTCOME.items()}
        for name, signal in outcome.items():
            each = (Value.cast(getattr(service, name)) for service in self._services.values())
            m.d.comb += Value.cast(signal).eq(reduce(or_, each))
        with m.If(active & ~served.any()):
            m.d.comb += [outcome["done"].eq(1), outcome["cause"].eq(Cause.ILLEGAL_COMMAND)]
        return outcome

    def _record(self, m: Module) -> Value:
        """Makes the events. Returns whether there is nothing left to record."""
        call, event = self.call, self.event.payload
        ended = Signal(CALL)
        since = Signal.like(self.now)
        slept = Signal()
        silent = (
            is_call(call.payload, Group.CONTROL, Control.HOLD, Control.CLOCK, Control.PLACE)
            | is_call(call.payload, Group.BUFFER, Op.WRITE_POINTER, Op.READ_POINTER)
            | is_call(call.payload, Group.MATH, MathOp.VECTOR)
        )
        m.d.sync += [self.calling.eq(call.valid & ~call.ready), self.event.valid.eq(call.ready & ~silent)]
        with m.If(call.ready & ~silent):
            m.d.sync += ended.eq(call.payload)
        with m.If(call.valid & ~self.calling):
            m.d.sync += [since.eq(self.now), slept.eq(0)]
        with m.If(self.waiting):
            m.d.sync += slept.eq(1)
        # The next call changes these three a cycle after the event at the soonest, so they need no copies.
        m.d.comb += [event.held.eq(self.held), event.since.eq(since), event.slept.eq(slept)]
        m.d.comb += [event[name].eq(ended[name]) for name in CALL.members]
        return (call.valid == self.calling) & (slept | ~self.waiting) & ~self.event.valid
