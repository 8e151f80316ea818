"""Reads lines of L1 ahead of their use, for an unpacker and for the packer's accumulator."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from ..common.queue import BypassQueue
from ..common.sram.protocol import Fault, Op, SramInterface, port_signature
from ..config import LINE_BYTES
from .tile_layout import LINE_BITS, LINE_NUMBER_BITS, OFFSET_BITS

LINES_AHEAD = 8
"""Keeps the full rate while L1 takes up to five cycles to respond."""


class LineReader(wiring.Component):
    """A line is offered two cycles after its number is taken, plus the time that L1 takes to respond.

    The user asks for at most `LINES_AHEAD` lines that it has not taken. So every response has room at once,
    and a stalled user leaves none standing in L1's port.
    """

    i: stream.Interface
    """The numbers of the lines to read. `ready` comes from a register."""
    l1: SramInterface
    """A 64-byte port of L1, whose requests come from registers."""
    o: stream.Interface
    """The lines, in order."""
    refused: Signal
    """High for a cycle after L1 refuses a read. That line counts as zeros."""
    idle: Signal
    """Every line that was asked for has come."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(LINE_NUMBER_BITS)),
                "l1": Out(port_signature(LINE_BYTES)),
                "o": Out(stream.Signature(LINE_BITS)),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.skid_buffer = skid_buffer = BypassQueue(LINE_NUMBER_BITS, depth=1)
        m.submodules.lines = lines = SyncFIFO(width=LINE_BITS, depth=LINES_AHEAD)
        wiring.connect(m, wiring.flipped(self.i), skid_buffer.i)
        m.d.comb += [
            self.o.valid.eq(lines.r_rdy),
            self.o.payload.eq(lines.r_data),
            lines.r_en.eq(self.o.ready),
        ]

        request = self.l1.request
        line_number = Signal(LINE_NUMBER_BITS, reset_less=True)
        m.d.comb += [
            skid_buffer.o.ready.eq(~request.valid | request.ready),
            request.payload.op.eq(Op.READ),
            request.payload.address.eq(line_number << OFFSET_BITS),
        ]
        with m.If(skid_buffer.o.ready):
            m.d.sync += request.valid.eq(skid_buffer.o.valid)
            with m.If(skid_buffer.o.valid):
                m.d.sync += line_number.eq(skid_buffer.o.payload)

        response = self.l1.response
        faulty = response.payload.fault != Fault.NONE
        outstanding = Signal(range(LINES_AHEAD + 1))
        asked = Signal()  # It is counted a cycle late, as `i.valid` may be the end of a long path.
        m.d.comb += [
            response.ready.eq(1),
            lines.w_en.eq(response.valid),
            lines.w_data.eq(Mux(faulty, 0, response.payload.data)),
            self.idle.eq(~asked & (outstanding == 0) & ~self.refused),
        ]
        m.d.sync += [
            asked.eq(self.i.valid & self.i.ready),
            outstanding.eq(outstanding + asked - response.valid),
            self.refused.eq(response.valid & faulty),
        ]
        return m
