"""The DMA's address generator, which breaks a strided transfer into steps of one line."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import ADDRESS_BITS
from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..node_ports import TRANSFERRED
from ..scalar.ports import pulse
from .packets import KIND_BITS, ROW_BITS, SEMAPHORE_BITS, Kind
from .transfer_check import OFFSET_BITS

LINE_BITS = ADDRESS_BITS - OFFSET_BITS
BYTE_ADDRESS = data.StructLayout({"offset": OFFSET_BITS, "line": LINE_BITS})

TRANSFER_CONTEXT = data.StructLayout(
    {
        "kind": KIND_BITS,  # A `Kind`.
        "nodes": RECTANGLE,  # Where the flits go.
        "arrived": SEMAPHORE_BITS,
        "sent": SEMAPHORE_BITS,
    }
)
"""What all of a transfer's flits have in common."""

JOB = data.StructLayout(
    {
        "source": ADDRESS_BITS,  # In this node.
        "target": ADDRESS_BITS,  # In the nodes that the flits go to.
        "source_stride": ADDRESS_BITS,
        "target_stride": ADDRESS_BITS,
        "bytes": ADDRESS_BITS,  # In a row.
        "rows": ROW_BITS,
        "context": TRANSFER_CONTEXT,
    }
)
"""A transfer, as the node that has its source sees it: its own push or multicast, or another's pull."""

STEP = data.StructLayout(
    {
        "source": LINE_BITS,  # The line to read.
        "target": LINE_BITS,  # The line that the flit writes.
        "shift": OFFSET_BITS,  # The flit starts `shift` + 1 bytes into the line that was read before.
        "first_byte": OFFSET_BITS,  # The first byte of the target line to write.
        "last_byte": OFFSET_BITS,  # The last.
        "empty": 1,  # The transfer has no bytes: read nothing, and send a flit only for its semaphore.
        "preload": 1,  # Send nothing: the row's first flit needs both this line and the next.
        "last": 1,  # The transfer's last step.
        "context": TRANSFER_CONTEXT,
    }
)
"""One cycle's work for the sender: read a line, and send a flit that is aligned to the target's lines."""


def line_address(line: Value) -> Value:
    """The address of a line's first byte."""
    return Cat(Const(0, OFFSET_BITS), line)


def byte_mask(step: data.View) -> Value:
    """The write enables of a `STEP`'s flit, which are the overlap of two thermometer codes."""
    up_to_last = Const(2**LINE_BYTES - 1) >> ~step.last_byte
    below_first = (Const(1) << step.first_byte)[:LINE_BYTES] - 1
    return Mux(step.empty, 0, up_to_last & ~below_first[:LINE_BYTES])


def funnel_shift(m: Module, shift: Value, previous_line: Value, line: Value) -> Value:
    """The data of a `STEP`'s flit: the 64 bytes from `shift` + 1 bytes into the line before.

    The longest shift comes first, which leaves the later stages narrow.
    """
    window = Cat(previous_line[8:], line)
    for bit in reversed(range(len(shift))):
        distance = 8 << bit
        shifted = Signal(len(window) - distance, name=f"shifted_by_{1 << bit}")
        m.d.comb += shifted.eq(Mux(shift[bit], window[distance:], window[:-distance]))
        window = shifted
    return window


def drive_job(m: Module, job: data.View, transfer: data.View, nodes: Value, *, pull: bool) -> None:
    """Drives a `JOB` from a `TRANSFER` whose data goes to `nodes`. A pull's source is its `remote` end."""
    source = "remote" if pull else "local"
    target = "local" if pull else "remote"
    m.d.comb += [
        job.source.eq(transfer[source]),
        job.target.eq(transfer[target]),
        job.source_stride.eq(transfer[f"{source}_stride"]),
        job.target_stride.eq(transfer[f"{target}_stride"]),
        job.bytes.eq(transfer.bytes),
        job.rows.eq(transfer.rows),
        job.context.kind.eq(Kind.PULL if pull else transfer.kind),
        job.context.nodes.eq(nodes),
        job.context.arrived.eq(transfer.arrived),
        job.context.sent.eq(transfer.sent),
    ]


class Walker(wiring.Component):
    """A 2D address generator. It gives a step a cycle, from two cycles after it takes a job.

    There is no gap between rows. A row takes a step for each line that it touches at the target, and one
    more if it starts further into a line at the source than there. `i` stalls until the last row of the
    job before has begun.
    """

    i: stream.Interface
    """Of `JOB`."""
    o: stream.Interface
    """Of `STEP`."""
    transferred: stream.Interface
    """A `TRANSFERRED` event, in the cycle after a job's last step is taken."""
    busy: Signal
    """It has steps left to give."""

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
        """The outer loop, over rows."""
        m = Module()
        job = Signal(JOB, reset_less=True)  # Its addresses advance, and are those of the next row to begin.
        job_valid = Signal()
        rows_left = Signal(ROW_BITS, reset_less=True)
        empty = Signal()
        m.d.comb += [
            self.i.ready.eq(~job_valid),
            self.busy.eq(job_valid | self.o.valid),
            empty.eq((job.bytes == 0) | (job.rows == 0)),
        ]
        with m.If(self.i.valid & ~job_valid):
            m.d.sync += [job.eq(self.i.payload), job_valid.eq(1), rows_left.eq(self.i.payload.rows)]

        # The row in progress. Its ends are the addresses of its last byte.
        step = Signal(STEP, reset_less=True)
        source_end = Signal(BYTE_ADDRESS, reset_less=True)
        target_end = Signal(BYTE_ADDRESS, reset_less=True)
        last_row = Signal()
        ends_row = self._walk_row(m, step, source_end, target_end, last_row)

        begins_row = Signal()
        m.d.comb += begins_row.eq(job_valid & (~self.o.valid | (self.o.ready & ends_row)))
        source = data.View(BYTE_ADDRESS, job.source)
        target = data.View(BYTE_ADDRESS, job.target)
        with m.If(begins_row):
            m.d.sync += [
                self.o.valid.eq(1),
                step.source.eq(source.line),
                step.target.eq(target.line),
                # This wraps round. With equal offsets it is 63, so the flit starts 64 bytes into the line
                # before, which makes it just the line that is read now.
                step.shift.eq(source.offset - target.offset - 1),
                step.first_byte.eq(target.offset),
                step.empty.eq(empty),
                step.preload.eq(~empty & (source.offset > target.offset)),
                step.context.eq(job.context),
                source_end.eq(job.source + job.bytes - 1),
                target_end.eq(job.target + job.bytes - 1),
                last_row.eq(empty | (rows_left == 1)),
                job_valid.eq(~empty & (rows_left != 1)),
                rows_left.eq(rows_left - 1),
                job.source.eq(job.source + job.source_stride),
                job.target.eq(job.target + job.target_stride),
            ]
        self._report(m, job, begins_job=begins_row & (rows_left == job.rows))
        return m

    def _walk_row(
        self, m: Module, step: data.View, source_end: data.View, target_end: data.View, last_row: Signal
    ) -> Signal:
        """The inner loop, over a row's lines. Returns whether `step` is the row's last."""
        ends_row = Signal()
        m.d.comb += [
            ends_row.eq(step.empty | (~step.preload & (step.target == target_end.line))),
            self.o.payload.eq(step),
            # Every flit but the row's last is written to the end of its line.
            self.o.payload.last_byte.eq(target_end.offset | (~ends_row).replicate(OFFSET_BITS)),
            self.o.payload.last.eq(ends_row & last_row),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [step.preload.eq(0), self.o.valid.eq(~ends_row)]
            # The last flit may need no new line. The next one may not exist, so the last is read again.
            with m.If(step.source != source_end.line):
                m.d.sync += step.source.eq(step.source + 1)
            with m.If(~step.preload):
                m.d.sync += [step.target.eq(step.target + 1), step.first_byte.eq(0)]
        return ends_row

    def _report(self, m: Module, job: data.View, *, begins_job: Value) -> None:
        """Times each job, from its first step to its last."""
        event = Signal(TRANSFERRED, reset_less=True)
        ends_job = self.o.valid & self.o.ready & self.o.payload.last
        m.d.sync += self.transferred.valid.eq(ends_job)
        with m.If(ends_job):
            m.d.sync += self.transferred.payload.eq(event)
        with m.If(begins_job):
            cycles = 1
            # These are the fields of `TRANSFERRED`, in their order.
            m.d.sync += event.eq(Cat(job.context.kind, job.context.nodes, job.bytes, job.rows, cycles))
        with m.Elif(self.o.valid):
            m.d.sync += event.cycles.eq(event.cycles + 1)
