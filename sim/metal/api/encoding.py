"""Turns an array into a tensor's bytes. What its format would spoil is refused, or warned of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.tiles import BLOCK_FORMATS, FACE, DataFormat, TileShape
from ...golden.tile_formats import NAMES
from ...golden.tiles import HOST_TYPES, Bytes, pack_host, tilize, unpack_host, untilize
from ...runtime.errors import DeviceError, warn
from ...runtime.words import count

Floats = NDArray[np.floating[Any]]

LARGEST_PAD = 4
"""Times the greatest value. In a block float, a greater pad would cost even that value some bits."""
SENTINEL = 1e4
SENTINEL_RATIO = 1024
"""A value that is so large, and so many times all else in its block, stands for an infinity, as in a mask."""
_SHARING = f"a block float's {FACE} elements share the greatest one's exponent"


def encode(
    array: NDArray[Any], padded_shape: tuple[int, ...], pad: Any, format: DataFormat, tile: TileShape | None
) -> Bytes:
    """The pages of a tensor that holds `array`, which has as many axes as `padded_shape`.

    They are rows if there is no `tile`.
    """
    is_float = HOST_TYPES[format].kind == "f"
    inside = tuple(map(slice, array.shape))
    try:
        with np.errstate(all="ignore"):
            values = np.full(padded_shape, float(pad), np.float32 if is_float else np.float64)
            values[inside] = array
        pages = pack_host(tilize(values, tile), format, tile) if tile else pack_host(values, format)
    except OverflowError:
        raise DeviceError(f"pad is {pad}, which does not fit a float") from None
    except ValueError as error:
        raise DeviceError(str(error).removesuffix(".0")) from None
    if tile and format in BLOCK_FORMATS:
        _check_blocks(values, pages, inside, format, tile)
    if is_float and (np.abs(values[inside]) > np.finfo(np.float16).max).any():
        _check_range(array, _decode(pages, padded_shape, format, tile)[inside], NAMES[format])
    return pages


def _decode(pages: Bytes, shape: tuple[int, ...], format: DataFormat, tile: TileShape | None) -> Floats:
    return (
        untilize(unpack_host(pages, format, tile), shape, tile)
        if tile
        else unpack_host(pages, format).reshape(shape)
    )


def _check_range(array: NDArray[Any], stored: Floats, name: str) -> None:
    """Warns of values that became infinite. It is no error, as the least float often stands for −Inf."""
    if (overflows := array[np.isinf(stored) & np.isfinite(array)]).size:
        values = count(overflows.size, "value")
        warn([f"{name} stores {values} beyond its range, such as {float(overflows[0]):g}, as infinite"])


def _check_blocks(
    values: Floats, pages: Bytes, inside: tuple[slice, ...], format: DataFormat, tile: TileShape
) -> None:
    """Checks what a block float cannot hold: NaN, and small values that share an exponent with a huge one."""
    name = NAMES[format]
    if np.isnan(values).any():
        raise DeviceError(f"{name} cannot hold {'' if np.isnan(values[inside]).any() else 'a pad of '}NaN")
    unpadded = np.zeros_like(values)
    unpadded[inside] = values[inside]
    if (padding := values[values != unpadded]).size:
        alone, stored = (
            _decode(each, values.shape, format, tile)[inside]
            for each in (pack_host(tilize(unpadded, tile), format, tile), pages)
        )
        _check_pad(float(padding[0]), alone, stored, name)
    _check_sentinels(np.abs(unpadded).reshape(-1, FACE), name)


def _check_pad(pad: float, alone: Floats, stored: Floats, name: str) -> None:
    """Checks that the pad spoils no value. `alone` is what they would be stored as with a pad of 0."""
    if not (changed := int((alone != stored).sum())):
        return
    loss = f"a pad of {pad:g} changes {count(changed, 'value')} of the {name} tensor, as {_SHARING}"
    if abs(pad) > LARGEST_PAD * float(np.abs(alone[np.isfinite(alone)]).max(initial=0)):
        raise DeviceError(f"{loss}: use bfloat16, a smaller pad, or a width that is a multiple of {FACE}")
    warn([loss])


def _check_sentinels(blocks: Floats, name: str) -> None:
    """`blocks` has a row of magnitudes for each block. An infinity or a sentinel may have zeros beside it."""
    blocks = blocks[blocks.max(axis=1) >= SENTINEL]
    greatest = blocks.max(axis=1)
    second = np.where(blocks < greatest[:, None], blocks, 0).max(axis=1)
    if not (wiping := greatest[(second > 0) & (second < greatest / SENTINEL_RATIO)]).size:
        return
    loss = f"in {name}, a magnitude of {wiping.max():g} turns the values beside it into zeros, as {_SHARING}"
    if np.isinf(wiping).any():
        raise DeviceError(f"{loss}: use bfloat16")
    warn([loss])
