"""The receive path: writes arriving flits to the SRAM, queues pulls, and accesses the control registers."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.queue import BypassQueue
from ...common.select import one_hot_select
from ...common.shared import shared
from ...common.sram.protocol import Fault, Op, SramInterface, port_signature
from ...config import LINE_BYTES, NodeConfig
from ...noc.link.flit import COORDINATE, COORDINATE_BITS, LinkInterface, arrivals, link_signature
from ...noc.link.slots import SlotQueues, SlotStore, slots_of
from ...noc.router.top import router_flit
from ..node_ports import ARRIVAL, REGISTER_REQUEST, REGISTER_RESPONSE
from ..scalar.ports import Cause, pulse
from .packets import CLASSES, HEADER, REQUESTS, RESPONSES, SHORT_PACKET, TRANSFER, Packet
from .semaphores import INCREMENT, IncrementInterface
from .transfer_check import FAULT_REPORT
from .walker import JOB, drive_job

_RECEIVED = data.StructLayout({"data": 8 * LINE_BYTES, "header": HEADER, "source": COORDINATE})
"""The fields of a flit that still matter once it has arrived."""
_ADMITTED = data.StructLayout({"flit": _RECEIVED, "writes": 1})
"""A flit on its way to stage 1, and whether it writes the SRAM."""
ACK_SLOTS = 4
REGISTER_PACKETS = (Packet.REGISTER_WRITE, Packet.REGISTER_READ)
REPLY_PACKETS = (Packet.DATA, Packet.COMMITTED)


class _Stages:
    """The registers of the receiver's pipeline."""

    def __init__(self) -> None:
        # Stage 1 makes the request, to the SRAM or to the registers.
        self.s1_valid = Signal()
        self.s1_flit = Signal(_RECEIVED, reset_less=True)
        # Stage 2 has the response. Its flit's source is the port `source`.
        self.s2_valid = Signal()
        self.s2_header = Signal(HEADER, reset_less=True)


class Receiver(wiring.Component):
    """Takes a flit a cycle, round-robin between the two classes, and does what each asks in that order.

    Flits wait in slots, which have one read port. The pipeline then has two stages: the request to the SRAM
    or to the registers, and its response. A flit is admitted only if all that it will queue has a place. So
    the pipeline stalls only for the SRAM, and a request that cannot be answered yet holds up no response.
    """

    i: LinkInterface
    """From the router's `local_out`."""
    admitted: Signal
    """A flit leaves its slot."""
    memory: SramInterface
    """The network's write port."""
    pulls: stream.Interface
    """Of `JOB`: other nodes' pulls, to be served. Up to `config.transfers` can wait."""
    acks: stream.Interface
    """Of `SHORT_PACKET`: each `ACKNOWLEDGE`, in the order of the requests."""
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
    """The slots, the pipeline and the queues are empty, and no credit is owed."""

    def __init__(self, config: NodeConfig) -> None:
        self._semaphores = config.semaphores
        self._pull_slots = config.transfers
        self._slots = config.router.ejection_slots
        super().__init__(
            {
                "i": In(link_signature(router_flit(config.router), CLASSES)),
                "admitted": Out(1),
                "memory": Out(port_signature(LINE_BYTES)),
                "pulls": Out(stream.Signature(JOB)),
                "acks": Out(stream.Signature(SHORT_PACKET)),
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
        order = self._queue_flits(m)
        # The SRAM's `ready` comes late in the cycle. This skid buffer keeps it from the slots' queues.
        m.submodules.skid_buffer = skid_buffer = BypassQueue(_ADMITTED, depth=1)
        flit = self._choose(m, order, skid_buffer.i.ready, pull_room=pull_room, ack_room=ack_room)
        self._admit(m, flit, order.pop, skid_buffer.i)
        self._load_stage_1(m, stages, skid_buffer.o, advance)
        self._request(m, stages)
        self._complete(m, stages, write_fault)
        self._report_faults(m, stages, write_fault)

        busy = Cat(stages.s1_valid, stages.s2_valid, self.pulls.valid, self.acks.valid, self.arrival.valid)
        m.d.comb += self.idle.eq(order.idle & ~busy.any())
        return m

    def _queue_flits(self, m: Module) -> SlotQueues:
        """Gives each arriving flit a slot, in its class's queue, and returns the credits."""
        order = SlotQueues(channels=CLASSES, slots=self._slots, queues=range(CLASSES))
        m.submodules.order = shared(order)
        m.d.comb += [
            order.arrive.eq(arrivals(self.i.flit, CLASSES)),
            order.route.eq(-1),
            self.i.credit.payload.eq(order.freed.as_value()),
            self.i.credit.valid.eq(order.freed.as_value().any()),
        ]
        return order

    def _choose(
        self, m: Module, order: SlotQueues, has_room: Value, *, pull_room: Value, ack_room: Value
    ) -> data.View:
        """Chooses a class, and pops its queue if the pipeline `has_room`. Returns its first flit."""
        arriving = self.i.flit.payload
        depth = len(order.write)
        reaches = [slots_of(self._slots, CLASSES, channel) for channel in range(CLASSES)]
        flits = SlotStore(width=_RECEIVED.size, depth=depth, readable=[range(depth)])
        m.submodules.flits = shared(flits)
        # The choice depends on whether the first request is a pull, so that bit has a store of its own.
        m.submodules.is_pull = is_pull = SlotStore(width=1, depth=depth, readable=[reaches[REQUESTS]])
        m.submodules.arbiter = arbiter = RoundRobin(CLASSES)
        request_has_room = ack_room & (pull_room | ~is_pull.read_data[0])
        eligible = Cat(order.waiting[REQUESTS] & request_has_room, order.waiting[RESPONSES])
        heads = [head.shift_left(reach.start) for head, reach in zip(order.heads, reaches, strict=True)]
        m.d.comb += [
            flits.write.eq(order.write),
            flits.write_data.eq(Cat(arriving[name] for name in _RECEIVED.members)),
            is_pull.write.eq(order.write),
            is_pull.write_data.eq(HEADER(arriving.header).kind == Packet.READ),
            is_pull.select[0].eq(order.heads[REQUESTS]),
            arbiter.requests.eq(Mux(self.arrived.room, eligible, 0)),
            arbiter.hold.eq(~has_room),
            flits.select[0].eq(one_hot_select(arbiter.grant, heads)),
            order.pop.eq(Mux(has_room, arbiter.grant, 0)),
            self.admitted.eq(has_room & arbiter.requests.any()),
        ]
        return _RECEIVED(flits.read_data[0])

    def _admit(self, m: Module, flit: data.View, popped: Signal, admitted: stream.Interface) -> None:
        """Passes a flit on, unless its class does not expect it, as none does an `ACKNOWLEDGE`."""
        header = flit.header
        kind = header.kind.as_value()
        is_expected = Cat(
            kind.matches(Packet.WRITE, Packet.READ, *REGISTER_PACKETS), kind.matches(*REPLY_PACKETS)
        )
        has_line = Cat(header.kind == Packet.WRITE, header.kind == Packet.DATA)
        writes = (popped & has_line).any() & header.mask.any() & (header.fault == Fault.NONE)
        m.d.comb += [
            admitted.valid.eq((popped & is_expected).any()),
            admitted.payload.flit.eq(flit),
            admitted.payload.writes.eq(writes),
        ]

    def _load_stage_1(self, m: Module, stages: _Stages, admitted: stream.Interface, advance: Signal) -> None:
        m.d.comb += admitted.ready.eq(advance)
        with m.If(advance):
            m.d.sync += [
                stages.s1_valid.eq(admitted.valid),
                self.memory.request.valid.eq(admitted.valid & admitted.payload.writes),
            ]
            with m.If(admitted.valid):
                m.d.sync += stages.s1_flit.eq(admitted.payload.flit)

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
        m.submodules.ack_queue = queue = SyncFIFO(width=SHORT_PACKET.size, depth=ACK_SLOTS)
        header = stages.s2_header
        is_register = header.kind.as_value().matches(*REGISTER_PACKETS)
        non_posted_write = (header.kind == Packet.WRITE) & header.acknowledge
        refused = is_register & self.register_response.refused
        new = data.View(SHORT_PACKET, queue.w_data)
        m.d.comb += [
            queue.w_en.eq(stages.s2_valid & (is_register | non_posted_write)),
            new.data.eq(Mux(is_register, self.register_response.data, 0)),
            new.address.eq(header.address),
            new.fault.eq(Mux(refused, Fault.OUT_OF_RANGE, write_fault)),
            new.last.eq(header.last),
            new.dest.eq(self.source),
            new.kind.eq(Packet.ACKNOWLEDGE),
            self.acks.valid.eq(queue.r_rdy),
            self.acks.payload.eq(queue.r_data),
            queue.r_en.eq(self.acks.ready),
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
