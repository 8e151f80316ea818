"""Lowers the operators that only copy. All but a gather with computed indices become views."""

from math import prod

import numpy as np

from ...graph import Array, ModelError, Operator, Shape
from ..elements import storage_for, to_storage
from ..views import Moved, Stored, View, storage_of
from .builder import Builder
from .value import Value

PADDING_BYTES = 512
"""The size of the constant that padding is copied from."""


def padded(view: View, pads: tuple[tuple[int, int], ...], element: Array) -> View:
    """The view's roots must have one storage, which `element` is converted to."""
    if not np.any(pads):
        return view
    storage = storage_of(view)
    with np.errstate(all="ignore"):
        elements = np.full(PADDING_BYTES // storage.size, element).astype(storage.dtype)
    padding = Stored("padding", elements.shape, storage, elements, is_padding=True)
    shape = tuple(size + before + after for size, (before, after) in zip(view.shape, pads, strict=True))
    inside = tuple(slice(before, before + size) for size, (before, _) in zip(view.shape, pads, strict=True))

    def pad(array: Array, filler: Array) -> Array:
        result = np.full(shape, filler[0], array.dtype)
        result[inside] = array
        return result

    return Moved(pad, (view, padding), shape)


def sliced(builder: Builder, x: Value, axis: int, part: slice) -> Value:
    index = (*(slice(None),) * (axis % len(x.shape)), part)
    return builder.move(lambda array: array[index], np.broadcast_to(0, x.shape)[index].shape, x)


def expanded(builder: Builder, x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else builder.move(lambda array: np.broadcast_to(array, shape), shape, x)


def _pad(builder: Builder, operator: Operator, x: Value) -> Value:
    pads = tuple(map(tuple, operator.attributes["pads"]))
    mode = operator.attributes["mode"]
    if mode != "constant":
        return builder.move(lambda array: np.pad(array, pads, mode), operator.output.shape, x)
    dtype = operator.output.dtype
    element = to_storage(operator.name, np.asarray(operator.attributes["value"]).astype(dtype))
    return Value.of(padded(builder.view(x, storage_for(dtype)), pads, element), is_float=x.is_float)


def _gather(builder: Builder, operator: Operator, table: Value, indices: Value) -> Value:
    axis = operator.attributes["axis"]
    count = table.shape[axis]
    if (known := operator.inputs[1].value) is not None:
        if (wrong := known[(known < -count) | (known >= count)]).size:
            raise ModelError(f"{operator.name} has the index {wrong[0]}, but only {count} items")
        return builder.move(
            lambda array: np.asarray(np.take(array, known, axis)), operator.output.shape, table
        )
    stored = table.expression.view
    if not (isinstance(stored, Stored) and stored.value is not None and table.keeps_order):
        stored = builder.export(table, operator.name, storage_for(operator.output.dtype))
    shape = (prod(table.shape[:axis]), count, prod(table.shape[axis + 1 :]))
    gathered = Value.of(builder.gather(stored, shape, indices), is_float=table.is_float)
    return gathered.reshape(*operator.output.shape)


def lower(builder: Builder, operator: Operator, *values: Value) -> Value:
    x = values[0]
    shape = operator.output.shape
    attributes = operator.attributes
    match operator.kind:
        case "Reshape":
            return x.reshape(*shape)
        case "Transpose":
            return x.transpose(*attributes["perm"])
        case "Expand":
            return expanded(builder, x, shape)
        case "Slice":
            return builder.move(lambda array: array[tuple(attributes["slices"])], shape, x)
        case "Concat":
            return builder.move(lambda *arrays: np.concatenate(arrays, attributes["axis"]), shape, *values)
        case "Pad":
            return _pad(builder, operator, x)
        case _:
            return _gather(builder, operator, *values)
