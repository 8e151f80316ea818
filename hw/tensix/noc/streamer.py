"""Turns a range of L1 into flits, one for each line of its destination."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..noc_ports import CHUNK_BYTES
from ..torus.packet import FLIT, HEADER, L1_ADDRESS_BITS
from .l1 import OFFSET_BITS, access_signature, line_address

CHUNKS = LINE_BYTES // CHUNK_BYTES
CHUNK_BITS = 8 * CHUNK_BYTES
SLOTS = 4
"""Covers the way from a request to L1 until its flit has left, so that a flit goes every cycle."""

OPERANDS = data.StructLayout({"value": 32, "compare": 32})
JOB = data.StructLayout(
    {"header": HEADER, "dest": RECTANGLE, "skip_source": 1, "bare": 1, "operands": OPERANDS}
)
"""A `bare` job reads nothing: it is one flit, with its header unchanged and `operands` for data."""

READ_NOTE = data.StructLayout({"rotation": range(CHUNKS), "priming": 1})
READ_ACCESS = access_signature(width=LINE_BYTES, fields=("address",), note=READ_NOTE)


class Streamer(wiring.Component):
    """Sends each job's flits in order, one a cycle, with no gap between jobs.

    It copies from a job's `local` to its `address`, or the other way if it `serves` reads. The source is
    taken to be congruent to the destination. If it starts later in its line, the job takes a cycle more.
    """

    i: Any
    o: Any
    l1: Any
    idle: Signal

    def __init__(self, *, serves: bool) -> None:
        self._source, self._target = ("address", "local") if serves else ("local", "address")
        super().__init__(
            {
                "i": In(stream.Signature(JOB)),
                "o": Out(stream.Signature(FLIT)),
                "l1": Out(READ_ACCESS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.plans = plans = SyncFIFO(width=JOB.size, depth=SLOTS)
        m.submodules.lines = lines = SyncFIFO(width=8 * LINE_BYTES, depth=SLOTS)
        active = self._walk(m, plans)
        self._realign(m, lines)

        plan, flit = JOB(plans.r_data), self.o.payload
        m.d.comb += [
            self.o.valid.eq(plans.r_rdy & (plan.bare | lines.r_rdy)),
            flit.data.eq(Mux(plan.bare, plan.operands, lines.r_data)),
            flit.header.eq(plan.header),
            flit.dest.eq(plan.dest),
            flit.skip_source.eq(plan.skip_source),
            plans.r_en.eq(self.o.valid & self.o.ready),
            lines.r_en.eq(plans.r_en & ~plan.bare),
            self.idle.eq(~active & ~plans.r_rdy),
        ]
        return m

    def _walk(self, m: Module, plans: SyncFIFO) -> Signal:
        """Steps along the destination's lines, reading a line and planning a flit for each."""
        active = Signal()
        priming = Signal()
        rotation = Signal(range(CHUNKS))
        job = Signal(JOB, reset_less=True)
        source = Signal(L1_ADDRESS_BITS, reset_less=True)
        target, remaining = job.header[self._target], job.header.length
        room = Signal(range(LINE_BYTES + 1))
        last = Signal()
        step = Signal()
        request, plan = self.l1.request, JOB(plans.w_data)
        m.d.comb += [
            room.eq(LINE_BYTES - target[:OFFSET_BITS]),
            last.eq(job.bare | ~priming & (remaining <= room)),
            request.valid.eq(active & plans.w_rdy & ~job.bare),
            request.payload.address.eq(line_address(source)),
            request.payload.note.rotation.eq(rotation),
            request.payload.note.priming.eq(priming),
            step.eq(active & plans.w_rdy & (job.bare | request.ready)),
            plans.w_en.eq(step & ~priming),
            plan.eq(job),
            plan.header.last.eq(last),
            plan.header.length.eq(Mux(last, remaining, room)),
            self.i.ready.eq(~active | step & last),
        ]
        with m.If(step):
            m.d.sync += [source.eq(source + LINE_BYTES), priming.eq(0), active.eq(~last)]
            with m.If(~priming):
                m.d.sync += [target.eq(line_address(target) + LINE_BYTES), remaining.eq(remaining - room)]
        with m.If(self.i.valid & self.i.ready):
            given = self.i.payload
            from_chunk, to_chunk = (
                given.header[end][:OFFSET_BITS] >> (CHUNK_BYTES - 1).bit_length()
                for end in (self._source, self._target)
            )
            m.d.sync += [
                active.eq(1),
                job.eq(given),
                source.eq(given.header[self._source]),
                rotation.eq(to_chunk - from_chunk),
                priming.eq(~given.bare & (from_chunk > to_chunk)),
            ]
        return active

    def _realign(self, m: Module, lines: SyncFIFO) -> None:
        """Each flit is the end of the line before, and then the start of this one."""
        done = self.l1.done
        line, note = done.payload.data, done.payload.note
        before = Signal(len(line) - CHUNK_BITS, reset_less=True)
        with m.If(done.valid):
            m.d.sync += before.eq(line[CHUNK_BITS:])
        with m.Switch(note.rotation):
            for rotation in range(CHUNKS):
                with m.Case(rotation):
                    m.d.comb += lines.w_data.eq(Cat(before, line)[len(before) - rotation * CHUNK_BITS :])
        m.d.comb += lines.w_en.eq(done.valid & ~note.priming)
