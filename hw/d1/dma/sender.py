"""The network's read port of the SRAM, and the flits that a node sends."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.sram.protocol import ADDRESS_BITS, Fault, port_signature
from ...config import LINE_BYTES
from ..scalar.ports import Cause, pulse
from .list_parser import FETCHED
from .packets import CLASSES, FLIT, REQUESTS, RESPONSES, Kind, Packet
from .semaphores import RAISE
from .transfer_check import OFFSET_BITS, VERDICT
from .walker import STEP, line_address

SLOTS = 4
"""Flits of a class between the choice of their steps and the router: just enough for one a cycle."""
LIST = CLASSES
"""The list parser is the client after the classes."""
FAILURE = data.StructLayout({"fault": Fault, "address": ADDRESS_BITS})


class Sender(wiring.Component):
    """Reads a line a cycle, for each class's `steps` and for `fetch` in rotation, and offers flits on `o`.

    A step is taken only if its flit will have a place, so a blocked class never holds the port.
    A flit on `whole` needs no read, and takes turns with its class's steps.
    """

    steps: Any
    whole: Any
    fetch: Any
    fetched: Any
    memory: Any
    o: Any
    sent: Any
    fault: data.View
    drained: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "steps": In(stream.Signature(STEP)).array(CLASSES),
                "whole": In(stream.Signature(FLIT)).array(CLASSES),
                "fetch": In(stream.Signature(ADDRESS_BITS)),
                "fetched": Out(pulse(FETCHED)),
                "memory": Out(port_signature(LINE_BYTES)),
                "o": Out(stream.Signature(FLIT)).array(CLASSES),
                "sent": Out(RAISE),
                "fault": Out(VERDICT),
                "drained": Out(CLASSES),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Each stage has a bit for the client whose step it holds.
        asking = Signal(LIST + 1)
        asked = Signal(STEP)
        answered = Signal(LIST + 1)
        step = Signal(STEP)
        request = self.memory.request
        response = self.memory.response
        advances = Signal()
        room = Signal(CLASSES)
        m.submodules.rotation = rotation = RoundRobin(LIST + 1)
        self._owed = Signal(CLASSES, name="owed")  # A whole flit has passed the class's waiting step.
        able = Signal(CLASSES)
        for steps, whole, owed, can in zip(self.steps, self.whole, self._owed, able, strict=True):
            m.d.sync += owed.eq(steps.valid & ~steps.ready & (owed | whole.valid & whole.ready))
            m.d.comb += can.eq(steps.valid & (~whole.valid | owed) & self.sent.room)
        m.d.comb += [
            rotation.requests.eq(Cat(able & room, self.fetch.valid)),
            rotation.hold.eq(~advances),
            Cat(client.ready for client in (*self.steps, self.fetch)).eq(Mux(advances, rotation.grant, 0)),
            request.valid.eq(asking.any() & ~asked.empty),
            request.payload.address.eq(line_address(asked.source)),
            advances.eq(~request.valid | request.ready),
            response.ready.eq(1),
            self.fetched.valid.eq(answered[LIST]),
            self.fetched.payload.descriptor.eq(response.payload.data),
            self.fetched.payload.damaged.eq(response.payload.fault != Fault.NONE),
            self.drained.eq(~(asking | answered | Cat(out.valid for out in self.o))),
        ]
        m.d.sync += answered.eq(0)
        with m.If(advances):
            m.d.sync += [asking.eq(rotation.grant), answered.eq(asking)]
            with m.If(asking.any()):
                m.d.sync += step.eq(asked)
        for client in self.steps:
            with m.If(client.ready):
                m.d.sync += asked.eq(client.payload)
        with m.If(self.fetch.ready):
            m.d.sync += [asked.source.eq(self.fetch.payload[OFFSET_BITS:]), asked.empty.eq(0)]

        flit = self._pack(m, answered, step)
        for channel in range(CLASSES):
            quiet = ~asking[channel] & ~answered[channel]
            m.d.comb += room[channel].eq(
                self._queue(m, channel, flit, answered[channel] & ~step.primes, quiet)
            )
        return m

    def _pack(self, m: Module, answered: Signal, step: Any) -> Any:
        """The flit of the step that the SRAM is answering."""
        line, responds = self.memory.response.payload.data, answered[RESPONSES]
        earlier = [Signal(len(line), name=f"earlier_{c}", reset_less=True) for c in range(CLASSES)]
        for channel, kept in enumerate(earlier):
            with m.If(answered[channel]):
                m.d.sync += kept.eq(line)
        pair = Cat(Mux(responds, earlier[RESPONSES], earlier[REQUESTS])[8:], line)
        failure = self._failure(m, answered, step)
        flit = Signal(FLIT)
        ones = Const(2**LINE_BYTES - 1)
        sound = failure.fault == Fault.NONE
        below_first = (Const(1) << step.first_byte)[:LINE_BYTES] - 1
        mask = ones >> ~step.last_byte & ~below_first[:LINE_BYTES]
        m.d.comb += [
            flit.data.eq(pair.bit_select(step.shift * 8, len(line))),
            flit.header.kind.eq(Mux(responds, Packet.DATA, Packet.WRITE)),
            flit.header.mask.eq(Mux(step.empty, 0, mask)),
            flit.header.address.eq(Mux(sound, line_address(step.target), failure.address)),
            flit.header.fault.eq(failure.fault),
            flit.header.semaphore.eq(step.label.arrived),
            flit.header.last.eq(step.last),
            flit.dest.eq(step.label.nodes),
            flit.skip_source.eq(step.label.kind == Kind.MULTICAST),
            self.sent.valid.eq(answered[:CLASSES].any() & step.last & sound),
            self.sent.semaphore.eq(step.label.sent),
        ]
        # A pull's failure is reported where it was asked for.
        with m.If(answered[REQUESTS] & ~sound):
            m.d.comb += [self.fault.cause.eq(Cause.UNCORRECTABLE), self.fault.value.eq(failure.address)]
        return flit

    def _failure(self, m: Module, answered: Signal, step: Any) -> Any:
        """The first line of the step's transfer that could not be read."""
        kept = [Signal(FAILURE, name=f"failure_{channel}") for channel in range(CLASSES)]
        before = Signal(FAILURE)
        failure = Signal(FAILURE)
        m.d.comb += [before.eq(Mux(answered[RESPONSES], kept[RESPONSES], kept[REQUESTS])), failure.eq(before)]
        with m.If((before.fault == Fault.NONE) & ~step.empty):
            m.d.comb += failure.eq(Cat(self.memory.response.payload.fault, line_address(step.source)))
        for channel, register in enumerate(kept):
            with m.If(answered[channel]):
                m.d.sync += register.eq(Mux(step.last, 0, failure))
        return failure

    def _queue(self, m: Module, channel: int, flit: Any, packed: Value, quiet: Value) -> Value:
        """Queues a class's flits for the router. Returns whether one more can be promised a place."""
        m.submodules[f"queue_{channel}"] = queue = SyncFIFO(width=FLIT.size, depth=SLOTS)
        steps, whole, out = self.steps[channel], self.whole[channel], self.o[channel]
        promised = Signal(range(SLOTS + 1), name=f"promised_{channel}")
        m.d.comb += [
            whole.ready.eq(quiet & queue.w_rdy & ~self._owed[channel]),
            queue.w_en.eq(packed | whole.valid & whole.ready),
            queue.w_data.eq(Mux(packed, flit, whole.payload)),
            out.valid.eq(queue.r_rdy),
            out.payload.eq(queue.r_data),
            queue.r_en.eq(out.ready),
        ]
        # Both outcomes are ready before the SRAM decides whether a step is taken.
        without_step = Signal.like(promised, name=f"without_step_{channel}")
        m.d.comb += without_step.eq(promised + (whole.valid & whole.ready) - (out.valid & out.ready))
        m.d.sync += promised.eq(Mux(steps.ready & ~steps.payload.primes, without_step + 1, without_step))
        return promised < SLOTS
