"""The unpacker's address generator, which chooses the lines of L1 to read, and their order."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..tile_layout import LINE_NUMBER_BITS, POSITION_BITS, ROW_INDEX, RowLocator, Size
from ..tiles import UNPACK_COMMAND, Broadcast, Part

STEP = data.StructLayout(
    {
        "fetch": 1,  # Reads a new line. Otherwise the last one is used again.
        "exponents": 1,  # The line is a block float's exponents, and the step makes no row.
        "index": ROW_INDEX.size,  # The row of the tile in L1 that is decoded.
        "position": POSITION_BITS,  # Where that row starts in the line.
        "size": Size,  # The width of the format's elements.
        "part": Part,  # Which part of each value the command asks for.
        "broadcast_column": 1,  # Each row is filled with its first element.
        "same_rows": 1,  # A beat is two rows of a face. Its second is also row `index`, and not the next.
        "row_mask": 2,  # Which of the beat's two rows the step makes.
        "transpose": 1,
    }
)
"""The control for one cycle of the unpacker's pipeline."""


class Walker(wiring.Component):
    """Walks over a tile's rows, a step a cycle, starting in the cycle in which a command is offered.

    Its choice of lines gives strides, row broadcasts and the order of the faces. Faces are visited in the
    order in which they leave, so a transposed tile's second is its bottom left.
    """

    i: stream.Interface
    """Of `UNPACK_COMMAND`. A command is taken with its last step."""
    o: stream.Interface
    """Of `STEP`."""
    line: Signal
    """The number of the line that the step on `o` would fetch."""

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
        options = self.i.payload.options
        step = self.o.payload
        broadcast_row = options.broadcast.as_value().matches(Broadcast.ROW, Broadcast.SCALAR)
        broadcast_column = options.broadcast.as_value().matches(Broadcast.COLUMN, Broadcast.SCALAR)
        swaps_faces = options.transpose ^ options.exchange
        only_upper_faces = broadcast_row & ~(options.by_face & ~broadcast_column)

        # `index` counts the rows that are made, and `source` is the row in L1 that each comes from.
        # A tile is 2×2 faces of 16×16, and `right` and `lower` choose the face.
        index = Signal(ROW_INDEX)
        source = locator.index
        next_index = Signal(ROW_INDEX.size + 1)
        is_last_row = next_index[-1]  # The carry out.
        has_exponents = Signal()  # A block float's line of exponents has been fetched already.
        m.d.comb += [
            locator.address.eq(self.i.payload.address),
            locator.format.eq(options.format),
            locator.stride.eq(options.stride),
            locator.exponents.eq(locator.block & ~has_exponents),
            source.row.eq(Mux(broadcast_row, 0, index.row)),
            source.right.eq(Mux(swaps_faces, index.lower, index.right) & ~broadcast_column),
            source.lower.eq(Mux(swaps_faces, index.right, index.lower) & ~only_upper_faces),
            self.line.eq(locator.line),
        ]

        # A face always starts with a fetch. A row broadcast needs no other.
        starts_face = index.row == 0
        starts_line = locator.single_row | (locator.position == 0)
        is_odd_row = index.row[0]
        row_mask = Cat(~is_odd_row, is_odd_row | ~locator.single_row)
        m.d.comb += [
            step.fetch.eq(starts_face | (~broadcast_row & starts_line)),
            step.exponents.eq(locator.exponents),
            step.index.eq(source),
            step.position.eq(locator.position),
            step.size.eq(locator.size),
            step.part.eq(options.part),
            step.broadcast_column.eq(broadcast_column),
            step.same_rows.eq(broadcast_row | locator.single_row),
            step.row_mask.eq(Mux(locator.exponents, 0, row_mask)),
            step.transpose.eq(options.transpose),
        ]

        m.d.comb += [
            next_index.eq(index.as_value() + Mux(locator.single_row, 1, 2)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready & is_last_row),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += has_exponents.eq(~is_last_row)
            with m.If(~locator.exponents):
                m.d.sync += index.eq(next_index)
        return m
