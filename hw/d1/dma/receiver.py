"""The receive path: writes arriving flits to the SRAM, queues pulls, and accesses the control registers."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.sram.protocol import ADDRESS_BITS, WORD_BITS, Fault, Op, SramInterface, port_signature
from ...config import LINE_BYTES, NodeConfig
from ...noc.link.flit import COORDINATE, COORDINATE_BITS
from ..node_ports import ARRIVAL, REGISTER_REQUEST, REGISTER_RESPONSE
from ..scalar.ports import Cause, pulse
from .packets import CLASSES, FLIT, HEADER, NO_SEMAPHORE, REQUESTS, RESPONSES, TRANSFER, Packet
from .semaphores import INCREMENT, IncrementInterface
from .transfer_check import FAULT_REPORT
from .walker import JOB, drive_job

ACK = data.StructLayout(
    {"data": WORD_BITS, "address": ADDRESS_BITS, "fault": Fault, "last": 1, "dest": COORDINATE}
)
"""The fields of an `ACKNOWLEDGE` that vary, which are all that its queue stores."""
ACK_SLOTS = 4
REGISTER_PACKETS = (Packet.REGISTER_WRITE, Packet.REGISTER_READ)
REPLY_PACKETS = (Packet.DATA, Packet.COMMITTED)


class _Stages:
    """The registers of the receiver's pipeline."""

    def __init__(self) -> None:
        # Stage 1 makes the request, to the SRAM or to the registers.
        self.s1_valid = Signal()
        self.s1_flit = Signal(FLIT, reset_less=True)
        # Stage 2 has the response. Its flit's source is the port `source`.
        self.s2_valid = Signal()
        self.s2_header = Signal(HEADER)


class Receiver(wiring.Component):
    """Takes a flit a cycle, round-robin between the two classes, and does what each asks in that order.

    The pipeline has two stages: the request to the SRAM or to the registers, and its response. A flit is
    admitted only if all that it will queue has a place. So the pipeline stalls only for the SRAM, and a
    request that cannot be answered yet never holds up a response.
    """

    i: list[stream.Interface]
    """Of `FLIT`, for each class."""
    memory: SramInterface
    """The network's write port."""
    pulls: stream.Interface
    """Of `JOB`: other nodes' pulls, to be served. Up to `config.transfers` can wait."""
    acks: stream.Interface
    """Of `FLIT`: each `ACKNOWLEDGE`, in the order of the requests."""
    arrived: IncrementInterface
    """Raises a transfer's `arrived` semaphore, once its last flit has committed."""
    register_request: stream.Interface
    """Of `REGISTER_REQUEST`, with no back-pressure."""
    register_response: data.View
    """The `REGISTER_RESPONSE`, in the cycle after the request."""
    arrival: stream.Interface
    """An `ARRIVAL` event for each transfer whose last flit has committed."""
    dram_column: Signal
    """The x of the DRAM ports, whose faults have causes of their own."""
    clear: Signal
    """Forgets which semaphores are poisoned by a failed write."""
    fault: data.View
    """A `FAULT_REPORT`, for one cycle, of a write that failed here and is not acknowledged."""
    remote_fault: data.View
    """A `FAULT_REPORT`, for one cycle, of a pull, or a push to DRAM, that failed at `source`."""
    source: data.View
    """The `COORDINATE` of the node that sent the flit in stage 2."""
    idle: Signal
    """The pipeline and the queues are empty."""

    def __init__(self, config: NodeConfig) -> None:
        self._semaphores = config.semaphores
        self._pull_slots = config.transfers
        super().__init__(
            {
                "i": In(stream.Signature(FLIT)).array(CLASSES),
                "memory": Out(port_signature(LINE_BYTES)),
                "pulls": Out(stream.Signature(JOB)),
                "acks": Out(stream.Signature(FLIT)),
                "arrived": Out(INCREMENT),
                "register_request": Out(pulse(REGISTER_REQUEST)),
                "register_response": In(REGISTER_RESPONSE),
                "arrival": Out(pulse(ARRIVAL)),
                "dram_column": In(COORDINATE_BITS),
                "clear": In(1),
                "fault": Out(FAULT_REPORT),
                "remote_fault": Out(FAULT_REPORT),
                "source": Out(COORDINATE),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = _Stages()
        request = self.memory.request
        response = self.memory.response
        advance = Signal()
        write_fault = Signal(Fault)
        m.d.comb += [
            advance.eq(~request.valid | request.ready),
            response.ready.eq(1),
            write_fault.eq(Mux(response.valid, response.payload.fault, Fault.NONE)),
        ]
        m.d.sync += stages.s2_valid.eq(stages.s1_valid & advance)
        with m.If(stages.s1_valid):
            m.d.sync += [stages.s2_header.eq(stages.s1_flit.header), self.source.eq(stages.s1_flit.source)]

        pull_room = self._queue_pulls(m, stages)
        ack_room = self._queue_acks(m, stages, write_fault)
        self._admit(m, stages, advance, pull_room=pull_room, ack_room=ack_room)
        self._request(m, stages)
        self._complete(m, stages, write_fault)
        self._report_faults(m, stages, write_fault)

        busy = Cat(stages.s1_valid, stages.s2_valid, self.pulls.valid, self.acks.valid, self.arrival.valid)
        m.d.comb += self.idle.eq(~busy.any())
        return m

    def _admit(
        self, m: Module, stages: _Stages, advance: Signal, *, pull_room: Value, ack_room: Value
    ) -> None:
        """Chooses a flit for stage 1."""
        m.submodules.arbiter = arbiter = RoundRobin(CLASSES)
        request = self.i[REQUESTS]
        response = self.i[RESPONSES]
        request_has_room = ack_room & (pull_room | (request.payload.header.kind != Packet.READ))
        eligible = Cat(request.valid & request_has_room, response.valid)
        m.d.comb += [
            arbiter.requests.eq(Mux(self.arrived.room, eligible, 0)),
            arbiter.hold.eq(~advance),
            Cat(source.ready for source in self.i).eq(Mux(advance, arbiter.grant, 0)),
        ]
        with m.If(advance):
            m.d.sync += [stages.s1_valid.eq(0), self.memory.request.valid.eq(0)]

        def load(source: stream.Interface, write_kind: Packet, *other_kinds: Packet) -> None:
            """A flit of any other kind, such as an `ACKNOWLEDGE`, is taken and ignored."""
            header = source.payload.header
            writes = (header.kind == write_kind) & header.mask.any() & (header.fault == Fault.NONE)
            with m.If(source.ready & header.kind.as_value().matches(write_kind, *other_kinds)):
                m.d.sync += [
                    stages.s1_flit.eq(source.payload),
                    stages.s1_valid.eq(1),
                    self.memory.request.valid.eq(writes),
                ]

        load(request, Packet.WRITE, Packet.READ, *REGISTER_PACKETS)
        load(response, Packet.DATA, Packet.COMMITTED)

    def _request(self, m: Module, stages: _Stages) -> None:
        """Stage 1 presents its flit to the SRAM and to the registers."""
        flit = stages.s1_flit
        to_sram = self.memory.request.payload
        to_registers = self.register_request.payload
        is_register = flit.header.kind.as_value().matches(*REGISTER_PACKETS)
        m.d.comb += [
            to_sram.op.eq(Op.WRITE),
            to_sram.address.eq(flit.header.address),
            to_sram.mask.eq(flit.header.mask),
            to_sram.data.eq(flit.data),
            self.register_request.valid.eq(stages.s1_valid & is_register),
            to_registers.write.eq(flit.header.kind == Packet.REGISTER_WRITE),
            to_registers.address.eq(flit.header.address),
            to_registers.mask.eq(flit.header.mask),
            to_registers.data.eq(flit.data),
        ]

    def _queue_pulls(self, m: Module, stages: _Stages) -> Value:
        """Turns a `READ` in stage 1 into a job. Returns whether another may be admitted."""
        m.submodules.pull_queue = queue = SyncFIFO(width=JOB.size, depth=self._pull_slots)
        flit = stages.s1_flit
        transfer = data.View(TRANSFER, flit.data[: TRANSFER.size])
        requester = Cat(flit.source, flit.source)
        drive_job(m, data.View(JOB, queue.w_data), transfer, requester, pull=True)
        m.d.comb += [
            queue.w_en.eq(stages.s1_valid & (flit.header.kind == Packet.READ)),
            self.pulls.valid.eq(queue.r_rdy),
            self.pulls.payload.eq(queue.r_data),
            queue.r_en.eq(self.pulls.ready),
        ]
        return queue.w_level <= self._pull_slots - 2  # Room for the new flit, and for stage 1's.

    def _queue_acks(self, m: Module, stages: _Stages, write_fault: "enum.EnumView[Fault]") -> Value:
        """Answers the request in stage 2, if it wants that. Returns whether another may be admitted."""
        m.submodules.ack_queue = queue = SyncFIFO(width=ACK.size, depth=ACK_SLOTS)
        header = stages.s2_header
        is_register = header.kind.as_value().matches(*REGISTER_PACKETS)
        non_posted_write = (header.kind == Packet.WRITE) & header.acknowledge
        refused = is_register & self.register_response.refused
        new = data.View(ACK, queue.w_data)
        m.d.comb += [
            queue.w_en.eq(stages.s2_valid & (is_register | non_posted_write)),
            new.data.eq(Mux(is_register, self.register_response.data, 0)),
            new.address.eq(header.address),
            new.fault.eq(Mux(refused, Fault.OUT_OF_RANGE, write_fault)),
            new.last.eq(header.last),
            new.dest.eq(self.source),
        ]

        oldest = data.View(ACK, queue.r_data)
        flit = self.acks.payload
        m.d.comb += [
            self.acks.valid.eq(queue.r_rdy),
            queue.r_en.eq(self.acks.ready),
            flit.data.eq(oldest.data),
            flit.header.kind.eq(Packet.ACKNOWLEDGE),
            flit.header.address.eq(oldest.address),
            flit.header.semaphore.eq(NO_SEMAPHORE),
            flit.header.fault.eq(oldest.fault),
            flit.header.last.eq(oldest.last),
            flit.dest.eq(Cat(oldest.dest, oldest.dest)),
        ]
        return queue.w_level <= ACK_SLOTS - 3  # Room for the new flit, and for both stages'.

    def _complete(self, m: Module, stages: _Stages, write_fault: "enum.EnumView[Fault]") -> None:
        """Raises a transfer's semaphore when its last flit commits, unless any of its writes failed."""
        header = stages.s2_header
        failed_in_dram = stages.s2_valid & (header.kind == Packet.COMMITTED) & (header.fault != Fault.NONE)
        failed = (write_fault != Fault.NONE) | failed_in_dram
        # Many transfers arrive interleaved, so a failed write is remembered by poisoning its semaphore.
        poisoned = Signal(self._semaphores)
        number = header.semaphore[: (self._semaphores - 1).bit_length()]
        with m.If(self.clear):
            m.d.sync += poisoned.eq(0)
        with m.Elif(failed & (header.semaphore < self._semaphores)):
            m.d.sync += poisoned.eq(poisoned | (1 << number))

        of_transfer = stages.s2_valid & header.kind.as_value().matches(Packet.WRITE, *REPLY_PACKETS)
        ends_transfer = Signal()
        m.d.comb += [
            ends_transfer.eq(of_transfer & header.last & ~failed & (header.fault == Fault.NONE)),
            self.arrived.valid.eq(ends_transfer & ~poisoned.bit_select(number, 1)),
            self.arrived.semaphore.eq(header.semaphore),
        ]
        m.d.sync += self.arrival.valid.eq(ends_transfer)
        with m.If(ends_transfer):
            pulled = header.kind == Packet.DATA
            m.d.sync += self.arrival.payload.eq(Cat(self.source, header.semaphore, pulled))

    def _report_faults(self, m: Module, stages: _Stages, write_fault: "enum.EnumView[Fault]") -> None:
        """An acknowledged write's fault goes in its answer, and is not reported here."""
        header = stages.s2_header
        posted = (header.kind == Packet.DATA) | ~header.acknowledge
        is_reply = stages.s2_valid & header.kind.as_value().matches(*REPLY_PACKETS)
        m.d.comb += [self.fault.value.eq(header.address), self.remote_fault.value.eq(header.address)]

        def report(
            port: data.View, fault: "enum.EnumView[Fault]", damaged: Cause, out_of_range: Cause
        ) -> None:
            with m.If(fault != Fault.NONE):
                m.d.comb += port.cause.eq(Mux(fault == Fault.UNCORRECTABLE, damaged, out_of_range))

        with m.If(posted):
            report(self.fault, write_fault, Cause.UNCORRECTABLE, Cause.LOCAL_OUT_OF_RANGE)
        with m.If(is_reply & (self.source.x == self.dram_column)):
            report(self.remote_fault, header.fault, Cause.DRAM_ERROR, Cause.DRAM_OUT_OF_RANGE)
        with m.Elif(is_reply):
            report(self.remote_fault, header.fault, Cause.UNCORRECTABLE, Cause.REMOTE_OUT_OF_RANGE)
