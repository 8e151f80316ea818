"""Reads the `format` and `tile` arguments of the host API."""

from numbers import Integral
from typing import Any

import numpy as np

from ....hw.tensix.tiles import FULL_TILE, TILE_SHAPES, DataFormat, TileShape
from ...golden import tile_formats
from ...runtime.errors import DeviceError, as_device_errors

_NARROWED = {"float64": "float32", "int64": "int32", "int16": "int32", "uint64": "uint32", "bool": "uint8"}
"""For each numpy type that Tensix lacks, the one that stands in for it."""


@as_device_errors()
def as_format(format: Any) -> DataFormat:
    """The format that a name or a numpy type stands for. Anything else is a `DeviceError`."""
    return tile_formats.as_format(format)


def format_for(dtype: np.dtype[Any]) -> DataFormat:
    """The format nearest to a numpy type."""
    return as_format(_NARROWED.get(dtype.name, dtype.name))


def as_tile(tile: Any) -> TileShape:
    """The shape that (rows, columns) stands for."""
    is_pair = isinstance(tile, tuple | list) and all(isinstance(size, Integral) for size in tile)
    if not is_pair or tuple(tile) not in TILE_SHAPES:
        raise DeviceError(f"a tile is (rows, columns), of 1, 2, 4, 8, 16 or 32 and of 16 or 32, not {tile!r}")
    return TileShape(*map(int, tile))


def tile_size(format: Any, tile: tuple[int, int] = FULL_TILE) -> int:
    """The bytes in one tile of a format."""
    return as_tile(tile).size(as_format(format))
