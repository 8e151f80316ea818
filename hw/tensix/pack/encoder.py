"""The packer's datapath, from a beat to the line that holds it."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, LINE_BITS, ROW_BITS, Size
from ..tiles import BEAT, FACE, LANES, WORD_BITS
from .rounding import TF32_DROPPED_BITS, Aligner, Bf16Converter, MaxExponent, Tf32Converter
from .walker import DESTINATION, STEP

WRITE = data.StructLayout({"data": LINE_BITS, "destination": DESTINATION})


class Encoder(wiring.Component):
    """A three-stage pipeline: convert to BF16, find each row's exponent, and align the elements to it.

    A step's write is offered two cycles after the step is taken. All stages stall together with `o`.
    Data that is shorter than a line is repeated along it, so the write's mask places it with no shifter.
    """

    i: stream.Interface
    """Of `STEP`."""
    beat: Signal
    """The `BEAT` that the step on `i` writes."""
    o: stream.Interface
    """Of `WRITE`: one for each step."""
    idle: Signal
    """The pipeline is empty."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(STEP)),
                "beat": In(BEAT.size),
                "o": Out(stream.Signature(WRITE)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s2_valid = Signal()
        m.d.comb += [
            self.i.ready.eq(self.o.ready),
            self.idle.eq(~s2_valid & ~self.o.valid),
        ]
        with m.If(self.o.ready):
            m.d.sync += [s2_valid.eq(self.i.valid), self.o.valid.eq(s2_valid)]

        s1 = Stage(m, self.i.valid & self.o.ready)
        s2_step = STEP(s1.register("step", self.i.payload.as_value()))
        s2_line = s1.register("line", self._convert(s1))

        s2 = Stage(m, s2_valid & self.o.ready, 2)
        s2_block = Stage(m, s2.valid & s2_step.block, 2)
        s3_exponents = s2_block.register("exponents", self._find_exponents(m, s2_line))
        s3_step = STEP(s2.register("step", s2_step.as_value()))
        s3_line = s2.register("line", s2_line)

        self._align(m, s3_step, s3_line, s3_exponents)
        return m

    def _convert(self, s1: Stage) -> Value:
        """Stage 1: applies the mask and ReLU. Returns a line of one 32-bit row, or of two in BF16."""
        m = s1.m
        step = self.i.payload
        first_row = self.beat[:ROW_BITS]
        second_row = self.beat[ROW_BITS:]
        # A single row always goes through the low lanes.
        words = BEAT(s1.wire("words", Cat(Mux(step.second_row, second_row, first_row), second_row)))
        unmasked = [
            row & (~step.first_column if column else 1) for row in step.kept_rows for column in range(FACE)
        ]
        # A lane that is not kept is zeroed after its conversion, as the step comes later than the beat.
        kept = s1.wire("kept", Cat(unmasked[lane] & ~(step.relu & words[lane][-1]) for lane in range(LANES)))

        converters = [Bf16Converter() for _ in range(LANES)]
        for lane, converter in enumerate(converters):
            m.submodules[f"converter_{lane}"] = shared(converter)
            m.d.comb += [
                converter.i.eq(words[lane]),
                converter.block.eq(step.block),
                converter.round_twice.eq(step.round_twice),
            ]
        narrowed = [Mux(kept[lane], converter.o, 0) for lane, converter in enumerate(converters)]
        low_lanes = Cat(narrowed[:FACE])
        bf16_line = Cat(low_lanes, Mux(step.single_row, low_lanes, Cat(narrowed[FACE:])))
        row = words.as_value()[: FACE * WORD_BITS]
        wide = s1.wire("wide", Mux(step.tf32, self._to_tf32(m, row), row))
        wide_line = Cat(Mux(kept[lane], wide.word_select(lane, WORD_BITS), 0) for lane in range(FACE))
        return Mux(step.size == Size.BITS_32, wide_line, bf16_line)

    @staticmethod
    def _to_tf32(m: Module, row: Value) -> Value:
        converters = [Tf32Converter() for _ in range(FACE)]
        for lane, converter in enumerate(converters):
            m.submodules[f"tf32_converter_{lane}"] = shared(converter)
            m.d.comb += converter.i.eq(row.word_select(lane, WORD_BITS))
        return Cat(converter.o.shift_left(TF32_DROPPED_BITS) for converter in converters)

    @staticmethod
    def _find_exponents(m: Module, line: Value) -> Value:
        """Stage 2: the shared exponents of the beat's two rows."""
        trees = [MaxExponent(), MaxExponent()]
        for row, tree in enumerate(trees):
            m.submodules[f"max_exponent_{row}"] = shared(tree)
            m.d.comb += tree.i.eq(line.word_select(row, len(tree.i)))
        return Cat(tree.o for tree in trees)

    def _align(self, m: Module, step: data.View, line: Value, row_exponents: Value) -> None:
        """Stage 3: makes a block float's elements, and chooses the write's data."""
        aligners = [Aligner() for _ in range(LANES)]
        for lane, aligner in enumerate(aligners):
            m.submodules[f"aligner_{lane}"] = shared(aligner)
            m.d.comb += [
                aligner.i.eq(line.word_select(lane, BF16.size)),
                aligner.exponent.eq(row_exponents.word_select(lane // FACE, EXPONENT_BITS)),
                aligner.size.eq(step.size),
            ]
        # A shift register takes two exponents a beat, so after a tile's 32 beats it is the whole line.
        tile_exponents = Signal(LINE_BITS, reset_less=True)
        with m.If(self.o.valid & self.o.ready & step.block):
            m.d.sync += tile_exponents.eq(Cat(tile_exponents[len(row_exponents) :], row_exponents))

        write = self.o.payload
        m.d.comb += [write.destination.eq(step.destination), write.data.eq(line)]
        with m.If(step.exponents):
            m.d.comb += write.data.eq(tile_exponents)
        for size, bits in BLOCK_SIZES.items():
            with m.Elif(step.size == size):
                elements = Cat(aligner.o[-bits:] for aligner in aligners)
                m.d.comb += write.data.eq(elements.replicate(LINE_BITS // len(elements)))
