"""Keeps account of one NoC's transfers, from their issue to their last answer."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...config import TensixNocConfig
from ..faults import CLIENT_BITS, REPORT, Cause
from ..noc_ports import DESTS_BITS, NOC_ADDRESS, PLACE_BITS
from ..torus.packet import L1_ADDRESS_BITS, TAG_BITS, Kind, Status
from .receivers import ANSWER, VALUE_BITS
from .streamer import JOB, OPERANDS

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
        "skip_source": 1,
        "width": PLACE_BITS + 1,
        "height": PLACE_BITS + 1,
        "num_dests": DESTS_BITS,
    }
)
"""A checked command. `skip_source` is set only if the sender is in the rectangle. A unicast's is 1 by 1."""

PENDING = data.StructLayout(dict.fromkeys(("reads", "writes", "unsent", "atomics"), 1))
"""What one client has in flight on one NoC."""

FETCHED = data.StructLayout({"client": CLIENT_BITS, "cause": Cause, "value": VALUE_BITS})
RECORD = data.StructLayout({"client": CLIENT_BITS, "remote": NOC_ADDRESS, "fetch": 1, "multicast": 1})
TALLY = data.StructLayout({"places": 2 * PLACE_BITS + 1, "receivers": DESTS_BITS})
"""The places that have yet to answer, and the receivers among them if `num_dests` was right."""

CAUSES = {
    Status.NO_NODE: Cause.NO_SUCH_NODE,
    Status.NO_ADDRESS: Cause.NO_SUCH_ADDRESS,
    Status.INCONGRUENT: Cause.INCONGRUENT,
    Status.BUS_ERROR: Cause.BUS_ERROR,
}


def _beats(layout: Any) -> stream.Signature:
    return stream.Signature(layout, always_ready=True)


def tracker_members(config: TensixNocConfig) -> dict[str, wiring.Member]:
    """The ports that face the clients. All the outputs depend on registers alone."""
    return {
        "issue": In(stream.Signature(TRANSFER)),
        "next_tag": Out(TAG_BITS),
        "pending": Out(PENDING).array(config.clients),
        "busy": Out(config.transfers),
        "fetched": Out(_beats(FETCHED)),
        "report": Out(_beats(REPORT)),
    }


class Tracker(wiring.Component):
    """Gives each transfer the tag `next_tag` and queues its job. It is `pending` from the next cycle.

    `sent` names the tag whose last flit has left. A transfer stops being pending, and any `report` or
    `fetched` for it comes, in the cycle after its last answer.
    """

    issue: Any
    next_tag: Signal
    pending: Any
    busy: Signal
    fetched: Any
    report: Any
    jobs: Any
    sent: Any
    answers: Any
    idle: Signal

    def __init__(self, config: TensixNocConfig) -> None:
        self._tags, self._faults = config.transfers, config.faults
        super().__init__(
            {
                **tracker_members(config),
                "jobs": Out(stream.Signature(JOB)),
                "sent": In(_beats(TAG_BITS)),
                "answers": In(_beats(ANSWER)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fresh = Signal()
        finished = Signal()
        transfer = Signal(TRANSFER, reset_less=True)
        tag = Signal(TAG_BITS, reset_less=True)
        m.d.sync += fresh.eq(self.issue.valid & self.issue.ready)
        with m.If(self.issue.valid & self.issue.ready):
            m.d.sync += [transfer.eq(self.issue.payload), tag.eq(self.next_tag)]
        self._mark(m, finished)
        self._queue(m, fresh, transfer, tag)
        self._tally(m, fresh, transfer, tag, finished)
        m.d.comb += self.idle.eq(
            ~Cat(fresh, self.jobs.valid, self.answers.valid, self.fetched.valid, self.report.valid).any()
        )
        return m

    def _mark(self, m: Module, finished: Signal) -> None:
        """Keeps the sets of tags, a bit for each."""
        live, unsent, reads, writes, free, taken = (
            Signal(self._tags, name=name) for name in ("live", "unsent", "reads", "writes", "free", "taken")
        )
        issue = self.issue.payload
        m.d.comb += [
            free.eq(~live & (live + 1)),
            self.issue.ready.eq(~live.all()),
            taken.eq(Mux(self.issue.valid, free, 0)),
            self.busy.eq(live & reads | unsent & writes),
        ]
        for bit in range((self._tags - 1).bit_length()):
            m.d.comb += self.next_tag[bit].eq(Cat(free[n] for n in range(self._tags) if n >> bit & 1).any())
        m.d.sync += [
            live.eq(live & ~(finished << self.answers.payload.tag) | taken),
            unsent.eq(unsent & ~Mux(self.sent.valid, 1 << self.sent.payload, 0) | taken),
        ]

        def record(members: Signal, joins: Value) -> None:
            m.d.sync += members.eq(Mux(joins, members | taken, members & ~taken))

        record(reads, issue.kind == Kind.READ)
        record(writes, issue.kind == Kind.WRITE)
        for client, pending in enumerate(self.pending):
            owned = Signal(self._tags, name=f"owned_{client}")
            record(owned, issue.client == client)
            m.d.comb += [
                pending.reads.eq((owned & live & reads).any()),
                pending.writes.eq((owned & live & writes).any()),
                pending.unsent.eq((owned & unsent & writes).any()),
                pending.atomics.eq((owned & live & ~reads & ~writes).any()),
            ]

    def _queue(self, m: Module, fresh: Signal, transfer: data.View, tag: Signal) -> None:
        """The queue has a slot for every tag, so it never fills."""
        m.submodules.queue = queue = SyncFIFO(width=JOB.size, depth=self._tags)
        job, remote = JOB(queue.w_data), transfer.remote
        m.d.comb += [job.header[name].eq(transfer[name]) for name in ("kind", "multicast", "local", "length")]
        m.d.comb += [
            queue.w_en.eq(fresh),
            job.header.tag.eq(tag),
            job.header.address.eq(remote.address),
            job.dest.x0.eq(Mux(transfer.multicast, remote.start_x, remote.x)),
            job.dest.y0.eq(Mux(transfer.multicast, remote.start_y, remote.y)),
            job.dest.x1.eq(remote.x),
            job.dest.y1.eq(remote.y),
            job.skip_source.eq(transfer.skip_source),
            job.bare.eq(transfer.kind != Kind.WRITE),
            job.operands.eq(transfer.operands),
            self.jobs.valid.eq(queue.r_rdy),
            self.jobs.payload.eq(queue.r_data),
            queue.r_en.eq(self.jobs.ready),
        ]

    def _tally(self, m: Module, fresh: Signal, transfer: data.View, tag: Signal, finished: Signal) -> None:
        """Counts each transfer's answers down to the last."""
        m.submodules.records = records = Memory(shape=RECORD, depth=max(self._tags, 2), init=[])
        m.submodules.tallies = tallies = Memory(shape=TALLY, depth=max(self._tags, 2), init=[])
        new_record, new_tally, update = records.write_port(), tallies.write_port(), tallies.write_port()
        record, tally = records.read_port(domain="comb"), tallies.read_port(domain="comb")
        answer = self.answers.payload
        m.d.comb += [port.addr.eq(tag) for port in (new_record, new_tally)]
        m.d.comb += [port.addr.eq(answer.tag) for port in (record, tally, update)]
        m.d.comb += [new_record.data[name].eq(transfer[name]) for name, _ in RECORD]
        m.d.comb += [
            new_record.en.eq(fresh),
            new_tally.en.eq(fresh),
            new_tally.data.places.eq(transfer.width * transfer.height - transfer.skip_source),
            update.en.eq(self.answers.valid & answer.last),
            update.data.places.eq(tally.data.places - 1),
            finished.eq(update.en & (tally.data.places == 1)),
        ]
        m.d.sync += self.fetched.valid.eq(finished & record.data.fetch)
        with m.If(self.answers.valid):
            m.d.sync += [
                self.fetched.payload.client.eq(record.data.client),
                self.fetched.payload.value.eq(Mux(answer.status == Status.OK, answer.value, 0)),
            ]
        if self._faults:
            received = answer.status != Status.PASSED_OVER
            m.d.comb += [
                new_tally.data.receivers.eq(transfer.num_dests),
                update.data.receivers.eq(tally.data.receivers - received),
            ]
            self._report(
                m, record.data, finished & record.data.multicast & (tally.data.receivers != received)
            )

    def _report(self, m: Module, record: data.View, miscounted: Value) -> None:
        cause: enum.EnumView[Cause] = Signal(Cause)
        with m.If(miscounted):
            m.d.comb += cause.eq(Cause.MULTICAST_COUNT)
        for status, its_cause in CAUSES.items():
            with m.If(self.answers.payload.status == status):
                m.d.comb += cause.eq(its_cause)
        m.d.sync += self.report.valid.eq(self.answers.valid & (cause != Cause.NONE))
        with m.If(self.answers.valid):
            m.d.sync += [
                self.report.payload.cause.eq(cause),
                self.report.payload.client.eq(record.client),
                self.report.payload.address.eq(record.remote),
                self.fetched.payload.cause.eq(cause),
            ]
