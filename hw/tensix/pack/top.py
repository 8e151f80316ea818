"""The packer: beats of 32-bit words to tiles in L1, in any format."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ...common.sram.protocol import WORD_BYTES, Fault, Op, SramInterface, port_signature
from ...config import LINE_BYTES, TensixPackConfig
from ..tile_commands import queue_commands
from ..tile_layout import OFFSET_BITS
from ..tiles import BEATS, PACK_COMMAND
from .encoder import WRITE, Encoder
from .walker import Walker

MAX_OUTSTANDING = 7
"""Writes without a response. Keeps the full rate while L1 takes up to five cycles to respond."""


class Packer(wiring.Component):
    """Rounds the beats of a tile to its format, and writes them to L1, at up to a line a cycle.

    A beat's write is offered to L1 three cycles after the beat is taken. A skid buffer stands before L1,
    so neither `ready` depends combinationally on L1's. docs/blocks/tensix_pack.md has the rounding rules.
    """

    command: stream.Interface
    """Of `PACK_COMMAND`: one for each tile."""
    i: stream.Interface
    """`BEATS`: 32 for each command, in order."""
    l1: SramInterface
    """A 64-byte port of L1, whose requests come from registers."""
    writing: Signal
    """Some command that was taken has a write that has not committed."""
    refused: Signal
    """High for a cycle after L1 refuses a write."""
    idle: Signal
    """No state will change until a command or a beat comes."""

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
        m.submodules.walker = walker = Walker()
        m.submodules.encoder = encoder = Encoder()
        m.submodules.skid_buffer = skid_buffer = BypassQueue(WRITE, depth=1)
        commands = queue_commands(m, self.command, walker.i, waiting=self._config.queue)
        wiring.connect(m, encoder.o, skid_buffer.i)

        # Each step is joined with its beat. A beat that is two writes stays on `i` until the second.
        step = walker.o.payload
        ends_beat = step.second_row | ~step.single_row
        m.d.comb += [
            encoder.i.payload.eq(step),
            encoder.beat.eq(self.i.payload.data),
            encoder.i.valid.eq(walker.o.valid & (self.i.valid | step.exponents)),
            walker.o.ready.eq(encoder.i.valid & encoder.i.ready),
            self.i.ready.eq(walker.o.valid & encoder.i.ready & ~step.exponents & ends_beat),
        ]

        outstanding = self._write(m, skid_buffer.o)
        encoding = ~encoder.idle | skid_buffer.o.valid
        m.d.comb += [
            self.writing.eq(commands.r_rdy | encoding | self.l1.request.valid),
            self.idle.eq(~encoder.i.valid & ~encoding & (outstanding == 0) & ~self.refused),
        ]
        return m

    def _write(self, m: Module, writes: stream.Interface) -> Signal:
        """Holds each `WRITE` until L1 takes it. Returns the number that L1 has yet to answer."""
        request = self.l1.request
        response = self.l1.response
        write = Signal(WRITE, reset_less=True)
        outstanding = Signal(range(MAX_OUTSTANDING + 1))
        m.d.comb += [
            writes.ready.eq((~request.valid | request.ready) & (outstanding != MAX_OUTSTANDING)),
            request.payload.op.eq(Op.WRITE),
            request.payload.address.eq(write.destination.line << OFFSET_BITS),
            request.payload.mask.eq(Cat(chunk.replicate(WORD_BYTES) for chunk in write.destination.chunks)),
            request.payload.data.eq(write.data),
            response.ready.eq(1),
        ]
        m.d.sync += [
            self.refused.eq(response.valid & (response.payload.fault != Fault.NONE)),
            outstanding.eq(outstanding - response.valid),
        ]
        with m.If(writes.valid & writes.ready):
            m.d.sync += [
                request.valid.eq(1),
                write.eq(writes.payload),
                # A response in the same cycle cancels the increment.
                outstanding.eq(outstanding + ~response.valid),
            ]
        with m.Elif(request.ready):
            m.d.sync += request.valid.eq(0)
        return outstanding
