"""A load unit of the vector pipeline."""

from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.sram.protocol import WORD_BITS, WORD_BYTES, Op, SramInterface, port_signature
from ...numeric.decoder import Decoder
from ..guard import GUARD
from ..isa import LANES, VECTOR_BYTES
from ..scalar.ports import STOP, THREAD_BITS, pulse
from .decode import OFFSET_BITS
from .elements import broadcast_first, rotate_bytes_down, thermometer
from .line_port import LinePort
from .load_walker import SEGMENT, WRITEBACK_CONTROL, LoadWalker
from .ports import ACCESSED, VECTOR_BITS, VECTOR_FLAGS
from .register_ports import WRITE, DeferredRead, Write, deferred_read
from .scheduler import ISSUE, IssueInterface
from .simd.elements import bits_of_bytes, elements

_REQUEST_CONTEXT = data.StructLayout(
    {
        "bytes": VECTOR_BYTES,  # The bytes of the result that this line gives,
        "offset": OFFSET_BITS,  # once it is rotated down by this many.
        "writeback": WRITEBACK_CONTROL,
        "last": 1,  # It completes its load.
    }
)
"""What is kept of a line's request, to deal with its response."""


_QUARTERS = 4


def _any_in_each_quarter(mask: Value) -> Value:
    return Cat(quarter.any() for quarter in elements(mask, len(mask) // _QUARTERS))


class LoadUnit(wiring.Component):
    """Reads a line a cycle, and merges the lines into a register's value.

    Its stages are address generation, request, merge, and conversion with writeback. The register is written
    in the cycle after the last line's response, at best. Unless the unit is `full`, it does only `vload`.
    """

    issue: IssueInterface
    """It is free once the load before is at its last segment, and that moves on."""
    offsets: DeferredRead
    """Only if `full`: a gather's offsets."""
    memory: SramInterface
    """The 64-byte port."""
    write: Write
    """The result. While it waits, so do the responses behind it."""
    flags: data.View
    """The `VECTOR_FLAGS` that a conversion raises, with `write`."""
    fault: data.View
    """The `STOP` of the line whose response is offered in this cycle. Its cause is `NONE` if all is well."""
    response_thread: Signal
    """That line's thread."""
    guard: data.View
    """The `GUARD` bounds."""
    accessed: stream.Interface
    """Of `ACCESSED`."""
    idle: Signal
    """No stage holds a load."""

    def __init__(self, *, full: bool) -> None:
        self._full = full
        super().__init__(
            {
                "issue": In(ISSUE),
                **({"offsets": Out(deferred_read(1))} if full else {}),
                "memory": Out(port_signature(VECTOR_BYTES)),
                "write": Out(WRITE),
                "flags": Out(VECTOR_FLAGS),
                "fault": Out(STOP),
                "response_thread": Out(THREAD_BITS),
                "guard": In(GUARD),
                "accessed": Out(pulse(ACCESSED)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = LoadWalker(full=self._full)
        m.submodules.port = port = LinePort(Op.READ, tag=_REQUEST_CONTEXT)
        wiring.connect(m, wiring.flipped(self.issue), walker.issue)
        wiring.connect(m, port.memory, wiring.flipped(self.memory))
        wiring.connect(m, port.accessed, wiring.flipped(self.accessed))
        if self._full:
            wiring.connect(m, walker.offsets, wiring.flipped(self.offsets))

        # The elements as they are in memory, side by side. They are complete in the cycle of the write.
        packed = Signal(VECTOR_BITS, reset_less=True)
        writeback = Signal(WRITEBACK_CONTROL, reset_less=True)
        self._request(m, walker.o, port)
        self._merge(m, port.o, packed, writeback)
        value = Mux(writeback.converts, self._convert(m, packed, writeback), packed) if self._full else packed
        m.d.comb += [
            self.write.data.eq(value),
            port.guard.eq(self.guard),
            self.fault.eq(port.fault),
            self.response_thread.eq(port.o.payload.origin.thread),
            self.idle.eq(~walker.busy & ~port.i.valid & port.idle & ~self.write.enable),
        ]
        return m

    def _request(self, m: Module, segments: stream.Interface, port: LinePort) -> None:
        """A segment is one beat, or two if it has bytes in both of its lines."""
        segment = Signal(SEGMENT, reset_less=True)
        high_line = Signal.like(segment.base.line, reset_less=True)
        # Whether each of its lines has yet to be requested. The low one goes first. The masks come late, so
        # the registers hold the OR of each quarter.
        low_quarters = Signal(_QUARTERS, reset_less=True)
        high_quarters = Signal(_QUARTERS, reset_less=True)
        low = Signal()
        high = Signal()
        m.d.comb += [low.eq(low_quarters.any()), high.eq(high_quarters.any())]
        both = low & high
        beats = port.i
        beat = beats.payload

        # A broadcast fills the register, but reads only one element.
        one_element = thermometer(1 << segment.writeback.size, WORD_BYTES)
        bytes_read = Mux(segment.writeback.broadcast, one_element, segment.low | segment.high)
        in_lines = bytes_read << segment.base.offset
        result_bytes = Mux(low, segment.low, segment.high)
        m.d.comb += [
            port.accessed_bytes.eq(Mux(low, in_lines[:VECTOR_BYTES], in_lines[VECTOR_BYTES:])),
            beat.tag.eq(Cat(result_bytes, segment.base.offset, segment.writeback, segment.last & ~both)),
            beat.line.eq(Mux(low, segment.base.line, high_line)),
            beat.origin.eq(segment.origin),
            # A segment that is wholly masked still sends a beat, to keep its place in the order.
            beat.access.eq(low | high),
            segments.ready.eq(~beats.valid | (beats.ready & ~both)),
        ]
        with m.If(beats.ready):
            m.d.sync += low_quarters.eq(0)
        with m.If(segments.ready):
            m.d.sync += beats.valid.eq(segments.valid)
            with m.If(segments.valid):
                m.d.sync += [
                    segment.eq(segments.payload),
                    high_line.eq(segments.payload.base.line + 1),
                    low_quarters.eq(_any_in_each_quarter(segments.payload.low)),
                    high_quarters.eq(_any_in_each_quarter(segments.payload.high)),
                ]

    def _merge(self, m: Module, beats: stream.Interface, packed: Signal, writeback: data.View) -> None:
        """Aligns each line with a byte rotator, and merges its bytes into `packed`."""
        context = beats.payload.tag
        line = self.memory.response.payload.data
        rotated = rotate_bytes_down(m, line, context.offset)
        aligned = rotated
        if self._full:
            word = broadcast_first(rotated[:WORD_BITS], context.writeback.size)
            aligned = Mux(context.writeback.broadcast, word.replicate(VECTOR_BITS // WORD_BITS), rotated)

        partial = Signal()  # `packed` holds the earlier lines of this load.
        bit_enables = bits_of_bytes(context.bytes)
        m.d.comb += beats.ready.eq(~self.write.enable | self.write.ready)
        with m.If(beats.ready):
            m.d.sync += self.write.enable.eq(beats.valid & context.last)
        with m.If(beats.valid & beats.ready):
            m.d.sync += [
                # No two lines of a load give the same byte, so an OR merges them.
                packed.eq(Mux(partial, packed, 0) | (aligned & bit_enables)),
                partial.eq(~context.last),
                writeback.eq(context.writeback),
                self.write.address.eq(Cat(context.writeback.vd, beats.payload.origin.thread)),
            ]

    def _convert(self, m: Module, packed: Value, writeback: data.View) -> Value:
        """Widens the first 16 elements from their format to FP32, and drives `flags`."""
        decoders = [Decoder() for _ in range(LANES)]
        for lane, decoder in enumerate(decoders):
            m.submodules[f"decoder_{lane}"] = shared(decoder)
            byte = packed.word_select(lane, 8)
            half = packed.word_select(lane, 16)
            word = packed.word_select(lane, 32)
            m.d.comb += [
                decoder.format.eq(writeback.format.type),
                decoder.bias.eq(writeback.format.bias),
                decoder.code.eq(Mux(writeback.size[1], word, Mux(writeback.size[0], half, byte))),
            ]
        with m.If(writeback.converts):
            m.d.comb += self.flags.eq(reduce(or_, (decoder.flags.as_value() for decoder in decoders)))
        return Cat(decoder.value for decoder in decoders)
