"""Holds a DRAM port's pulls and multicasts, from their arrival until their data comes."""

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...noc.link.flit import COORDINATE
from ..dma.walker import JOB


def read_job_layout(ticket_bits: int) -> data.StructLayout:
    """A `JOB` whose source is DRAM, the node that asked for it, and its `WriteTracker` ticket."""
    return data.StructLayout({"job": JOB, "requester": COORDINATE, "ticket": ticket_bits})


class JobQueue(wiring.Component):
    """A circular buffer with two read pointers, which gives each entry twice: to `issue`, then to `serve`.

    A job's addresses go out long before its data comes back, and this keeps one copy for both. An entry is
    offered from the cycle after the stream before takes it. `i` stalls while `depth` have not been served.
    """

    i: stream.Interface
    """Of `entry`."""
    issue: stream.Interface
    """Of `entry`, in order."""
    serve: stream.Interface
    """Of `entry`, in order."""
    empty: Signal
    """Every entry has been served."""

    def __init__(self, entry: data.StructLayout, *, depth: int) -> None:
        if depth < 2 or depth & (depth - 1):
            raise ValueError(f"depth must be a power of two, and at least 2, not {depth}")
        self._depth = depth
        port = stream.Signature(entry)
        super().__init__({"i": In(port), "issue": Out(port), "serve": Out(port), "empty": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.entries = entries = Memory(shape=self.i.payload.shape().size, depth=self._depth, init=[])
        # A pointer has one more bit than an index, which tells a full buffer from an empty one.
        queued = Signal(range(2 * self._depth))
        issued = Signal.like(queued)
        served = Signal.like(queued)
        for pointer, port in ((queued, self.i), (issued, self.issue), (served, self.serve)):
            with m.If(port.valid & port.ready):
                m.d.sync += pointer.eq(pointer + 1)

        write = entries.write_port()
        m.d.comb += [
            self.i.ready.eq(queued ^ served != self._depth),
            self.empty.eq(queued == served),
            write.en.eq(self.i.valid & self.i.ready),
            write.addr.eq(queued),
            write.data.eq(self.i.payload),
        ]
        for port, pointer, ahead in ((self.issue, issued, queued), (self.serve, served, issued)):
            read = entries.read_port(domain="comb")
            m.d.comb += [read.addr.eq(pointer), port.payload.eq(read.data), port.valid.eq(pointer != ahead)]
        return m
