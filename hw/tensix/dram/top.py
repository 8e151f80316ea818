"""A DRAM bank's place on the tori."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...common import axi
from ...common.arbiter import RoundRobin
from ...common.shared import shared
from ...config import LINE_BYTES, TensixDramConfig
from ..torus.packet import REQUEST, RESPONSE
from ..torus.replies import address_to
from ..torus.router import TorusNode, TorusRouter
from .intake import ERRAND, PAGE_SHIFT, Intake
from .pages import PagesInFlight
from .reader import Reader
from .writer import Writer

WRITES_PER_BURST = 16
"""Write flits in flight for each of `bursts`: as many bytes as reads of 1 KiB would have."""


def axi_signature(config: TensixDramConfig) -> wiring.Signature:
    sizes = {"address_bits": config.address_bits, "data_bytes": LINE_BYTES}
    return wiring.Signature(axi.write_members(**sizes) | axi.read_members(**sizes))


class DramNode(TorusNode):
    """Serves reads and writes from both NoCs, in order of arrival, through one AXI4 master.

    Every output depends on registers alone. While `idle`, nothing is in flight on AXI, and no state
    changes until a flit or a credit arrives.
    """

    axi: Any
    idle: Signal

    def __init__(self, config: TensixDramConfig) -> None:
        self._config = config
        super().__init__({"axi": Out(axi_signature(config)), "idle": Out(1)}, hop_cycles=config.hop_cycles)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        address_bits, bursts = self._config.address_bits, self._config.bursts
        intake = Intake(address_bits=address_bits)
        reader = Reader(address_bits=address_bits, bursts=bursts)
        writer = Writer(address_bits=address_bits, depth=WRITES_PER_BURST * bursts)
        m.submodules.intake, m.submodules.reader, m.submodules.writer = map(shared, (intake, reader, writer))
        for half in (reader.axi, writer.axi):
            for name, member in half.signature.members.items():
                ours, theirs = getattr(self.axi, name), getattr(half, name)
                m.d.comb += theirs.eq(ours) if member.flow == In else ours.eq(theirs)
        self._dispatch(m, intake, reader, writer)

        routers = self.add_routers(m)
        for noc, router in enumerate(routers):
            wiring.connect(m, router.receive[REQUEST], intake.i[noc])
            m.d.comb += router.receive[RESPONSE].ready.eq(1)
        taken = [self._respond(m, noc, router, reader, writer) for noc, router in enumerate(routers)]
        m.d.comb += [
            Cat(reader.o.ready, writer.o.ready).eq(taken[0] | taken[1]),
            self.idle.eq(Cat(part.idle for part in (*routers, reader, writer)).all() & ~intake.o.valid),
        ]
        return m

    def _dispatch(self, m: Module, intake: Intake, reader: Reader, writer: Writer) -> None:
        """Holds an access back while its page has one in flight in the other direction."""
        request, bursts = intake.o, self._config.bursts
        page = request.payload.errand.header.address[
            PAGE_SHIFT : max(self._config.address_bits, PAGE_SHIFT + 1)
        ]
        read = PagesInFlight(page_bits=len(page), pages=bursts, accesses=bursts)
        written = PagesInFlight(page_bits=len(page), pages=bursts, accesses=WRITES_PER_BURST * bursts)
        m.submodules.pages_read, m.submodules.pages_written = shared(read), shared(written)
        m.d.comb += [
            read.page.eq(page),
            written.page.eq(page),
            reader.i.payload.eq(request.payload.errand),
            writer.i.payload.eq(request.payload),
            reader.i.valid.eq(request.valid & intake.reads & ~written.busy),
            writer.i.valid.eq(request.valid & ~intake.reads & (~intake.writes | written.room & ~read.busy)),
            read.start.eq(reader.i.valid & reader.i.ready),
            written.start.eq(writer.i.valid & writer.i.ready & intake.writes),
            read.finish.eq(reader.finished),
            written.finish.eq(writer.finished),
            request.ready.eq(read.start | writer.i.valid & writer.i.ready),
        ]

    @staticmethod
    def _respond(m: Module, noc: int, router: TorusRouter, reader: Reader, writer: Writer) -> Any:
        """Sends one NoC's data and replies in rotation. Returns which of the two is taken."""
        send, errand = router.send[RESPONSE], Signal(ERRAND, name=f"response_{noc}")
        line, answer = reader.o.payload, writer.o.payload
        m.submodules[f"rotation_{noc}"] = rotation = RoundRobin(2)
        m.d.comb += [
            rotation.requests.eq(
                Cat(reader.o.valid & (line.errand.noc == noc), writer.o.valid & (answer.noc == noc))
            ),
            rotation.hold.eq(~send.ready),
            errand.eq(Mux(rotation.winner, answer, line.errand)),
            send.valid.eq(rotation.requests.any()),
            send.payload.header.eq(errand.header),
            send.payload.data.eq(Mux(rotation.winner, 0, line.data)),
        ]
        address_to(m, send.payload, errand.peer)
        return Mux(send.ready, rotation.grant, 0)
