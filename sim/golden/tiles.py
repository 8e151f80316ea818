"""Tiles and their formats: what the host stores, what the packer writes, and what an unpacker reads.

A tile is its elements in the order of its faces, or its bytes. Each function takes any number of tiles along
the last axis, and keeps the other axes. `tile` is their shape in L1. The words that the packer takes, and an
unpacker gives, are always those of 32×32 tiles.

>>> data = pack_host(tilize([[7.9999, 1.0, 0.01]]), DataFormat.Bfp8_b)
>>> data.shape
(1, 1088)
>>> untilize(unpack_host(data, DataFormat.Bfp8_b), (1, 3)).tolist()
[[7.9375, 1.0, 0.0]]
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.config import LINE_BYTES
from ...hw.tensix.tiles import (
    BLOCK_FORMATS,
    ELEMENT_BITS,
    FACE,
    FULL_TILE,
    INTEGER_FORMATS,
    TILE,
    WORD_FORMATS,
    Broadcast,
    Cut,
    DataFormat,
    Keep,
    Relu,
    TileShape,
)
from . import block_floats
from .fp32 import INFINITY, QUIET_NAN, SIGN, Bits

Bytes = NDArray[np.uint8]

ELEMENTS = TILE * TILE
TF32_BITS = np.uint32(0xFFFF_E000)
BF16_BITS = np.uint32(0xFFFF_0000)
HOST_TYPES: dict[DataFormat, np.dtype[Any]] = {
    **dict.fromkeys(DataFormat, np.dtype("<f4")),
    DataFormat.Float16: np.dtype("<f2"),
    DataFormat.Int32: np.dtype("<i4"),
    DataFormat.UInt32: np.dtype("<u4"),
    DataFormat.UInt16: np.dtype("<u2"),
    DataFormat.Int8: np.dtype("i1"),
    DataFormat.UInt8: np.dtype("u1"),
}
"""The type that holds each format's values exactly."""
_FRACTION_BITS = {DataFormat.Tf32: 10, DataFormat.Float16: 10, DataFormat.Float16_b: 7}
"""What the packer rounds these formats to."""
_FP16_REBIAS = 127 - 15


def tilize(x: ArrayLike, tile: TileShape = FULL_TILE) -> NDArray[Any]:
    """Cuts each matrix in the last two axes into tiles, row by row, padded with zeros: (tiles, elements)."""
    x = np.atleast_2d(x)
    padding = [(0, -size % unit) for size, unit in zip(x.shape[-2:], tile, strict=True)]
    if any(after for _, after in padding):
        x = np.pad(x, [(0, 0)] * (x.ndim - 2) + padding)
    down, across = _faces(tile)
    faces = x.reshape(-1, down, tile.face_rows, x.shape[-1] // tile.columns, across, FACE)
    return faces.transpose(0, 3, 1, 4, 2, 5).reshape(-1, tile.elements)


def untilize(x: ArrayLike, shape: Sequence[int], tile: TileShape = FULL_TILE) -> NDArray[Any]:
    """Undoes `tilize` of an array of `shape`."""
    *leading, rows, columns = (1, 1, *shape)
    down = -(-rows // tile.rows)
    across = -(-columns // tile.columns)
    size = int(np.prod(leading)) * down * across * tile.elements
    if np.size(x) != size:
        raise ValueError(f"the tiles of shape {tuple(shape)} have {size} elements, not {np.size(x)}")
    faces = np.reshape(x, (-1, across, *_faces(tile), tile.face_rows, FACE)).transpose(0, 2, 4, 1, 3, 5)
    return faces.reshape(-1, down * tile.rows, across * tile.columns)[:, :rows, :columns].reshape(shape)


def pack_host(values: ArrayLike, format: DataFormat, tile: TileShape = FULL_TILE) -> Bytes:
    """Numbers as the host stores them. Only a block float needs whole tiles.

    Reals become FP32 first, and then round to nearest with ties to even. An integer format refuses a value
    that it cannot hold. `Int8` is a sign and a magnitude, so it has no -128.
    """
    values = np.atleast_1d(values)
    kind = HOST_TYPES[format]
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise ValueError(f"values must be real numbers, not {values.dtype}")
    with np.errstate(all="ignore"):
        stored = (values.astype(np.float32) if kind.kind == "f" else values).astype(kind, order="C")
    if format is DataFormat.Int8:
        stored = np.maximum(stored, -127)
    if kind.kind != "f" and (wrong := stored != values).any():
        raise ValueError(f"{format.name} cannot hold {values[wrong][0]}")
    if format in BLOCK_FORMATS:
        return block_floats.encode_as_host(stored.view(np.uint32), format, tile)
    if format is DataFormat.Int8:
        return _bytes(np.where(stored < 0, -stored | -128, stored))
    return (
        _halves(to_bf16(stored.view(np.uint32)) >> 16) if format is DataFormat.Float16_b else _bytes(stored)
    )


def unpack_host(data: ArrayLike | bytes, format: DataFormat, tile: TileShape = FULL_TILE) -> NDArray[Any]:
    """The numbers that bytes in any format stand for, in its `HOST_TYPES`."""
    if format in BLOCK_FORMATS:
        return block_floats.decode_as_host(_data(data), format, tile).view(np.float32)
    if format is DataFormat.Int8:
        return from_sign_magnitude(unpack(data, format)).astype(np.int8)
    words = unpack(data, format) if format is DataFormat.Float16_b else _data(data).copy()
    return words.view(HOST_TYPES[format])


def from_sign_magnitude(words: ArrayLike) -> NDArray[np.int32]:
    """The values of 32-bit integers that are a sign above a magnitude, as the matrix unit's results are."""
    words = np.asarray(words).astype(np.int32)
    return np.where(words < 0, -(words & 0x7FFF_FFFF), words)


def to_bf16(words: Bits) -> Bits:
    """Rounds FP32 to its top 16 bits, to nearest with ties to even."""
    rounded = (words + np.uint32(0x7FFF) + (words >> 16 & 1)) & BF16_BITS
    return np.where(words & ~SIGN > INFINITY, QUIET_NAN, rounded)


def widen_fp16(halves: ArrayLike) -> Bits:
    """The words for FP16 codes. An exponent field of 31 is ordinary, and one of 0 stays 0."""
    codes = np.asarray(halves, np.uint32)
    sizes = (codes & 0x7FFF) + np.where(codes & 0x7C00, _FP16_REBIAS << 10, 0)
    return (codes >> 15 << 31 | sizes << 13).astype(np.uint32)


def narrow_to_fp16(words: Bits) -> Bits:
    """The FP16 codes for words, by truncation: a signed zero below 2^-15, and the greatest from 2^17."""
    sizes = ((words & ~SIGN) >> 13).astype(np.int64) - (_FP16_REBIAS << 10)
    return (words >> 31 << 15 | sizes.clip(0, 0x7FFF)).astype(np.uint32)


def truncate(words: Bits, cut: Cut | int) -> Bits:
    """The bits of each word that an unpacker keeps."""
    if Cut(cut) is Cut.FP16:
        return widen_fp16(narrow_to_fp16(words))
    return words & {Cut.WHOLE: ~np.uint32(0), Cut.TF32: TF32_BITS, Cut.BF16: BF16_BITS}[Cut(cut)]


def pack(
    words: ArrayLike,
    format: DataFormat,
    *,
    tile: TileShape = FULL_TILE,
    precise: bool = False,
    relu: Relu | int = Relu.NONE,
    threshold: int = 0,
    keep: Keep | int = Keep.ALL,
) -> Bytes:
    """What the packer writes for 32-bit words. `threshold` is an FP32 word."""
    words = np.array(words, np.uint32)
    if Keep(keep) is not Keep.ALL:
        rows, columns = np.indices((TILE, TILE))
        dropped = {Keep.COLUMN: columns, Keep.ROW: rows, Keep.FIRST: rows + columns}[Keep(keep)] > 0
        words = np.where(tilize(dropped), np.uint32(0), words.reshape(-1, ELEMENTS)).reshape(words.shape)
    if tile != FULL_TILE:
        words = tilize(_matrices(words)[:, : tile.rows, : tile.columns], tile).reshape(*words.shape[:-1], -1)
    fraction_bits = (23 if precise else 6) if format in BLOCK_FORMATS else _FRACTION_BITS.get(format)
    if fraction_bits:
        words = _round(words, fraction_bits)
    if Relu(relu) is not Relu.NONE:
        words[words >= SIGN] = 0
        if format not in INTEGER_FORMATS:
            words = _apply_threshold(words, Relu(relu), threshold, rounded=fraction_bits in (6, 7, 10))
    if format in BLOCK_FORMATS:
        return block_floats.encode_as_packer(words, format, tile)
    match format:
        case DataFormat.Float16:
            return _halves(narrow_to_fp16(words))
        case DataFormat.Int8:
            return (words >> 31 << 7 | np.minimum(words & ~SIGN, 127)).astype(np.uint8)
        case DataFormat.UInt8:
            return from_sign_magnitude(words).clip(0, 255).astype(np.uint8)
        case _:
            return _bytes(words) if format in WORD_FORMATS else _halves(words >> 16)


def unpack(
    data: ArrayLike | bytes,
    format: DataFormat,
    *,
    tile: TileShape = FULL_TILE,
    transpose: bool = False,
    broadcast: Broadcast | int = Broadcast.NONE,
    row: int = 0,
    cut: Cut | int = Cut.WHOLE,
    by_face: bool = False,
    exchange: bool = False,
) -> Bits:
    """The 32-bit words that an unpacker makes of bytes. `row` is the one that a broadcast takes."""
    words = _widen(_data(data), format, tile, Cut(cut))
    if tile != FULL_TILE:
        padded = tilize(untilize(words, (words.size // tile.elements, *tile), tile))
        words = padded.reshape(*words.shape[:-1], -1)
    broadcast = Broadcast(broadcast)
    if not transpose and not exchange and broadcast is Broadcast.NONE:
        return words
    tiles = _matrices(words)
    if by_face and broadcast is Broadcast.ROW:
        tiles = tiles[:, row % FACE :: FACE].repeat(FACE, axis=1)
    else:
        rows = slice(row, row + 1) if broadcast in (Broadcast.ROW, Broadcast.SCALAR) else slice(None)
        columns = 1 if broadcast in (Broadcast.COLUMN, Broadcast.SCALAR) else TILE
        tiles = np.broadcast_to(tiles[:, rows, :columns], tiles.shape)
    faces = tilize(tiles.swapaxes(1, 2) if transpose else tiles).reshape(-1, 2, 2, FACE * FACE)
    return (faces.swapaxes(1, 2) if exchange else faces).reshape(words.shape)


def engine_format(code: DataFormat | int) -> DataFormat:
    """The format that a command's code acts as."""
    return next((format for format in DataFormat if code in (format, format.value)), DataFormat.Float32)


def addresses(
    address: int, format: DataFormat, stride: int = 0, tile: TileShape = FULL_TILE
) -> NDArray[np.int64]:
    """Where in L1 each byte of a command's tile is. So an unpacker reads `l1[addresses(...)]`."""
    if not stride or format in BLOCK_FORMATS:
        alignment = min(tile.exponent_bytes(format) or tile.size(format), LINE_BYTES)
        return address - address % alignment + np.arange(tile.size(format))
    size = ELEMENT_BITS[format] // 8
    unit = min(size * tile.columns, LINE_BYTES)
    rows, columns = np.indices(tile)
    elements = address - address % unit + stride * unit * rows + size * columns
    return (tilize(elements, tile).reshape(-1, 1) + np.arange(size)).ravel()


def _widen(data: Bytes, format: DataFormat, tile: TileShape, cut: Cut) -> Bits:
    if format in BLOCK_FORMATS:
        return block_floats.decode_as_unpacker(data, format, tile)
    elements = data.view(f"<u{ELEMENT_BITS[format] // 8}").astype(np.uint32)
    match format:
        case DataFormat.Float16:
            return widen_fp16(elements)
        case DataFormat.Int8:
            return (elements >> 7 << 31 | elements & 127).astype(np.uint32)
        case DataFormat.UInt8:
            return elements
        case DataFormat.UInt16 if cut is not Cut.BF16:
            return elements
        case _:
            return truncate(elements, cut) if format in WORD_FORMATS else elements << np.uint32(16)


def _round(words: Bits, fraction_bits: int) -> Bits:
    """Rounds with ties away from zero. A subnormal or -0 becomes +0, and a NaN the infinity of its sign.

    At 7 bits or fewer, a subnormal that rounds up to the least normal is kept.
    """
    dropped_bits = 23 - fraction_bits
    sizes = np.minimum(words & ~SIGN, INFINITY) + np.uint32(1 << dropped_bits >> 1)
    is_normal = (sizes if fraction_bits <= 7 else words) & INFINITY
    return np.where(is_normal, words & SIGN | sizes >> dropped_bits << dropped_bits, np.uint32(0))


def _apply_threshold(words: Bits, relu: Relu, threshold: int, *, rounded: bool) -> Bits:
    """`words` are not negative. A NaN counts as more than an infinity."""
    limit = np.uint32(threshold) & TF32_BITS & ~SIGN if threshold & INFINITY else np.uint32(0)
    if relu is Relu.MAX_THRESHOLD:
        return np.where((words if rounded else words & BF16_BITS) > limit, limit, words)
    return np.where(words > limit, words, np.uint32(0)) if relu is Relu.MIN_THRESHOLD else words


def _faces(tile: TileShape) -> tuple[int, int]:
    """How many it has, down and across."""
    return tile.rows // tile.face_rows, tile.columns // FACE


def _matrices(words: Bits) -> Bits:
    return untilize(words, (words.size // ELEMENTS, TILE, TILE))


def _data(data: ArrayLike | bytes) -> Bytes:
    if isinstance(data, bytes | bytearray):
        return np.frombuffer(data, np.uint8)
    return np.ascontiguousarray(data, np.uint8)


def _bytes(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).view(np.uint8)


def _halves(words: NDArray[np.integer[Any]]) -> Bytes:
    """The low 16 bits of each."""
    return _bytes(words.astype("<u2"))
