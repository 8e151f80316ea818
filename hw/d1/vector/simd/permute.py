"""The SIMD unit's shuffles, all made by one crossbar of bytes."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....common.shared import shared
from ....common.stage import Stage
from ...isa import VECTOR_BYTES, Simd
from ..ports import VECTOR_BITS
from .elements import FunctionalUnit, elements, is_one_of, mux_by_function, mux_by_size, repeated

_INDEX_BITS = (VECTOR_BYTES - 1).bit_length()
_TRANSPOSED_ROWS = {8: 8, 16: 4, 32: 4, 64: 2}
"""The rows that `vtranspose` sees in a register, by the elements' width."""


def _transpose_indices(width: int, rows: int) -> Value:
    """The byte indices that transpose a row-major matrix of `width`-bit elements."""
    size = width // 8
    columns = VECTOR_BITS // width // rows
    indices = []
    for column in range(columns):
        for row in range(rows):
            first_byte = (row * columns + column) * size
            indices += range(first_byte, first_byte + size)
    packed = sum(index << (_INDEX_BITS * n) for n, index in enumerate(indices))
    return Const(packed, _INDEX_BITS * VECTOR_BYTES)


def _gather_indices(width: int, selectors: Value) -> Value:
    """The byte indices that fetch the element that each element of `selectors` names."""
    size = width // 8
    byte_bits = (size - 1).bit_length()
    indices = []
    for selector in elements(selectors, width):
        element = selector[: _INDEX_BITS - byte_bits]
        indices += [Cat(Const(byte, byte_bits), element) for byte in range(size)]
    return Cat(indices)


def _iota(width: int) -> Value:
    """A register whose element n is n."""
    return Const(sum(n << (width * n) for n in range(VECTOR_BITS // width)), VECTOR_BITS)


def _blend(width: int, even: Value, odd: Value) -> Value:
    """The even-numbered elements of one value, with the odd-numbered ones of another."""
    even_mask = Const(repeated((1 << width) - 1, 2 * width, VECTOR_BITS), VECTOR_BITS)
    return (even & even_mask) | (odd & ~even_mask)


class ByteSelector(wiring.Component):
    """One output of the crossbar. Combinational."""

    source: Signal
    """The crossbar's 64 input bytes."""
    index: Signal
    """The one to take."""
    o: Signal
    """That byte."""

    def __init__(self) -> None:
        super().__init__({"source": In(VECTOR_BITS), "index": In(_INDEX_BITS), "o": Out(8)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.o.eq(Array(elements(self.source, 8))[self.index])
        return m


class PermuteUnit(FunctionalUnit):
    """Every shuffle, from one 64 × 64 crossbar of bytes.

    The first stage collects the 64 bytes that the result needs, from up to two registers, and an index for
    each byte of the result. The crossbar follows its registers.
    """

    FUNCTIONS = (
        Simd.SHUFFLE,
        Simd.LANE,
        Simd.TRANSPOSE,
        Simd.ZIPLO,
        Simd.ZIPHI,
        Simd.EVENS,
        Simd.ODDS,
        Simd.JOINLO,
        Simd.JOINHI,
        Simd.IOTA,
        Simd.SPLAT,
    )
    LATENCY = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        decode = Stage(m, self.valid, number=0)
        function = decode.register("function", self.operation.function)
        size = decode.register("size", self.operation.size)
        scalar = decode.register("scalar", self.operation.scalar)
        stage = decode.next()
        source = stage.register("source", self._source(function, size, scalar))
        indices = stage.register("indices", self._indices(stage, function, size, scalar))
        selectors = [ByteSelector() for _ in range(VECTOR_BYTES)]
        for n, (selector, index) in enumerate(zip(selectors, elements(indices, _INDEX_BITS), strict=True)):
            m.submodules[f"byte_{n}"] = shared(selector)
            m.d.comb += [selector.source.eq(source), selector.index.eq(index)]
        m.d.comb += self.result.eq(Cat(selector.o for selector in selectors))
        return m

    def _source(self, function: Value, size: Value, scalar: Value) -> Value:
        """The crossbar's inputs."""
        a = self.a
        b = self.b
        half = VECTOR_BITS // 2
        choices = {
            (Simd.ZIPLO, Simd.JOINLO): Cat(a[:half], b[:half]),
            (Simd.ZIPHI, Simd.JOINHI): Cat(a[half:], b[half:]),
            # The wanted elements of a go to the even positions, and those of b to the odd ones.
            (Simd.EVENS,): mux_by_size(size, lambda width: _blend(width, a, b[:-width].shift_left(width))),
            (Simd.ODDS,): mux_by_size(size, lambda width: _blend(width, a[width:], b)),
            (Simd.IOTA,): mux_by_size(size, _iota),
            (Simd.SPLAT,): Cat(scalar, a[len(scalar) :]),
        }
        return mux_by_function(function, choices, default=a)

    def _indices(self, stage: Stage, function: Value, size: Value, scalar: Value) -> Value:
        """For each byte of the result, which input of the crossbar it takes."""
        # `vlane` copies one element to all, and `vsplat` does so with element 0, where its scalar is.
        lane = stage.wire("lane", Mux(is_one_of(function, Simd.LANE), scalar[:8], 0))
        is_shuffle = is_one_of(function, Simd.SHUFFLE)
        selectors = stage.wire("selectors", Mux(is_shuffle, self.b, lane.replicate(VECTOR_BYTES)))
        gathers = mux_by_size(size, lambda width: _gather_indices(width, selectors))
        transposes = mux_by_size(size, lambda width: _transpose_indices(width, _TRANSPOSED_ROWS[width]))
        # Zipping two halves transposes a matrix of two rows, and unzipping transposes one of two columns.
        zips = mux_by_size(size, lambda width: _transpose_indices(width, 2))
        unzips = mux_by_size(size, lambda width: _transpose_indices(width, VECTOR_BITS // width // 2))
        choices = {
            (Simd.SHUFFLE, Simd.LANE, Simd.SPLAT): gathers,
            (Simd.TRANSPOSE,): transposes,
            (Simd.ZIPLO, Simd.ZIPHI): zips,
            (Simd.EVENS, Simd.ODDS): unzips,
        }
        identity = _transpose_indices(8, rows=1)
        return mux_by_function(function, choices, default=identity)
