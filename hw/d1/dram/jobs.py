"""Holds a DRAM port's pulls and multicasts, from their arrival until their data comes."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.stream_fifo import RamFifo
from ...noc.link.flit import COORDINATE
from ..dma.walker import JOB
from .bursts import rows_layout

SERVED_JOB = data.StructLayout({"job": JOB, "requester": COORDINATE})
"""A `JOB` whose source is DRAM, and the node that asked for it."""


class JobQueue(wiring.Component):
    """Gives each job twice: to `issue`, whose addresses go out, and long after to `serve`, for its data.

    Each has a FIFO in RAM, of the fields that it needs. A job is offered on `issue` from two cycles after it
    comes, and on `serve` from the cycle after `issue` takes it. `i` stalls while `depth` are unserved.
    """

    i: stream.Interface
    """Of `SERVED_JOB`."""
    ticket: Signal
    """The `WriteTracker` ticket of the job on `i`."""
    issue: stream.Interface
    """Of `rows_layout`, in order."""
    serve: stream.Interface
    """Of `SERVED_JOB`, in order."""
    empty: Signal
    """Every job has been served."""

    def __init__(self, *, depth: int, ticket_bits: int) -> None:
        self._depth = depth
        super().__init__(
            {
                "i": In(stream.Signature(SERVED_JOB)),
                "ticket": In(ticket_bits),
                "issue": Out(stream.Signature(rows_layout(ticket_bits))),
                "serve": Out(stream.Signature(SERVED_JOB)),
                "empty": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unissued = RamFifo(rows_layout(len(self.ticket)), depth=self._depth, purpose="issue_ram")
        unserved = RamFifo(SERVED_JOB, depth=self._depth, purpose="job_ram")
        m.submodules.unissued = unissued
        m.submodules.unserved = unserved
        wiring.connect(m, wiring.flipped(self.i), unserved.i)
        wiring.connect(m, unissued.o, wiring.flipped(self.issue))

        job = self.i.payload.job
        issued = Signal(range(self._depth + 1))  # Jobs that have been issued and not served.
        m.d.comb += [
            # It never holds more than the other FIFO, so it has room whenever that has.
            unissued.i.valid.eq(self.i.valid & self.i.ready),
            unissued.i.payload.eq(Cat(job.source, job.source_stride, job.bytes, job.rows, self.ticket)),
            self.serve.valid.eq(unserved.o.valid & issued.any()),
            self.serve.payload.eq(unserved.o.payload),
            unserved.o.ready.eq(self.serve.ready & issued.any()),
            self.empty.eq(unserved.empty),
        ]
        issues = self.issue.valid & self.issue.ready
        serves = self.serve.valid & self.serve.ready
        with m.If(issues & ~serves):
            m.d.sync += issued.eq(issued + 1)
        with m.Elif(serves & ~issues):
            m.d.sync += issued.eq(issued - 1)
        return m
