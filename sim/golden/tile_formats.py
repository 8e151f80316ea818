"""The names of Tensix's data formats."""

from typing import Any

import numpy as np

from ...hw.tensix.tiles import TILE_BYTES, DataFormat
from ..runtime.arguments import as_choice

NAMES = {format: format.name.lower() for format in DataFormat} | {
    DataFormat.Float16_b: "bfloat16",
    DataFormat.Bfp8_b: "bfp8",
    DataFormat.Bfp4_b: "bfp4",
    DataFormat.Bfp2_b: "bfp2",
}
_OTHER_NAMES = {
    **{format.name.lower(): format for format in DataFormat},
    **{f"bfloat{bits}_b": DataFormat[f"Bfp{bits}_b"] for bits in (8, 4, 2)},
    "bf16": DataFormat.Float16_b,
    "fp16": DataFormat.Float16,
    "fp32": DataFormat.Float32,
}
_NARROWED = {"float64": "float32", "int64": "int32", "int16": "int32", "uint64": "uint32", "bool": "uint8"}


def as_format(format: Any) -> DataFormat:
    """Takes our name, Metalium's or ttnn's, with or without its namespace, or a numpy type."""
    if isinstance(format, DataFormat):
        return format
    if isinstance(format, np.dtype) or (isinstance(format, type) and issubclass(format, np.generic)):
        format = np.dtype(format).name
    if isinstance(format, str):
        format = format.replace("::", ".").rpartition(".")[2]
        if format.lower() in _OTHER_NAMES:
            return _OTHER_NAMES[format.lower()]
    return as_choice("format", format, {name: format for format, name in NAMES.items()})


def format_for(dtype: np.dtype[Any]) -> DataFormat:
    """The nearest to a numpy type."""
    return as_format(_NARROWED.get(dtype.name, dtype.name))


def tile_size(format: Any) -> int:
    """In bytes."""
    return TILE_BYTES[as_format(format)]
