"""The packer: beats of 32-bit words to tiles in L1, in any format."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ...common.sram.protocol import WORD_BYTES, Fault, Op, port_signature
from ...config import LINE_BYTES, TensixPackConfig
from ..tile_commands import queue_commands
from ..tile_layout import OFFSET_BITS
from ..tiles import BEATS, PACK_COMMAND
from .encoder import WRITE, Encoder
from .walker import Walker

WRITES_IN_FLIGHT = 7
"""Keeps the full rate while L1 takes up to five cycles to respond."""


class Packer(wiring.Component):
    """Rounds the beats of a tile to its format, and writes them to L1.

    Neither `ready` of its own depends combinationally on L1's.
    """

    command: Any
    i: Any
    l1: Any
    writing: Signal
    refused: Signal
    idle: Signal

    def __init__(self, config: TensixPackConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(PACK_COMMAND)),
                "i": In(BEATS),
                "l1": Out(port_signature(LINE_BYTES)),
                "writing": Out(1),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        walker = Walker()
        commands = queue_commands(m, self.command, walker, waiting=self._config.queue)
        m.submodules.encoder = encoder = Encoder()
        m.submodules.skid = skid = BypassQueue(WRITE, depth=1)
        wiring.connect(m, encoder.o, skid.i)
        step = walker.o.payload
        m.d.comb += [
            encoder.i.payload.eq(step),
            encoder.beat.eq(self.i.payload.data),
            encoder.i.valid.eq(walker.o.valid & (self.i.valid | step.exponents)),
            walker.o.ready.eq(encoder.i.valid & encoder.i.ready),
            self.i.ready.eq(walker.o.valid & encoder.i.ready & ~step.exponents & (step.second | ~step.alone)),
        ]
        unanswered = self._write(m, skid.o)
        encoding = ~encoder.idle | skid.o.valid
        m.d.comb += [
            self.writing.eq(commands.r_rdy | encoding | self.l1.request.valid),
            self.idle.eq(~encoder.i.valid & ~encoding & (unanswered == 0) & ~self.refused),
        ]
        return m

    def _write(self, m: Module, writes: Any) -> Signal:
        """Holds each write until L1 takes it, and counts it until L1 answers."""
        request, response = self.l1.request, self.l1.response
        write = Signal(WRITE, reset_less=True)
        unanswered = Signal(range(WRITES_IN_FLIGHT + 1))
        m.d.comb += [
            writes.ready.eq((~request.valid | request.ready) & (unanswered != WRITES_IN_FLIGHT)),
            request.payload.op.eq(Op.WRITE),
            request.payload.address.eq(write.place.line << OFFSET_BITS),
            request.payload.mask.eq(Cat(chunk.replicate(WORD_BYTES) for chunk in write.place.chunks)),
            request.payload.data.eq(write.data),
            response.ready.eq(1),
        ]
        m.d.sync += [
            self.refused.eq(response.valid & (response.payload.fault != Fault.NONE)),
            unanswered.eq(unanswered - response.valid),
        ]
        with m.If(writes.valid & writes.ready):
            m.d.sync += [
                request.valid.eq(1),
                write.eq(writes.payload),
                unanswered.eq(unanswered + ~response.valid),
            ]
        with m.Elif(request.ready):
            m.d.sync += request.valid.eq(0)
        return unanswered
