"""The transmit path: shares the network's read port of the SRAM, and packs lines into flits."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.sram.protocol import ADDRESS_BITS, Fault, SramInterface, port_signature
from ...config import LINE_BYTES
from ..scalar.ports import Cause, pulse
from .list_parser import FETCHED
from .packets import CLASSES, FLIT, REQUESTS, RESPONSES, Kind, Packet
from .semaphores import INCREMENT, IncrementInterface
from .transfer_check import FAULT_REPORT, OFFSET_BITS
from .walker import STEP, byte_mask, funnel_shift, line_address

SLOTS = 4
"""Flits of a class between the choice of their steps and the router: just enough for one a cycle."""

# The read port's clients are the classes, by their numbers, and then the list parser.
LIST_PARSER = CLASSES
CLIENTS = CLASSES + 1

READ_FAULT = data.StructLayout({"fault": Fault, "address": ADDRESS_BITS})
"""The first line of a transfer that could not be read, unless `fault` is `NONE`."""


class _Stages:
    """The registers of the sender's pipeline. A stage's client is one-hot, or zero if it is empty."""

    def __init__(self) -> None:
        # Stage 1 makes the request to the SRAM.
        self.s1_client = Signal(CLIENTS)
        self.s1_step = Signal(STEP)
        # Stage 2 has the response, and makes the flit.
        self.s2_client = Signal(CLIENTS)
        self.s2_step = Signal(STEP)


class Sender(wiring.Component):
    """Reads a line a cycle, round-robin among each class's `steps` and `fetch`, and offers flits on `o`.

    A step's flit is offered three cycles after the step is taken, if the SRAM does not stall. A step is
    taken only if a place in its class's output queue can be reserved, so a blocked class never holds the
    read port.
    """

    steps: list[stream.Interface]
    """Of `STEP`, for each class: this node's pushes and multicasts, and the pulls that it serves."""
    bypass: list[stream.Interface]
    """Of `FLIT`, for each class: flits that need no read. They take turns with the class's steps."""
    fetch: stream.Interface
    """The address of a descriptor to read."""
    fetched: stream.Interface
    """Of `FETCHED`: that descriptor, with no back-pressure."""
    memory: SramInterface
    """The network's read port."""
    o: list[stream.Interface]
    """Of `FLIT`, for each class."""
    sent: IncrementInterface
    """Raises a transfer's `sent` semaphore, once its last line has been read."""
    fault: data.View
    """A `FAULT_REPORT` of a push or a multicast whose source could not be read."""
    drained: Signal
    """A bit for each class: it has nothing in the pipeline or in its queue."""

    def __init__(self) -> None:
        super().__init__(
            {
                "steps": In(stream.Signature(STEP)).array(CLASSES),
                "bypass": In(stream.Signature(FLIT)).array(CLASSES),
                "fetch": In(stream.Signature(ADDRESS_BITS)),
                "fetched": Out(pulse(FETCHED)),
                "memory": Out(port_signature(LINE_BYTES)),
                "o": Out(stream.Signature(FLIT)).array(CLASSES),
                "sent": Out(INCREMENT),
                "fault": Out(FAULT_REPORT),
                "drained": Out(CLASSES),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = _Stages()
        # These have a bit for each class.
        step_has_priority = Signal(CLASSES)
        has_room = Signal(CLASSES)

        self._read(m, stages, self._eligible_steps(m, step_has_priority) & has_room)
        flit = self._pack(m, stages)
        for channel in range(CLASSES):
            room = self._queue(m, channel, stages, flit, step_has_priority[channel])
            m.d.comb += has_room[channel].eq(room)

        response = self.memory.response.payload
        queued = Cat(out.valid for out in self.o)
        m.d.comb += [
            self.fetched.valid.eq(stages.s2_client[LIST_PARSER]),
            self.fetched.payload.descriptor.eq(response.data),
            self.fetched.payload.uncorrectable.eq(response.fault != Fault.NONE),
            self.drained.eq(~(stages.s1_client | stages.s2_client | queued)),
        ]
        return m

    def _eligible_steps(self, m: Module, step_has_priority: Signal) -> Signal:
        """Arbitrates within each class. Returns a bit for each whose step may ask for the read port.

        A bypass flit goes ahead of a waiting step. The step then has priority, so neither can starve.
        """
        eligible = Signal(CLASSES)
        for channel, (steps, bypass) in enumerate(zip(self.steps, self.bypass, strict=True)):
            has_priority = step_has_priority[channel]
            overtaken = bypass.valid & bypass.ready
            m.d.sync += has_priority.eq(steps.valid & ~steps.ready & (has_priority | overtaken))
            m.d.comb += eligible[channel].eq(steps.valid & (~bypass.valid | has_priority) & self.sent.room)
        return eligible

    def _read(self, m: Module, stages: _Stages, step_requests: Value) -> None:
        """Chooses a client for the read port, and moves the pipeline on."""
        request = self.memory.request
        advance = Signal()
        m.submodules.arbiter = arbiter = RoundRobin(CLIENTS)
        m.d.comb += [
            arbiter.requests.eq(Cat(step_requests, self.fetch.valid)),
            arbiter.hold.eq(~advance),
            Cat(client.ready for client in (*self.steps, self.fetch)).eq(Mux(advance, arbiter.grant, 0)),
            request.valid.eq(stages.s1_client.any() & ~stages.s1_step.empty),
            request.payload.address.eq(line_address(stages.s1_step.source)),
            advance.eq(~request.valid | request.ready),
            self.memory.response.ready.eq(1),  # Stage 2 never stalls, as its flit's place is reserved.
        ]

        m.d.sync += stages.s2_client.eq(0)
        with m.If(advance):
            m.d.sync += [stages.s1_client.eq(arbiter.grant), stages.s2_client.eq(stages.s1_client)]
            with m.If(stages.s1_client.any()):
                m.d.sync += stages.s2_step.eq(stages.s1_step)
        for steps in self.steps:
            with m.If(steps.ready):
                m.d.sync += stages.s1_step.eq(steps.payload)
        with m.If(self.fetch.ready):
            m.d.sync += [
                stages.s1_step.source.eq(self.fetch.payload[OFFSET_BITS:]),
                stages.s1_step.empty.eq(0),
            ]

    def _align(self, m: Module, stages: _Stages) -> Value:
        """A funnel shifter, which aligns the source's bytes to the target's lines.

        It picks 64 bytes from this line and the one before. The classes interleave, so each keeps its own.
        """
        line = self.memory.response.payload.data
        previous = [Signal(len(line), name=f"previous_line_{n}", reset_less=True) for n in range(CLASSES)]
        for channel, register in enumerate(previous):
            with m.If(stages.s2_client[channel]):
                m.d.sync += register.eq(line)
        previous_line = Mux(stages.s2_client[RESPONSES], previous[RESPONSES], previous[REQUESTS])
        return funnel_shift(stages.s2_step, previous_line, line)

    def _pack(self, m: Module, stages: _Stages) -> data.View:
        """The `FLIT` of the step in stage 2."""
        step = stages.s2_step
        read_fault = self._track_read_fault(m, stages)
        read_ok = read_fault.fault == Fault.NONE
        aligned = self._align(m, stages)
        flit = Signal(FLIT)
        m.d.comb += [
            flit.data.eq(aligned),
            flit.header.kind.eq(Mux(stages.s2_client[RESPONSES], Packet.DATA, Packet.WRITE)),
            flit.header.mask.eq(byte_mask(step)),
            flit.header.address.eq(Mux(read_ok, line_address(step.target), read_fault.address)),
            flit.header.fault.eq(read_fault.fault),
            flit.header.semaphore.eq(step.context.arrived),
            flit.header.last.eq(step.last),
            flit.dest.eq(step.context.nodes),
            flit.skip_source.eq(step.context.kind == Kind.MULTICAST),
            self.sent.valid.eq(stages.s2_client[:CLASSES].any() & step.last & read_ok),
            self.sent.semaphore.eq(step.context.sent),
        ]
        # A pull's fault travels in its flits, and is reported by the node that asked.
        with m.If(stages.s2_client[REQUESTS] & ~read_ok):
            m.d.comb += [self.fault.cause.eq(Cause.UNCORRECTABLE), self.fault.value.eq(read_fault.address)]
        return flit

    def _track_read_fault(self, m: Module, stages: _Stages) -> data.View:
        """The `READ_FAULT` of the transfer in stage 2. It is sticky, so no later flit of it is written."""
        step = stages.s2_step
        sticky = [Signal(READ_FAULT, name=f"read_fault_{channel}") for channel in range(CLASSES)]
        earlier_fault = Signal(READ_FAULT)
        read_fault = Signal(READ_FAULT)
        m.d.comb += [
            earlier_fault.eq(Mux(stages.s2_client[RESPONSES], sticky[RESPONSES], sticky[REQUESTS])),
            read_fault.eq(earlier_fault),
        ]
        with m.If((earlier_fault.fault == Fault.NONE) & ~step.empty):
            m.d.comb += read_fault.eq(Cat(self.memory.response.payload.fault, line_address(step.source)))
        for channel, register in enumerate(sticky):
            with m.If(stages.s2_client[channel]):
                m.d.sync += register.eq(Mux(step.last, 0, read_fault))
        return read_fault

    def _queue(
        self, m: Module, channel: int, stages: _Stages, flit: data.View, step_has_priority: Value
    ) -> Value:
        """Queues a class's flits for the router. Returns whether one more place can be reserved."""
        m.submodules[f"queue_{channel}"] = queue = SyncFIFO(width=FLIT.size, depth=SLOTS)
        steps = self.steps[channel]
        bypass = self.bypass[channel]
        out = self.o[channel]
        flit_valid = stages.s2_client[channel] & ~stages.s2_step.preload
        bypassing = bypass.valid & bypass.ready
        # A bypass flit waits for the steps in the pipeline, so that a pull follows the pushes before it.
        pipeline_empty = ~stages.s1_client[channel] & ~stages.s2_client[channel]
        m.d.comb += [
            bypass.ready.eq(pipeline_empty & queue.w_rdy & ~step_has_priority),
            queue.w_en.eq(flit_valid | bypassing),
            queue.w_data.eq(Mux(flit_valid, flit, bypass.payload)),
            out.valid.eq(queue.r_rdy),
            out.payload.eq(queue.r_data),
            queue.r_en.eq(out.ready),
        ]

        # `reserved` counts the flits in the queue and in the pipeline. Both of its next values are ready
        # before the SRAM decides whether a step is taken.
        reserved = Signal(range(SLOTS + 1), name=f"reserved_{channel}")
        without_step = Signal.like(reserved, name=f"reserved_without_step_{channel}")
        m.d.comb += without_step.eq(reserved + bypassing - (out.valid & out.ready))
        m.d.sync += reserved.eq(Mux(steps.ready & ~steps.payload.preload, without_step + 1, without_step))
        return reserved < SLOTS
