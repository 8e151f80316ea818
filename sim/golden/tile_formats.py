"""The names of Tensix's data formats, and the other spellings that are taken for them."""

from typing import Any

import numpy as np

from ...hw.tensix.tiles import DataFormat
from ..tools.errors import unknown

NAMES = {format: format.name.lower() for format in DataFormat} | {
    DataFormat.Float16_b: "bfloat16",
    DataFormat.Bfp8_b: "bfp8",
    DataFormat.Bfp4_b: "bfp4",
    DataFormat.Bfp2_b: "bfp2",
}
_BY_NAME = {
    **{name: format for format, name in NAMES.items()},
    **{format.name.lower(): format for format in DataFormat},
    **{f"bfloat{bits}_b": DataFormat[f"Bfp{bits}_b"] for bits in (8, 4, 2)},
    "bf16": DataFormat.Float16_b,
    "fp16": DataFormat.Float16,
    "fp32": DataFormat.Float32,
}


def as_format(format: Any) -> DataFormat:
    """Takes our name, Metalium's or ttnn's, with or without its namespace, or a numpy type."""
    if isinstance(format, DataFormat):
        return format
    if isinstance(format, np.dtype) or (isinstance(format, type) and issubclass(format, np.generic)):
        format = np.dtype(format).name
    if isinstance(format, str):
        format = format.replace("::", ".").rpartition(".")[2]
        if format.lower() in _BY_NAME:
            return _BY_NAME[format.lower()]
    raise unknown("format", format, NAMES.values())
