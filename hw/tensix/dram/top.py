"""The `tensix_dram` block: a DRAM bank's place on the tori."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.arbiter import RoundRobin
from ...common.interface import Interface
from ...common.shared import shared
from ...config import LINE_BYTES, TensixDramConfig
from ...dram.ordering import PAGE_OFFSET_BITS, PageOrdering
from ..torus.packet import REQUEST, RESPONSE
from ..torus.replies import drive_unicast_dest
from ..torus.router import TorusNode, TorusRouter
from .intake import REQUEST_CONTEXT, Intake
from .reader import Reader
from .writer import Writer

WRITES_PER_BURST = 16
"""Outstanding write flits for each of `bursts`: as many bytes as reads of 1 KiB would have."""


def axi_signature(config: TensixDramConfig) -> wiring.Signature:
    """All five channels, as the bank's master sees them."""
    sizes = {"address_bits": config.address_bits, "data_bytes": LINE_BYTES}
    return wiring.Signature(axi.write_members(**sizes) | axi.read_members(**sizes))


class DramNode(TorusNode):
    """Serves reads and writes from both NoCs, in order of arrival, through one AXI4 master.

    Requests pass through the intake and an interlock on their page, to the reader or the writer. Each
    response goes back on the NoC that its request came by. Every output depends on registers alone.
    """

    axi: axi.Bus
    """To the memory controller."""
    idle: Signal
    """Nothing is outstanding on AXI, and no state changes until a flit or a credit arrives."""

    def __init__(self, config: TensixDramConfig) -> None:
        self._config = config
        super().__init__({"axi": Out(axi_signature(config)), "idle": Out(1)}, ring=config.ring)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        intake = Intake(address_bits=config.address_bits)
        reader = Reader(address_bits=config.address_bits, bursts=config.bursts)
        writer = Writer(address_bits=config.address_bits, depth=WRITES_PER_BURST * config.bursts)
        m.submodules.intake = shared(intake)
        m.submodules.reader = shared(reader)
        m.submodules.writer = shared(writer)
        self._connect_axi(m, reader.axi)
        self._connect_axi(m, writer.axi)
        self._dispatch(m, intake, reader, writer)

        routers = self.add_routers(m)
        for noc, router in enumerate(routers):
            wiring.connect(m, router.receive[REQUEST], intake.i[noc])
            # The bank makes no requests, so a response is a stray. Dropping it keeps its channel moving.
            m.d.comb += router.receive[RESPONSE].ready.eq(1)
        sent = [self._respond(m, noc, router, reader, writer) for noc, router in enumerate(routers)]
        parts_idle = Cat(part.idle for part in (*routers, reader, writer)).all()
        m.d.comb += [
            Cat(reader.o.ready, writer.o.ready).eq(sent[0] | sent[1]),
            self.idle.eq(parts_idle & ~intake.o.valid),
        ]
        return m

    def _connect_axi(self, m: Module, channels: Interface) -> None:
        """Brings some of the channels out to `axi`. `wiring.connect` would insist on all five."""
        for name, member in channels.signature.members.items():
            outer = getattr(self.axi, name)
            inner = getattr(channels, name)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

    def _dispatch(self, m: Module, intake: Intake, reader: Reader, writer: Writer) -> None:
        """Steers each request to the reader or the writer. One with a hazard stalls those behind it too."""
        config = self._config
        request = intake.o
        page_bits = max(config.address_bits - PAGE_OFFSET_BITS, 1)
        m.submodules.ordering = ordering = PageOrdering(
            page_bits=page_bits,
            reads=config.bursts,
            writes=WRITES_PER_BURST * config.bursts,
            write_pages=config.bursts,
        )
        # The writer also replies to the requests that do not go to memory, and those have no hazard.
        clear_for_writer = ~intake.is_write | ordering.may_write
        writer_takes = writer.i.valid & writer.i.ready
        m.d.comb += [
            ordering.page.eq(request.payload.context.header.address[PAGE_OFFSET_BITS:]),
            reader.i.payload.eq(request.payload.context),
            writer.i.payload.eq(request.payload),
            reader.i.valid.eq(request.valid & intake.is_read & ordering.may_read),
            writer.i.valid.eq(request.valid & ~intake.is_read & clear_for_writer),
            ordering.read_start.eq(reader.i.valid & reader.i.ready),
            ordering.write_start.eq(writer_takes & intake.is_write),
            ordering.read_finish.eq(reader.finished),
            ordering.write_finish.eq(writer.finished),
            request.ready.eq(ordering.read_start | writer_takes),
        ]

    @staticmethod
    def _respond(m: Module, noc: int, router: TorusRouter, reader: Reader, writer: Writer) -> Value:
        """Sends one NoC's read data and replies, round-robin.

        Returns what it sends in this cycle: bit 0 for the reader's response, and bit 1 for the writer's.
        """
        m.submodules[f"response_arbiter_{noc}"] = arbiter = RoundRobin(2)
        send = router.send[RESPONSE]
        read_data = reader.o.payload
        reply = writer.o.payload
        reader_requests = reader.o.valid & (read_data.context.noc == noc)
        writer_requests = writer.o.valid & (reply.noc == noc)
        context = Signal(REQUEST_CONTEXT, name=f"response_{noc}")
        m.d.comb += [
            arbiter.requests.eq(Cat(reader_requests, writer_requests)),
            arbiter.hold.eq(~send.ready),
            context.eq(Mux(arbiter.winner, reply, read_data.context)),
            send.valid.eq(arbiter.requests.any()),
            send.payload.header.eq(context.header),
            send.payload.data.eq(Mux(arbiter.winner, 0, read_data.data)),
        ]
        drive_unicast_dest(m, send.payload, context.initiator)
        return Mux(send.ready, arbiter.grant, 0)
