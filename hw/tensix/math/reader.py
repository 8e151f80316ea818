"""Streams whole tiles out of Dst."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.pipeline_register import PipelineRegister
from ...common.queue import BypassQueue
from ..tiles import BEATS, TILE_BEATS
from .dst import DST_TILE, DstReadInterface, dst_read

BEAT_ROWS = 2


class TileReader(wiring.Component):
    """Reads each tile that `i` names, at up to a beat a cycle. A beat is offered two cycles after its read.

    Dst's data lasts only one cycle, so a read starts only when a two-beat queue has room to catch it.
    """

    i: stream.Interface
    """Of `DST_TILE`, taken with the read of its last beat."""
    dst: DstReadInterface
    """The port that it reads."""
    o: stream.Interface
    """`BEATS`."""
    empty: Signal
    """`o` has taken all that was read."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(DST_TILE)),
                "dst": Out(dst_read(BEAT_ROWS)),
                "o": Out(BEATS),
                "empty": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = BypassQueue(self.o.payload.shape(), depth=2)
        m.submodules.output = output = PipelineRegister(self.o.payload.shape())
        wiring.connect(m, queue.o, output.i)
        wiring.connect(m, output.o, wiring.flipped(self.o))
        beat = Signal(range(TILE_BEATS))
        reads = self.dst.valid
        # Otherwise a beat is about to move up from the queue's first slot to its second.
        queue_settled = queue.i.ready | ~queue.room
        m.d.comb += [
            self.dst.valid.eq(self.i.valid & queue.room),
            self.dst.row.eq(Cat(0, beat, self.i.payload)),
            self.i.ready.eq(reads & (beat == TILE_BEATS - 1)),
            queue.i.payload.data.eq(self.dst.data),
            self.empty.eq(~queue.o.valid & ~self.o.valid),
            self.idle.eq(~self.dst.valid & ~queue.i.valid & queue_settled & (self.o.valid | ~queue.o.valid)),
        ]
        m.d.sync += [queue.i.valid.eq(reads), beat.eq(beat + reads)]
        return m
