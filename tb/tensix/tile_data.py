"""Tile stimulus for the `tensix_unpack`, `tensix_math` and `tensix_pack` testbenches.

It generates random tiles of 32-bit words, and splits tiles into beats for a driver or a scoreboard.
"""

import numpy as np

from ...hw.tensix.tiles import FACE, LANES, TILE_BEATS, WORD_BITS
from ...sim.golden.fp32 import Bits
from ...sim.golden.tiles import ELEMENTS
from ..kit import Beat, Scoreboard, Source, pack, unpack

_SIZES = (0, 1, 0x7F_FFFF, 0x80_0000, 0x3F80_0000, 0x7F7F_FFFF, 0x7F80_0000, 0x7F80_0001, 0x7FC0_0000)
CORNERS = np.array([sign | size for size in (*_SIZES, 0x7FFF_FFFF) for sign in (0, 1 << 31)], np.uint32)
"""Zeros, subnormals, the least and greatest normals, ones, infinities and NaNs."""


def hard_words(rng: np.random.Generator, tiles: int) -> Bits:
    """Random tiles that stress rounding: ties at every bit, their neighbours, carries, and extreme exponents.

    The exponents in a row of a face lie close enough to one another to matter in a block float.
    """
    shape = (tiles * ELEMENTS // FACE, FACE)
    rows = (shape[0], 1)
    # The ends of FP32's range, and of FP16's.
    ends = rng.choice([0, 1, 2, 7, 8, 14, 15, 253, 254, 255, 112, 113, 120, 128, 143, 144], rows)
    top = np.where(rng.random(rows) < 0.45, ends, rng.integers(256, size=rows))
    below = rng.integers(rng.choice([1, 3, 10, 40, 256], rows), size=shape)
    # In some rows one element alone sets the exponent, so that its lane and its carry decide.
    lone = (rng.random(rows) < 0.5) & (np.arange(FACE) != rng.integers(FACE, size=rows))
    exponent = np.maximum(top - np.where(lone, below + 1, below * (rng.random(shape) < 0.7)), 0)

    noise, half = rng.integers(1 << 23, size=shape), 1 << rng.integers(9, 23, shape)
    tie = (noise & -half | half) + rng.choice([-1, 0, 0, 1], shape)
    fraction = np.choose(rng.choice(4, shape), [noise, tie, tie, (1 << 23) - half - noise % 2])
    words = rng.integers(2, size=shape) << 31 | exponent << 23 | fraction
    special = rng.random(shape) < rng.choice([0, 0, 0, 0.2], rows)
    return np.where(special, rng.choice(CORNERS, shape), words).astype(np.uint32).reshape(tiles, ELEMENTS)


def plain_words(rng: np.random.Generator, tiles: int) -> Bits:
    """Tiles of numbers near one, which stay finite through a long calculation."""
    return rng.standard_normal((tiles, ELEMENTS), np.float32).view(np.uint32)


def send_tile(source: Source, tile: Bits) -> None:
    for beat in tile.reshape(TILE_BEATS, LANES):
        source.send({"data": pack(beat, WORD_BITS)})


def expect_tile(scoreboard: Scoreboard, tile: Bits, origin: object) -> None:
    for number, beat in enumerate(tile.reshape(TILE_BEATS, LANES)):
        scoreboard.expect({"data": pack(beat, WORD_BITS)}, f"beat {number} of {origin}")


def show_beat(beat: Beat) -> str:
    return " ".join(f"{word:08x}" for word in unpack(beat["data"], WORD_BITS, LANES))
