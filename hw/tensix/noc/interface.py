"""What stands between one NoC's router and L1."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import port_signature
from ...config import LINE_BYTES, TensixNocConfig
from ..torus.packet import CLASSES, FLIT, REQUEST, RESPONSE
from .l1 import SharedPort
from .receivers import WRITE_ACCESS, Server, Sink
from .streamer import READ_ACCESS, Streamer
from .tracker import Tracker, tracker_members


class NocInterface(wiring.Component):
    """Sends this node's requests in their order of issue, serves other nodes', and sinks responses.

    The three share a read port and a write port of L1, and none keeps a port while it waits for the router.
    """

    issue: Any
    next_tag: Signal
    pending: Any
    busy: Signal
    fetched: Any
    report: Any
    send: Any
    receive: Any
    read_port: Any
    write_port: Any
    idle: Signal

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
        m.submodules.sender = sender = Streamer(serves=False)
        m.submodules.server = server = Server(l1_size=self._config.l1_size)
        m.submodules.sink = sink = Sink()
        m.submodules.reads = reads = SharedPort(READ_ACCESS, width=LINE_BYTES, users=2)
        m.submodules.writes = writes = SharedPort(WRITE_ACCESS, width=LINE_BYTES, users=2)
        outer = wiring.flipped
        for one, other in (
            (outer(self.issue), tracker.issue),
            (tracker.fetched, outer(self.fetched)),
            (tracker.report, outer(self.report)),
            (tracker.jobs, sender.i),
            (sender.o, outer(self.send[REQUEST])),
            (outer(self.receive[REQUEST]), server.i),
            (server.o, outer(self.send[RESPONSE])),
            (outer(self.receive[RESPONSE]), sink.i),
            (sink.answers, tracker.answers),
            (sender.l1, reads.users[0]),
            (server.reads, reads.users[1]),
            (server.writes, writes.users[0]),
            (sink.writes, writes.users[1]),
            (reads.port, outer(self.read_port)),
            (writes.port, outer(self.write_port)),
        ):
            wiring.connect(m, one, other)
        m.d.comb += [ours.eq(theirs) for ours, theirs in zip(self.pending, tracker.pending, strict=True)]
        m.d.comb += [
            self.next_tag.eq(tracker.next_tag),
            self.busy.eq(tracker.busy),
            tracker.sent.valid.eq(sender.o.valid & sender.o.ready & sender.o.payload.header.last),
            tracker.sent.payload.eq(sender.o.payload.header.tag),
            self.idle.eq(Cat(part.idle for part in (tracker, sender, server, reads, writes)).all()),
        ]
        return m
