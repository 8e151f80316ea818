"""The `d1_dram` block: a DRAM port at the east edge of a mesh.

                         ┌─► JobQueue ─┬─► BurstSplitter ─► Reader ◄─► AR, R
router ─► Ejector ─ READ ┤      ▲      └────────│─────────►   └─ DATA ──────┐
             │           └─ WriteTracker ───────┘                           ├─► Injector ─► router
             └──── WRITE ───────┴─► Writer ◄─► AW, W, B    ── COMMITTED ────┘
"""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.arbiter import RoundRobin
from ...common.forward import forward
from ...common.shared import shared
from ...config import LINE_BYTES, DramConfig
from ...dram.ordering import PAGE_OFFSET_BITS
from ...noc.link.endpoint import Ejector, Injector
from ...noc.link.flit import COORDINATE_BITS, TIME_BITS, LinkInterface, link_signature
from ...noc.router.top import FAULT, Router, router_flit
from ...noc.topology import Direction
from ..dma.packets import CLASSES, FLIT, REQUESTS, RESPONSES, TRANSFER, Kind, Packet
from ..dma.walker import drive_job
from ..node_ports import TRANSFERRED
from ..scalar.ports import COUNTER_BITS, pulse
from .bursts import BurstSplitter
from .jobs import JobQueue
from .ordering import WriteTracker
from .reader import Reader
from .writer import OUTCOME_SLOTS, Writer

LINKS = tuple(
    f"{side.label}_{way}"
    for side in (Direction.WEST, Direction.SOUTH, Direction.NORTH)
    for way in ("in", "out")
)
"""Nothing lies to the east of a port."""
DRAM_COUNTERS = data.StructLayout({"lines_read": COUNTER_BITS, "lines_written": COUNTER_BITS})
"""The beats that have crossed R, and W."""


def ticket_bits(config: DramConfig) -> int:
    """Enough to count every write that the writer can hold."""
    return (config.lines + OUTCOME_SLOTS).bit_length()


class DramPort(wiring.Component):
    """Serves the nodes' pulls, pushes and multicasts through one AXI4 master, a line a cycle each way.

    Reads wait in a queue, and are served in order. Writes pass them by. Every output depends on registers
    alone.
    """

    y: Signal
    """This port's row. Its column is `columns`."""
    columns: Signal
    """The width of the mesh of nodes, which the ports' column does not count in."""
    rows: Signal
    """The mesh's height."""
    now: Signal
    """The low bits of the nodes' cycle count."""

    # The router's links to its row's last node, and along the ports' column.
    west_in: LinkInterface
    west_out: LinkInterface
    south_in: LinkInterface
    south_out: LinkInterface
    north_in: LinkInterface
    north_out: LinkInterface

    axi: axi.Bus
    """To the memory controller."""
    counters: data.View
    """The `DRAM_COUNTERS`."""
    transferred: stream.Interface
    """`TRANSFERRED`: a pull or a multicast has been read here."""
    router_fault: data.View
    """The first flit that the router has dropped since reset."""
    idle: Signal
    """Nothing is in flight on AXI, and no state changes until a flit or a credit arrives."""

    def __init__(self, config: DramConfig) -> None:
        self._config = config
        link = link_signature(router_flit(config.router), CLASSES)
        bus = {"address_bits": config.address_bits, "data_bytes": LINE_BYTES}
        super().__init__(
            {
                "y": In(COORDINATE_BITS),
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
                "now": In(TIME_BITS),
                **{name: In(link) if name.endswith("_in") else Out(link) for name in LINKS},
                "axi": Out(wiring.Signature(axi.write_members(**bus) | axi.read_members(**bus))),
                "counters": Out(DRAM_COUNTERS),
                "transferred": Out(pulse(TRANSFERRED)),
                "router_fault": Out(FAULT),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        sizes = {"address_bits": config.address_bits, "lines": config.lines}
        jobs = JobQueue(depth=config.jobs, ticket_bits=ticket_bits(config))
        splitter = BurstSplitter(ticket_bits=ticket_bits(config))
        tracker = WriteTracker(ticket_bits=ticket_bits(config))
        reader = Reader(**sizes)
        writer = Writer(**sizes)
        m.submodules.jobs = shared(jobs)
        m.submodules.splitter = shared(splitter)
        m.submodules.tracker = shared(tracker)
        m.submodules.reader = shared(reader)
        m.submodules.writer = shared(writer)
        for channels in (reader.axi, writer.axi):
            forward(m, channels.signature.members, outer=self.axi, inner=channels)

        router = self._add_router(m)
        link = {"classes": CLASSES, "channels": CLASSES}
        flit = router_flit(config.router)
        m.submodules.ejector = ejector = Ejector(flit, **link, slots=config.router.ejection_slots)
        m.submodules.injector = injector = Injector(flit, **link, slots=config.router.injection_slots)
        wiring.connect(m, router.link_out(Direction.LOCAL), ejector.i)
        wiring.connect(m, injector.o, router.link_in(Direction.LOCAL))
        # A port makes no requests, so a response is a stray. Dropping it keeps its class moving.
        m.d.comb += ejector.o[RESPONSES].ready.eq(1)

        self._dispatch(m, ejector.o[REQUESTS], jobs, tracker, writer)
        self._connect_reads(m, jobs, splitter, tracker, reader)
        self._respond(m, injector.i[RESPONSES], reader, writer)
        self._count(m)
        parts_idle = Cat(part.idle for part in (router, ejector, tracker, reader)).all()
        m.d.comb += self.idle.eq(parts_idle & jobs.empty & ~splitter.busy)
        return m

    def _add_router(self, m: Module) -> Router:
        router = Router(self._config.router)
        m.submodules.router = shared(router)
        members = {name: self.signature.members[name] for name in ("y", "rows", "now", *LINKS)}
        forward(m, members, outer=self, inner=router)
        m.d.comb += [
            router.x.eq(self.columns),
            router.columns.eq(self.columns + 1),
            self.router_fault.eq(router.fault),
        ]
        return router

    @staticmethod
    def _dispatch(
        m: Module, requests: stream.Interface, jobs: JobQueue, tracker: WriteTracker, writer: Writer
    ) -> None:
        """Steers a `READ` to the queue and a `WRITE` to the writer. Anything else is dropped."""
        flit = data.View(FLIT, requests.payload.as_value())
        transfer = data.View(TRANSFER, flit.data[: TRANSFER.size])
        entry = jobs.i.payload
        is_multicast = transfer.kind == Kind.MULTICAST
        nodes = Mux(is_multicast, transfer.nodes, Cat(flit.source, flit.source))
        drive_job(m, entry.job, transfer, nodes, pull=True)
        m.d.comb += [
            entry.job.context.kind.eq(Mux(is_multicast, Kind.MULTICAST, Kind.PULL)),
            entry.job.context.sent.eq(0),  # A port has no semaphores.
            entry.requester.eq(flit.source),
            jobs.ticket.eq(tracker.next_ticket),
            writer.i.payload.eq(flit),
            tracker.start.eq(writer.i.valid & writer.i.ready),
            tracker.write_page.eq(flit.header.address[PAGE_OFFSET_BITS:]),
            tracker.finish.eq(writer.finished),
            requests.ready.eq(1),
        ]
        for kind, sink in ((Packet.READ, jobs.i), (Packet.WRITE, writer.i)):
            with m.If(flit.header.kind == kind):
                m.d.comb += [sink.valid.eq(requests.valid), requests.ready.eq(sink.ready)]

    def _connect_reads(
        self, m: Module, jobs: JobQueue, splitter: BurstSplitter, tracker: WriteTracker, reader: Reader
    ) -> None:
        wiring.connect(m, jobs.issue, splitter.i)
        wiring.connect(m, splitter.o, reader.bursts)
        wiring.connect(m, reader.transferred, wiring.flipped(self.transferred))
        m.d.comb += [
            tracker.ticket.eq(splitter.ticket),
            tracker.read_page.eq(splitter.o.payload.first.page),
            splitter.pending.eq(tracker.pending),
            splitter.in_range.eq(tracker.in_range),
            reader.jobs.valid.eq(jobs.serve.valid),
            reader.jobs.payload.eq(jobs.serve.payload.job),
            reader.requester.eq(jobs.serve.payload.requester),
            jobs.serve.ready.eq(reader.jobs.ready),
        ]

    @staticmethod
    def _respond(m: Module, responses: stream.Interface, reader: Reader, writer: Writer) -> None:
        """Sends the reader's flits and the writer's, round-robin."""
        m.submodules.response_arbiter = arbiter = RoundRobin(2)
        m.d.comb += [
            arbiter.requests.eq(Cat(reader.o.valid, writer.o.valid)),
            arbiter.hold.eq(~responses.ready),
            responses.valid.eq(arbiter.requests.any()),
            responses.payload.eq(Mux(arbiter.winner, writer.o.payload, reader.o.payload)),
            Cat(reader.o.ready, writer.o.ready).eq(Mux(responses.ready, arbiter.grant, 0)),
        ]

    def _count(self, m: Module) -> None:
        bus = self.axi
        beats = {"lines_read": bus.rvalid & bus.rready, "lines_written": bus.wvalid & bus.wready}
        for name, beat in beats.items():
            with m.If(beat):
                m.d.sync += self.counters[name].eq(self.counters[name] + 1)
