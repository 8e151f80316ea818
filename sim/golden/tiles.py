"""Tiles and their formats: what the host stores, what the packer writes, and what an unpacker reads.

A tile is 1,024 elements in the order of its faces, or its bytes. Each function takes any number of tiles
along the last axis, and keeps the other axes.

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
    ENGINE_FORMATS,
    FACE,
    TILE,
    TILE_BYTES,
    WORD_FORMATS,
    Broadcast,
    Cut,
    DataFormat,
    Keep,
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
_FRACTION_BITS = {DataFormat.Tf32: 10, DataFormat.Float16_b: 7}
"""What the packer rounds these formats to."""


def tilize(x: ArrayLike) -> NDArray[Any]:
    """Cuts each matrix in the last two axes into tiles, row by row, padded with zeros: (tiles, 1024)."""
    x = np.atleast_2d(x)
    padding = [(0, -size % TILE) for size in x.shape[-2:]]
    if any(after for _, after in padding):
        x = np.pad(x, [(0, 0)] * (x.ndim - 2) + padding)
    faces = x.reshape(-1, 2, FACE, x.shape[-1] // TILE, 2, FACE)
    return faces.transpose(0, 3, 1, 4, 2, 5).reshape(-1, ELEMENTS)


def untilize(x: ArrayLike, shape: Sequence[int]) -> NDArray[Any]:
    """Undoes `tilize` of an array of `shape`."""
    *leading, rows, columns = (1, 1, *shape)
    down = -(-rows // TILE)
    across = -(-columns // TILE)
    size = int(np.prod(leading)) * down * across * ELEMENTS
    if np.size(x) != size:
        raise ValueError(f"the tiles of shape {tuple(shape)} have {size} elements, not {np.size(x)}")
    faces = np.reshape(x, (-1, across, 2, 2, FACE, FACE)).transpose(0, 2, 4, 1, 3, 5)
    return faces.reshape(-1, down * TILE, across * TILE)[:, :rows, :columns].reshape(shape)


def pack_host(values: ArrayLike, format: DataFormat) -> Bytes:
    """Numbers as the host stores them. Only a block float needs whole tiles.

    Reals become FP32 first, and then round to nearest with ties to even. An integer format refuses a value
    that it cannot hold.
    """
    values = np.atleast_1d(values)
    kind = HOST_TYPES[format]
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise ValueError(f"values must be real numbers, not {values.dtype}")
    with np.errstate(all="ignore"):
        stored = (values.astype(np.float32) if kind.kind == "f" else values).astype(kind, order="C")
    if kind.kind != "f" and (wrong := stored != values).any():
        raise ValueError(f"{format.name} cannot hold {values[wrong][0]}")
    if format in BLOCK_FORMATS:
        return block_floats.encode_as_host(stored.view(np.uint32), format)
    return _top_halves(to_bf16(stored.view(np.uint32))) if format is DataFormat.Float16_b else _bytes(stored)


def unpack_host(data: ArrayLike | bytes, format: DataFormat) -> NDArray[Any]:
    """The numbers that bytes in any format stand for, in its `HOST_TYPES`."""
    if format in BLOCK_FORMATS:
        return block_floats.decode_as_host(_data(data), format).view(np.float32)
    words = unpack(data, format) if format in ENGINE_FORMATS else _data(data).copy()
    return words.view(HOST_TYPES[format])


def to_bf16(words: Bits) -> Bits:
    """Rounds FP32 to its top 16 bits, to nearest with ties to even."""
    rounded = (words + np.uint32(0x7FFF) + (words >> 16 & 1)) & BF16_BITS
    return np.where(words & ~SIGN > INFINITY, QUIET_NAN, rounded)


def pack(
    words: ArrayLike,
    format: DataFormat,
    *,
    precise: bool = False,
    relu: bool = False,
    keep: Keep | int = Keep.ALL,
) -> Bytes:
    """What the packer writes for 32-bit words."""
    words = np.array(words, np.uint32)
    if Keep(keep) is not Keep.ALL:
        rows, columns = np.indices((TILE, TILE))
        dropped = {Keep.COLUMN: columns, Keep.ROW: rows, Keep.FIRST: rows + columns}[Keep(keep)] > 0
        words = np.where(tilize(dropped), np.uint32(0), words.reshape(-1, ELEMENTS)).reshape(words.shape)
    if relu:
        words[words >= SIGN] = 0
    if _in_engine(format) in BLOCK_FORMATS:
        return block_floats.encode_as_packer(words, format, precise=precise)
    if format in _FRACTION_BITS:
        words = block_floats.round_as_packer(words, _FRACTION_BITS[format])
    return _bytes(words) if format in WORD_FORMATS else _top_halves(words)


def unpack(
    data: ArrayLike | bytes,
    format: DataFormat,
    *,
    transpose: bool = False,
    broadcast: Broadcast | int = Broadcast.NONE,
    cut: Cut | int = Cut.WHOLE,
    row: int = 0,
    by_face: bool = False,
    exchange: bool = False,
) -> Bits:
    """The 32-bit words that an unpacker makes of bytes."""
    data = _data(data)
    broadcast = Broadcast(broadcast)
    if _in_engine(format) in BLOCK_FORMATS:
        words = block_floats.decode_as_unpacker(data, format)
    elif format in WORD_FORMATS:
        words = data.view("<u4")
    else:
        words = np.left_shift(data.view("<u2"), 16, dtype=np.uint32)
    words = truncate(words, cut)
    if not transpose and not exchange and broadcast is Broadcast.NONE:
        return words
    rows = slice(row, row + 1) if broadcast in (Broadcast.ROW, Broadcast.SCALAR) else slice(None)
    columns = 1 if broadcast in (Broadcast.COLUMN, Broadcast.SCALAR) else TILE
    tiles = untilize(words, (words.size // ELEMENTS, TILE, TILE))
    if by_face and broadcast is Broadcast.ROW:
        tiles = tiles[:, row % FACE :: FACE].repeat(FACE, axis=1)
    else:
        tiles = np.broadcast_to(tiles[:, rows, :columns], tiles.shape)
    faces = tilize(tiles.swapaxes(1, 2) if transpose else tiles).reshape(-1, 2, 2, FACE * FACE)
    return (faces.swapaxes(1, 2) if exchange else faces).reshape(words.shape)


def truncate(words: Bits, cut: Cut | int) -> Bits:
    """The bits of each word that `cut` keeps."""
    code = cut.value if isinstance(cut, Cut) else cut
    return words & {Cut.TF32.value: TF32_BITS, Cut.BF16.value: BF16_BITS}.get(code, ~np.uint32(0))


def engine_format(code: DataFormat | int) -> DataFormat:
    """The format that a command's code acts as."""
    return next((format for format in ENGINE_FORMATS if code in (format, format.value)), DataFormat.Float32)


def addresses(address: int, format: DataFormat, stride: int = 0) -> NDArray[np.int64]:
    """Where in L1 each byte of a command's tile is. So an unpacker reads `l1[addresses(...)]`."""
    start = address - address % LINE_BYTES
    if not stride or format in BLOCK_FORMATS:
        return start + np.arange(TILE_BYTES[format])
    size = TILE_BYTES[format] // ELEMENTS
    elements = start + stride * LINE_BYTES * np.arange(TILE)[:, None] + size * np.arange(TILE)
    return (tilize(elements).reshape(-1, 1) + np.arange(size)).ravel()


def _in_engine(format: DataFormat) -> DataFormat:
    if format not in ENGINE_FORMATS:
        names = ", ".join(each.name for each in ENGINE_FORMATS)
        raise ValueError(f"the tile engine takes {names}, not {getattr(format, 'name', repr(format))}")
    return format


def _data(data: ArrayLike | bytes) -> Bytes:
    if isinstance(data, bytes | bytearray):
        return np.frombuffer(data, np.uint8)
    return np.ascontiguousarray(data, np.uint8)


def _bytes(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).view(np.uint8)


def _top_halves(words: Bits) -> Bytes:
    return _bytes((words >> 16).astype("<u2"))
