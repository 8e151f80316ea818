"""The packer's address generator, which chooses the bytes of L1 that each beat is written to."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.sram.protocol import WORD_BYTES
from ...config import LINE_BYTES
from ..tile_layout import LINE_NUMBER_BITS, ROW_INDEX, RowLocator, Size
from ..tiles import FACE, PACK_COMMAND, WORD_BITS, DataFormat, Keep

CHUNKS = LINE_BYTES // WORD_BYTES
"""The least that is written is a beat of `Bfp2_b`: an eighth of a line."""
_CHUNK_WORDS = 8 * WORD_BYTES // WORD_BITS

DESTINATION = data.StructLayout(
    {
        "line": LINE_NUMBER_BITS,
        "chunks": CHUNKS,  # The write mask, with a bit for each 8 bytes.
    }
)
STEP = data.StructLayout(
    {
        "destination": DESTINATION,
        "size": Size,
        "block": 1,  # The format is a block float.
        "exponents": 1,  # Writes the line of exponents that ends a block float, and uses no beat.
        "single_row": 1,  # Writes only one of the beat's two rows.
        "second_row": 1,  # That row is the second.
        "round_twice": 1,  # A block float without `precise`.
        "tf32": 1,
        "relu": 1,
        "kept_rows": 2,  # Of the two rows that are written. The others become 0.
        "first_column": 1,  # Only the first element of a kept row is kept.
    }
)
"""The control for one write to L1."""


class Walker(wiring.Component):
    """Walks over a tile's rows, a step a cycle, starting in the cycle in which a command is offered."""

    i: stream.Interface
    """Of `PACK_COMMAND`. A command is taken with its last step."""
    o: stream.Interface
    """Of `STEP`."""

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(PACK_COMMAND)), "o": Out(stream.Signature(STEP))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.locator = locator = RowLocator()
        options = self.i.payload.options
        step = self.o.payload
        index = Signal(ROW_INDEX)
        next_index = Signal(ROW_INDEX.size + 1)
        is_last_row = next_index[-1]  # The carry out.
        # A block float's exponents are known only after its rows, so they take one more step.
        rows_done = Signal()
        m.d.comb += [
            locator.address.eq(self.i.payload.address),
            locator.format.eq(options.format),
            locator.stride.eq(options.stride),
            locator.index.eq(index),
            locator.exponents.eq(rows_done),
        ]

        # A write is a power of two in size, and aligned to it. So XOR gives a chunk's offset into it.
        elements = Mux(locator.single_row, FACE, 2 * FACE)
        write_words = Signal(range(FACE + 1))
        covered = Cat(((_CHUNK_WORDS * chunk) ^ locator.position) < write_words for chunk in range(CHUNKS))
        m.d.comb += [
            write_words.eq(Mux(rows_done, FACE, elements >> locator.size.as_value())),
            step.destination.line.eq(locator.line),
            step.destination.chunks.eq(covered),
            step.size.eq(locator.size),
            step.block.eq(locator.block),
            step.exponents.eq(rows_done),
            step.single_row.eq(locator.single_row),
            step.second_row.eq(index.row[0]),
            step.round_twice.eq(~options.precise),
            step.tf32.eq(options.format == DataFormat.Tf32),
            step.relu.eq(options.relu),
        ]

        first_column = options.keep.as_value().matches(Keep.COLUMN, Keep.FIRST)
        first_row = options.keep.as_value().matches(Keep.ROW, Keep.FIRST)
        keeps_face = ~(first_column & index.right) & ~(first_row & index.lower)
        m.d.comb += [
            step.first_column.eq(first_column),
            step.kept_rows.eq(Mux(keeps_face, Cat(~first_row | (index.row == 0), ~first_row), 0)),
        ]

        m.d.comb += [
            next_index.eq(index.as_value() + Mux(locator.single_row, 1, 2)),
            self.o.valid.eq(self.i.valid),
            self.i.ready.eq(self.o.ready & Mux(locator.block, rows_done, is_last_row)),
        ]
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += rows_done.eq(locator.block & is_last_row)
            with m.If(~rows_done):
                m.d.sync += index.eq(next_index)
        return m
