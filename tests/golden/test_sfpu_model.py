"""The vector unit's model, against exact arithmetic and against what Blackhole's documents state."""

from fractions import Fraction

import numpy as np
import pytest

from dojix.hw.tensix.sfpu.isa import Format, Opcode, Place
from dojix.sim.golden.tensix.sfpu import DstMode, Sfpu, arithmetic
from dojix.tb.tensix.sfpu import operands, words
from dojix.tb.tensix.sfpu.words import ENABLE_ALL, ONE, load, mad, simple, store

INF = float("inf")


def bits(values):
    return np.atleast_1d(np.asarray(values, np.float32)).view(np.uint32).astype(np.int64)


def floats(codes):
    return codes.astype(np.uint32).view(np.float32)


class Machine:
    """The model, on a wide Dst of floats. `vector(n)` is the 32 elements at address 2n."""

    def __init__(self, *vectors):
        self.dst = np.zeros((16, 1024), np.uint32)
        self.model = Sfpu(lambda _, tile, elements: self.dst[tile, elements], self._write)
        self.model.mode = DstMode(wide=True)
        for number, values in enumerate(vectors):
            self.vector(number)[:] = values

    def _write(self, _, tile, elements, values):
        self.dst[tile, elements] = values

    def vector(self, number):
        return self.dst.view(np.float32).reshape(-1, 32, 2)[number // 2, :, number % 2]

    def run(self, *program):
        for word in program:
            self.model.execute(0, word)


def test_a_sum_or_a_product_alone_is_ieee_754s():
    rng = np.random.default_rng(1)
    a, b = (operands.floats(rng, rng.integers(100, 155, size=100_000)) for _ in range(2))
    assert np.array_equal(arithmetic.multiply_add(a, b, 0 * a), bits(floats(a) * floats(b)))
    assert np.array_equal(arithmetic.multiply_add(a, 0 * a + arithmetic.ONE, b), bits(floats(a) + floats(b)))


def test_a_multiply_add_loses_only_its_rounding_and_the_products_low_bits():
    rng = np.random.default_rng(2)
    a, b, c = (operands.floats(rng, rng.integers(120, 135, size=3_000)) for _ in range(3))
    result = floats(arithmetic.multiply_add(a, b, c))
    for *terms, got in zip(floats(a), floats(b), floats(c), result, strict=True):
        x, y, z = (Fraction(float(term)) for term in terms)
        allowed = Fraction(float(np.spacing(abs(got)))) / 2 + max(abs(x * y), abs(z)) / 2**25
        assert abs(Fraction(float(got)) - (x * y + z)) <= allowed


@pytest.mark.parametrize(
    ("a", "b", "c", "result"),
    [
        (1 + 2**-23, 1 + 2**-23, -(1 + 2**-22), 2**-26),  # Fused, it would be 2^−46: this is the sticky bit.
        (2**-127, 2**100, 0, 0),
        (-(2**-100), 2**-27, 0, -0.0),
        (2**-100, 2**-28, 2**-126, 2**-126),
        (2**64, 2**64, -(2**127), INF),
        (2**64, 2**64, -INF, -INF),
        (INF, 2**-127, 1, np.nan),
        (INF, 1, -INF, np.nan),
        (-1, 0, -0.0, -0.0),
        (-1, 1, 1, 0),
    ],
)
def test_the_multiply_adds_corners(a, b, c, result):
    assert arithmetic.multiply_add(bits(a), bits(b), bits(c)) == bits(result)


def test_the_approximations_keep_their_documented_bounds_and_values():
    x = np.linspace(0, 2, 200_000, endpoint=False, dtype=np.float32)
    exponential = floats(arithmetic.approximate_exponential(bits(x))) / np.exp(x.astype(float))
    reciprocal = floats(arithmetic.approximate_reciprocal(bits(x[1:]))) * x[1:].astype(float)
    assert 0.9922 < exponential.min() < exponential.max() < 1.016
    assert 0.9944 < reciprocal.min() < reciprocal.max() < 1.0054
    assert floats(arithmetic.approximate_exponential(bits(1))) == 2.703125
    assert list(floats(arithmetic.approximate_reciprocal(bits([1, 0, 2**126])))) == [0.99609375, INF, 0]


def test_an_integer_becomes_the_nearest_float():
    magnitudes = operands.runs(np.random.default_rng(3), 20_000, 31)
    assert np.array_equal(arithmetic.integer_to_float(magnitudes, None), bits(magnitudes))


def test_rounding_towards_zero_has_the_cards_three_mistakes():
    x = np.concatenate([bits(edge) + np.arange(-8, 8) for edge in (1, 2, 3, 4)])
    rounded = arithmetic.float_to_integer(x, 0 * x + arithmetic.FRACTION, 255, signed=False)
    wrong = x[rounded != np.trunc(floats(x))]
    assert list(wrong) == list(bits([0.9999998807907, 0.9999999403954, 1.999999880791]))


def test_nested_conditions_choose_each_lanes_branch():
    x = np.arange(32) - 16.0
    machine = Machine(x, np.full(32, 8))
    push, otherwise, pop = map(simple, (Opcode.SFPPUSHC, Opcode.SFPCOMPC, Opcode.SFPPOPC))
    machine.run(load(0, 0), load(1, 2), ENABLE_ALL, push, simple(Opcode.SFPSETCC, vc=0), store(ONE, 4))
    machine.run(otherwise, push, simple(Opcode.SFPGT, 0, 1, 1), store(1, 4), otherwise, store(0, 4), pop, pop)
    machine.run(store(ONE, 6))
    assert np.array_equal(machine.vector(2), np.where(x < 0, 1, np.minimum(x, 8)))
    assert machine.vector(3).all()


def test_a_swap_carries_the_indices_that_the_loads_captured():
    first, second = np.random.default_rng(4).standard_normal((2, 32)).astype(np.float32)
    machine = Machine(first, second)
    machine.run(words.configure_lanes(track_index=1, capture_index=1), load(0, 0), load(1, 2))
    machine.run(simple(Opcode.SFPSWAP, 0, 1, 1), store(1, 4), store(5, 6))
    assert np.array_equal(machine.vector(2), np.maximum(first, second))
    assert np.array_equal(machine.vector(3).view(np.uint32), 2 * np.arange(32) + (second >= first))


def test_a_load_macro_overlaps_its_vectors_and_drains():
    x = np.arange(8 * 32, dtype=np.float32).reshape(8, 32)
    machine = Machine(*x)
    sequence = words.sequence(mad={"source": 4, "as_b": 1}, store={"source": 3, "delay": 2})
    machine.run(*words.configure_word(Place.SEQUENCE, sequence), mad(12, ONE, 0, ONE))
    machine.run(*(words.load_macro(0, vector % 4, 2 * vector, Format.DEFAULT) for vector in range(8)))
    assert np.array_equal([machine.vector(vector) for vector in range(8)], [*(x[:5] + 1), *x[5:]])
    machine.model.drain(0)
    assert np.array_equal([machine.vector(vector) for vector in range(8)], x + 1)
