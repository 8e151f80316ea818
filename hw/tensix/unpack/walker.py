"""The unpacker's address generator, which chooses the lines of L1 to read, and their order."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..tile_commands import broadcasts_row, decoded, offer_tasks
from ..tile_layout import (
    GEOMETRY,
    LINE_NUMBER_BITS,
    OFFSET_BITS,
    QUAD_ROWS,
    ROW_INDEX,
    Element,
    RowLocator,
    Size,
)
from ..tiles import TILE, TILE_QUADS, UNPACK_COMMAND, Broadcast, Cut

COMMAND = decoded(UNPACK_COMMAND)
STEP = data.StructLayout(
    {
        "fetch": 1,  # Reads a new line. Otherwise the last one is used again.
        "exponents": 1,  # The line has a block float's exponents, and the step makes no row.
        "padding": 1,  # The tile does not have these rows, so they are zeros.
        "offset": OFFSET_BITS,  # Where the step's group of rows starts in the line.
        "exponent_offset": OFFSET_BITS,  # Where their exponents start in theirs.
        "group_shift": GEOMETRY["group_shift"].shape,  # The group is repeated down the quad.
        "row_mask": QUAD_ROWS,  # Which of the quad's rows the step makes.
        "element": Element,
        "size": Size,
        "cut": Cut,
        "broadcast_column": 1,  # Each row is filled with its first element.
        "transpose": 1,
    }
)
"""The control for one cycle of the unpacker's pipeline."""
TASK = data.StructLayout({"step": STEP, "line": LINE_NUMBER_BITS})
"""A step, and the number of the line that it would fetch."""
_TILE_ROW = data.StructLayout({"row": ROW_INDEX["row"].shape, "lower": 1})


class Walker(wiring.Component):
    """Walks over a tile's rows, a step a cycle. The first is offered in the cycle after its command is.

    Its choice of lines gives strides, row broadcasts and the order of the faces. Faces are visited in the
    order in which they leave, so a transposed tile's second is its bottom left.
    """

    i: stream.Interface
    """Of `COMMAND`. A command is taken as its last step is made."""
    o: stream.Interface
    """Of `TASK`, from registers."""

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(COMMAND)), "o": Out(stream.Signature(TASK))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.locator = locator = RowLocator()
        options = self.i.payload.command.options
        geometry = self.i.payload.geometry
        task = Signal(TASK)
        step = task.step
        broadcast_row = broadcasts_row(options)
        broadcast_column = options.broadcast.as_value().matches(Broadcast.COLUMN, Broadcast.SCALAR)
        swaps_faces = options.transpose ^ options.exchange
        one_row_for_all = broadcast_row & ~(options.by_face & ~broadcast_column)
        chosen = _TILE_ROW(options.stride[: (TILE - 1).bit_length()])

        # `index` counts the rows that are made, and `source` is the row in L1 that each comes from.
        # A tile is 2×2 faces of 16×16, and `right` and `lower` choose the face.
        quad = Signal(range(TILE_QUADS))
        row_in_quad = Signal(range(QUAD_ROWS))
        index = ROW_INDEX(Cat(row_in_quad, quad))
        source = locator.index
        has_exponents = Signal()  # A block float's exponents have been fetched already.
        m.d.comb += [
            locator.base.eq(self.i.payload.command.address),
            locator.geometry.eq(geometry),
            locator.exponents.eq((geometry.element == Element.BLOCK) & ~has_exponents),
            source.row.eq(Mux(broadcast_row, chosen.row, index.row)),
            source.right.eq(Mux(swaps_faces, index.lower, index.right) & ~broadcast_column),
            source.lower.eq(Mux(one_row_for_all, chosen.lower, Mux(swaps_faces, index.right, index.lower))),
            task.line.eq(locator.address.line),
        ]

        # A step makes a group of rows. Padding, or a row that is broadcast, fills all the rest of its quad.
        group = Signal(range(QUAD_ROWS + 1))
        row_mask = Signal(QUAD_ROWS)
        fills_quad = broadcast_row | ~locator.present
        # A face always starts with a fetch. A row broadcast needs no other.
        starts_face = index.row == 0
        starts_line = geometry.strided | (locator.address.offset == 0)
        m.d.comb += [
            group.eq(1 << geometry.group_shift),
            row_mask.eq(Cat(fills_quad | (group > row) for row in range(QUAD_ROWS)) << row_in_quad),
            step.fetch.eq(locator.exponents | locator.present & (starts_face | ~broadcast_row & starts_line)),
            step.exponents.eq(locator.exponents),
            step.padding.eq(~locator.present),
            step.offset.eq(locator.address.offset),
            step.exponent_offset.eq(locator.exponent_offset),
            step.group_shift.eq(Mux(broadcast_row, 0, geometry.group_shift)),
            step.row_mask.eq(Mux(locator.exponents, 0, row_mask)),
            step.element.eq(geometry.element),
            step.size.eq(geometry.size),
            step.cut.eq(options.cut),
            step.broadcast_column.eq(broadcast_column),
            step.transpose.eq(options.transpose),
        ]

        ends_quad = row_mask[-1]
        ends_tile = ends_quad & quad.all()
        with m.If(offer_tasks(m, self.i, task, self.o, last=ends_tile)):
            m.d.sync += has_exponents.eq(~ends_tile)
            with m.If(~locator.exponents):
                m.d.sync += row_in_quad.eq(Mux(ends_quad, 0, row_in_quad + group))
                with m.If(ends_quad):
                    m.d.sync += quad.eq(quad + 1)
        return m
