"""The words that the tests put in Dst, with many at the edges of what the instructions do."""

import numpy as np
from numpy.random import Generator

from ....sim.golden.tensix.sfpu.arithmetic import FRACTION, MAGNITUDE, SIGN, WORD, Words, multiply_add

_EDGE_EXPONENTS = (0, 0, 1, 2, 111, 112, 113, 125, 126, 127, 128, 129, 142, 143, 144, 252, 253, 254, 255, 255)


def _mix(rng: Generator, *kinds: Words) -> Words:
    return np.choose(rng.integers(len(kinds), size=len(kinds[0])), kinds)


def runs(rng: Generator, count: int, bits: int) -> Words:
    """Random bits, or few, or runs of ones: they make ties, long carries and lone sticky bits."""

    def power() -> Words:
        return 1 << rng.integers(bits + 1, size=count)

    noise = rng.integers(1 << bits, size=count)
    ones = power() - 1
    kinds = (
        noise,
        noise,
        noise & ones,
        noise & ~ones,
        noise | ones,
        power(),
        power() | power(),
        power() - power(),
    )
    return _mix(rng, *kinds, -power(), 0 * noise) % (1 << bits)


def floats(rng: Generator, exponents: Words) -> Words:
    count = len(exponents)
    return rng.integers(2, size=count) << 31 | np.clip(exponents, 0, 255) << 23 | runs(rng, count, 23)


def any_words(rng: Generator, count: int) -> Words:
    small = rng.integers(-40, 41, size=count) & WORD
    integers = runs(rng, count, 31) | rng.integers(2, size=count) << 31
    exponents = (
        rng.integers(118, 146, size=count),
        rng.integers(124, 131, size=count),
        rng.choice(_EDGE_EXPONENTS, count),
    )
    return _mix(
        rng, rng.integers(1 << 32, size=count), small, integers, *(floats(rng, each) for each in exponents)
    )


def near(rng: Generator, words: Words) -> Words:
    """The same, or different in the sign or in a few bits."""
    count = len(words)
    return _mix(
        rng, words, words ^ SIGN, words ^ 1 << rng.integers(32, size=count), words ^ runs(rng, count, 31)
    )


def multiply_adds(rng: Generator, count: int) -> tuple[Words, Words, Words]:
    """Factors whose product is of any size, and addends near it, far from it, or its negation."""
    ends = (rng.integers(-3, 6, size=count), rng.integers(250, 258, size=count))
    scale = _mix(rng, *ends, *rng.integers(256, size=(3, count)))
    first = _mix(
        rng, *rng.integers(np.maximum(scale - 127, 0), np.minimum(scale + 128, 256), size=(2, count))
    )
    a = floats(rng, first)
    b = floats(rng, scale + 127 - first)
    b = _mix(rng, b, b, b, b & ~FRACTION, any_words(rng, count))
    negation = multiply_add(a, b, 0 * a) ^ SIGN
    cancelling = negation & SIGN | np.clip(
        (negation & MAGNITUDE) + rng.integers(-2, 3, size=count), 0, MAGNITUDE
    )
    close, apart = (floats(rng, scale + rng.integers(-gap, gap + 1, size=count)) for gap in (3, 34))
    c = _mix(
        rng, close, apart, apart, cancelling, negation ^ runs(rng, count, 23), any_words(rng, count), a & SIGN
    )
    swapped = rng.random(count) < 0.5
    return np.where(swapped, a, b), np.where(swapped, b, a), c
