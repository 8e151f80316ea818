"""The packer's pipeline, from a beat to the line that holds it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.shared import shared
from ...common.stage import Stage
from ..tile_layout import BF16, BLOCK_SIZES, EXPONENT_BITS, LINE_BITS, ROW_BITS, Size
from ..tiles import BEAT, FACE, LANES, WORD_BITS
from .rounding import Aligner, GreatestExponent, Shortener
from .walker import PLACE, STEP

WRITE = data.StructLayout({"data": LINE_BITS, "place": PLACE})


class Encoder(wiring.Component):
    """Gives a step's write two cycles after it takes the step and its `beat`. All stages stall with `o`.

    The stages shorten the words, find each row's exponent, and align the elements to it. What is shorter
    than a line is repeated along it, for the write's mask to choose from.
    """

    i: Any
    beat: Signal
    o: Any
    idle: Signal

    def __init__(self) -> None:
        inputs = {"i": In(stream.Signature(STEP)), "beat": In(BEAT.size)}
        super().__init__({**inputs, "o": Out(stream.Signature(WRITE)), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        s2_valid = Signal()
        m.d.comb += [self.i.ready.eq(self.o.ready), self.idle.eq(~s2_valid & ~self.o.valid)]
        with m.If(self.o.ready):
            m.d.sync += [s2_valid.eq(self.i.valid), self.o.valid.eq(s2_valid)]

        s1 = Stage(m, self.i.valid & self.o.ready)
        step = STEP(s1.keep("step", self.i.payload.as_value()))
        line = s1.keep("line", self._shorten(s1))

        s2 = Stage(m, s2_valid & self.o.ready, 2)
        pair = Stage(m, s2.valid & step.block, 2).keep("exponents", self._find_exponents(m, line))
        step, line = STEP(s2.keep("step", step.as_value())), s2.keep("line", line)

        self._align(m, step, line, pair)
        return m

    def _shorten(self, s1: Stage) -> Value:
        m, step = s1.m, self.i.payload
        first, second = self.beat[:ROW_BITS], self.beat[ROW_BITS:]
        given = BEAT(s1.wire("given", Cat(Mux(step.second, second, first), second)))
        words = BEAT(s1.wire("words", Cat(Mux(step.relu & word[-1], 0, word) for word in given)))
        shorteners = [Shortener() for _ in range(LANES)]
        for lane, shortener in enumerate(shorteners):
            m.submodules[f"shortener_{lane}"] = shared(shortener)
            m.d.comb += [
                shortener.i.eq(words[lane]),
                shortener.block.eq(step.block),
                shortener.twice.eq(step.twice),
            ]
        halves = [shortener.o for shortener in shorteners]
        short = Cat(*halves[:FACE], Mux(step.alone, Cat(halves[:FACE]), Cat(halves[FACE:])))
        return Mux(step.size == Size.BITS_32, words.as_value()[: FACE * WORD_BITS], short)

    @staticmethod
    def _find_exponents(m: Module, line: Value) -> Value:
        finders = [GreatestExponent(), GreatestExponent()]
        for row, finder in enumerate(finders):
            m.submodules[f"greatest_{row}"] = shared(finder)
            m.d.comb += finder.i.eq(line.word_select(row, len(finder.i)))
        return Cat(finder.o for finder in finders)

    def _align(self, m: Module, step: Any, line: Value, pair: Value) -> None:
        aligners = [Aligner() for _ in range(LANES)]
        for lane, aligner in enumerate(aligners):
            m.submodules[f"aligner_{lane}"] = shared(aligner)
            m.d.comb += [
                aligner.i.eq(line.word_select(lane, BF16.size)),
                aligner.exponent.eq(pair.word_select(lane // FACE, EXPONENT_BITS)),
                aligner.size.eq(step.size),
            ]
        exponents = Signal(LINE_BITS, reset_less=True)
        with m.If(self.o.valid & self.o.ready & step.block):
            m.d.sync += exponents.eq(Cat(exponents[len(pair) :], pair))

        write = self.o.payload
        m.d.comb += [write.place.eq(step.place), write.data.eq(line)]
        with m.If(step.exponents):
            m.d.comb += write.data.eq(exponents)
        for size, bits in BLOCK_SIZES.items():
            with m.Elif(step.size == size):
                elements = Cat(aligner.o[-bits:] for aligner in aligners)
                m.d.comb += write.data.eq(elements.replicate(LINE_BITS // len(elements)))
