"""The packer: beats of 32-bit words to tiles in L1, in any format."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import SramInterface, port_signature
from ...common.stream_fifo import StreamFifo
from ...config import LINE_BYTES, TensixPackConfig
from ..tile_commands import queue_commands
from ..tile_reader import LINES_AHEAD, LineReader
from ..tiles import BEATS, PACK_COMMAND
from .accumulator import ACCUMULATOR_STEPS, Accumulator
from .encoder import ENCODER_STEPS, Encoder
from .walker import STEP, Walker
from .writer import WRITER_STEPS, WRITES_AHEAD, LineWriter

STEPS_AHEAD = min(LINES_AHEAD, WRITES_AHEAD - ACCUMULATOR_STEPS - WRITER_STEPS) - ENCODER_STEPS
"""The steps that may wait for their beats. With so few, neither reader nor writer can overflow."""


class Packer(wiring.Component):
    """Rounds the beats of a tile to its format, and writes or adds them to L1, at up to a line a cycle.

    The walker runs ahead of the beats, so a line that is to be added to is there when it is needed. Neither
    `ready` depends combinationally on L1's. docs/blocks/tensix_pack.md has the latencies and the arithmetic.
    """

    command: stream.Interface
    """Of `PACK_COMMAND`: one for each tile."""
    i: stream.Interface
    """`BEATS`: 32 for each command, in order."""
    l1: SramInterface
    """A 64-byte port of L1 for writes. Its requests come from registers. Responses are taken at once."""
    l1_read: SramInterface
    """Another, for the lines that are added to."""
    writing: Signal
    """Some command that was taken has a beat to come, or a write that has not committed."""
    refused: Signal
    """High for a cycle after L1 refuses a read or a write."""
    idle: Signal
    """No state will change until a command or a beat comes."""

    def __init__(self, config: TensixPackConfig) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(PACK_COMMAND)),
                "i": In(BEATS),
                "l1": Out(port_signature(LINE_BYTES)),
                "l1_read": Out(port_signature(LINE_BYTES)),
                "writing": Out(1),
                "refused": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.walker = walker = Walker()
        m.submodules.steps = steps = StreamFifo(STEP, depth=STEPS_AHEAD)
        m.submodules.reader = reader = LineReader()
        m.submodules.encoder = encoder = Encoder()
        m.submodules.accumulator = accumulator = Accumulator()
        m.submodules.writer = writer = LineWriter()
        queue_commands(m, self.command, walker.i, waiting=self._config.queue)
        wiring.connect(m, reader.l1, wiring.flipped(self.l1_read))
        wiring.connect(m, encoder.o, accumulator.i)
        wiring.connect(m, reader.o, accumulator.old)
        wiring.connect(m, accumulator.o, writer.i)
        wiring.connect(m, writer.l1, wiring.flipped(self.l1))

        # A step starts by announcing its write. If it adds, it also reads its line, once there is no hazard.
        task = walker.o.payload
        starts = Signal()
        m.d.comb += [
            writer.line.eq(task.destination.address.line),
            walker.o.ready.eq(steps.i.ready & (~task.step.accumulate | (reader.i.ready & ~writer.hazard))),
            starts.eq(walker.o.valid & walker.o.ready),
            steps.i.valid.eq(starts),
            steps.i.payload.eq(task.step),
            reader.i.valid.eq(starts & task.step.accumulate),
            reader.i.payload.eq(task.destination.address.line),
            writer.announce.valid.eq(starts & ~task.step.skip),
            writer.announce.payload.eq(task.destination),
            writer.ends_tile.eq(starts & task.last),
        ]

        # Each step is joined with its beat. A beat that is two writes stays on `i` until the second.
        step = steps.o.payload
        has_data = steps.o.valid & (self.i.valid | step.exponents)
        m.d.comb += [
            encoder.i.payload.eq(step),
            encoder.beat.eq(self.i.payload.data),
            encoder.i.valid.eq(has_data & ~step.skip),
            steps.o.ready.eq(has_data & encoder.i.ready),
            self.i.ready.eq(steps.o.valid & encoder.i.ready & step.ends_beat),
        ]

        walks = starts | (walker.i.valid & ~walker.o.valid)
        parts_idle = reader.idle & encoder.idle & accumulator.idle & writer.idle
        m.d.comb += [
            self.writing.eq(walker.i.valid | walker.o.valid | steps.o.valid | writer.pending),
            self.refused.eq(reader.refused | writer.refused),
            self.idle.eq(~walks & ~has_data & parts_idle),
        ]
        return m
