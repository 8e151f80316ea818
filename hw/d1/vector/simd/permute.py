"""The SIMD unit's shuffles, all made by one crossbar of bytes."""

from amaranth import C, Cat, Module, Mux, Value

from ....common.stage import Stage
from ...isa import VECTOR_BYTES, Simd
from ..ports import VECTOR_BITS
from .elements import Part, among, by_size, choose, elements, repeated

_INDEX_BITS = (VECTOR_BYTES - 1).bit_length()
_TRANSPOSED_ROWS = {8: 8, 16: 4, 32: 4, 64: 2}
"""The rows that `vtranspose` sees in a register, by the elements' width."""


def _transposing(width: int, rows: int) -> Value:
    """The byte indices that transpose a row-major matrix."""
    size, columns = width // 8, VECTOR_BITS // width // rows
    order = [row * columns + column for column in range(columns) for row in range(rows)]
    indices = [element * size + byte for element in order for byte in range(size)]
    return C(sum(index << _INDEX_BITS * n for n, index in enumerate(indices)), _INDEX_BITS * VECTOR_BYTES)


def _fetching(width: int, choices: Value) -> Value:
    """The byte indices that fetch the element that each of `choices` names."""
    low_bits = (width // 8 - 1).bit_length()
    return Cat(
        Cat(C(byte, low_bits), choice[: _INDEX_BITS - low_bits])
        for choice in elements(choices, width)
        for byte in range(width // 8)
    )


def _counting(width: int) -> Value:
    return C(sum(n << width * n for n in range(VECTOR_BITS // width)), VECTOR_BITS)


class Permutes(Part):
    """Stage 1 collects the 64 bytes that the result needs, and their order. The crossbar follows it.

    Zipping two halves transposes a matrix of two rows, and unzipping transposes one of two columns.
    """

    FUNCTIONS = (
        *(Simd.SHUFFLE, Simd.LANE, Simd.TRANSPOSE, Simd.ZIPLO, Simd.ZIPHI, Simd.EVENS, Simd.ODDS),
        *(Simd.JOINLO, Simd.JOINHI, Simd.IOTA, Simd.SPLAT),
    )
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Stage(m, self.valid)
        source, order = stage.keep("source", self._source()), stage.keep("order", self._order(stage))
        fetched = (source.bit_select(index.shift_left(3), 8) for index in elements(order, _INDEX_BITS))
        m.d.comb += self.result.eq(Cat(fetched))
        return m

    def _source(self) -> Value:
        a, b, size, scalar = self.a, self.b, self.operation.size, self.operation.scalar
        half = VECTOR_BITS // 2

        def alternating(width: int, even: Value, odd: Value) -> Value:
            evens = C(repeated(2**width - 1, 2 * width, VECTOR_BITS), VECTOR_BITS)
            return (even & evens) | (odd & ~evens)

        choices = {
            (Simd.ZIPLO, Simd.JOINLO): Cat(a[:half], b[:half]),
            (Simd.ZIPHI, Simd.JOINHI): Cat(a[half:], b[half:]),
            (Simd.EVENS,): by_size(size, lambda width: alternating(width, a, b[:-width].shift_left(width))),
            (Simd.ODDS,): by_size(size, lambda width: alternating(width, a[width:], b)),
            (Simd.IOTA,): by_size(size, _counting),
            (Simd.SPLAT,): Cat(scalar, a[len(scalar) :]),
        }
        return choose(self.operation.function, choices, a)

    def _order(self, stage: Stage) -> Value:
        function, size = self.operation.function, self.operation.size
        lane = stage.wire("lane", Mux(among(function, Simd.LANE), self.operation.scalar[:8], 0))
        named = stage.wire("named", Mux(among(function, Simd.SHUFFLE), self.b, lane.replicate(VECTOR_BYTES)))
        choices = {
            (Simd.SHUFFLE, Simd.LANE, Simd.SPLAT): by_size(size, lambda width: _fetching(width, named)),
            (Simd.TRANSPOSE,): by_size(size, lambda width: _transposing(width, _TRANSPOSED_ROWS[width])),
            (Simd.ZIPLO, Simd.ZIPHI): by_size(size, lambda width: _transposing(width, 2)),
            (Simd.EVENS, Simd.ODDS): by_size(
                size, lambda width: _transposing(width, VECTOR_BITS // width // 2)
            ),
        }
        return choose(function, choices, _transposing(8, 1))
