"""The table of one NoC's outstanding transfers, from their issue to their last completion."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...config import TensixNocConfig
from ..faults import CLIENT_BITS, REPORT, Cause
from ..noc_ports import DESTS_BITS, NOC_ADDRESS, PLACE_BITS
from ..torus.packet import L1_ADDRESS_BITS, TAG_BITS, Kind, Status
from .packetiser import DESCRIPTOR, OPERANDS
from .receivers import COMPLETION, VALUE_BITS

TRANSFER = data.StructLayout(
    {
        "kind": Kind,
        "client": CLIENT_BITS,
        "remote": NOC_ADDRESS,
        "local": L1_ADDRESS_BITS,
        "length": L1_ADDRESS_BITS,
        "operands": OPERANDS,
        "fetch": 1,
        "multicast": 1,
        "skip_source": 1,  # The sender lies in the rectangle, and is not a receiver.
        "width": PLACE_BITS + 1,  # Of the rectangle, in places. A unicast's is 1 by 1.
        "height": PLACE_BITS + 1,
        "num_dests": DESTS_BITS,
        "linked": 1,
    }
)
"""A read, a write or an atomic, decoded and checked."""

PENDING = data.StructLayout(
    {
        "reads": 1,
        "writes": 1,
        "unsent": 1,  # Some write's last flit has yet to leave.
        "atomics": 1,
    }
)
"""What one client has outstanding on one NoC: a bit for each kind of barrier."""

FETCHED = data.StructLayout({"client": CLIENT_BITS, "cause": Cause, "value": VALUE_BITS})
"""The outcome of an atomic with `fetch`. `value` is the word's old value, or zero after a fault."""

CONTEXT = data.StructLayout({"client": CLIENT_BITS, "remote": NOC_ADDRESS, "fetch": 1, "multicast": 1})
"""The fields of a `TRANSFER` that its completions need."""
COUNTS = data.StructLayout({"places": 2 * PLACE_BITS + 1, "receivers": DESTS_BITS})
"""The places that have yet to complete a transfer, and the receivers among them if `num_dests` was right."""

CAUSE_OF_STATUS = {
    Status.NO_NODE: Cause.NO_SUCH_NODE,
    Status.NO_ADDRESS: Cause.NO_SUCH_ADDRESS,
    Status.INCONGRUENT: Cause.INCONGRUENT,
    Status.BUS_ERROR: Cause.BUS_ERROR,
}


def _always_ready(payload: ShapeLike) -> stream.Signature:
    return stream.Signature(payload, always_ready=True)


def tracker_members(config: TensixNocConfig) -> dict[str, wiring.Member]:
    """The ports of a `Tracker` that face the clients. All the outputs depend on registers alone."""
    return {
        "issue": In(stream.Signature(TRANSFER)),
        "next_tag": Out(TAG_BITS),
        "pending": Out(PENDING).array(config.clients),
        "busy": Out(config.transfers),
        "fetched": Out(_always_ready(FETCHED)),
        "report": Out(_always_ready(REPORT)),
    }


class Tracker(wiring.Component):
    """Gives each transfer a tag and queues it to be sent, then counts its completions, in any order.

    A transfer is `pending` from the cycle after its issue. It stops being so, and any `fetched` for it comes,
    in the cycle after its last completion. `issue` stalls while every tag is in use. Its descriptor is
    offered 2 + `endpoint_cycles` cycles after its issue at the soonest.
    """

    issue: stream.Interface
    """Of `TRANSFER`."""
    next_tag: Signal
    """The tag that the transfer on `issue` gets."""
    pending: list[data.View]
    """A `PENDING` for each client."""
    busy: Signal
    """A bit for each tag whose transfer still uses the local L1: an unfinished read, or an unsent write."""
    fetched: stream.Interface
    """Of `FETCHED`. It has no back-pressure."""
    report: stream.Interface
    """Of `REPORT`, in the cycle after a completion that shows a fault. It has no back-pressure."""
    descriptors: stream.Interface
    """Of `DESCRIPTOR`: the transfers to send, in order of issue."""
    sent: stream.Interface
    """The tag of the transfer whose last flit is leaving."""
    completions: stream.Interface
    """Of `COMPLETION`. Each place in a transfer's rectangle gives one that is `last`."""
    idle: Signal
    """Nothing changes until an input comes. Transfers may be outstanding."""

    def __init__(self, config: TensixNocConfig) -> None:
        self._tags = config.transfers
        self._faults = config.faults
        self._endpoint_cycles = config.endpoint_cycles
        super().__init__(
            {
                **tracker_members(config),
                "descriptors": Out(stream.Signature(DESCRIPTOR)),
                "sent": In(_always_ready(TAG_BITS)),
                "completions": In(_always_ready(COMPLETION)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Only the scoreboard changes as a transfer is issued. The rest follows from these registers.
        issued = Signal()
        transfer = Signal(TRANSFER, reset_less=True)
        tag = Signal(TAG_BITS, reset_less=True)
        m.d.sync += issued.eq(self.issue.valid & self.issue.ready)
        with m.If(self.issue.valid & self.issue.ready):
            m.d.sync += [transfer.eq(self.issue.payload), tag.eq(self.next_tag)]

        queued = self._enqueue(m, issued, transfer, tag)
        retiring = self._count_completions(m, issued, transfer, tag)
        self._update_scoreboard(m, retiring)
        activity = Cat(issued, queued, self.completions.valid, self.fetched.valid, self.report.valid)
        m.d.comb += self.idle.eq(~activity.any())
        return m

    def _update_scoreboard(self, m: Module, retiring: Signal) -> None:
        """Allocates and frees tags. Each set of tags is a bit vector, so a barrier is an AND and an OR."""
        outstanding = Signal(self._tags)
        unsent = Signal(self._tags)
        reads = Signal(self._tags)
        writes = Signal(self._tags)
        lowest_free = Signal(self._tags)
        allocated = Signal(self._tags)
        m.d.comb += [
            lowest_free.eq(~outstanding & (outstanding + 1)),
            self.issue.ready.eq(~outstanding.all()),
            allocated.eq(Mux(self.issue.valid, lowest_free, 0)),
            self.busy.eq(outstanding & reads | unsent & writes),
        ]
        # A one-hot to binary encoder.
        for bit in range((self._tags - 1).bit_length()):
            having_bit = Cat(lowest_free[tag] for tag in range(self._tags) if tag >> bit & 1)
            m.d.comb += self.next_tag[bit].eq(having_bit.any())

        retired = retiring << self.completions.payload.tag
        sent = Mux(self.sent.valid, 1 << self.sent.payload, 0)
        m.d.sync += [
            outstanding.eq(outstanding & ~retired | allocated),
            unsent.eq(unsent & ~sent | allocated),
        ]

        def classify(tags: Signal, belongs: Value) -> None:
            """Adds the new tag to the set, or removes it. The bit stays after its transfer has retired."""
            m.d.sync += tags.eq(Mux(belongs, tags | allocated, tags & ~allocated))

        transfer = self.issue.payload
        classify(reads, transfer.kind == Kind.READ)
        classify(writes, transfer.kind == Kind.WRITE)
        for client, pending in enumerate(self.pending):
            owned = Signal(self._tags, name=f"owned_{client}")
            classify(owned, transfer.client == client)
            m.d.comb += [
                pending.reads.eq((owned & outstanding & reads).any()),
                pending.writes.eq((owned & outstanding & writes).any()),
                pending.unsent.eq((owned & unsent & writes).any()),
                pending.atomics.eq((owned & outstanding & ~reads & ~writes).any()),
            ]

    def _enqueue(self, m: Module, issued: Signal, transfer: data.View, tag: Signal) -> Value:
        """Queues the transfer's descriptor, and returns whether any is queued.

        There is a slot for every tag, so the queue never overflows.
        """
        m.submodules.queue = queue = SyncFIFO(width=DESCRIPTOR.size, depth=self._tags)
        descriptor = DESCRIPTOR(queue.w_data)
        remote = transfer.remote
        m.d.comb += [
            queue.w_en.eq(issued),
            descriptor.header.kind.eq(transfer.kind),
            descriptor.header.multicast.eq(transfer.multicast),
            descriptor.header.local.eq(transfer.local),
            descriptor.header.length.eq(transfer.length),
            descriptor.header.tag.eq(tag),
            descriptor.header.address.eq(remote.address),
            descriptor.dest.x0.eq(Mux(transfer.multicast, remote.start_x, remote.x)),
            descriptor.dest.y0.eq(Mux(transfer.multicast, remote.start_y, remote.y)),
            descriptor.dest.x1.eq(remote.x),
            descriptor.dest.y1.eq(remote.y),
            descriptor.skip_source.eq(transfer.skip_source),
            descriptor.immediate.eq(transfer.kind != Kind.WRITE),
            descriptor.operands.eq(transfer.operands),
            self.descriptors.valid.eq(self._any_due(m, issued) if self._endpoint_cycles else queue.r_rdy),
            self.descriptors.payload.eq(queue.r_data),
            queue.r_en.eq(self.descriptors.valid & self.descriptors.ready),
        ]
        return queue.r_rdy

    def _any_due(self, m: Module, issued: Signal) -> Value:
        """Whether the oldest descriptor has waited `endpoint_cycles`. Only a bit goes down the delay line."""
        delay_line = Signal(self._endpoint_cycles)
        due = Signal(range(self._tags + 1))
        due_or_arriving = Signal.like(due)
        m.d.comb += due_or_arriving.eq(due + delay_line[-1])
        m.d.sync += [
            delay_line.eq(Cat(issued, delay_line[:-1])),
            due.eq(Mux(due.any() & self.descriptors.ready, due_or_arriving - 1, due_or_arriving)),
        ]
        return due.any()

    def _count_completions(self, m: Module, issued: Signal, transfer: data.View, tag: Signal) -> Signal:
        """Counts each transfer's completions down. Returns whether the one on the port is its last.

        The count starts from the rectangle's area, and not from `num_dests`, so a wrong `num_dests` is
        reported rather than waited for.
        """
        rows = max(self._tags, 2)
        m.submodules.contexts = contexts = Memory(shape=CONTEXT, depth=rows, init=[])
        m.submodules.counts = counts = Memory(shape=COUNTS, depth=rows, init=[])

        new_context = contexts.write_port()
        new_counts = counts.write_port()
        for port in (new_context, new_counts):
            m.d.comb += [port.addr.eq(tag), port.en.eq(issued)]
        m.d.comb += [new_context.data[name].eq(transfer[name]) for name in CONTEXT.members]
        m.d.comb += new_counts.data.places.eq(transfer.width * transfer.height - transfer.skip_source)

        completion = self.completions.payload
        context = contexts.read_port(domain="comb")
        remaining = counts.read_port(domain="comb")
        decrement = counts.write_port()
        retiring = Signal()
        m.d.comb += [port.addr.eq(completion.tag) for port in (context, remaining, decrement)]
        m.d.comb += [
            decrement.en.eq(self.completions.valid & completion.last),
            decrement.data.places.eq(remaining.data.places - 1),
            retiring.eq(decrement.en & (remaining.data.places == 1)),
        ]
        m.d.sync += self.fetched.valid.eq(retiring & context.data.fetch)
        with m.If(self.completions.valid):
            m.d.sync += [
                self.fetched.payload.client.eq(context.data.client),
                self.fetched.payload.value.eq(Mux(completion.status == Status.OK, completion.value, 0)),
            ]

        if self._faults:
            from_receiver = completion.status != Status.PASSED_OVER
            m.d.comb += [
                new_counts.data.receivers.eq(transfer.num_dests),
                decrement.data.receivers.eq(remaining.data.receivers - from_receiver),
            ]
            # If `num_dests` was right, the last completion brings the receivers' count to zero.
            miscounted = retiring & context.data.multicast & (remaining.data.receivers != from_receiver)
            self._report(m, context.data, miscounted)
        return retiring

    def _report(self, m: Module, context: data.View, miscounted: Value) -> None:
        """Reports a completion's error status, or else a multicast's wrong count."""
        cause = Signal(Cause)
        with m.If(miscounted):
            m.d.comb += cause.eq(Cause.MULTICAST_COUNT)
        for status, its_cause in CAUSE_OF_STATUS.items():
            with m.If(self.completions.payload.status == status):
                m.d.comb += cause.eq(its_cause)
        m.d.sync += self.report.valid.eq(self.completions.valid & (cause != Cause.NONE))
        with m.If(self.completions.valid):
            m.d.sync += [
                self.report.payload.cause.eq(cause),
                self.report.payload.client.eq(context.client),
                self.report.payload.address.eq(context.remote),
                self.fetched.payload.cause.eq(cause),
            ]
