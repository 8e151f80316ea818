"""Breaks a product of two tiles into the matrix engine's steps."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...numeric.matmul.dot_lane import BF16, TERMS
from ..tiles import FACE, FACES, TILE, WORD_BITS
from .ports import FREE
from .src import SRC_PORT, SrcInterface

PRODUCT = data.StructLayout(
    {
        "slot": 1,  # Which of the two tiles of accumulators it adds to.
        "free": FREE,  # The Srcs to free after its last step.
    }
)

_OPERAND_BITS = FACE * TERMS * BF16.size
STEP = data.StructLayout({"face": range(FACES), "a": _OPERAND_BITS, "b": _OPERAND_BITS})
"""Adds the product of `a`, 16×4, and `b`, 4×16, to one face of the result. Both are row-major BF16."""

_STEPS = FACES * TILE // TERMS
_LOOP = data.StructLayout(
    {
        "right": 1,  # The result's face is in its right half.
        "quad": range(FACE // TERMS),  # With `k_half`, the four values of k that are summed over.
        "k_half": 1,
        "lower": 1,  # The result's face is in its lower half.
    }
)
"""The loop counters of a product, as one number, with the innermost first.

`right` changes fastest, as a set of accumulators can only take every other step.
"""


def _truncate_to_bf16(quad: Value) -> list[Value]:
    words = data.View(data.ArrayLayout(WORD_BITS, TERMS * FACE), quad)
    return [word[-BF16.size :] for word in words]


class ProductSequencer(wiring.Component):
    """Reads both Srcs in one cycle, and offers that step on `o` in the next. Products follow without a gap.

    So it gives at most a step in two cycles, and the cycle of the read leaves the engine's command port to
    loads and drains.
    """

    i: stream.Interface
    """Of `PRODUCT`. The next is taken with the last step of the one before."""
    a: SrcInterface
    """Src A, which holds the left operand transposed."""
    b: SrcInterface
    """Src B."""
    pause: Signal
    """Puts off the next read, to leave the engine's port free for longer."""
    o: stream.Interface
    """Of `STEP`."""
    busy: Signal
    """A product is under way."""
    product: data.View
    """That `PRODUCT`."""
    needs: data.View
    """The Srcs that it waits for, as a `FREE`."""

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(PRODUCT)),
                "o": Out(stream.Signature(STEP)),
                "a": Out(SRC_PORT),
                "b": Out(SRC_PORT),
                "pause": In(1),
                "busy": Out(1),
                "product": Out(PRODUCT),
                "needs": Out(FREE),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        loop = Signal(_LOOP)
        reads = Signal()
        ends = Signal()
        taken = self.o.valid & self.o.ready
        has_operands = self.busy & self.a.present & self.b.present
        m.d.comb += [
            self.needs.a.eq(self.busy & ~self.a.present),
            self.needs.b.eq(self.busy & ~self.b.present),
            # A bank does not hold its output, so a step that is not taken is read again.
            reads.eq(has_operands & ~taken & ~self.pause),
            ends.eq(taken & (loop.as_value() == _STEPS - 1)),
            self.i.ready.eq(~self.busy | ends),
        ]
        m.d.comb += [
            self.a.read.eq(reads),
            self.b.read.eq(reads),
            # With A transposed, k runs down the rows of both tiles, so each operand is one quad.
            self.a.quad.eq(Cat(loop.quad, loop.lower, loop.k_half)),
            self.b.quad.eq(Cat(loop.quad, loop.right, loop.k_half)),
            self.a.free.eq(ends & self.product.free.a),
            self.b.free.eq(ends & self.product.free.b),
        ]

        a = _truncate_to_bf16(self.a.data)
        b = _truncate_to_bf16(self.b.data)
        a_columns = [Cat(a[column::FACE]) for column in range(FACE)]
        m.d.comb += [
            self.o.payload.face.eq(Cat(loop.right, loop.lower)),
            self.o.payload.a.eq(Cat(a_columns)),
            self.o.payload.b.eq(Cat(b)),
        ]
        m.d.sync += [self.o.valid.eq(reads), loop.eq(loop.as_value() + taken)]
        with m.If(self.i.ready):
            m.d.sync += self.busy.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += self.product.eq(self.i.payload)
        return m
