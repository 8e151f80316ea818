"""The network interface: what stands between one NoC's router and L1."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import SramInterface, port_signature
from ...config import LINE_BYTES, TensixNocConfig
from ...noc.link.sender import delay_stream
from ..torus.packet import CLASSES, FLIT, REQUEST, RESPONSE
from .l1 import SharedPort
from .packetiser import READ_ACCESS, Packetiser
from .receivers import WRITE_ACCESS, ResponseSink, Server
from .tracker import Tracker, tracker_members


class NocInterface(wiring.Component):
    """Sends this node's requests in their order of issue, serves other nodes', and sinks responses.

    The three share a read port and a write port of L1. None keeps a port while it waits for the router, so
    blocked requests never hold up responses. `issue` stalls only while every tag is in use. A transfer
    waits `endpoint_cycles` before it is sent, and so does each completion before it counts.
    """

    # The `Tracker`'s own ports, which it explains.
    issue: stream.Interface
    next_tag: Signal
    pending: list[data.View]
    busy: Signal
    fetched: stream.Interface
    report: stream.Interface

    send: list[stream.Interface]
    """Of `FLIT`, to the router: one stream for each message class."""
    receive: list[stream.Interface]
    """Of `FLIT`, from the router: one stream for each message class."""
    read_port: SramInterface
    """Reads the data of this node's writes, and of other nodes' reads."""
    write_port: SramInterface
    """Stores the data of this node's reads, and does other nodes' writes and atomics."""
    idle: Signal
    """Nothing changes until a transfer or a flit comes."""

    def __init__(self, config: TensixNocConfig) -> None:
        self._config = config
        super().__init__(
            {
                **tracker_members(config),
                "send": Out(stream.Signature(FLIT)).array(len(CLASSES)),
                "receive": In(stream.Signature(FLIT)).array(len(CLASSES)),
                "read_port": Out(port_signature(LINE_BYTES)),
                "write_port": Out(port_signature(LINE_BYTES)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.tracker = tracker = Tracker(self._config)
        m.submodules.sender = sender = Packetiser(serves_reads=False)
        m.submodules.server = server = Server(l1_size=self._config.l1_size)
        m.submodules.sink = sink = ResponseSink()
        m.submodules.reads = reads = SharedPort(READ_ACCESS, width=LINE_BYTES, users=2)
        m.submodules.writes = writes = SharedPort(WRITE_ACCESS, width=LINE_BYTES, users=2)

        # The clients' side.
        wiring.connect(m, wiring.flipped(self.issue), tracker.issue)
        wiring.connect(m, tracker.fetched, wiring.flipped(self.fetched))
        wiring.connect(m, tracker.report, wiring.flipped(self.report))
        m.d.comb += [port.eq(pending) for port, pending in zip(self.pending, tracker.pending, strict=True)]
        m.d.comb += [
            self.next_tag.eq(tracker.next_tag),
            self.busy.eq(tracker.busy),
        ]

        # As an initiator: requests out, and responses in.
        wiring.connect(m, tracker.descriptors, sender.i)
        wiring.connect(m, sender.o, wiring.flipped(self.send[REQUEST]))
        wiring.connect(m, wiring.flipped(self.receive[RESPONSE]), sink.i)
        latency = self._config.endpoint_cycles
        completing = delay_stream(m, "completion", sink.completions, tracker.completions, latency)
        m.d.comb += [
            tracker.sent.valid.eq(sender.o.valid & sender.o.ready & sender.o.payload.header.last),
            tracker.sent.payload.eq(sender.o.payload.header.tag),
        ]

        # As a target: requests in, and responses out.
        wiring.connect(m, wiring.flipped(self.receive[REQUEST]), server.i)
        wiring.connect(m, server.o, wiring.flipped(self.send[RESPONSE]))

        # L1's side.
        wiring.connect(m, sender.l1, reads.users[0])
        wiring.connect(m, server.reads, reads.users[1])
        wiring.connect(m, server.writes, writes.users[0])
        wiring.connect(m, sink.writes, writes.users[1])
        wiring.connect(m, reads.port, wiring.flipped(self.read_port))
        wiring.connect(m, writes.port, wiring.flipped(self.write_port))

        parts_idle = Cat(part.idle for part in (tracker, sender, server, reads, writes)).all()
        # The tracker sees the last stage itself.
        on_their_way = [sink.completions.valid, *completing][:-1]
        m.d.comb += self.idle.eq(parts_idle & ~Cat(on_their_way).any())
        return m
