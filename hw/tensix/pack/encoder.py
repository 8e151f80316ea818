"""The packer's datapath, from a beat to the line that holds it."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ...config import LINE_BYTES
from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, LINE_BITS, ROW_BITS, Element, Size
from ..tiles import BEAT, FACE, LANES, WORD_BITS
from .accumulator import ADDEND
from .rounding import Aligner, MaxExponent, Narrower, Precision, Rectifier, Rounder
from .walker import STEP

ENCODER_STEPS = 3
"""The steps that the pipeline holds."""


class Encoder(wiring.Component):
    """A four-stage pipeline: round, apply ReLU and narrow, find each row's exponent, and align a block float.

    A step's line is offered three cycles after the step is taken. All stages stall together with `o`.
    Data that is shorter than a line is repeated along it, so the write's mask places it with no shifter.
    """

    i: stream.Interface
    """Of `STEP`."""
    beat: Signal
    """The `BEAT` that the step on `i` writes."""
    o: stream.Interface
    """Of `ADDEND`: one for each step."""
    idle: Signal
    """The pipeline is empty."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(STEP)),
                "beat": In(BEAT.size),
                "o": Out(stream.Signature(ADDEND)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s2_valid = Signal()
        s3_valid = Signal()
        advances = self.i.ready
        m.d.comb += [
            advances.eq(~self.o.valid | self.o.ready),
            self.idle.eq(~s2_valid & ~s3_valid & ~self.o.valid),
        ]
        with m.If(advances):
            m.d.sync += [s2_valid.eq(self.i.valid), s3_valid.eq(s2_valid), self.o.valid.eq(s3_valid)]

        s1 = Stage(m, self.i.valid & advances)
        s2_step = STEP(s1.register("step", self.i.payload.as_value()))
        s2_words = s1.register("words", self._round(s1))

        s2 = Stage(m, s2_valid & advances, 2)
        s3_step = STEP(s2.register("step", s2_step.as_value()))
        s3_line = s2.register("line", self._narrow(m, s2_step, s2_words))

        s3 = Stage(m, s3_valid & advances, 3)
        s3_block = Stage(m, s3.valid & (s3_step.element == Element.BLOCK), 3)
        s4_exponents = s3_block.register("exponents", self._find_exponents(m, s3_line))
        s4_step = STEP(s3.register("step", s3_step.as_value()))
        s4_line = s3.register("line", s3_line)

        self._align(m, s4_step, s4_line, s4_exponents)
        return m

    def _round(self, s1: Stage) -> Value:
        """Stage 1: applies the mask, and rounds. A single row always goes through the low lanes."""
        m = s1.m
        step = self.i.payload
        first_row = self.beat[:ROW_BITS]
        second_row = self.beat[ROW_BITS:]
        words = BEAT(s1.wire("words", Cat(Mux(step.second_row, second_row, first_row), second_row)))
        rounders = [Rounder() for _ in range(LANES)]
        for lane, rounder in enumerate(rounders):
            m.submodules[f"rounder_{lane}"] = shared(rounder)
            row, column = divmod(lane, FACE)
            m.d.comb += [
                rounder.i.eq(words[lane]),
                rounder.precision.eq(step.precision),
                rounder.kept.eq(step.kept_rows[row] & (~step.first_column if column else 1)),
            ]
        return Cat(rounder.o for rounder in rounders)

    @staticmethod
    def _narrow(m: Module, step: data.View, words: Value) -> Value:
        """Stage 2: applies ReLU. Returns a line of one 32-bit row, or of two rows at 16 bits an element."""
        unrounded = Signal()
        m.d.comb += unrounded.eq(step.precision.as_value().matches(Precision.RAW, Precision.FP32))
        rectifiers = [Rectifier() for _ in range(LANES)]
        narrowers = [Narrower() for _ in range(LANES)]
        for lane, (rectifier, narrower) in enumerate(zip(rectifiers, narrowers, strict=True)):
            m.submodules[f"rectifier_{lane}"] = shared(rectifier)
            m.submodules[f"narrower_{lane}"] = shared(narrower)
            m.d.comb += [
                rectifier.i.eq(words.word_select(lane, WORD_BITS)),
                rectifier.relu.eq(step.relu),
                rectifier.threshold.eq(step.threshold),
                rectifier.unrounded.eq(unrounded),
                narrower.i.eq(rectifier.o),
                narrower.element.eq(step.element),
            ]
        first_row = Cat(narrower.o for narrower in narrowers[:FACE])
        second_row = Mux(step.single_row, first_row, Cat(narrower.o for narrower in narrowers[FACE:]))
        wide_row = Cat(rectifier.o for rectifier in rectifiers[:FACE])
        return Mux(step.size == Size.BITS_32, wide_row, Cat(first_row, second_row))

    @staticmethod
    def _find_exponents(m: Module, line: Value) -> Value:
        """Stage 3: the shared exponents of the beat's two rows."""
        trees = [MaxExponent(), MaxExponent()]
        for row, tree in enumerate(trees):
            m.submodules[f"max_exponent_{row}"] = shared(tree)
            m.d.comb += tree.i.eq(line.word_select(row, len(tree.i)))
        return Cat(tree.o for tree in trees)

    def _align(self, m: Module, step: data.View, line: Value, row_exponents: Value) -> None:
        """Stage 4: makes a block float's elements, and chooses the write's data."""
        halves = [line.word_select(lane, BF16.size) for lane in range(LANES)]
        aligners = [Aligner() for _ in range(LANES)]
        for lane, aligner in enumerate(aligners):
            m.submodules[f"aligner_{lane}"] = shared(aligner)
            m.d.comb += [
                aligner.i.eq(halves[lane]),
                aligner.exponent.eq(row_exponents.word_select(lane // FACE, EXPONENT_BITS)),
                aligner.size.eq(step.size),
            ]
        tile_exponents = self._gather_exponents(m, step, row_exponents)

        result = self.o.payload
        m.d.comb += [result[name].eq(step[name]) for name in ("element", "accumulate", "upper_half")]
        m.d.comb += result.data.eq(line)
        with m.If(step.exponents):
            m.d.comb += result.data.eq(tile_exponents)
        with m.Elif(step.element.as_value().matches(Element.INT8, Element.UINT8)):
            m.d.comb += result.data.eq(_fill_line(Cat(half[: BF16.size // 2] for half in halves)))
        for size, bits in BLOCK_SIZES.items():
            with m.Elif(step.size == size):
                m.d.comb += result.data.eq(_fill_line(Cat(aligner.o[-bits:] for aligner in aligners)))

    def _gather_exponents(self, m: Module, step: data.View, row_exponents: Value) -> Signal:
        """Keeps a block float's exponents at their places in a line. A small tile's are padded with 0."""
        tile_exponents = Signal(LINE_BITS, reset_less=True)
        place = step.exponent_offset
        with m.If(self.o.valid & self.o.ready & (step.element == Element.BLOCK)):
            for pair, row in (divmod(byte, 2) for byte in range(LINE_BYTES)):
                exponent = tile_exponents.word_select(2 * pair + row, EXPONENT_BITS)
                with m.If((place[1:] == pair) & (~step.single_row | (place[0] == row))):
                    m.d.sync += exponent.eq(row_exponents.word_select(row, EXPONENT_BITS))
                with m.Elif(step.first):
                    m.d.sync += exponent.eq(0)
        return tile_exponents


def _fill_line(elements: Value) -> Value:
    return elements.replicate(LINE_BITS // len(elements))
