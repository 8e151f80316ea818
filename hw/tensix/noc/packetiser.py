"""The DMA read engine: turns a range of L1 into flits, one for each line of its destination."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...config import LINE_BYTES
from ...noc.link.flit import RECTANGLE
from ..noc_ports import CHUNK_BYTES
from ..torus.packet import FLIT, HEADER, L1_ADDRESS_BITS
from .l1 import OFFSET_BITS, L1Access, access_signature, line_address

CHUNKS = LINE_BYTES // CHUNK_BYTES
CHUNK_BITS = 8 * CHUNK_BYTES
CHUNK_OFFSET_BITS = exact_log2(CHUNK_BYTES)
SLOTS = 4
"""Covers the cycles from a request to L1 until its flit has left, so that a flit goes every cycle."""

OPERANDS = data.StructLayout({"value": 32, "compare": 32})
"""The data of an atomic's flit."""
DESCRIPTOR = data.StructLayout(
    {
        "header": HEADER,
        "dest": RECTANGLE,
        "skip_source": 1,
        "immediate": 1,  # Read nothing: send one flit, with these addresses and length, and `operands`.
        "operands": OPERANDS,
    }
)
"""A transfer to send. Its header has the addresses and the length of the whole transfer."""

READ_CONTEXT = data.StructLayout(
    {
        "shift": range(CHUNKS),  # How many chunks the data moves up, from its source's line to its flit.
        "priming": 1,  # This line only loads the funnel shifter, and makes no flit.
    }
)
READ_ACCESS = access_signature(width=LINE_BYTES, fields=("address",), context=READ_CONTEXT)


def _chunk_in_line(address: Value) -> Value:
    return address[:OFFSET_BITS] >> CHUNK_OFFSET_BITS


class Packetiser(wiring.Component):
    """Sends each descriptor's flits in order, one a cycle, with no gap between descriptors.

    It copies from a header's `local` to its `address`, or the other way if it `serves_reads`. The two are
    taken to be congruent modulo a chunk. If the source starts later in its line, a transfer takes a cycle
    more. It reads a line only when it has a slot for the flit, so a stall on `o` never holds up L1.
    """

    i: stream.Interface
    """Of `DESCRIPTOR`."""
    o: stream.Interface
    """Of `FLIT`, with the data in its destination's byte lanes."""
    l1: L1Access
    """A `READ_ACCESS`."""
    idle: Signal
    """Every descriptor's last flit has left."""

    def __init__(self, *, serves_reads: bool) -> None:
        self._source_field = "address" if serves_reads else "local"
        self._target_field = "local" if serves_reads else "address"
        super().__init__(
            {
                "i": In(stream.Signature(DESCRIPTOR)),
                "o": Out(stream.Signature(FLIT)),
                "l1": Out(READ_ACCESS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A flit's header is queued when its line is asked for, and is joined here by the data.
        m.submodules.headers = headers = SyncFIFO(width=DESCRIPTOR.size, depth=SLOTS)
        m.submodules.lines = lines = SyncFIFO(width=8 * LINE_BYTES, depth=SLOTS)
        active = self._generate_addresses(m, headers)
        self._realign(m, lines)

        oldest = DESCRIPTOR(headers.r_data)
        flit = self.o.payload
        m.d.comb += [
            self.o.valid.eq(headers.r_rdy & (oldest.immediate | lines.r_rdy)),
            flit.data.eq(Mux(oldest.immediate, oldest.operands, lines.r_data)),
            flit.header.eq(oldest.header),
            flit.dest.eq(oldest.dest),
            flit.skip_source.eq(oldest.skip_source),
            headers.r_en.eq(self.o.valid & self.o.ready),
            lines.r_en.eq(headers.r_en & ~oldest.immediate),
            self.idle.eq(~active & ~headers.r_rdy),
        ]
        return m

    def _generate_addresses(self, m: Module, headers: SyncFIFO) -> Signal:
        """Steps along the destination's lines, and for each reads a line of L1 and queues a header.

        Returns whether a descriptor is in progress.
        """
        active = Signal()
        priming = Signal()
        shift = Signal(range(CHUNKS))
        current = Signal(DESCRIPTOR, reset_less=True)
        source = Signal(L1_ADDRESS_BITS, reset_less=True)
        target = current.header[self._target_field]
        remaining = current.header.length

        to_line_end = Signal(range(LINE_BYTES + 1))
        last = Signal()
        step = Signal()
        request = self.l1.request
        piece = DESCRIPTOR(headers.w_data)
        m.d.comb += [
            to_line_end.eq(LINE_BYTES - target[:OFFSET_BITS]),
            last.eq(current.immediate | ~priming & (remaining <= to_line_end)),
            request.valid.eq(active & headers.w_rdy & ~current.immediate),
            request.payload.address.eq(line_address(source)),
            request.payload.context.shift.eq(shift),
            request.payload.context.priming.eq(priming),
            step.eq(active & headers.w_rdy & (current.immediate | request.ready)),
            headers.w_en.eq(step & ~priming),
            piece.eq(current),
            piece.header.last.eq(last),
            piece.header.length.eq(Mux(last, remaining, to_line_end)),
            self.i.ready.eq(~active | step & last),
        ]
        with m.If(step):
            m.d.sync += [source.eq(source + LINE_BYTES), priming.eq(0), active.eq(~last)]
            with m.If(~priming):
                m.d.sync += [
                    target.eq(line_address(target) + LINE_BYTES),
                    remaining.eq(remaining - to_line_end),
                ]

        descriptor = self.i.payload
        source_chunk = _chunk_in_line(descriptor.header[self._source_field])
        target_chunk = _chunk_in_line(descriptor.header[self._target_field])
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [
                active.eq(1),
                current.eq(descriptor),
                source.eq(descriptor.header[self._source_field]),
                shift.eq(target_chunk - source_chunk),
                # If the data moves down its line, even the first flit is made of two source lines.
                priming.eq(~descriptor.immediate & (source_chunk > target_chunk)),
            ]
        return active

    def _realign(self, m: Module, lines: SyncFIFO) -> None:
        """A funnel shifter: each flit is the end of the previous line, and then the start of this one.

        It moves whole chunks, so it is a four-way multiplexer rather than a byte shifter.
        """
        done = self.l1.done
        line = done.payload.data
        context = done.payload.context
        previous = Signal(len(line) - CHUNK_BITS, reset_less=True)  # No shift reaches its first chunk.
        with m.If(done.valid):
            m.d.sync += previous.eq(line[CHUNK_BITS:])
        window = Cat(previous, line)
        with m.Switch(context.shift):
            for shift in range(CHUNKS):
                with m.Case(shift):
                    m.d.comb += lines.w_data.eq(window[len(previous) - shift * CHUNK_BITS :])
        m.d.comb += lines.w_en.eq(done.valid & ~context.priming)
