"""The transmit path: shares the network's read port of the SRAM, and packs lines into flits."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...common.queue import BypassQueue
from ...common.select import one_hot_select
from ...common.sram.protocol import ADDRESS_BITS, Fault, SramInterface, port_signature
from ...config import LINE_BYTES, RouterConfig
from ...noc.link.flit import LinkInterface, link_signature
from ...noc.link.sender import Credits
from ...noc.router.top import router_flit
from ..scalar.ports import Cause, pulse
from .list_parser import FETCHED
from .packets import CLASSES, FLIT, NO_SEMAPHORE, REQUESTS, RESPONSES, SHORT_PACKET, TRANSFER, Kind, Packet
from .semaphores import INCREMENT, IncrementInterface
from .transfer_check import FAULT_REPORT, OFFSET_BITS
from .walker import STEP, byte_mask, funnel_shift, line_address

READ_FAULT = data.StructLayout({"fault": Fault, "address": ADDRESS_BITS})
"""The first line of a transfer that could not be read, unless `fault` is `NONE`."""

_CONTROL = data.StructLayout(
    {
        "step": CLASSES,  # One-hot or zero: it is a step of this class.
        "short": CLASSES,  # Likewise, a short packet.
        "fetch": 1,  # It is the fetch of the descriptor in the line `step.source`.
        "reads": 1,  # It reads a line of the SRAM.
        "sends": 1,  # It ends as a flit, whose credit has been spent.
    }
)
"""What a stage of the pipeline is doing. It is zero in an empty stage."""
_OPERAND = data.UnionLayout({"step": STEP, "short": SHORT_PACKET})
_TASK = data.StructLayout({"control": _CONTROL, "operand": _OPERAND})
_STAGES = 4
"""The tasks that can be under way: one in the skid buffer, and one in each stage."""


class _Stages:
    """The registers of the sender's pipeline."""

    def __init__(self) -> None:
        # Stage 1 makes the request to the SRAM.
        self.s1_control = Signal(_CONTROL)
        self.s1_operand = Signal(_OPERAND, reset_less=True)
        # Stage 2 has the response, and only registers it.
        self.s2_control = Signal(_CONTROL)
        self.s2_operand = Signal(_OPERAND, reset_less=True)
        # Stage 3 makes the flit, and puts it on the link.
        self.s3_control = Signal(_CONTROL)
        self.s3_operand = Signal(_OPERAND, reset_less=True)
        self.s3_line = Signal(8 * LINE_BYTES, reset_less=True)
        self.s3_fault = Signal(Fault, reset_less=True)


class Sender(wiring.Component):
    """Starts a task a cycle, round-robin among the classes and `fetch`, and sends its flit three cycles on.

    It has no queue of flits. A task starts only if its class has a credit, which reserves its flit a slot in
    the router. So the pipeline stalls only for the SRAM, and a blocked class never holds the read port.
    Tasks finish in the order in which they start, so a pull follows the pushes before it.
    """

    steps: list[stream.Interface]
    """Of `STEP`, for each class: this node's pushes and multicasts, and the pulls that it serves."""
    short: list[stream.Interface]
    """Of `SHORT_PACKET`, for each class: flits that need no read. They take turns with the class's steps."""
    pull: data.View
    """The `TRANSFER` that a short packet of `REQUESTS` carries. It is too wide to go down the pipeline."""
    needs_pull: Signal
    """Such a packet is under way, so `pull` must stay as it is. A later `fetched` never comes too soon."""
    fetch: stream.Interface
    """The address of a descriptor to read."""
    fetched: stream.Interface
    """Of `FETCHED`: that descriptor, with no back-pressure."""
    memory: SramInterface
    """The network's read port."""
    o: LinkInterface
    """To the router's `local_in`."""
    sent: IncrementInterface
    """Raises a transfer's `sent` semaphore, once its last line has been read."""
    fault: data.View
    """A `FAULT_REPORT` of a push or a multicast whose source could not be read."""
    blocked: Signal
    """A class has something to send and no credit, and no flit is on the link."""
    drained: Signal
    """A bit for each class: it has nothing in the pipeline."""

    def __init__(self, router: RouterConfig) -> None:
        self._slots = router.injection_slots
        super().__init__(
            {
                "steps": In(stream.Signature(STEP)).array(CLASSES),
                "short": In(stream.Signature(SHORT_PACKET)).array(CLASSES),
                "pull": In(TRANSFER),
                "needs_pull": Out(1),
                "fetch": In(stream.Signature(ADDRESS_BITS)),
                "fetched": Out(pulse(FETCHED)),
                "memory": Out(port_signature(LINE_BYTES)),
                "o": Out(link_signature(router_flit(router), CLASSES)),
                "sent": Out(INCREMENT),
                "fault": Out(FAULT_REPORT),
                "blocked": Out(1),
                "drained": Out(CLASSES),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stages = _Stages()
        # The SRAM's `ready` comes late in the cycle. This skid buffer keeps it from the arbiters and walkers.
        m.submodules.skid = skid = BypassQueue(_TASK, depth=1)
        self._start(m, skid.i)
        self._read(m, stages, skid.o)
        self._send(m, stages)
        self._track(m, stages, skid.i.payload.control)
        return m

    def _start(self, m: Module, tasks: stream.Interface) -> None:
        """Chooses a task, and spends its credit."""
        m.submodules.credits = credits = Credits(channels=CLASSES, slots=self._slots)
        m.submodules.arbiter = arbiter = RoundRobin(CLASSES + 1)
        wiring.connect(m, wiring.flipped(self.o.credit), credits.returned)
        control = tasks.payload.control
        waiting = Signal(CLASSES)
        reads = [self.fetch.ready]
        for channel, (steps, short) in enumerate(zip(self.steps, self.short, strict=True)):
            m.submodules[f"class_{channel}_arbiter"] = within_class = RoundRobin(2)
            granted = arbiter.grant[channel]
            m.d.comb += [
                within_class.requests.eq(Cat(steps.valid & self.sent.room, short.valid)),
                within_class.hold.eq(~granted),
                waiting[channel].eq(within_class.requests.any()),
                Cat(steps.ready, short.ready).eq(Mux(granted, within_class.grant, 0)),
                control.step[channel].eq(steps.ready),
                control.short[channel].eq(short.ready),
                credits.spend[channel].eq(short.ready | (steps.ready & ~steps.payload.preload)),
            ]
            reads.append(steps.ready & ~steps.payload.empty)

        fetch_step = Signal(STEP)
        clients = (*self.steps, *self.short)
        operands = [*(client.payload.as_value() for client in clients), fetch_step.as_value()]
        m.d.comb += [
            arbiter.requests.eq(Mux(tasks.ready, Cat(waiting & credits.available, self.fetch.valid), 0)),
            self.fetch.ready.eq(arbiter.grant[CLASSES]),
            fetch_step.source.eq(self.fetch.payload[OFFSET_BITS:]),
            control.fetch.eq(self.fetch.ready),
            control.reads.eq(Cat(reads).any()),
            control.sends.eq(credits.spend.any()),
            tasks.valid.eq(arbiter.requests.any()),
            tasks.payload.operand.eq(
                one_hot_select([each.ready for each in (*clients, self.fetch)], operands)
            ),
            self.blocked.eq((waiting & ~credits.available).any() & ~self.o.flit.valid),
        ]

    def _read(self, m: Module, stages: _Stages, tasks: stream.Interface) -> None:
        """Stages 1 and 2. Only the first can stall."""
        request = self.memory.request
        response = self.memory.response
        advance = Signal()
        m.d.comb += [
            request.valid.eq(stages.s1_control.reads),
            request.payload.address.eq(line_address(stages.s1_operand.step.source)),
            advance.eq(~request.valid | request.ready),
            tasks.ready.eq(advance),
            response.ready.eq(1),
            self.fetched.valid.eq(stages.s2_control.fetch),
            self.fetched.payload.descriptor.eq(response.payload.data),
            self.fetched.payload.uncorrectable.eq(response.payload.fault != Fault.NONE),
        ]
        with m.If(advance):
            m.d.sync += stages.s1_control.eq(Mux(tasks.valid, tasks.payload.control, 0))
        m.d.sync += [
            stages.s2_control.eq(Mux(advance, stages.s1_control, 0)),
            stages.s3_control.eq(stages.s2_control),
        ]
        with m.If(advance & tasks.valid):
            m.d.sync += stages.s1_operand.eq(tasks.payload.operand)
        with m.If(stages.s1_control.as_value().any()):
            m.d.sync += stages.s2_operand.eq(stages.s1_operand)
        with m.If(stages.s2_control.as_value().any()):
            m.d.sync += stages.s3_operand.eq(stages.s2_operand)
        with m.If(stages.s2_control.reads):
            m.d.sync += [stages.s3_line.eq(response.payload.data), stages.s3_fault.eq(response.payload.fault)]

    def _send(self, m: Module, stages: _Stages) -> None:
        """Stage 3 makes the flit of a step or of a short packet."""
        control = stages.s3_control
        step = stages.s3_operand.step
        short = stages.s3_operand.short
        read_fault = self._track_read_fault(m, stages)
        read_ok = read_fault.fault == Fault.NONE
        flit = Signal(FLIT)
        header = flit.header
        with m.If(control.step.any()):
            m.d.comb += [
                header.kind.eq(Mux(control.step[RESPONSES], Packet.DATA, Packet.WRITE)),
                header.mask.eq(byte_mask(step)),
                header.address.eq(Mux(read_ok, line_address(step.target), read_fault.address)),
                header.fault.eq(read_fault.fault),
                header.semaphore.eq(step.context.arrived),
                header.last.eq(step.last),
            ]
        with m.Else():
            m.d.comb += [header[name].eq(short[name]) for name in ("kind", "address", "fault", "last")]
            m.d.comb += header.semaphore.eq(NO_SEMAPHORE)
        self._address(m, stages, flit)

        contents = [self._align(m, stages), self.pull.as_value(), short.data]
        m.d.comb += [
            flit.data.eq(one_hot_select([control.reads, *control.short], contents)),
            flit.channel.eq((control.step | control.short)[RESPONSES]),
            self.o.flit.valid.eq(control.sends),
            self.o.flit.payload.eq(flit.as_value()),  # On a link, the header is plain bits.
            self.sent.valid.eq(control.step.any() & step.last & read_ok),
            self.sent.semaphore.eq(step.context.sent),
            self.fault.value.eq(read_fault.address),
        ]
        # A pull's fault travels in its flits, and is reported by the node that asked.
        with m.If(control.step[REQUESTS] & ~read_ok):
            m.d.comb += self.fault.cause.eq(Cause.UNCORRECTABLE)

    @staticmethod
    def _address(m: Module, stages: _Stages, flit: data.View) -> None:
        """The router routes a flit as it arrives, so its destination is chosen a stage early."""
        is_step = stages.s2_control.step.any()
        context = stages.s2_operand.step.context
        short = stages.s2_operand.short
        s3_dest = Signal(len(flit.dest.as_value()), reset_less=True)
        s3_skip_source = Signal(reset_less=True)
        with m.If(stages.s2_control.sends):
            m.d.sync += [
                s3_dest.eq(Mux(is_step, context.nodes, Cat(short.dest, short.dest))),
                s3_skip_source.eq(is_step & (context.kind == Kind.MULTICAST)),
            ]
        m.d.comb += [flit.dest.eq(s3_dest), flit.skip_source.eq(s3_skip_source)]

    @staticmethod
    def _align(m: Module, stages: _Stages) -> Value:
        """A funnel shifter, which aligns the source's bytes to the target's lines.

        It picks 64 bytes from this line and the one before. The classes interleave, so each keeps its own.
        """
        line = stages.s3_line
        of_class = stages.s3_control.step
        previous = [Signal(len(line), name=f"previous_line_{n}", reset_less=True) for n in range(CLASSES)]
        for channel, register in enumerate(previous):
            with m.If(of_class[channel]):
                m.d.sync += register.eq(line)
        previous_line = Mux(of_class[RESPONSES], previous[RESPONSES], previous[REQUESTS])
        return funnel_shift(m, stages.s3_operand.step.shift, previous_line, line)

    @staticmethod
    def _track_read_fault(m: Module, stages: _Stages) -> data.View:
        """The `READ_FAULT` of the transfer in stage 3. It is sticky, so no later flit of it is written."""
        control = stages.s3_control
        step = stages.s3_operand.step
        sticky = [Signal(READ_FAULT, name=f"read_fault_{channel}") for channel in range(CLASSES)]
        earlier_fault = Signal(READ_FAULT)
        read_fault = Signal(READ_FAULT)
        m.d.comb += [
            earlier_fault.eq(Mux(control.step[RESPONSES], sticky[RESPONSES], sticky[REQUESTS])),
            read_fault.eq(earlier_fault),
        ]
        with m.If((earlier_fault.fault == Fault.NONE) & control.reads):
            m.d.comb += read_fault.eq(Cat(stages.s3_fault, line_address(step.source)))
        for channel, register in enumerate(sticky):
            with m.If(control.step[channel]):
                m.d.sync += [register.eq(read_fault), register.fault.eq(Mux(step.last, 0, read_fault.fault))]
        return read_fault

    def _track(self, m: Module, stages: _Stages, starting: data.View) -> None:
        """Counts each class's tasks in the pipeline, and follows a pull down it."""
        finishing = stages.s3_control
        for channel in range(CLASSES):
            under_way = Signal(range(_STAGES + 1), name=f"under_way_{channel}")
            starts = (starting.step | starting.short)[channel]
            remaining = under_way - (finishing.step | finishing.short)[channel]
            m.d.sync += under_way.eq(Mux(starts, remaining + 1, remaining))
            m.d.comb += self.drained[channel].eq(under_way == 0)
        # It falls as the packet enters stage 3, since nothing that is loaded then shows before it has left.
        in_front = self.needs_pull & ~stages.s2_control.short[REQUESTS]
        m.d.sync += self.needs_pull.eq(starting.short[REQUESTS] | in_front)
