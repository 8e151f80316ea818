"""A load or store unit's way to the SRAM."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.queue import BypassQueue
from ..common.sram_protocol import Fault, Op, port_signature
from .isa import VECTOR_BYTES
from .scalar_ports import PC_BITS, STOP, THREAD_BITS, Cause, pulse
from .vector_decode import ADDRESS, OFFSET_BITS
from .vector_ports import VECTOR_BITS

ORIGIN = data.StructLayout({"thread": THREAD_BITS, "pc": PC_BITS})
CONTENT = data.StructLayout({"data": VECTOR_BITS, "mask": VECTOR_BYTES, "thread": THREAD_BITS})
_IN_FLIGHT = 4


class LinePort(wiring.Component):
    """Reads or writes one line a cycle. Each beat of `i` comes back on `o`, in order, with its response.

    A beat that does not `access` memory only keeps its place. `i.ready` depends on registers alone.
    A write's `content` rides with it as far as the SRAM, where `offered` shows it. `failed` comes with `o`.
    """

    i: Any
    content: data.View
    offered: data.View
    o: Any
    failed: data.View
    memory: Any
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
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat, request, response = self.i.payload, self.memory.request, self.memory.response
        writes = self._op is Op.WRITE
        waiting = data.StructLayout({**({"content": CONTENT} if writes else {}), "line": len(beat.line)})
        m.submodules.skid = skid = BypassQueue(waiting, depth=1)
        m.submodules.sent = sent = fifo.SyncFIFO(width=beat.shape().size, depth=_IN_FLIGHT)
        oldest = self.o.payload
        m.d.comb += [
            self.i.ready.eq(skid.i.ready & sent.w_rdy),
            sent.w_en.eq(self.i.valid & skid.i.ready),
            sent.w_data.eq(beat),
            skid.i.valid.eq(self.i.valid & beat.access & sent.w_rdy),
            skid.i.payload.line.eq(beat.line),
            skid.o.ready.eq(request.ready),
            request.valid.eq(skid.o.valid),
            request.payload.op.eq(self._op),
            request.payload.address.eq(Cat(Const(0, OFFSET_BITS), skid.o.payload.line)),
            oldest.eq(sent.r_data),
            response.ready.eq(oldest.access),
            self.o.valid.eq(sent.r_rdy & (response.valid | ~oldest.access)),
            sent.r_en.eq(self.o.valid),
            self.idle.eq(~sent.r_rdy),
        ]
        if writes:
            m.d.comb += [
                skid.i.payload.content.eq(self.content),
                self.offered.eq(skid.o.payload.content),
                request.payload.mask.eq(self.offered.mask),
                request.payload.data.eq(self.offered.data),
            ]
        fault = response.payload.fault
        with m.If(response.valid & oldest.access & (fault != Fault.NONE)):
            cause = Mux(fault == Fault.UNCORRECTABLE, Cause.UNCORRECTABLE, Cause.ACCESS_OUT_OF_RANGE)
            m.d.comb += self.failed.eq(Cat(cause, oldest.origin.pc, Const(0, OFFSET_BITS), oldest.line))
        return m
