"""A load port of the vector pipeline."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import WORD_BITS, WORD_BYTES, Op, port_signature
from ...numeric.decoder import Decoder
from ..guard import GUARD
from ..isa import LANES, VECTOR_BYTES
from ..scalar.ports import STOP, THREAD_BITS, pulse
from .decode import OFFSET_BITS
from .elements import below, repeat_first
from .line_port import LinePort
from .load_walker import RESULT, RUN, Walker
from .ports import ACCESSED, VECTOR_BITS, VECTOR_FLAGS
from .registers import READ, WRITE
from .scheduler import ISSUE

_PIECE = data.StructLayout({"bytes": VECTOR_BYTES, "offset": OFFSET_BITS, "result": RESULT, "last": 1})
"""What one line gives to the result, once it is rotated by `offset`."""


class LoadUnit(wiring.Component):
    """Reads a line a cycle, and gathers the pieces into a register's value, which it writes with its `flags`.

    Unless it is `full`, it does only `vload`. `failed` belongs to `failed_thread`.
    """

    issue: Any
    offsets: Any
    memory: Any
    write: Any
    flags: data.View
    failed: data.View
    failed_thread: Signal
    guard: data.View
    accessed: Any
    idle: Signal

    def __init__(self, *, full: bool) -> None:
        self._full = full
        super().__init__(
            {
                "issue": In(ISSUE),
                **({"offsets": Out(READ)} if full else {}),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "write": Out(WRITE),
                "flags": Out(VECTOR_FLAGS),
                "failed": Out(STOP),
                "failed_thread": Out(THREAD_BITS),
                "guard": In(GUARD),
                "accessed": Out(pulse(ACCESSED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = Walker(full=self._full)
        m.submodules.port = port = LinePort(Op.READ, tag=_PIECE)
        wiring.connect(m, wiring.flipped(self.issue), walker.issue)
        wiring.connect(m, port.memory, wiring.flipped(self.memory))
        if self._full:
            wiring.connect(m, walker.offsets, wiring.flipped(self.offsets))
        wiring.connect(m, port.accessed, wiring.flipped(self.accessed))
        self._request(m, walker.o, port)
        packed, result = self._assemble(m, port.o)
        m.d.comb += [
            self.write.data.eq(
                Mux(result.converts, self._convert(m, packed, result), packed) if self._full else packed
            ),
            port.guard.eq(self.guard),
            self.failed.eq(port.failed),
            self.failed_thread.eq(port.o.payload.origin.thread),
            self.idle.eq(~walker.o.valid & ~port.i.valid & port.idle & ~self.write.enable),
        ]
        return m

    def _request(self, m: Module, runs: Any, port: LinePort) -> None:
        """A run is one beat, or two if it has bytes in both of its lines."""
        run = Signal(RUN)
        low = Signal()
        high = Signal()
        beats = port.i
        beat = beats.payload
        both = low & high
        from_base = Mux(run.result.broadcast, below(1 << run.result.size, WORD_BYTES), run.low | run.high)
        in_both_lines = from_base << run.base.offset
        m.d.comb += [
            port.touched.eq(Mux(low, in_both_lines[:VECTOR_BYTES], in_both_lines[VECTOR_BYTES:])),
            beat.tag.eq(Cat(Mux(low, run.low, run.high), run.base.offset, run.result, run.last & ~both)),
            beat.line.eq(Mux(low, run.base.line, run.base.line + 1)),
            beat.origin.eq(run.origin),
            beat.access.eq(low | high),
            runs.ready.eq(~beats.valid | beats.ready & ~both),
        ]
        with m.If(beats.ready):
            m.d.sync += low.eq(0)
        with m.If(runs.ready):
            m.d.sync += beats.valid.eq(runs.valid)
            with m.If(runs.valid):
                m.d.sync += [
                    run.eq(runs.payload),
                    low.eq(runs.payload.low.any()),
                    high.eq(runs.payload.high.any()),
                ]

    def _assemble(self, m: Module, beats: Any) -> tuple[Signal, Any]:
        """The elements as they are in memory, side by side, in the cycle of the write."""
        piece, line = beats.payload.tag, self.memory.response.payload.data
        packed = Signal(VECTOR_BITS, reset_less=True)
        result = Signal(RESULT)
        partial = Signal()
        rotated = Signal(VECTOR_BITS)
        m.d.comb += rotated.eq(line.replicate(2) >> 8 * piece.offset)
        arrived = rotated
        if self._full:
            spread = repeat_first(rotated[:WORD_BITS], piece.result.size).replicate(VECTOR_BITS // WORD_BITS)
            arrived = Mux(piece.result.broadcast, spread, rotated)
        m.d.sync += self.write.enable.eq(beats.valid & piece.last)
        with m.If(beats.valid):
            # No two pieces of a load share a byte.
            m.d.sync += [
                packed.eq(Mux(partial, packed, 0) | arrived & Cat(bit.replicate(8) for bit in piece.bytes)),
                partial.eq(~piece.last),
                result.eq(piece.result),
                self.write.address.eq(Cat(piece.result.vd, beats.payload.origin.thread)),
            ]
        return packed, result

    def _convert(self, m: Module, packed: Value, result: Any) -> Value:
        decoders = [Decoder() for _ in range(LANES)]
        for lane, decoder in enumerate(decoders):
            m.submodules[f"decoder_{lane}"] = shared(decoder)
            byte, half, word = (packed.word_select(lane, bits) for bits in (8, 16, 32))
            m.d.comb += [
                decoder.format.eq(result.entry.type),
                decoder.bias.eq(result.entry.bias),
                decoder.code.eq(Mux(result.size[1], word, Mux(result.size[0], half, byte))),
            ]
        with m.If(result.converts):
            m.d.comb += self.flags.eq(reduce(or_, (decoder.flags.as_value() for decoder in decoders)))
        return Cat(decoder.value for decoder in decoders)
