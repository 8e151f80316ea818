"""The calls on the circular buffers and the NoCs."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from .. import noc_ports
from ..circular_buffer.ports import COMMAND, PAGE_BITS, RESPONSE, Op
from ..faults import REPORT, Cause
from ..isa import NOC_FUNCTION, Group, Processor
from .calls import Service, is_call

VERDICT_CYCLES = 2
"""From a command's handshake until either block shows its fault, whether or not the command then sleeps."""


class _Commanding(Service):
    """A service that sends a block one command for each call, and is done with its response."""

    def _exchange(self, m: Module, command: Any, response: Any, *, allowed: Value) -> Value:
        """Returns whether this is the cycle of the block's verdict."""
        asked = Signal()
        age = Signal(VERDICT_CYCLES)
        m.d.comb += [
            command.valid.eq(self.active & ~asked & allowed),
            response.ready.eq(1),
            self.done.eq(response.valid),
            self.idle.eq(~command.valid & ~age.any()),
        ]
        m.d.sync += [
            asked.eq(command.valid & command.ready | asked & ~response.valid),
            age.eq(Cat(command.valid & command.ready, age[:-1])),
        ]
        return age[-1]


class BufferCalls(_Commanding):
    """The BUFFER calls. A POP of the unpack processor, or a PUSH of the pack one, sleeps while `tiles_busy`.

    It answers by itself a call whose buffer or pages are too wide for a command.
    """

    command: Any
    response: Any
    asleep: Signal
    tiles_busy: Signal

    def __init__(self, processor: Processor) -> None:
        self._guarded = {Processor.UNPACK: [Op.POP], Processor.PACK: [Op.PUSH]}.get(processor, [])
        streams = {"command": Out(stream.Signature(COMMAND)), "response": In(stream.Signature(RESPONSE))}
        super().__init__({**streams, "asleep": In(1), "tiles_busy": In(1)})

    def serves(self, call: Any) -> Value:
        return is_call(call, Group.BUFFER, *Op)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call, command, response = self.call, self.command.payload, self.response.payload
        op = call.function[: len(Value.cast(command.op))]
        pointer, query, blocking, unknown, oversize, held_back = (
            Signal(name=name) for name in ("pointer", "query", "blocking", "unknown", "oversize", "held_back")
        )
        m.d.comb += [
            Value.cast(command.op).eq(op),
            command.buffer.eq(call.a),
            command.pages.eq(call.b),
            pointer.eq(op.matches(Op.WRITE_POINTER, Op.READ_POINTER)),
            query.eq(op.matches(Op.RESERVABLE, Op.AVAILABLE)),
            blocking.eq(op.matches(Op.RESERVE, Op.WAIT)),
            unknown.eq(call.a[len(command.buffer) :].any()),
            oversize.eq(call.b[PAGE_BITS:].any() & ~pointer),
            held_back.eq(op.matches(*self._guarded) & self.tiles_busy),
            self.waiting.eq(self.active & held_back | self.asleep),
        ]
        judged = self._exchange(m, self.command, self.response, allowed=~unknown & ~oversize & ~held_back)
        # A sleeper is judged a second time if a setup takes its buffer away.
        with m.If(judged | self.response.valid & (response.cause == Cause.NO_SUCH_BUFFER)):
            m.d.comb += self.cause.eq(response.cause)
        with m.If(self.response.valid & (response.cause == Cause.NONE)):
            m.d.comb += self.result.eq(Mux(pointer, response.address, query & response.enough))
        with m.If(self.active & (unknown | oversize)):
            too_many = Mux(query, Cause.NONE, Mux(blocking, Cause.NEVER_MET, Cause.PAST_END))
            m.d.comb += [self.done.eq(1), self.cause.eq(Mux(unknown, Cause.NO_SUCH_BUFFER, too_many))]
        with m.If(self.cause != Cause.NONE):
            m.d.comb += [
                self.buffer.eq(call.a),
                self.address.eq(Mux(self.cause == Cause.NO_SUCH_BUFFER, call.a, call.b)),
            ]
        return m


class NocCalls(_Commanding):
    """The NOC_0 and NOC_1 calls. It sends no command while it `yields`.

    `fault` and `warning` are the NoC's reports of this cycle. It owns those that are about the call in hand.
    """

    client: Any
    dests: Signal
    yields: Signal
    fault: Any
    warning: Any
    owns_fault: Signal
    owns_warning: Signal
    last_transfer: Signal

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        super().__init__(
            {
                "client": Out(noc_ports.CLIENT),
                "dests": In(noc_ports.DESTS_BITS),
                "yields": In(1),
                "fault": In(REPORT),
                "warning": In(REPORT),
                "owns_fault": Out(1),
                "owns_warning": Out(1),
                "last_transfer": Out(32),
            }
        )

    def serves(self, call: Any) -> Value:
        known = Value.cast(NOC_FUNCTION(call.function).op) < len(noc_ports.Op)
        return call.group.matches(Group.NOC_0.value, Group.NOC_1.value) & known

    def elaborate(self, platform: object) -> Module:
        m = Module()
        call, function = self.call, NOC_FUNCTION(self.call.function)
        command, response = self.client.command, self.client.response
        operands = {"local": call.a, "compare": call.a, "length": call.b, "value": call.b}
        operands |= {name: function[name] for name in NOC_FUNCTION.members}
        operands |= {"noc": call.group[0], "remote": self.held, "num_dests": self.dests}
        m.d.comb += [command.payload[name].eq(value) for name, value in operands.items()]
        judged = self._exchange(m, command, response, allowed=~self.yields)

        transfers = Value.cast(function.op).matches(noc_ports.Op.READ, noc_ports.Op.WRITE, *noc_ports.ATOMICS)
        with m.If(command.valid & transfers):
            m.d.sync += self.last_transfer.eq(call.pc)
        fault, warning, refusal = self.fault, self.warning, response.payload.cause
        named = (warning.address == call.a) | transfers & (warning.address == self.held)
        m.d.comb += [
            self.waiting.eq(self.client.wait.blocked),
            self.result.eq(Mux(response.valid, response.payload.value, 0)),
        ]
        with m.If(response.valid & (refusal != Cause.NONE)):
            m.d.comb += [
                self.owns_fault.eq((fault.client == self._processor) & (fault.cause == refusal)),
                self.cause.eq(refusal),
                self.address.eq(Mux(self.owns_fault, fault.address, self.held)),
            ]
        with m.Elif(judged & (warning.cause != Cause.NONE) & (warning.client == self._processor) & named):
            m.d.comb += [
                self.owns_warning.eq(1),
                self.cause.eq(warning.cause),
                self.address.eq(warning.address),
            ]
        return m
