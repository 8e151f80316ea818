"""Breaks a product of two tiles into the matrix engine's steps."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.matmul.dot_lane import BF16, TERMS
from ..tiles import FACE, FACES, TILE, WORD_BITS
from .ports import FREE
from .src import SRC_PORT

PRODUCT = data.StructLayout({"slot": 1, "free": FREE})
"""`slot` chooses between the two tiles of accumulators."""

_OPERAND_BITS = FACE * TERMS * BF16.size
STEP = data.StructLayout({"face": range(FACES), "a": _OPERAND_BITS, "b": _OPERAND_BITS})

_POSITION = data.StructLayout({"across": 1, "quad": range(FACE // TERMS), "inner": 1, "down": 1})
"""`across` changes fastest, as a set of accumulators can only take every other step."""


def _tops(quad: Value) -> list[Value]:
    return [word[-BF16.size :] for word in data.View(data.ArrayLayout(WORD_BITS, TERMS * FACE), quad)]


class Stepper(wiring.Component):
    """Reads both Srcs in one cycle, and offers that step on `o` in the next. Products follow without a gap.

    The cycle of the read leaves the engine's port to other commands, and `pause` extends it.
    `product` is the one under way while `busy`.
    """

    i: stream.Interface
    a: Any
    b: Any
    pause: Signal
    o: stream.Interface
    busy: Signal
    product: data.View
    needs: data.View

    def __init__(self) -> None:
        streams = {"i": In(stream.Signature(PRODUCT)), "o": Out(stream.Signature(STEP))}
        status = {"busy": Out(1), "product": Out(PRODUCT), "needs": Out(FREE)}
        super().__init__({**streams, "a": Out(SRC_PORT), "b": Out(SRC_PORT), "pause": In(1), **status})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        at = Signal(_POSITION)
        reads = Signal()
        ends = Signal()
        taken = self.o.valid & self.o.ready
        last = FACES * TILE // TERMS - 1
        a, b = _tops(self.a.data), _tops(self.b.data)
        m.d.comb += [
            self.needs.a.eq(self.busy & ~self.a.present),
            self.needs.b.eq(self.busy & ~self.b.present),
            # A bank does not hold its output, so a step that is not taken is read again.
            reads.eq(self.busy & self.a.present & self.b.present & ~taken & ~self.pause),
            ends.eq(taken & (at.as_value() == last)),
            self.i.ready.eq(~self.busy | ends),
            self.a.read.eq(reads),
            self.b.read.eq(reads),
            self.a.quad.eq(Cat(at.quad, at.down, at.inner)),
            self.b.quad.eq(Cat(at.quad, at.across, at.inner)),
            self.a.free.eq(ends & self.product.free.a),
            self.b.free.eq(ends & self.product.free.b),
            self.o.payload.face.eq(Cat(at.across, at.down)),
            self.o.payload.a.eq(Cat(Cat(a[column::FACE]) for column in range(FACE))),
            self.o.payload.b.eq(Cat(b)),
        ]
        m.d.sync += [self.o.valid.eq(reads), at.eq(at.as_value() + taken)]
        with m.If(self.i.ready):
            m.d.sync += self.busy.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += self.product.eq(self.i.payload)
        return m
