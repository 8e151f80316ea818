"""The `d1_bridge` block: a host's way into a mesh of D1 nodes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common import axi
from ...common.arbiter import RoundRobin
from ...config import HEADER_BITS, LINE_BYTES, BridgeConfig
from ...noc.link.flit import COORDINATE_BITS, TIME_BITS, flit_layout, link_signature
from ...noc.link.sender import Credits
from ..dma.packets import CLASSES, HEADER, NO_SEMAPHORE, REQUESTS, TRANSFER, Kind, Packet
from .bursts import Bursts, burst_layout
from .lane import LINE_SHIFT, Lane, queue

SKID = 2
"""The depth of a queue that runs at full rate with a registered `ready`."""


class Bridge(wiring.Component):
    """An AXI4 slave that turns each beat into one request to a node. It stands at (0, `rows`).

    Every output depends on registers alone. While `idle`, no state changes until AXI or a link brings
    something.
    """

    columns: Signal
    rows: Signal
    now: Signal
    axi: Any
    requests: Any
    responses: Any
    idle: Signal

    def __init__(self, config: BridgeConfig) -> None:
        self._config = config
        sizes = {name: getattr(config, name) for name in ("address_bits", "data_bytes", "id_bits")}
        link = link_signature(
            flit_layout(data_bytes=LINE_BYTES, header=HEADER_BITS, channels=CLASSES), CLASSES
        )
        super().__init__(
            {
                **dict.fromkeys(("columns", "rows"), In(COORDINATE_BITS)),
                "now": In(TIME_BITS),
                "axi": In(wiring.Signature(axi.write_members(**sizes) | axi.read_members(**sizes))),
                "requests": Out(link),
                "responses": In(link),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reads = reads = Lane(self._config, reads=True)
        m.submodules.writes = writes = Lane(self._config, reads=False)
        for lane in (reads, writes):
            m.d.comb += [lane.columns.eq(self.columns), lane.rows.eq(self.rows)]
        ar, aw = self._beats(m, "ar"), self._beats(m, "aw")
        w = self._take(m, "w", data.StructLayout({"data": len(self.axi.wdata), "strb": len(self.axi.wstrb)}))

        wiring.connect(m, ar.o, reads.i)
        m.d.comb += [
            writes.i.valid.eq(aw.o.valid & w.valid),
            writes.i.payload.eq(aw.o.payload),
            aw.o.ready.eq(writes.i.valid & writes.i.ready),
            w.ready.eq(aw.o.ready),
        ]
        self._send(m, reads.request, writes.request, w.payload)
        self._receive(m, reads.answer, writes.answer)
        self._give_r(m, reads.o)
        self._give_b(m, writes.o)

        streams = (ar.i, ar.o, aw.i, aw.o, w, self.requests.flit, self.responses.credit)
        m.d.comb += self.idle.eq(reads.empty & writes.empty & ~Cat(each.valid for each in streams).any())
        return m

    def _take(self, m: Module, channel: str, layout: data.StructLayout) -> Any:
        """An incoming channel, as a stream."""
        entry, out = queue(m, f"{channel}_queue", layout, SKID)
        m.d.comb += [
            entry.valid.eq(getattr(self.axi, f"{channel}valid")),
            entry.payload.eq(Cat(getattr(self.axi, f"{channel}{field}") for field in layout.members)),
            getattr(self.axi, f"{channel}ready").eq(entry.ready),
        ]
        return out

    def _beats(self, m: Module, channel: str) -> Bursts:
        m.submodules[f"{channel}_bursts"] = bursts = Bursts(self._config)
        taken = self._take(m, channel, burst_layout(self._config))
        m.d.comb += [bursts.i.valid.eq(taken.valid), bursts.i.payload.eq(taken.payload)]
        m.d.comb += taken.ready.eq(bursts.i.ready)
        return bursts

    def _send(self, m: Module, read: Any, write: Any, written: Any) -> None:
        """Reads and writes take turns."""
        m.submodules.credits = credits = Credits(channels=CLASSES, slots=self._config.slots)
        m.submodules.turn = turn = RoundRobin(2)
        wiring.connect(m, wiring.flipped(self.requests.credit), credits.returned)
        flit, sending = self.requests.flit.payload, turn.requests.any()
        place = Signal.like(read.payload)
        m.d.comb += [
            turn.requests.eq(Mux(credits.available[REQUESTS], Cat(read.valid, write.valid), 0)),
            Cat(read.ready, write.ready).eq(turn.grant),
            credits.spend[REQUESTS].eq(sending),
            place.eq(Mux(write.ready, write.payload, read.payload)),
        ]
        m.d.sync += self.requests.flit.valid.eq(sending)
        header, address = data.View(HEADER, flit.header), place.line << LINE_SHIFT
        with m.If(sending):
            m.d.sync += [
                flit.dest.eq(self._only(place)),
                flit.source.y.eq(self.rows),
                flit.birth.eq(self.now),
                flit.channel.eq(REQUESTS),
                header.address.eq(address),
                header.semaphore.eq(NO_SEMAPHORE),
                header.acknowledge.eq(write.ready),
                header.last.eq(read.ready),  # It comes back, and tells a register's value from a write's end.
            ]
        with m.If(write.ready):
            width = self._config.data_bytes
            word = place.byte[exact_log2(width) :]
            m.d.sync += [
                header.kind.eq(Mux(place.register, Packet.REGISTER_WRITE, Packet.WRITE)),
                header.mask.eq(Cat(Mux(word == n, written.strb, 0) for n in range(LINE_BYTES // width))),
                flit.data.eq(written.data.replicate(LINE_BYTES // width)),
            ]
        with m.If(read.ready):
            fixed: dict[Any, Any] = {"kind": Kind.PULL, "rows": 1, "bytes": LINE_BYTES}
            fixed |= dict.fromkeys(("arrived", "sent"), NO_SEMAPHORE)
            pull = data.View(TRANSFER, flit.data[: TRANSFER.size])
            m.d.sync += [
                header.kind.eq(Mux(place.register, Packet.REGISTER_READ, Packet.READ)),
                pull.eq(TRANSFER.const(fixed)),
                pull.remote.eq(address),
                pull.nodes.eq(self._only(place)),
            ]

    @staticmethod
    def _only(place: Any) -> Value:
        """The rectangle of one node."""
        x, y = (Cat(part, *[0] * (COORDINATE_BITS - len(part))) for part in (place.x, place.y))
        return Cat(x, y, x, y)

    def _receive(self, m: Module, read: Any, write: Any) -> None:
        """Every answer has room waiting, so its credit goes straight back."""
        flit, credit = self.responses.flit, self.responses.credit
        header = data.View(HEADER, flit.payload.header)
        for_read = (header.kind == Packet.DATA) | header.last
        for answer, chosen in ((read, for_read), (write, ~for_read)):
            m.d.comb += [
                answer.valid.eq(flit.valid & chosen),
                answer.payload.fault.eq(header.fault),
                answer.payload.data.eq(flit.payload.data),
            ]
        m.d.sync += credit.valid.eq(flit.valid)
        for channel in range(CLASSES):
            m.d.sync += credit.payload.count[channel].eq(flit.valid & (flit.payload.channel == channel))

    def _give_r(self, m: Module, beats: Any) -> None:
        m.d.comb += [self.axi.rvalid.eq(beats.valid), beats.ready.eq(self.axi.rready)]
        for field in ("id", "data", "resp", "last"):
            m.d.comb += getattr(self.axi, f"r{field}").eq(beats.payload[field])

    def _give_b(self, m: Module, beats: Any) -> None:
        """A burst's response is the worst of its beats'."""
        beat = beats.payload
        worst = Signal(axi.Response)
        m.d.comb += [
            self.axi.bvalid.eq(beats.valid & beat.last),
            self.axi.bid.eq(beat.id),
            self.axi.bresp.eq(Value.cast(worst) | Value.cast(beat.resp)),
            beats.ready.eq(~beat.last | self.axi.bready),
        ]
        with m.If(beats.valid & beats.ready):
            m.d.sync += worst.eq(Mux(beat.last, axi.Response.OKAY, self.axi.bresp))
