"""Converts between a tensor's own type and the one in which the device stores it."""

import numpy as np

from ..graph import Array, ModelError
from ..passes.builder import is_float
from .views import Storage

DType = np.dtype[np.generic]


def is_unsigned_word(dtype: DType) -> bool:
    """Whether its values use all 32 bits with no sign."""
    return dtype.kind == "u" and dtype.itemsize >= 4


def storage_for(dtype: DType) -> Storage:
    if not is_float(dtype):
        return Storage.INT32
    return Storage(dtype) if dtype.itemsize == 2 else Storage.FLOAT32


def to_storage(name: str, array: Array) -> Array:
    """A float64 is rounded to FP32. An integer must fit in 32 bits."""
    if array.dtype == bool:
        return np.asarray(-array.astype(np.int32))
    if is_float(array.dtype):
        with np.errstate(over="ignore"):
            return array.astype(storage_for(array.dtype).dtype, copy=False)
    word = array.astype(np.uint32 if is_unsigned_word(array.dtype) else np.int32)
    if (word != array).any():
        raise ModelError(f"{name} holds {array[word != array][0]}, but the device's integers have 32 bits")
    return word.view(np.int32)


def from_storage(array: Array, dtype: DType) -> Array:
    return (array.view(np.uint32) if is_unsigned_word(dtype) else array).astype(dtype, copy=False)
