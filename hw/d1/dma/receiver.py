"""What a node does with the flits that reach it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.sram.protocol import ADDRESS_BITS, WORD_BITS, Fault, Op, port_signature
from ...config import LINE_BYTES, NodeConfig
from ...noc.link.flit import COORDINATE
from ..node_ports import ARRIVAL, REGISTER_ACCESS, REGISTER_ANSWER
from ..scalar.ports import Cause, pulse
from .packets import CLASSES, FLIT, HEADER, NO_SEMAPHORE, REQUESTS, RESPONSES, TRANSFER, Packet
from .semaphores import RAISE
from .transfer_check import VERDICT
from .walker import JOB, describe_job

ANSWER = data.StructLayout(
    {"data": WORD_BITS, "address": ADDRESS_BITS, "fault": Fault, "last": 1, "node": COORDINATE}
)
ANSWER_SLOTS = 4
REGISTER_PACKETS = (Packet.REGISTER_WRITE, Packet.REGISTER_READ)


class Receiver(wiring.Component):
    """Takes a flit a cycle from the two classes in rotation, and does what each asks in that order.

    A flit is taken only if all that it will queue has a place. So the pipeline waits only for the SRAM,
    and a request that cannot be answered yet never holds up a response.
    `fault` is this node's and `far_fault` is that of `source`; each is high for one cycle.
    """

    i: Any
    memory: Any
    pulls: Any
    answers: Any
    arrived: Any
    access: Any
    answer: data.View
    arrival: Any
    clear: Signal
    fault: data.View
    far_fault: data.View
    source: data.View
    idle: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._semaphores, self._pull_slots = config.semaphores, config.transfers
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)).array(CLASSES),
                "memory": Out(port_signature(LINE_BYTES)),
                "pulls": Out(stream.Signature(JOB)),
                "answers": Out(stream.Signature(FLIT)),
                "arrived": Out(RAISE),
                "access": Out(pulse(REGISTER_ACCESS)),
                "answer": In(REGISTER_ANSWER),
                "arrival": Out(pulse(ARRIVAL)),
                "clear": In(1),
                "fault": Out(VERDICT),
                "far_fault": Out(VERDICT),
                "source": Out(COORDINATE),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        flit = Signal(FLIT, reset_less=True)
        holds = Signal()
        advances = Signal()
        header = Signal(HEADER)
        committed = Signal()  # The stage in which the SRAM answers.
        request = self.memory.request
        m.d.comb += [
            advances.eq(~request.valid | request.ready),
            request.payload.op.eq(Op.WRITE),
            request.payload.address.eq(flit.header.address),
            request.payload.mask.eq(flit.header.mask),
            request.payload.data.eq(flit.data),
            self.memory.response.ready.eq(1),
            self.access.valid.eq(holds & flit.header.kind.as_value().matches(*REGISTER_PACKETS)),
            self.access.payload.write.eq(flit.header.kind == Packet.REGISTER_WRITE),
            self.access.payload.address.eq(flit.header.address),
            self.access.payload.mask.eq(flit.header.mask),
            self.access.payload.data.eq(flit.data),
            self.idle.eq(
                ~Cat(holds, committed, self.pulls.valid, self.answers.valid, self.arrival.valid).any()
            ),
        ]
        m.d.sync += committed.eq(holds & advances)
        with m.If(holds):
            m.d.sync += [header.eq(flit.header), self.source.eq(flit.source)]

        response = self.memory.response
        failure = Signal(Fault)
        m.d.comb += failure.eq(Mux(response.valid, response.payload.fault, Fault.NONE))
        pull_room = self._queue_pulls(m, flit, holds)
        answer_room = self._queue_answers(m, header, committed, failure)
        self._admit(m, flit, holds, advances, pull_room, answer_room)
        self._finish(m, header, committed, failure)
        return m

    def _admit(
        self, m: Module, flit: Any, holds: Signal, advances: Signal, pull_room: Value, answer_room: Value
    ) -> None:
        m.submodules.rotation = rotation = RoundRobin(CLASSES)
        request, response = self.i[REQUESTS], self.i[RESPONSES]
        has_room = answer_room & (pull_room | (request.payload.header.kind != Packet.READ))
        m.d.comb += [
            rotation.requests.eq(Mux(self.arrived.room, Cat(request.valid & has_room, response.valid), 0)),
            rotation.hold.eq(~advances),
            Cat(source.ready for source in self.i).eq(Mux(advances, rotation.grant, 0)),
        ]
        with m.If(advances):
            m.d.sync += [holds.eq(0), self.memory.request.valid.eq(0)]
        for source, kinds in (
            (request, (Packet.WRITE, Packet.READ, *REGISTER_PACKETS)),
            (response, (Packet.DATA,)),
        ):
            header = source.payload.header
            with m.If(source.ready & header.kind.as_value().matches(*kinds)):
                writes = (header.kind == kinds[0]) & header.mask.any() & (header.fault == Fault.NONE)
                m.d.sync += [flit.eq(source.payload), holds.eq(1), self.memory.request.valid.eq(writes)]

    def _queue_pulls(self, m: Module, flit: Any, holds: Signal) -> Value:
        m.submodules.pull_queue = queue = SyncFIFO(width=JOB.size, depth=self._pull_slots)
        transfer = data.View(TRANSFER, flit.data[: TRANSFER.size])
        m.d.comb += [
            *describe_job(data.View(JOB, queue.w_data), transfer, Cat(flit.source, flit.source), pull=True),
            queue.w_en.eq(holds & (flit.header.kind == Packet.READ)),
            self.pulls.valid.eq(queue.r_rdy),
            self.pulls.payload.eq(queue.r_data),
            queue.r_en.eq(self.pulls.ready),
        ]
        return queue.w_level <= self._pull_slots - 2

    def _queue_answers(self, m: Module, header: Any, committed: Signal, failure: Any) -> Value:
        m.submodules.answer_queue = queue = SyncFIFO(width=ANSWER.size, depth=ANSWER_SLOTS)
        new, oldest, out = (
            data.View(ANSWER, queue.w_data),
            data.View(ANSWER, queue.r_data),
            self.answers.payload,
        )
        of_register = header.kind.as_value().matches(*REGISTER_PACKETS)
        m.d.comb += [
            queue.w_en.eq(committed & (of_register | (header.kind == Packet.WRITE) & header.acknowledge)),
            new.data.eq(Mux(of_register, self.answer.data, 0)),
            new.address.eq(header.address),
            new.fault.eq(Mux(of_register & self.answer.refused, Fault.OUT_OF_RANGE, failure)),
            new.last.eq(header.last),
            new.node.eq(self.source),
            self.answers.valid.eq(queue.r_rdy),
            queue.r_en.eq(self.answers.ready),
            out.data.eq(oldest.data),
            out.header.kind.eq(Packet.ACKNOWLEDGE),
            out.header.address.eq(oldest.address),
            out.header.semaphore.eq(NO_SEMAPHORE),
            out.header.fault.eq(oldest.fault),
            out.header.last.eq(oldest.last),
            out.dest.eq(Cat(oldest.node, oldest.node)),
        ]
        return queue.w_level <= ANSWER_SLOTS - 3

    def _finish(self, m: Module, header: Any, committed: Signal, failure: Any) -> None:
        """Raises a transfer's semaphore, or reports why not."""
        # Many transfers arrive interleaved, so a failed write is remembered by its semaphore.
        spoiled = Signal(self._semaphores)
        number = header.semaphore[: (self._semaphores - 1).bit_length()]
        pulled = header.kind == Packet.DATA
        failed = failure != Fault.NONE
        ends = Signal()
        carries_data = committed & header.kind.as_value().matches(Packet.WRITE, Packet.DATA)
        m.d.comb += [
            ends.eq(carries_data & header.last & ~failed & (header.fault == Fault.NONE)),
            self.arrived.valid.eq(ends & ~spoiled.bit_select(number, 1)),
            self.arrived.semaphore.eq(header.semaphore),
        ]
        m.d.sync += self.arrival.valid.eq(ends)
        with m.If(ends):
            m.d.sync += self.arrival.payload.eq(Cat(self.source, header.semaphore, pulled))
        with m.If(self.clear):
            m.d.sync += spoiled.eq(0)
        with m.Elif(failed & (header.semaphore < self._semaphores)):
            m.d.sync += spoiled.eq(spoiled | 1 << number)

        for report, applies, fault, out_of_range in (
            (self.fault, failed & (pulled | ~header.acknowledge), failure, Cause.LOCAL_OUT_OF_RANGE),
            (self.far_fault, committed & pulled, header.fault, Cause.REMOTE_OUT_OF_RANGE),
        ):
            m.d.comb += report.value.eq(header.address)
            with m.If(applies & (fault != Fault.NONE)):
                m.d.comb += report.cause.eq(
                    Mux(fault == Fault.UNCORRECTABLE, Cause.UNCORRECTABLE, out_of_range)
                )
