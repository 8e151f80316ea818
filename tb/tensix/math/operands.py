"""Operands that are aimed at the matrix unit's corners. Each function gives 32×32 matrices of words.

Every element of a result is a trial of its own, so one tile holds many: ties at each rounding, sums that
cancel, lanes that underflow, the top exponent, and Dst at every distance from the products.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ....hw.tensix.tiles import FACE, TILE
from ....sim.golden.fp32 import SIGN, Bits
from ....sim.golden.tensix.fpu import LANE_TERMS, Integers, Mode, held

SQUARE = (TILE, TILE)
ROWS = (TILE, 1)
COLUMNS = (1, TILE)
BIAS = 127
_FRACTION_BITS = 23


class Operands(NamedTuple):
    a: Bits
    b: Bits
    exponents: Integers
    """About those of the results."""


def exponent_range(fp16: bool) -> tuple[int, int]:
    """The least and greatest exponent fields of numbers that are not zero."""
    return (113, 143) if fp16 else (1, 255)


def numbers(rng: Generator, exponents: ArrayLike, fp16: bool, zeros: ArrayLike = 0.0) -> Bits:
    """Words with these exponents, as far as they are in range. The share `zeros` have an exponent field of 0.

    A fraction is random, or has one or two bits set, or is a run of ones: those make ties and long carries.
    """
    noise = rng.integers(1 << _FRACTION_BITS, size=SQUARE)
    high, low = 1 << rng.integers(13, _FRACTION_BITS, SQUARE), 1 << rng.integers(_FRACTION_BITS, size=SQUARE)
    kinds = [noise, noise, noise & -low, high, high | low, (1 << _FRACTION_BITS) - low, 0 * noise]
    fraction = np.choose(rng.integers(len(kinds), size=SQUARE), kinds)
    field = np.clip(exponents, *exponent_range(fp16)) * (rng.random(SQUARE) >= np.asarray(zeros))
    return (rng.integers(2, size=SQUARE) << 31 | field << _FRACTION_BITS | fraction).astype(np.uint32)


def ordinary(rng: Generator) -> Bits:
    """Numbers that stay in every format's range through a long calculation, in which any error shows."""
    return (rng.choice([-1, 1], SQUARE) * rng.uniform(0.1, 1.1, SQUARE)).astype(np.float32).view(np.uint32)


def _targets(rng: Generator, shape: tuple[int, int], fp16: bool) -> Integers:
    """Exponents for results: anywhere, or about the bottom or the top of the range."""
    least, greatest = exponent_range(fp16)
    anywhere = rng.integers(least, greatest + 1, shape)
    edges = [least + rng.integers(-4, 15, shape), greatest + rng.integers(-5, 3, shape)]
    return np.choose(rng.integers(4, size=shape), [anywhere, anywhere, *edges])


def for_product(rng: Generator, fp16: bool) -> Operands:
    """For B·A. Each row of B and each column of A has its own scale, spread, and share of zeros."""
    least, greatest = exponent_range(fp16)
    of_a = np.where(rng.random(COLUMNS) < 0.7, BIAS, rng.integers(least, greatest + 1, COLUMNS))
    of_a += rng.integers(-2, 3, COLUMNS)
    of_b = _targets(rng, ROWS, fp16)

    def operand(centres: Integers, terms: tuple[int, int]) -> Bits:
        """`terms` is the shape of one row or column. Its four lanes may also lie apart."""
        spread = rng.integers(rng.choice([1, 2, 4, 8, 18], centres.shape), size=SQUARE)
        apart = rng.integers(rng.choice([1, 1, 6, 34], centres.shape), size=SQUARE)
        apart = np.take(apart, np.arange(TILE) // LANE_TERMS, axis=terms.index(TILE))
        return numbers(rng, centres - spread - apart, fp16, rng.choice([0, 0, 0.1, 0.6, 0.9], centres.shape))

    a, b = operand(of_a, ROWS), operand(of_b, COLUMNS)
    # Where these rows and columns meet, the two lanes of a step cancel, but for a term or two.
    k = np.arange(TILE)
    second = k[k % FACE >= LANE_TERMS]
    rows, columns = rng.choice(TILE, 12, replace=False), rng.choice(TILE, 12, replace=False)
    a[np.ix_(second, columns)] = a[np.ix_(second - LANE_TERMS, columns)] ^ SIGN
    b[np.ix_(rows, second)] = b[np.ix_(rows, second - LANE_TERMS)]
    b[rows, rng.integers(TILE, size=len(rows))] ^= np.uint32(1 << 17)
    # And where these meet, every product is as large as it can be, and they have one sign.
    for x, centres in ((a.T, of_a[0]), (b, of_b[:, 0])):
        for line in rng.choice(TILE, 3, replace=False):
            x[line] = (
                x[line, 0] & SIGN | np.clip(centres[line], least, greatest) << _FRACTION_BITS | 0x7F_FFFF
            )
    return Operands(a, b, of_a + of_b - BIAS)


def for_multiply(rng: Generator, fp16: bool) -> Operands:
    least, greatest = exponent_range(fp16)
    of_a = rng.integers(least, greatest + 1, SQUARE)
    of_b = np.clip(_targets(rng, SQUARE, fp16) - of_a + BIAS, least, greatest)
    of_b = np.where(rng.random(SQUARE) < 0.1, rng.integers(least, greatest + 1, SQUARE), of_b)
    return Operands(numbers(rng, of_a, fp16, 0.05), numbers(rng, of_b, fp16, 0.05), of_a + of_b - BIAS)


def for_sum(rng: Generator, fp16: bool) -> Operands:
    exponents = _targets(rng, SQUARE, fp16)
    a, b = (numbers(rng, exponents - _distances(rng).clip(0), fp16, 0.05) for _ in "ab")
    return Operands(a, np.where(rng.random(SQUARE) < 0.15, _close_to(rng, a, 13), b), exponents)


def for_maximum(rng: Generator, fp16: bool) -> Operands:
    """Each column of A has numbers that are close. B's scales are mostly 1, and some leave their row out."""
    exponents = _targets(rng, COLUMNS, fp16)
    spread = rng.integers(rng.choice([1, 1, 3, 200], COLUMNS), size=SQUARE)
    a = numbers(rng, exponents - spread, fp16, rng.choice([0, 0, 0, 0.1], COLUMNS))
    a = np.where(rng.random(COLUMNS) < 0.3, a & 0x8000_0000 | _close_to(rng, a[:1], 13) & ~SIGN, a)
    a |= (rng.random(COLUMNS) < 0.4) * SIGN
    # What is drawn for each face.
    by_face = [rng.choice(each, (2, 2)).repeat(FACE, 0).repeat(FACE, 1) for each in _SCALES]
    scale, spread, zeros = by_face
    b = numbers(rng, BIAS + scale + rng.integers(spread, size=SQUARE), fp16, zeros)
    return Operands(a, b, np.broadcast_to(exponents, SQUARE))


_SCALES = ([0, 0, 0, -1, 3, -126, 120], [1, 1, 2, 9], [0, 0, 0.3, 0.9, 1])
"""A face's least scale, their spread, and the share that are zero."""


def for_integers(rng: Generator) -> Operands:
    """The bits between the sign and the magnitude are noise, which must not be read."""
    a, b = rng.integers(1 << 32, size=(2, *SQUARE), dtype=np.uint32)
    for x in (a.T, b):
        x[rng.choice(TILE, 4, replace=False)] &= ~np.uint32(0x3FF)
        for line in rng.choice(TILE, 4, replace=False):
            x[line] = x[line, 0] | 0x3FF
    return Operands(a, b, np.zeros(SQUARE, int))


def dst_for(rng: Generator, operands: Operands, alone: Bits, mode: Mode) -> Bits:
    """What Dst might hold before. `alone` is the result into a blank Dst, which some nearly cancel."""
    if mode.integer:
        small = rng.integers(1 << rng.integers(32, size=SQUARE))
        kinds = [small, (1 << 31) - 1 - small, 1 << rng.integers(31, size=SQUARE)]
        size = np.choose(rng.integers(len(kinds), size=SQUARE), kinds)
        anywhere = (rng.integers(2, size=SQUARE) << 31 | size).astype(np.uint32)
    else:
        anywhere = numbers(rng, operands.exponents + _distances(rng), mode.dst_is_fp16, 0.08)
    last_bit = 0 if mode.wide else 13 if mode.fp16 else 16
    return held(np.where(rng.random(SQUARE) < 0.25, _close_to(rng, alone ^ SIGN, last_bit), anywhere), mode)


def _distances(rng: Generator) -> Integers:
    """Between two exponents: mostly within a shifter's reach, and sometimes just one high bit."""
    reach = rng.choice([1, 3, 14, 14, 34], SQUARE)
    far = rng.choice([0, 32, 64, 128], SQUARE, p=[0.91, 0.03, 0.03, 0.03]) * rng.choice([-1, 1], SQUARE)
    return rng.integers(-reach, reach + 1) + far


def _close_to(rng: Generator, words: Bits, last_bit: int) -> Bits:
    """The same words, or with one bit of the fraction flipped."""
    flip = (rng.random(SQUARE) < 0.8) << rng.integers(last_bit, _FRACTION_BITS, SQUARE)
    return words ^ flip.astype(np.uint32)
