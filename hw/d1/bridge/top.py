"""The `d1_bridge` block: a host's way into a mesh of D1 nodes."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common import axi
from ...common.arbiter import RoundRobin
from ...common.axi import Bus
from ...common.sram.protocol import Fault
from ...common.stream_fifo import StreamFifo
from ...config import HEADER_BITS, LINE_BYTES, BridgeConfig
from ...noc.link.flit import COORDINATE_BITS, TIME_BITS, LinkInterface, flit_layout, link_signature
from ...noc.link.sender import Credits
from ..dma.packets import CLASSES, HEADER, NO_SEMAPHORE, REQUESTS, TRANSFER, Kind, Packet
from .bursts import BurstSplitter, burst_layout
from .lane import LINE_SHIFT, Lane
from .registers import BridgeRegisters

SKID_DEPTH = 2
"""The depth of a FIFO that runs at full rate with a registered `ready`."""

_PULL_ONE_LINE = TRANSFER.const(
    {"kind": Kind.PULL, "rows": 1, "bytes": LINE_BYTES, "arrived": NO_SEMAPHORE, "sent": NO_SEMAPHORE}
)
"""A read's `TRANSFER`, apart from its node and its address."""


class Bridge(wiring.Component):
    """An AXI4 slave that turns each beat into one request to a node. It stands at (0, `rows`).

    Beats go at one a cycle. Reads are answered in order, and so are writes, whatever their IDs; neither
    waits for the other. Every output depends on registers alone.
    """

    columns: Signal
    """The mesh's width."""
    rows: Signal
    """The mesh's height."""
    now: Signal
    """The low bits of the nodes' cycle count, which become each request's `birth`."""
    axi: Bus
    """From the host. `address_layout` gives the addresses. Lock, cache, prot and `wlast` are ignored."""
    requests: LinkInterface
    """To `west_in` of the south-west node."""
    responses: LinkInterface
    """From that node's `south_out`, as XY routing never turns back."""
    irq: Signal
    """High while an event that `irq_enable` allows is set in `irq_status`."""
    idle: Signal
    """No state changes until AXI or a link brings something."""

    def __init__(self, config: BridgeConfig) -> None:
        self._config = config
        sizes = {
            "address_bits": config.address_bits,
            "data_bytes": config.data_bytes,
            "id_bits": config.id_bits,
        }
        flit = flit_layout(data_bytes=LINE_BYTES, header=HEADER_BITS, channels=CLASSES)
        link = link_signature(flit, CLASSES)
        super().__init__(
            {
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
                "now": In(TIME_BITS),
                "axi": In(wiring.Signature(axi.write_members(**sizes) | axi.read_members(**sizes))),
                "requests": Out(link),
                "responses": In(link),
                "irq": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.reads = reads = Lane(self._config, reads=True)
        m.submodules.writes = writes = Lane(self._config, reads=False)
        m.submodules.registers = registers = BridgeRegisters(self._config)
        for part in (reads, writes, registers):
            m.d.comb += [part.columns.eq(self.columns), part.rows.eq(self.rows)]
        ar = self._split_bursts(m, "ar")
        aw = self._split_bursts(m, "aw")
        w_layout = data.StructLayout({"data": len(self.axi.wdata), "strb": len(self.axi.wstrb)})
        w = self._skid_buffer(m, "w", w_layout)

        wiring.connect(m, ar.o, reads.i)
        # A write beat is a join of its address and its data.
        m.d.comb += [
            writes.i.valid.eq(aw.o.valid & w.valid),
            writes.i.payload.eq(aw.o.payload),
            aw.o.ready.eq(writes.i.valid & writes.i.ready),
            w.ready.eq(aw.o.ready),
        ]
        self._send(m, reads, writes, w.payload, registers.access)
        self._receive(m, reads.response, writes.response, registers.reports)
        self._answer_locally(m, registers, reads.response, writes.response)
        self._drive_r(m, reads.o)
        self._drive_b(m, writes.o)

        streams = (ar.i, ar.o, aw.i, aw.o, w, self.requests.flit, self.responses.credit)
        at_rest = reads.empty & writes.empty & registers.idle
        m.d.comb += [
            self.irq.eq(registers.irq),
            self.idle.eq(at_rest & ~Cat(each.valid for each in streams).any()),
        ]
        return m

    def _skid_buffer(self, m: Module, channel: str, layout: data.StructLayout) -> stream.Interface:
        """Registers an incoming AXI channel, and returns it as a stream of the signals in `layout`."""
        m.submodules[f"{channel}_skid_buffer"] = fifo = StreamFifo(layout, depth=SKID_DEPTH)
        m.d.comb += [
            fifo.i.valid.eq(getattr(self.axi, f"{channel}valid")),
            fifo.i.payload.eq(Cat(getattr(self.axi, f"{channel}{field}") for field in layout.members)),
            getattr(self.axi, f"{channel}ready").eq(fifo.i.ready),
        ]
        return fifo.o

    def _split_bursts(self, m: Module, channel: str) -> BurstSplitter:
        """Turns AR or AW into beats."""
        m.submodules[f"{channel}_splitter"] = splitter = BurstSplitter(self._config)
        wiring.connect(m, self._skid_buffer(m, channel, burst_layout(self._config)), splitter.i)
        return splitter

    def _send(self, m: Module, reads: Lane, writes: Lane, w: data.View, local: stream.Interface) -> None:
        """Registers a flit on `requests` when there is a credit, round-robin between reads and writes.

        A flit for the bridge's own registers is made likewise, but raises `local.valid` and goes nowhere.
        """
        m.submodules.credits = credits = Credits(channels=CLASSES, slots=self._config.link_slots)
        m.submodules.arbiter = arbiter = RoundRobin(2)
        wiring.connect(m, wiring.flipped(self.requests.credit), credits.returned)
        read = reads.request
        write = writes.request
        sending = arbiter.requests.any()
        is_local = Cat(reads.local, writes.local)
        address = Signal.like(read.payload)
        m.d.comb += [
            arbiter.requests.eq(Mux(credits.available[REQUESTS], Cat(read.valid, write.valid), 0)),
            Cat(read.ready, write.ready).eq(arbiter.grant),
            credits.spend[REQUESTS].eq((arbiter.grant & ~is_local).any()),
            address.eq(Mux(write.ready, write.payload, read.payload)),
        ]

        flit = self.requests.flit.payload
        header = data.View(HEADER, flit.header)
        m.d.sync += [
            self.requests.flit.valid.eq(credits.spend[REQUESTS]),
            local.valid.eq((arbiter.grant & is_local).any()),
        ]
        with m.If(sending):
            m.d.sync += [
                flit.dest.eq(_unicast_to(address)),
                # A router stamps only what comes from its own node, so the bridge stamps its own flits.
                flit.source.y.eq(self.rows),
                flit.birth.eq(self.now),
                flit.channel.eq(REQUESTS),
                header.address.eq(address.line << LINE_SHIFT),
                header.semaphore.eq(NO_SEMAPHORE),
                header.acknowledge.eq(write.ready),
                # An `ACKNOWLEDGE` echoes `last`, which so tells a register's value from a write's end.
                header.last.eq(read.ready),
            ]
        with m.If(write.ready):
            self._pack_write(m, flit, address, w)
        with m.If(read.ready):
            self._pack_read(m, flit, address)

    def _pack_write(self, m: Module, flit: data.View, address: data.View, w: data.View) -> None:
        """The beat's data is copied into every word of the line, and the mask selects one."""
        header = data.View(HEADER, flit.header)
        words = LINE_BYTES // self._config.data_bytes
        word = address.byte[exact_log2(self._config.data_bytes) :]
        m.d.sync += [
            header.kind.eq(Mux(address.register, Packet.REGISTER_WRITE, Packet.WRITE)),
            header.mask.eq(Cat(Mux(word == n, w.strb, 0) for n in range(words))),
            flit.data.eq(w.data.replicate(words)),
        ]

    @staticmethod
    def _pack_read(m: Module, flit: data.View, address: data.View) -> None:
        """A read of the SRAM is a pull of the whole line. A register's read ignores the data."""
        header = data.View(HEADER, flit.header)
        pull = data.View(TRANSFER, flit.data[: TRANSFER.size])
        m.d.sync += [
            header.kind.eq(Mux(address.register, Packet.REGISTER_READ, Packet.READ)),
            pull.eq(_PULL_ONE_LINE),
            pull.remote.eq(address.line << LINE_SHIFT),
            pull.nodes.eq(_unicast_to(address)),
        ]

    def _receive(
        self, m: Module, read: stream.Interface, write: stream.Interface, reports: stream.Interface
    ) -> None:
        """Steers each response to its lane. Room is reserved there, so its credit goes straight back."""
        flit = self.responses.flit
        credit = self.responses.credit
        header = data.View(HEADER, flit.payload.header)
        for_read = (header.kind == Packet.DATA) | header.last
        is_notice = header.kind == Packet.NOTICE
        m.d.sync += reports.valid.eq(flit.valid & is_notice)
        with m.If(flit.valid & is_notice):
            m.d.sync += [
                reports.payload.events.eq(flit.payload.data),
                reports.payload.node.eq(flit.payload.source),
            ]
        for response, selected in ((read, for_read), (write, ~for_read)):
            m.d.comb += [
                response.valid.eq(flit.valid & ~is_notice & selected),
                response.payload.fault.eq(header.fault),
                response.payload.data.eq(flit.payload.data),
            ]
        m.d.sync += credit.valid.eq(flit.valid)
        for channel in range(CLASSES):
            m.d.sync += credit.payload.count[channel].eq(flit.valid & (flit.payload.channel == channel))

    def _answer_locally(
        self, m: Module, registers: BridgeRegisters, read: stream.Interface, write: stream.Interface
    ) -> None:
        """Serves a flit that stays here. Its lane has nothing in the mesh, so no other response is due."""
        flit = self.requests.flit.payload
        header = data.View(HEADER, flit.header)
        access = registers.access.payload
        m.d.comb += [
            access.write.eq(header.acknowledge),
            access.offset.eq(header.address),
            access.strobes.eq(header.mask),
            access.data.eq(flit.data),
        ]
        for response, selected in ((read, ~access.write), (write, access.write)):
            with m.If(registers.access.valid & selected):
                m.d.comb += [
                    response.valid.eq(1),
                    response.payload.fault.eq(Mux(registers.refused, Fault.OUT_OF_RANGE, Fault.NONE)),
                    response.payload.data.eq(registers.read_data),
                ]

    def _drive_r(self, m: Module, results: stream.Interface) -> None:
        m.d.comb += [
            self.axi.rvalid.eq(results.valid),
            self.axi.rid.eq(results.payload.id),
            self.axi.rdata.eq(results.payload.data),
            self.axi.rresp.eq(results.payload.resp),
            self.axi.rlast.eq(results.payload.last),
            results.ready.eq(self.axi.rready),
        ]

    def _drive_b(self, m: Module, results: stream.Interface) -> None:
        """A burst has one response, which is the worst of its beats'."""
        beat = results.payload
        worst = Signal(axi.Response)
        m.d.comb += [
            self.axi.bvalid.eq(results.valid & beat.last),
            self.axi.bid.eq(beat.id),
            # OKAY, SLVERR and DECERR are 00, 10 and 11, so an OR gives the worse of two.
            self.axi.bresp.eq(Value.cast(worst) | Value.cast(beat.resp)),
            results.ready.eq(~beat.last | self.axi.bready),
        ]
        with m.If(results.valid & results.ready):
            m.d.sync += worst.eq(Mux(beat.last, axi.Response.OKAY, self.axi.bresp))


def _unicast_to(address: data.View) -> Value:
    """The `RECTANGLE` of the one node that an AXI address names."""
    x = Cat(address.x, Const(0, COORDINATE_BITS - len(address.x)))
    y = Cat(address.y, Const(0, COORDINATE_BITS - len(address.y)))
    return Cat(x, y, x, y)
