"""A load or store unit's way to the SRAM."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ...common.sram.protocol import Fault, Op, port_signature
from ..guard import GUARD, in_null_page, is_read_only
from ..isa import VECTOR_BYTES
from ..scalar.ports import PC_BITS, STOP, THREAD_BITS, Cause, pulse
from .decode import ADDRESS, OFFSET_BITS
from .ports import ACCESSED, VECTOR_BITS

ORIGIN = data.StructLayout({"thread": THREAD_BITS, "pc": PC_BITS})
CONTENT = data.StructLayout({"data": VECTOR_BITS, "mask": VECTOR_BYTES, "thread": THREAD_BITS})
_REFUSAL = data.StructLayout({"null": 1, "read_only": 1})
_IN_FLIGHT = 4


class LinePort(wiring.Component):
    """Reads or writes one line a cycle. Each beat of `i` comes back on `o`, in order, with its response.

    A beat that does not `access` memory only keeps its place. `i.ready` depends on registers alone.
    A write's `content` rides with it as far as the SRAM, where `offered` shows it. `failed` comes with `o`.
    A beat that `guard` forbids fails in its turn. It still goes to the SRAM, with no bytes to write, which
    keeps the comparisons off the arbiter's path.
    """

    i: Any
    content: data.View
    offered: data.View
    o: Any
    failed: data.View
    memory: Any
    guard: data.View
    touched: Signal
    """The bytes of its line that the beat of `i` is for, which `accessed` reports."""
    accessed: Any
    idle: Signal

    def __init__(self, op: Op, *, tag: data.StructLayout) -> None:
        self._op = op
        beat = data.StructLayout({"tag": tag, "line": ADDRESS["line"].shape, "origin": ORIGIN, "access": 1})
        super().__init__(
            {
                "i": In(stream.Signature(beat)),
                **({"content": In(CONTENT), "offered": Out(CONTENT)} if op is Op.WRITE else {}),
                "o": Out(pulse(beat)),
                "failed": Out(STOP),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "guard": In(GUARD),
                "touched": In(VECTOR_BYTES),
                "accessed": Out(pulse(ACCESSED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat, request, response = self.i.payload, self.memory.request, self.memory.response
        writes = self._op is Op.WRITE
        waiting = data.StructLayout({**({"content": CONTENT} if writes else {}), "line": len(beat.line)})
        m.submodules.skid = skid = BypassQueue(waiting, depth=1)
        m.submodules.sent = sent = fifo.SyncFIFO(width=beat.shape().size + _REFUSAL.size, depth=_IN_FLIGHT)
        oldest = self.o.payload
        refusal = Signal(_REFUSAL)
        oldest_refusal = Signal(_REFUSAL)
        allowed = Signal()
        m.d.comb += [
            refusal.null.eq(beat.access & in_null_page(self.guard, beat.line)),
            refusal.read_only.eq(beat.access & is_read_only(self.guard, beat.line) if writes else 0),
            allowed.eq(~refusal.as_value().any()),
            self.i.ready.eq(skid.i.ready & sent.w_rdy),
            sent.w_en.eq(self.i.valid & skid.i.ready),
            sent.w_data.eq(Cat(beat, refusal)),
            skid.i.valid.eq(self.i.valid & beat.access & sent.w_rdy),
            skid.i.payload.line.eq(beat.line),
            skid.o.ready.eq(request.ready),
            request.valid.eq(skid.o.valid),
            request.payload.op.eq(self._op),
            request.payload.address.eq(Cat(Const(0, OFFSET_BITS), skid.o.payload.line)),
            Cat(oldest, oldest_refusal).eq(sent.r_data),
            response.ready.eq(oldest.access),
            self.o.valid.eq(sent.r_rdy & (response.valid | ~oldest.access)),
            sent.r_en.eq(self.o.valid),
            self.idle.eq(~sent.r_rdy),
        ]
        if writes:
            m.d.comb += [
                skid.i.payload.content.eq(self.content),
                skid.i.payload.content.mask.eq(Mux(allowed, self.content.mask, 0)),
                self.offered.eq(skid.o.payload.content),
                request.payload.mask.eq(self.offered.mask),
                request.payload.data.eq(self.offered.data),
            ]
        self._report_failure(m, oldest_refusal)

        m.d.sync += self.accessed.valid.eq(0)
        with m.If(self.i.valid & self.i.ready & beat.access & allowed):
            m.d.sync += [
                self.accessed.valid.eq(1),
                self.accessed.payload.eq(Cat(beat.origin, Const(0, OFFSET_BITS), beat.line, self.touched)),
            ]
        return m

    def _report_failure(self, m: Module, refusal: data.View) -> None:
        """Of the oldest beat."""
        oldest, fault = self.o.payload, self.memory.response.payload.fault
        cause = Signal(Cause)
        with m.If(refusal.null):
            m.d.comb += cause.eq(Cause.NULL_POINTER)
        with m.Elif(refusal.read_only):
            m.d.comb += cause.eq(Cause.READ_ONLY)
        with m.Elif(oldest.access & (fault != Fault.NONE)):
            m.d.comb += cause.eq(
                Mux(fault == Fault.UNCORRECTABLE, Cause.UNCORRECTABLE, Cause.ACCESS_OUT_OF_RANGE)
            )
        with m.If(self.o.valid & (cause != Cause.NONE)):
            m.d.comb += self.failed.eq(Cat(cause, oldest.origin.pc, Const(0, OFFSET_BITS), oldest.line))
