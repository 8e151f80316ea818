"""Tensix's block floating-point formats, in which each 16 elements share one exponent.

The functions convert between FP32 words and the bytes of whole tiles, along the last axis.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.numeric.formats import FP32
from ...hw.tensix.tiles import BLOCK_FORMATS, EXPONENT_BYTES, FACE, TILE, TILE_BYTES, DataFormat
from .fp32 import INFINITY, SIGN, Bits

Bytes = NDArray[np.uint8]

_SIGNIFICAND_BITS = FP32.fraction_bits + 1
_LEADING_ONE = np.uint32(1 << FP32.fraction_bits)
_PACKER_BITS = 7
"""The packer rounds every magnitude to this many bits, whatever the format keeps of them."""


def encode_as_host(words: Bits, format: DataFormat) -> Bytes:
    """Encodes as the host does: round to nearest even, after an alignment that keeps no sticky bit.

    An infinity or a NaN is taken as a number with the exponent field 255, so it reads back as an infinity.
    """
    width = BLOCK_FORMATS[format] - 1
    shared, aligned = _align(words)
    dropped_bits = _SIGNIFICAND_BITS - width
    # Adding just under a half, plus the lowest bit that is kept, sends a tie to the even neighbour.
    magnitudes = (aligned + ((1 << dropped_bits - 1) - 1) + (aligned >> dropped_bits & 1)) >> dropped_bits
    return _encode(words, shared, np.minimum(magnitudes, 2**width - 1), format)


def encode_as_packer(words: Bits, format: DataFormat, *, precise: bool) -> Bytes:
    """Encodes as the packer does: rounds to 7 bits with ties away from zero, and truncates to the format.

    docs/blocks/tensix_pack.md has the rules.
    """
    dropped_bits = _SIGNIFICAND_BITS - _PACKER_BITS
    half = 1 << dropped_bits - 1
    sizes = np.where(words & INFINITY, np.minimum(words & ~SIGN, INFINITY - 1), np.uint32(0))
    if format is DataFormat.Bfp8_b and not precise:
        sizes = np.minimum(sizes + half, INFINITY - 1) >> dropped_bits << dropped_bits
    shared, aligned = _align(sizes.astype(np.uint32))
    magnitudes = np.minimum((aligned + half) >> dropped_bits, 2**_PACKER_BITS - 1)
    kept = magnitudes >> _PACKER_BITS + 1 - BLOCK_FORMATS[format]
    return _encode(words, shared, kept.astype(np.uint32), format)


def decode(data: Bytes, format: DataFormat) -> Bits:
    """Decodes exactly, except that a subnormal becomes a signed zero, and 2^128 or more an infinity."""
    bits = BLOCK_FORMATS[format]
    tiles = _tiles(data, TILE_BYTES[format], "bytes")
    width = bits - 1
    codes = tiles[:, EXPONENT_BYTES:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & 2**bits - 1
    codes = codes.reshape(-1, EXPONENT_BYTES, FACE)
    scales = np.ldexp(1.0, tiles[:, :EXPONENT_BYTES, None].astype(np.int32) - FP32.bias - (width - 1))
    with np.errstate(over="ignore", under="ignore"):
        sizes = ((codes & 2**width - 1) * scales).astype(np.float32).view(np.uint32)
    words = np.where(sizes & INFINITY, sizes, np.uint32(0)) | (codes >> width) * SIGN
    return words.reshape(*data.shape[:-1], -1)


def _tiles(array: NDArray[Any], size: int, unit: str) -> NDArray[Any]:
    if array.shape[-1] % size:
        raise ValueError(f"a block float needs whole tiles of {size} {unit}, not {array.shape[-1]} {unit}")
    return array.reshape(-1, size)


def _align(words: Bits) -> tuple[Bits, Bits]:
    """Each block's greatest exponent field, and its significands shifted to that. Subnormals give zero."""
    blocks = _tiles(words, TILE * TILE, "elements").reshape(-1, FACE)
    exponents = (blocks & INFINITY) >> FP32.fraction_bits
    shared = exponents.max(axis=1, keepdims=True)
    significands = np.where(exponents, blocks & _LEADING_ONE - 1 | _LEADING_ONE, np.uint32(0))
    return shared, significands >> np.minimum(shared - exponents, _SIGNIFICAND_BITS)


def _encode(words: Bits, shared: Bits, magnitudes: Bits, format: DataFormat) -> Bytes:
    """The tiles' bytes, with the signs of `words` on all but the zeros."""
    bits = BLOCK_FORMATS[format]
    negative = (words.reshape(-1, FACE) >= SIGN) & (magnitudes > 0)
    codes = (magnitudes.astype(np.uint8) | negative.astype(np.uint8) << bits - 1).reshape(-1, 8 // bits)
    elements = sum(codes[:, n] << n * bits for n in range(8 // bits))
    exponents = shared.astype(np.uint8).reshape(-1, EXPONENT_BYTES)
    tiles = np.hstack([exponents, np.reshape(elements, (len(exponents), -1))])
    return tiles.reshape(*words.shape[:-1], -1)
