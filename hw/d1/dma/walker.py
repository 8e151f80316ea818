"""Breaks a transfer into lines."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...noc.link.flit import RECTANGLE
from ..node_ports import TRANSFERRED
from ..scalar.ports import pulse
from .packets import ROW_BITS, SEMAPHORE_BITS, Kind
from .transfer_check import OFFSET_BITS

LINE_BITS = ADDRESS_BITS - OFFSET_BITS
PLACE = data.StructLayout({"offset": OFFSET_BITS, "line": LINE_BITS})

LABEL = data.StructLayout({"kind": 2, "nodes": RECTANGLE, "arrived": SEMAPHORE_BITS, "sent": SEMAPHORE_BITS})
"""What all of a transfer's flits have in common."""

JOB = data.StructLayout(
    {
        **dict.fromkeys(("source", "target", "source_stride", "target_stride", "bytes"), ADDRESS_BITS),
        "rows": ROW_BITS,
        "label": LABEL,
    }
)
"""A transfer, as the node that has its source sees it."""

STEP = data.StructLayout(
    {
        "source": LINE_BITS,
        "target": LINE_BITS,
        **dict.fromkeys(("shift", "first_byte", "last_byte"), OFFSET_BITS),
        **dict.fromkeys(("empty", "primes", "last"), 1),
        "label": LABEL,
    }
)
"""Reads a line, unless it is `empty`, and sends a flit, unless it only `primes`.

The flit starts `shift` + 1 bytes into the line that was read before, and runs on into this one.
"""


def line_address(line: Value) -> Value:
    return Cat(Const(0, OFFSET_BITS), line)


def describe_job(job: Any, transfer: Any, nodes: Any, *, pull: bool) -> list[Any]:
    """The assignments that fill in `job`."""
    source, target = ("remote", "local") if pull else ("local", "remote")
    return [
        job.source.eq(transfer[source]),
        job.target.eq(transfer[target]),
        job.source_stride.eq(transfer[f"{source}_stride"]),
        job.target_stride.eq(transfer[f"{target}_stride"]),
        job.bytes.eq(transfer.bytes),
        job.rows.eq(transfer.rows),
        job.label.kind.eq(Kind.PULL if pull else transfer.kind),
        job.label.nodes.eq(nodes),
        job.label.arrived.eq(transfer.arrived),
        job.label.sent.eq(transfer.sent),
    ]


class Walker(wiring.Component):
    """Gives a step a cycle, from two cycles after it takes a job, with no gap between rows."""

    i: Any
    o: Any
    transferred: Any
    busy: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(JOB)),
                "o": Out(stream.Signature(STEP)),
                "transferred": Out(pulse(TRANSFERRED)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = Signal(JOB)  # It has the next row's places.
        has_job = Signal()
        rows_left = Signal(ROW_BITS)
        with m.If(self.i.valid & ~has_job):
            m.d.sync += [job.eq(self.i.payload), has_job.eq(1), rows_left.eq(self.i.payload.rows)]

        step = Signal(STEP)
        source_end = Signal(PLACE)
        target_end = Signal(PLACE)
        last_row = Signal()
        ends_row = Signal()
        empty = Signal()
        m.d.comb += [
            self.i.ready.eq(~has_job),
            self.busy.eq(has_job | self.o.valid),
            empty.eq((job.bytes == 0) | (job.rows == 0)),
            ends_row.eq(step.empty | ~step.primes & (step.target == target_end.line)),
            self.o.payload.eq(step),
            self.o.payload.last_byte.eq(target_end.offset | (~ends_row).replicate(OFFSET_BITS)),
            self.o.payload.last.eq(ends_row & last_row),
        ]
        moves = self.o.valid & self.o.ready
        with m.If(moves):
            m.d.sync += [step.primes.eq(0), self.o.valid.eq(~ends_row)]
            # The last flit may need no new line. The next one may not exist, so the last is read again.
            with m.If(step.source != source_end.line):
                m.d.sync += step.source.eq(step.source + 1)
            with m.If(~step.primes):
                m.d.sync += [step.target.eq(step.target + 1), step.first_byte.eq(0)]

        begins_row = Signal()
        m.d.comb += begins_row.eq(has_job & (~self.o.valid | self.o.ready & ends_row))
        with m.If(begins_row):
            source, target = data.View(PLACE, job.source), data.View(PLACE, job.target)
            m.d.sync += [
                self.o.valid.eq(1),
                step.source.eq(source.line),
                step.target.eq(target.line),
                step.shift.eq(source.offset - target.offset - 1),
                step.first_byte.eq(target.offset),
                step.empty.eq(empty),
                step.primes.eq(~empty & (source.offset > target.offset)),
                step.label.eq(job.label),
                source_end.eq(job.source + job.bytes - 1),
                target_end.eq(job.target + job.bytes - 1),
                last_row.eq(empty | (rows_left == 1)),
                has_job.eq(~empty & (rows_left != 1)),
                rows_left.eq(rows_left - 1),
                job.source.eq(job.source + job.source_stride),
                job.target.eq(job.target + job.target_stride),
            ]
        self._report(m, job, begins_row & (rows_left == job.rows))
        return m

    def _report(self, m: Module, job: Any, begins: Value) -> None:
        current = Signal(TRANSFERRED)
        ends = self.o.valid & self.o.ready & self.o.payload.last
        m.d.sync += self.transferred.valid.eq(ends)
        with m.If(ends):
            m.d.sync += self.transferred.payload.eq(current)
        with m.If(begins):
            m.d.sync += current.eq(Cat(job.label.kind, job.label.nodes, job.bytes, job.rows, 1))
        with m.Elif(self.o.valid):
            m.d.sync += current.cycles.eq(current.cycles + 1)
