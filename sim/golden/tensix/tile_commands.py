"""What the commands of an unpacker and of the packer do with L1. `options` are by name."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.tiles import BLOCK_FORMATS, FACE, TILE, Broadcast, Height, TileShape
from .. import tiles
from ..fp32 import Bits
from ..tile_sums import accumulate
from ..tiles import Bytes

Options = Mapping[str, int]


def shape(options: Options) -> TileShape:
    return TileShape(TILE >> min(options["height"], Height.ROWS_1.value), FACE if options["narrow"] else TILE)


def has_stride(options: Options) -> bool:
    """A block float has none, and in a broadcast of a row the field is that row."""
    takes_row = options.get("broadcast") in (Broadcast.ROW.value, Broadcast.SCALAR.value)
    return (
        bool(options["stride"])
        and not takes_row
        and tiles.engine_format(options["format"]) not in BLOCK_FORMATS
    )


def addresses(address: int, options: Options) -> NDArray[np.int64]:
    """Where each byte of the tile is."""
    stride = options["stride"] * has_stride(options)
    return tiles.addresses(address, tiles.engine_format(options["format"]), stride, shape(options))


def is_legal(address: int, options: Options, l1_size: int) -> bool:
    """Whether the tile is aligned, and lies in L1."""
    where = addresses(address, options)
    return where[0] == address and where.max() < l1_size


def unpack(data: Bytes, options: Options) -> Bits:
    """The words for the bytes at `addresses`."""
    return tiles.unpack(
        data,
        tiles.engine_format(options["format"]),
        tile=shape(options),
        broadcast=options["broadcast"],
        row=options["stride"] % TILE,
        cut=options["cut"],
        transpose=bool(options["transpose"]),
        by_face=bool(options["by_face"]),
        exchange=bool(options["exchange"]),
    )


def pack(old: Bytes, words: Bits, options: Options, threshold: int) -> Bytes:
    """The bytes that replace the `old` ones at `addresses`. `threshold` is an FP32 word."""
    format = tiles.engine_format(options["format"])
    new = tiles.pack(
        words.ravel(),
        format,
        tile=shape(options),
        precise=bool(options["precise"]),
        relu=options["relu"],
        threshold=threshold,
        keep=options["keep"],
    )
    return accumulate(old, new, format) if options["accumulate"] else new
