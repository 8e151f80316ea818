"""Dispatches each of a processor's calls to the service that carries it out, and reports how it went."""

from collections.abc import Mapping
from enum import Enum
from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from ..circular_buffer.ports import Op
from ..faults import BUFFER_BITS, Cause
from ..isa import CALL, Control, Group, Processor
from .incidents import IncidentBuffer
from .ports import EVENT, INCIDENT

OUTCOME = data.StructLayout(
    {"done": 1, "waiting": 1, "result": 32, "cause": Cause, "buffer": BUFFER_BITS, "address": 64}
)
"""The outputs by which a `Service` answers its call. Each is zero at other times, so they can be ORed."""


def is_call(call: data.View, group: Group, *functions: Enum | int) -> Value:
    """Whether a `CALL` is one of those `functions` of `group`."""
    codes = (function.value if isinstance(function, Enum) else function for function in functions)
    return (call.group == group.value) & call.function.matches(*codes)


class Service(wiring.Component):
    """The base of the units that carry out calls. Each processor has its own, for the calls open to it."""

    call: data.View
    """The processor's `CALL`, whichever service it is for."""
    held: Signal
    """The processor's held pair, from its last HOLD."""
    active: Signal
    """The call is this service's, and it may start on it. This drops while a `cause` is being reported."""
    done: Signal
    """High for one cycle, when the call has been carried out."""
    waiting: Signal
    """The call sleeps in this cycle."""
    result: Signal
    """The value for rd, with `done`."""
    cause: enum.EnumView
    """The `Cause` of a fault or a warning. It lasts one cycle, with `done` or before it."""
    buffer: Signal
    """With a `cause`, the `INCIDENT`'s field of that name."""
    address: Signal
    """Likewise."""
    ends_at_once: Signal
    """If it is `active`, the call is `done` in this cycle, with no result or cause. This is shallow logic."""
    idle: Signal
    """None of its own state is about to change. It is high unless the service drives it."""

    def __init__(self, members: Mapping[str, wiring.Member]) -> None:
        super().__init__(
            {
                "call": In(CALL),
                "held": In(64),
                "active": In(1),
                **{name: Out(shape) for name, shape in OUTCOME.members.items()},
                "ends_at_once": Out(1),
                "idle": Out(1, init=1),
                **members,
            }
        )

    def serves(self, call: data.View) -> Value:
        """Whether the call is this service's. Each subclass says."""
        raise NotImplementedError

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


class CallUnit(wiring.Component):
    """Runs one call at a time on `services`. One that none of them serves is an ILLEGAL_COMMAND.

    A call ends in the cycle after its service is done, as the processor's whole pipeline waits on that
    handshake. Only one that `ends_at_once` saves the cycle. A fault or a warning is first offered on
    `report`, and if the core then halts, the call never ends.
    """

    call: stream.Interface
    """Of `CALL`, from the processor. The handshake ends the call."""
    result: Signal
    """The value for rd, in the cycle of that handshake."""
    held: Signal
    """The processor's held pair."""
    now: Signal
    """The low word of the cycle count."""
    halt: Signal
    """No service may start anything."""
    calling: Signal
    """High from a call's second cycle until it ends."""
    waiting: Signal
    """The call sleeps in this cycle."""
    event: stream.Interface
    """Of `EVENT`, in the cycle after a call ends."""
    report: stream.Interface
    """Of `INCIDENT`: the calls' faults and warnings."""
    idle: Signal
    """No state changes, here or in a service, if the services' blocks were idle in the last cycle."""

    def __init__(self, processor: Processor, services: Mapping[str, Service]) -> None:
        self._processor = processor
        self._services = services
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
        saved_result = Signal.like(self.result, reset_less=True)
        active = Signal()
        m.d.comb += active.eq(call.valid & ~finished & ~self.report.valid & ~self.halt)
        outcome = self._dispatch(m, active)

        ends_at_once = active & Cat(service.ends_at_once for service in self._services.values()).any()
        # By the time that the report has gone, `halt` says whether it was fatal.
        ends_later = finished & ~self.halt
        m.d.comb += [
            call.ready.eq(ends_at_once | (ends_later & ~self.report.valid)),
            self.result.eq(Mux(finished, saved_result, 0)),
            self.waiting.eq(outcome.waiting),
        ]
        m.d.sync += finished.eq((finished | outcome.done) & ~call.ready)
        with m.If(outcome.done):
            m.d.sync += saved_result.eq(outcome.result)

        m.submodules.incident_buffer = incident_buffer = IncidentBuffer()
        wiring.connect(m, incident_buffer.o, wiring.flipped(self.report))
        m.d.comb += [
            incident_buffer.i.cause.eq(outcome.cause),
            incident_buffer.i.buffer.eq(outcome.buffer),
            incident_buffer.i.address.eq(outcome.address),
            incident_buffer.i.processor.eq(self._processor),
            incident_buffer.i.pc.eq(call.payload.pc),
        ]

        # A service answers only after it, or its block, has been at work. So the answer, which comes late in
        # its cycle, need not be watched if that work counts for a cycle longer.
        services_idle = Cat(service.idle for service in self._services.values()).all()
        settled = services_idle & (call.valid == self.calling)
        was_settled = Signal(init=1)
        m.d.sync += was_settled.eq(settled)
        m.d.comb += self.idle.eq(settled & was_settled & ~ends_at_once & ~ends_later & ~self.event.valid)
        self._trace(m)
        return m

    def _dispatch(self, m: Module, active: Signal) -> data.View:
        """Activates the call's service, and returns the `OUTCOME`."""
        call = self.call.payload
        selected = Signal(len(self._services))
        for number, (name, service) in enumerate(self._services.items()):
            m.submodules[name] = service
            m.d.comb += [
                selected[number].eq(service.serves(call)),
                service.call.eq(call),
                service.held.eq(self.held),
                service.active.eq(active & selected[number]),
            ]
        # At most one service is answering, so an OR of them all does for a multiplexer.
        fields = {name: Signal(field.width, name=f"any_{name}") for name, field in OUTCOME}
        for name, signal in fields.items():
            answers = (Value.cast(getattr(service, name)) for service in self._services.values())
            m.d.comb += signal.eq(reduce(or_, answers))
        with m.If(active & ~selected.any()):
            m.d.comb += [fields["done"].eq(1), fields["cause"].eq(Cause.ILLEGAL_COMMAND)]
        return data.View(OUTCOME, Cat(fields.values()))

    def _trace(self, m: Module) -> None:
        """Makes an event of each call that ends."""
        call = self.call
        event = self.event.payload
        ended = Signal(CALL)
        since = Signal.like(self.now)
        slept = Signal()
        untraced = (
            is_call(call.payload, Group.CONTROL, Control.HOLD, Control.CLOCK, Control.PLACE)
            | is_call(call.payload, Group.BUFFER, Op.WRITE_POINTER, Op.READ_POINTER)
            | (call.payload.group == Group.VECTOR.value)
        )
        records = call.ready & ~untraced
        m.d.sync += [self.calling.eq(call.valid & ~call.ready), self.event.valid.eq(records)]
        with m.If(records):
            m.d.sync += ended.eq(call.payload)
        with m.If(call.valid & ~self.calling):
            m.d.sync += [since.eq(self.now), slept.eq(0)]
        with m.If(self.waiting):
            m.d.sync += slept.eq(1)
        # The next call changes these three a cycle after the event at the soonest, so they need no copies.
        m.d.comb += [event.held.eq(self.held), event.since.eq(since), event.slept.eq(slept)]
        m.d.comb += [event[name].eq(ended[name]) for name in CALL.members]
