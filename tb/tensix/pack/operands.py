"""Stimulus for the packer: words that suit each format, and tiles in L1 that are hard to add them to."""

import numpy as np

from ....hw.tensix.tiles import ELEMENT_BITS, INTEGER_FORMATS, SUMMED_FORMATS, DataFormat
from ....sim.golden.fp32 import Bits
from ....sim.golden.tiles import ELEMENTS, Bytes
from ..tile_data import hard_words

_FRACTION_BITS = {
    DataFormat.Float16_b: 7,
    DataFormat.Float16: 10,
    DataFormat.Float32: 23,
    DataFormat.Tf32: 23,
}


def words_for(rng: np.random.Generator, format: DataFormat, threshold: int = 0) -> Bits:
    """A tile that reaches the format's limits. If there is a `threshold`, a third of it lies about that."""
    words = hard_words(rng, 1)[0].astype(np.int64)
    sign = words & 1 << 31
    if format in INTEGER_FORMATS:
        # Magnitudes of every length, lone bits, and runs of ones.
        length = np.where(
            rng.random(ELEMENTS) < 0.5, min(ELEMENT_BITS[format], 31), rng.integers(32, size=ELEMENTS)
        )
        sizes = [rng.integers(1 << length), (1 << length) - 1, 1 << length >> 1]
        words = sign | np.choose(rng.choice(3, ELEMENTS, p=(0.7, 0.1, 0.2)), sizes)
    elif format is DataFormat.Float16:
        in_range = words & 0x807F_FFFF | rng.integers(111, 145, ELEMENTS) << 23
        words = np.where(rng.random(ELEMENTS) < 0.7, in_range, words)
    if threshold:
        step = rng.choice([-1, 0, 1], ELEMENTS) << rng.integers(31, size=ELEMENTS)
        words = np.where(rng.random(ELEMENTS) < 0.35, (threshold + step) % 2**31, words)
    return words.astype(np.uint32)


def hard_addends(rng: np.random.Generator, new: Bytes, format: DataFormat) -> Bytes:
    """For each element of `new`, one that cancels it to some depth, carries with it, ties, or is a corner."""
    if format not in SUMMED_FORMATS:
        return rng.integers(256, size=len(new), dtype=np.uint8)
    bits = ELEMENT_BITS[format]
    kind = f"<u{bits // 8}"
    greatest = (1 << bits - 1) - 1
    size = new.view(kind).astype(np.int64) & greatest
    count = len(size)
    near = rng.integers(-1, 2, count) * rng.integers(1 << rng.integers(bits - 1, size=count))
    choices = [rng.integers(greatest + 1, size=count), size + near, greatest - size + near]
    corners = [0, 1, greatest - 1, greatest]
    if fraction_bits := _FRACTION_BITS.get(format):
        one = 1 << fraction_bits
        corners += [one - 1, one, greatest + 1 - one, greatest + 2 - one, greatest - one]
        # At each distance that an adder must align, with few bits or with many, so that some fall on a tie.
        exponent = size // one + rng.integers(-fraction_bits - 4, fraction_bits + 5, count)
        low_bit = 1 << rng.integers(fraction_bits + 1, size=count)
        fractions = [rng.integers(one, size=count) & -low_bit, low_bit % one, one - low_bit]
        choices += [exponent * one + fraction for fraction in fractions]
    sizes = np.choose(rng.integers(len(choices), size=count), choices).clip(0, greatest)
    sizes = np.where(rng.random(count) < 0.08, rng.choice(corners, count), sizes)
    return (rng.integers(2, size=count) << bits - 1 | sizes).astype(kind).view(np.uint8)
