"""The hardware's random numbers for stochastic rounding.

It is a counter-based generator: a Feistel network scrambles the seed and a count of beats, so any draw can be
computed without those before it.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.numeric.formats import SEED_BITS
from ...hw.numeric.random_source import GROUP_KEY_STEP, GROUP_LANES, ROUND_KEYS, SHARED_ROUNDS

Words = NDArray[np.uint32]


def draws(seed: int, counts: ArrayLike, lanes: int) -> NDArray[np.uint16]:
    """A row of `lanes` draws for each count, which numbers the stochastic beats since seeding."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << SEED_BITS:
        raise ValueError(f"seed must be an integer from 0 to {(1 << SEED_BITS) - 1}, not {seed!r}")
    left = np.asarray(counts).astype(np.uint32).reshape(-1, 1)
    left, right = _feistel_rounds(left, np.full_like(left, seed), ROUND_KEYS[:SHARED_ROUNDS])

    # Each group of lanes mixes in a key of its own, and then runs the remaining rounds alone.
    groups = np.arange(-(-lanes // GROUP_LANES), dtype=np.uint64)
    right_keys, left_keys = (groups * np.uint64(GROUP_KEY_STEP)).astype("<u8").view("<u4").reshape(-1, 2).T
    left, right = _feistel_rounds(left ^ left_keys, right ^ right_keys, ROUND_KEYS[SHARED_ROUNDS:])

    blocks = np.stack([right, left], axis=-1).astype("<u4")
    return blocks.view("<u2").reshape(len(left), len(groups) * GROUP_LANES)[:, :lanes]


def _feistel_rounds(left: Words, right: Words, keys: tuple[int, ...]) -> tuple[Words, Words]:
    """One Feistel round for each key, with the round function of the Simon cipher."""
    for key in keys:
        scrambled = (_rotate(left, 1) & _rotate(left, 8)) ^ _rotate(left, 2)
        left, right = right ^ scrambled ^ np.uint32(key), left
    return left, right


def _rotate(words: Words, places: int) -> Words:
    return (words << np.uint32(places)) | (words >> np.uint32(SEED_BITS - places))
