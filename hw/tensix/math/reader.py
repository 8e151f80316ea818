"""Streams whole tiles out of Dst."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.queue import BypassQueue
from ..tiles import BEATS, TILE_BEATS
from .dst import DST_READ, DST_TILE


class TileReader(wiring.Component):
    """Sends each tile on `i` to `o`, at up to a beat a cycle, and takes it with the read of its last beat.

    `beat` is the next to be read, and `i.valid` may fall to hold it back. `empty` says that `o` has taken all
    that was read.
    """

    i: stream.Interface
    beat: Signal
    dst: Any
    o: stream.Interface
    empty: Signal
    idle: Signal

    def __init__(self) -> None:
        ports = {"i": In(stream.Signature(DST_TILE)), "dst": Out(DST_READ), "o": Out(BEATS)}
        super().__init__({**ports, "beat": Out(range(TILE_BEATS)), "empty": Out(1), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = BypassQueue(self.o.payload.shape(), depth=2)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        reads = self.dst.valid & self.dst.ready
        is_settled = queue.i.ready | ~queue.room
        m.d.comb += [
            self.dst.valid.eq(self.i.valid & queue.room),
            self.dst.at.tile.eq(self.i.payload),
            self.dst.at.beat.eq(self.beat),
            self.i.ready.eq(reads & (self.beat == TILE_BEATS - 1)),
            queue.i.payload.data.eq(self.dst.data),
            self.empty.eq(~self.o.valid),
            self.idle.eq(~self.dst.valid & ~queue.i.valid & is_settled),
        ]
        m.d.sync += [queue.i.valid.eq(reads), self.beat.eq(self.beat + reads)]
        return m
