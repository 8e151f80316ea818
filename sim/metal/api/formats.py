"""Reads the `format` arguments of the host API."""

from typing import Any

import numpy as np

from ....hw.tensix.tiles import TILE_BYTES, DataFormat
from ...golden import tile_formats
from ...runtime.errors import as_device_errors

_NARROWED = {"float64": "float32", "int64": "int32", "int16": "int32", "uint64": "uint32", "bool": "uint8"}
"""For each numpy type that Tensix lacks, the one that stands in for it."""


@as_device_errors()
def as_format(format: Any) -> DataFormat:
    """The format that a name or a numpy type stands for. Anything else is a `DeviceError`."""
    return tile_formats.as_format(format)


def format_for(dtype: np.dtype[Any]) -> DataFormat:
    """The format nearest to a numpy type."""
    return as_format(_NARROWED.get(dtype.name, dtype.name))


def tile_size(format: Any) -> int:
    """The bytes in one tile of a format."""
    return TILE_BYTES[as_format(format)]
