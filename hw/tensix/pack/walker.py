"""Chooses which bytes of L1 the packer writes with each beat."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import WORD_BYTES
from ...config import LINE_BYTES
from ..tile_layout import LINE_NUMBER_BITS, ROW_INDEX, RowLocator, Size
from ..tiles import FACE, PACK_COMMAND

CHUNKS = LINE_BYTES // WORD_BYTES
"""The least that is written is a beat of `Bfp2_b`: an eighth of a line."""

PLACE = data.StructLayout({"line": LINE_NUMBER_BITS, "chunks": CHUNKS})
STEP = data.StructLayout(
    {"place": PLACE, "size": Size, "block": 1, "exponents": 1, "alone": 1, "second": 1, "twice": 1, "relu": 1}
)
"""One write: a beat, its first or `second` row `alone`, or the `exponents` that end a block float."""


class Walker(wiring.Component):
    """Turns a command into steps, and takes it with the last."""

    i: Any
    o: Any

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(PACK_COMMAND)), "o": Out(stream.Signature(STEP))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.locator = locator = RowLocator()
        options, step = self.i.payload.options, self.o.payload
        at = Signal(ROW_INDEX)
        following = Signal(ROW_INDEX.size + 1)
        rows_done = Signal()
        words = Signal(range(FACE + 1))
        covered = Cat(((2 * chunk) ^ locator.position) < words for chunk in range(CHUNKS))
        m.d.comb += [
            locator.address.eq(self.i.payload.address),
            locator.format.eq(options.format),
            locator.stride.eq(options.stride),
            locator.index.eq(at),
            locator.exponents.eq(rows_done),
            words.eq(Mux(rows_done, FACE, Mux(locator.alone, FACE, 2 * FACE) >> locator.size.as_value())),
            step.place.line.eq(locator.line),
            step.place.chunks.eq(covered),
            step.size.eq(locator.size),
            step.block.eq(locator.block),
            step.exponents.eq(rows_done),
            step.alone.eq(locator.alone),
            step.second.eq(at.row[0]),
            step.twice.eq((locator.size == Size.BITS_8) & ~options.precise),
            step.relu.eq(options.relu),
            following.eq(at.as_value() + Mux(locator.alone, 1, 2)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready & Mux(locator.block, rows_done, following[-1])),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += rows_done.eq(locator.block & following[-1])
            with m.If(~rows_done):
                m.d.sync += at.eq(following)
        return m
