"""The packer's address generator, which chooses the bytes of L1 that each beat is written to."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..tile_commands import decoded, offer_tasks
from ..tile_layout import ADDRESS, EXPONENT_BITS, OFFSET_BITS, ROW_INDEX, Element, RowLocator, Size
from ..tiles import PACK_COMMAND, THRESHOLD_BITS, DataFormat, Keep, Relu
from .rounding import Precision

COMMAND = decoded(PACK_COMMAND)
DESTINATION = data.StructLayout(
    {
        "address": ADDRESS,
        "last_byte": OFFSET_BITS,  # One less than the write's size: a power of two, to which it is aligned.
    }
)
STEP = data.StructLayout(
    {
        "skip": 1,  # The tile has neither of the beat's rows, so the beat is dropped.
        "exponents": 1,  # Writes the exponents that end a block float, and uses no beat.
        "single_row": 1,  # Writes only one of the beat's two rows.
        "second_row": 1,  # That row is the second.
        "ends_beat": 1,
        "first": 1,  # Of its tile.
        "kept_rows": 2,  # Of the two rows that are written. The others become 0.
        "first_column": 1,  # Only the first element of a kept row is kept.
        "precision": Precision,
        "relu": Relu,
        "threshold": THRESHOLD_BITS,
        "element": Element,
        "size": Size,
        "exponent_offset": OFFSET_BITS,  # Where in its line the first row's exponent belongs.
        "accumulate": 1,
        "upper_half": 1,  # The write starts in the upper half of its line.
    }
)
"""The control for one beat, or for one write to L1."""
TASK = data.StructLayout({"step": STEP, "destination": DESTINATION, "last": 1})
"""A step, where it writes, and whether it ends its tile."""

_INTEGERS = (Element.INT32, Element.UINT16, Element.INT8, Element.UINT8)


class Walker(wiring.Component):
    """Walks over a tile's rows, a step a cycle. The first is offered in the cycle after its command is."""

    i: stream.Interface
    """Of `COMMAND`. A command is taken as its last step is made."""
    o: stream.Interface
    """Of `TASK`, from registers."""

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(COMMAND)), "o": Out(stream.Signature(TASK))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.locator = locator = RowLocator()
        geometry = self.i.payload.geometry
        task = Signal(TASK)
        step = task.step
        index = Signal(ROW_INDEX)
        # A block float's exponents are known only after its rows, so they take one more step.
        rows_done = Signal()
        block = geometry.element == Element.BLOCK
        is_summed = ~block & (geometry.element != Element.UINT16)
        skip = ~locator.present
        single_row = geometry.group_shift == 0
        second_row = index.row[0]
        ends_beat = Signal()
        is_last_beat = ends_beat & index.as_value()[1:].all()
        write_bytes = 1 << OFFSET_BITS >> geometry.size.as_value() << ~single_row
        m.d.comb += [
            locator.base.eq(self.i.payload.command.address),
            locator.geometry.eq(geometry),
            locator.index.eq(index),
            locator.exponents.eq(rows_done),
            ends_beat.eq(~rows_done & (skip | ~single_row | second_row | (geometry.face_shift == 0))),
            task.destination.address.eq(locator.address),
            task.destination.last_byte.eq(Mux(rows_done, geometry.ignored, write_bytes - 1)),
            task.last.eq(Mux(block, rows_done, is_last_beat)),
            step.skip.eq(skip),
            step.exponents.eq(rows_done),
            step.single_row.eq(single_row),
            step.second_row.eq(second_row),
            step.ends_beat.eq(ends_beat),
            step.first.eq(index.as_value() == 0),
            step.element.eq(geometry.element),
            step.size.eq(geometry.size),
            step.exponent_offset.eq(locator.exponent_offset),
            step.upper_half.eq(locator.address.offset[-1]),
            step.accumulate.eq(self.i.payload.command.options.accumulate & is_summed & ~skip),
        ]
        self._decode_options(m, step, index)

        with m.If(offer_tasks(m, self.i, task, self.o, last=task.last)):
            m.d.sync += rows_done.eq(block & is_last_beat)
            with m.If(~rows_done):
                m.d.sync += index.eq((index.as_value() | ends_beat) + 1)
        return m

    def _decode_options(self, m: Module, step: data.View, index: data.View) -> None:
        command = self.i.payload.command
        options = command.options
        element = self.i.payload.geometry.element
        first_column = options.keep.as_value().matches(Keep.COLUMN, Keep.FIRST)
        first_row = options.keep.as_value().matches(Keep.ROW, Keep.FIRST)
        keeps_face = ~(first_column & index.right) & ~(first_row & index.lower)
        m.d.comb += [
            step.first_column.eq(first_column),
            step.kept_rows.eq(Mux(keeps_face, Cat(~first_row | (index.row == 0), ~first_row), 0)),
            step.relu.eq(options.relu),
            # A subnormal threshold counts as zero.
            step.threshold.eq(Mux(command.threshold[-EXPONENT_BITS:].any(), command.threshold, 0)),
        ]
        with m.If(element.as_value().matches(*_INTEGERS) & (options.relu != Relu.NONE)):
            m.d.comb += step.relu.eq(Relu.ZERO)

        with m.If(element == Element.BLOCK):
            m.d.comb += step.precision.eq(Mux(options.precise, Precision.FP32, Precision.E8M6))
        with m.Elif(element == Element.BF16):
            m.d.comb += step.precision.eq(Precision.BF16)
        with m.Elif((element == Element.FP16) | (options.format == DataFormat.Tf32)):
            m.d.comb += step.precision.eq(Precision.TF32)
