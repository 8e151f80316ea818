"""Tensix's block floating-point formats, in which each 16 elements share one exponent.

The functions convert between FP32 words and the bytes of whole tiles, along the last axis.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.numeric.formats import FP32
from ...hw.tensix.tiles import BLOCK_FORMATS, FACE, DataFormat, TileShape
from .fp32 import INFINITY, SIGN, Bits

Bytes = NDArray[np.uint8]

_SIGNIFICAND_BITS = FP32.fraction_bits + 1
_LEADING_ONE = np.uint32(1 << FP32.fraction_bits)
_PACKER_BITS = 7
"""The packer rounds every magnitude to this many bits, whatever the format keeps of them."""


def encode_as_host(words: Bits, format: DataFormat, tile: TileShape) -> Bytes:
    """Encodes as the host does: round to nearest even, after an alignment that keeps no sticky bit.

    An infinity or a NaN is taken as a number with the exponent field 255, so it reads back as an infinity.
    """
    width = BLOCK_FORMATS[format] - 1
    shared, aligned = _align(words, tile)
    dropped_bits = _SIGNIFICAND_BITS - width
    # Adding just under a half, plus the lowest bit that is kept, sends a tie to the even neighbour.
    magnitudes = (aligned + ((1 << dropped_bits - 1) - 1) + (aligned >> dropped_bits & 1)) >> dropped_bits
    return _encode(words, shared, np.minimum(magnitudes, 2**width - 1), format, tile)


def encode_as_packer(words: Bits, format: DataFormat, tile: TileShape) -> Bytes:
    """Encodes as the packer does: rounds to 7 bits with ties away from zero, and truncates to the format.

    docs/blocks/tensix_pack.md has the rules.
    """
    dropped_bits = _SIGNIFICAND_BITS - _PACKER_BITS
    half = 1 << dropped_bits - 1
    shared, aligned = _align(words, tile)
    magnitudes = np.minimum((aligned + half) >> dropped_bits, 2**_PACKER_BITS - 1)
    kept = magnitudes >> _PACKER_BITS + 1 - BLOCK_FORMATS[format]
    return _encode(words, shared, kept.astype(np.uint32), format, tile)


def decode_as_host(data: Bytes, format: DataFormat, tile: TileShape) -> Bits:
    """Decodes exactly, except that a subnormal becomes a signed zero, and 2^128 or more an infinity."""
    signs, exponents, magnitudes = _fields(data, format, tile)
    with np.errstate(over="ignore", under="ignore"):
        sizes = np.ldexp(magnitudes, exponents - FP32.bias).astype(np.float32).view(np.uint32)
    return (np.where(sizes & INFINITY, sizes, np.uint32(0)) | signs).reshape(*data.shape[:-1], -1)


def decode_as_unpacker(data: Bytes, format: DataFormat, tile: TileShape) -> Bits:
    """Decodes as the unpacker does: -0 is -Inf, and the exponent field is worked out modulo 256.

    That differs from the host only on codes that neither the host nor the packer makes of a number.
    """
    signs, exponents, magnitudes = _fields(data, format, tile)
    unscaled = magnitudes.astype(np.float32).view(np.uint32)
    fields = ((unscaled >> FP32.fraction_bits) + exponents - FP32.bias) % 256
    sizes = fields.astype(np.uint32) << FP32.fraction_bits | unscaled & _LEADING_ONE - 1
    zeros = np.where(signs, INFINITY, np.uint32(0))
    return (np.where(magnitudes, sizes, zeros) | signs).reshape(*data.shape[:-1], -1)


def _fields(
    data: Bytes, format: DataFormat, tile: TileShape
) -> tuple[Bits, NDArray[np.int32], NDArray[np.float64]]:
    """Each element's sign bit in its FP32 place, its shared exponent field, and its magnitude, below 2."""
    bits = BLOCK_FORMATS[format]
    tiles = _tiles(data, tile.size(format), "bytes")
    blocks = tile.elements // FACE
    width = bits - 1
    codes = (
        tiles[:, tile.exponent_bytes(format) :, None] >> np.arange(0, 8, bits, dtype=np.uint8) & 2**bits - 1
    )
    codes = codes.reshape(-1, blocks, FACE)
    exponents = tiles[:, :blocks, None].astype(np.int32)
    return (codes >> width) * SIGN, exponents, (codes & 2**width - 1) / 2 ** (width - 1)


def _tiles(array: NDArray[Any], size: int, unit: str) -> NDArray[Any]:
    if array.shape[-1] % size:
        raise ValueError(f"a block float needs whole tiles of {size} {unit}, not {array.shape[-1]} {unit}")
    return array.reshape(-1, size)


def _align(words: Bits, tile: TileShape) -> tuple[Bits, Bits]:
    """Each block's greatest exponent field, and its significands shifted to that. Subnormals give zero."""
    blocks = _tiles(words, tile.elements, "elements").reshape(-1, FACE)
    exponents = (blocks & INFINITY) >> FP32.fraction_bits
    shared = exponents.max(axis=1, keepdims=True)
    significands = np.where(exponents, blocks & _LEADING_ONE - 1 | _LEADING_ONE, np.uint32(0))
    return shared, significands >> np.minimum(shared - exponents, _SIGNIFICAND_BITS)


def _encode(words: Bits, shared: Bits, magnitudes: Bits, format: DataFormat, tile: TileShape) -> Bytes:
    """The tiles' bytes, with the signs of `words` on all but the zeros."""
    bits = BLOCK_FORMATS[format]
    negative = (words.reshape(-1, FACE) >= SIGN) & (magnitudes > 0)
    codes = (magnitudes.astype(np.uint8) | negative.astype(np.uint8) << bits - 1).reshape(-1, 8 // bits)
    elements = sum(codes[:, n] << n * bits for n in range(8 // bits))
    exponents = shared.astype(np.uint8).reshape(-1, tile.elements // FACE)
    padding = np.zeros((len(exponents), tile.exponent_bytes(format) - exponents.shape[1]), np.uint8)
    tiles = np.hstack([exponents, padding, np.reshape(elements, (len(exponents), -1))])
    return tiles.reshape(*words.shape[:-1], -1)
