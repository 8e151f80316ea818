"""Chooses which lines of L1 the unpacker reads, and in what order."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..tile_layout import LINE_NUMBER_BITS, POSITION_BITS, ROW_INDEX, RowLocator, Size
from ..tiles import UNPACK_COMMAND, Broadcast, Part

STEP = data.StructLayout(
    {
        "fetch": 1,
        "exponents": 1,
        "index": ROW_INDEX.size,
        "position": POSITION_BITS,
        "size": Size,
        "part": Part,
        "first_column": 1,
        "same_rows": 1,
        "rows": 2,
        "transpose": 1,
    }
)
"""A cycle's work. It takes a new line if it must `fetch`, and otherwise uses the last again.

That line is either the `exponents`, or holds the tile's row `index`, from which the step makes those `rows`
of a beat whose bits are set. The beat's second row comes from the next row, unless they are the `same_rows`.
"""


class Walker(wiring.Component):
    """Turns a command into steps, and takes it with the last. `line` is the one that the step would fetch.

    Faces are visited in the order in which they leave, so a transposed tile's second is its bottom left.
    """

    i: Any
    o: Any
    line: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(UNPACK_COMMAND)),
                "o": Out(stream.Signature(STEP)),
                "line": Out(LINE_NUMBER_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.locator = locator = RowLocator()
        options, step, source = self.i.payload.options, self.o.payload, locator.index
        at = Signal(ROW_INDEX)
        following = Signal(ROW_INDEX.size + 1)
        has_exponents = Signal()
        first_row = options.broadcast.as_value().matches(Broadcast.ROW, Broadcast.SCALAR)
        first_column = options.broadcast.as_value().matches(Broadcast.COLUMN, Broadcast.SCALAR)
        m.d.comb += [
            locator.address.eq(self.i.payload.address),
            locator.format.eq(options.format),
            locator.stride.eq(options.stride),
            locator.exponents.eq(locator.block & ~has_exponents),
            source.row.eq(Mux(first_row, 0, at.row)),
            source.right.eq(Mux(options.transpose, at.lower, at.right) & ~first_column),
            source.lower.eq(Mux(options.transpose, at.right, at.lower) & ~first_row),
            self.line.eq(locator.line),
            step.fetch.eq((at.row == 0) | ~first_row & (locator.alone | (locator.position == 0))),
            step.exponents.eq(locator.exponents),
            step.index.eq(source),
            step.position.eq(locator.position),
            step.size.eq(locator.size),
            step.part.eq(options.part),
            step.first_column.eq(first_column),
            step.same_rows.eq(first_row | locator.alone),
            step.rows.eq(Mux(locator.exponents, 0, Cat(~at.row[0], at.row[0] | ~locator.alone))),
            step.transpose.eq(options.transpose),
            following.eq(at.as_value() + Mux(locator.alone, 1, 2)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready & following[-1]),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += has_exponents.eq(~following[-1])
            with m.If(~locator.exponents):
                m.d.sync += at.eq(following)
        return m
