"""Turns a kernel's values into the words that the matrix unit works on, and its words back into values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.tensix.tiles import Cut, DataFormat
from .. import tiles
from ..fp32 import INFINITY, SIGN, Bits
from ..tile_formats import as_format
from . import fpu
from .fpu import Mode

Format = DataFormat | str
Formats = Format | tuple[Format, Format]
Values = NDArray[Any]

_INTEGERS = (DataFormat.Int8, DataFormat.UInt8)


def operands(a: ArrayLike, b: ArrayLike, format: Formats, wide: bool) -> tuple[Mode, list[Bits]]:
    """The matrix unit's mode, and the words that the unpackers give it."""
    formats = format_pair(format)
    for each in formats:
        if each in (DataFormat.Int32, DataFormat.UInt32, DataFormat.UInt16):
            raise ValueError(f"the matrix unit cannot compute on {each.name}")
    fp16 = DataFormat.Float16 in formats
    integer = {each in _INTEGERS for each in formats}
    if len(integer) > 1 or (fp16 and not {DataFormat.Float16, DataFormat.Float32}.issuperset(formats)):
        raise ValueError(f"the matrix unit cannot take {formats[0].name} with {formats[1].name}")
    mode = Mode(wide, fp16, integer.pop())
    if mode.integer and not wide:
        raise ValueError(f"{formats[0].name} needs wide=True")
    return mode, [_unpacked(x, each, mode) for x, each in zip((a, b), formats, strict=True)]


def _unpacked(x: ArrayLike, format: DataFormat, mode: Mode) -> Bits:
    if mode.integer:
        return to_dst(x, mode)
    if mode.fp16:
        # The top exponent is an ordinary one, whether it comes as the host's infinity or as Dst's number.
        words = bits(x)
        is_number = (words & INFINITY != INFINITY) | (format is DataFormat.Float32)
        return np.where(is_number, tiles.truncate(words, Cut.FP16), fpu.held(words, Mode(fp16=True)))
    keeps_tf32 = format is DataFormat.Tf32 or (format is DataFormat.Float32 and mode.wide)
    return fpu.cut(bits(x), Cut.TF32 if keeps_tf32 else Cut.BF16)


def through_src(words: Bits, format: DataFormat) -> Bits:
    """What MOVD2A or MOVD2B leaves of Dst's words, in a Src that is set to `format`."""
    has_tf32s_bits = format in (DataFormat.Float32, DataFormat.Tf32, DataFormat.Float16)
    return fpu.cut(words, Cut.TF32 if has_tf32s_bits else Cut.BF16)


def to_dst(x: ArrayLike | None, mode: Mode) -> Bits:
    x = 0 if x is None else x
    if not mode.integer:
        return fpu.held(bits(x), mode)
    values = np.asarray(x, np.int64)
    return np.asarray(np.abs(values).astype(np.uint32) | (values < 0) * SIGN)


def to_values(words: Bits, mode: Mode) -> Values:
    words = np.array(words, np.uint32, order="C")
    if not mode.integer:
        return words.view(np.float32)
    return tiles.from_sign_magnitude(words)


def format_pair(format: Formats) -> list[DataFormat]:
    first, second = format if isinstance(format, tuple) else (format, format)
    return [as_format(first), as_format(second)]


def bits(x: ArrayLike) -> Bits:
    return np.array(x, np.float32).view(np.uint32)
