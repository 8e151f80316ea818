"""Directed tests of `tensix_math` on operands that a long random calculation would hide or never reach."""

import numpy as np

from ....hw.tensix.math.ports import MathOp, Source, VectorOp
from ....hw.tensix.tiles import FACES, TILE
from ....sim.golden.fp32 import Bits
from ....sim.golden.tiles import ELEMENTS, tilize
from ...kit import case
from ..tile_data import hard_words, plain_words
from .bench import FREE_BOTH, Bench, MathRig

_FRACTION_BITS = 23
_EXPONENT = 0xFF << _FRACTION_BITS


def _scaled(rng: np.random.Generator, exponent: int) -> Bits:
    """A tile whose words have random signs and fractions, and one biased exponent."""
    return plain_words(rng, 1) & ~np.uint32(_EXPONENT) | np.uint32(exponent << _FRACTION_BITS)


def _one_in_each_row_and_column(rng: np.random.Generator) -> Bits:
    """Each element of a product with it has one term, so an infinity or a NaN does not hide the others."""
    chosen = tilize(np.eye(TILE, dtype=np.float32)[rng.permutation(TILE)]).reshape(1, ELEMENTS)
    return np.where(chosen != 0, hard_words(rng, 1), 0).astype(np.uint32)


def _nans_of_one_bit(rng: np.random.Generator, tiles: int) -> Bits:
    signs = rng.integers(2, size=(tiles, ELEMENTS)) << 31
    return (signs | _EXPONENT | 1 << rng.integers(_FRACTION_BITS, size=signs.shape)).astype(np.uint32)


@case(cycles=lambda config: 3_000 + 6_000 // config.rows_per_cycle)
async def products_of_zeros_subnormals_and_extremes(rig: MathRig) -> None:
    """A tiny operand meets a huge one, so that an error in it reaches the result."""
    bench, rng = Bench(rig), rig.rng
    zeros = np.zeros((1, ELEMENTS), np.uint32)
    pairs = [(tiny, _scaled(rng, 240)) for tiny in (zeros, _scaled(rng, 0), _scaled(rng, 1))]
    pairs.append((_one_in_each_row_and_column(rng), plain_words(rng, 1)))
    await bench.configure(wide=True)
    for pair in pairs:
        operands = iter([*pair, *reversed(pair)])
        bench.supply = lambda rng, tiles, operands=operands: next(operands)
        bench.math(MathOp.ACQUIRE)
        for tile in (0, 1):
            bench.math(MathOp.MULTIPLY, tile, FREE_BOTH)
        bench.hand_over(0, 1)
    await bench.settle()


@case(cycles=2_000)
async def a_nan_with_any_one_bit_stays_a_nan_in_a_16_bit_dst(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.supply = _nans_of_one_bit
    bench.math(MathOp.ACQUIRE)
    for tile in range(4):
        bench.math(MathOp.TILES, 0, tile)
        for face in range(FACES):
            free = FREE_BOTH * (face == FACES - 1)
            bench.vector(VectorOp.OR, a=Source.SRC_A, b=Source.ZERO, face=face, to_dst=1, free=free)
    bench.hand_over(*range(4))
    await bench.settle()
