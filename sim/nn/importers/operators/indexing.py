"""Operators that pick elements by index."""

from math import floor, prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...graph import Array, Tensor
from ...passes.builder import Builder, is_float
from .node import Converters, Node, UnsupportedError

CONVERTERS = Converters()


@CONVERTERS.of("Gather")
def _gather(builder: Builder, node: Node) -> Tensor:
    x, indices = node.tensors
    return builder.gather(x, indices, node["axis"])


def _from_the_start(builder: Builder, indices: Tensor, sizes: Tensor | int) -> Tensor:
    """A negative index counts from the end."""
    indices = builder.cast(indices, np.int64)
    return builder.apply(
        "Where", builder.apply("Less", indices, 0), builder.apply("Add", indices, sizes), indices
    )


@CONVERTERS.of("GatherElements")
def _gather_elements(builder: Builder, node: Node) -> Tensor:
    x, indices = node.tensors
    axis = node.axis()
    strides = [prod(x.shape[each + 1 :]) for each in range(len(x.shape))]
    builder.reserve(indices.size)
    grids = np.indices(indices.shape, sparse=True)
    bases = sum(grid * strides[each] for each, grid in enumerate(grids) if each != axis)
    offsets = builder.apply("Mul", _from_the_start(builder, indices, x.shape[axis]), strides[axis])
    flat = builder.apply("Add", offsets, builder.constant(bases, np.int64))
    return builder.gather(builder.reshape(x, (x.size,)), flat, 0)


@CONVERTERS.of("GatherND")
def _gather_tuples(builder: Builder, node: Node) -> Tensor:
    x, indices = node.tensors
    batch = x.shape[: node.get("batch_dims", 0)]
    end = len(batch) + indices.shape[-1]
    sizes = x.shape[len(batch) : end]
    strides = builder.constant([prod(sizes[each + 1 :]) for each in range(len(sizes))], np.int64)
    offsets = builder.apply(
        "Mul", _from_the_start(builder, indices, builder.constant(sizes, np.int64)), strides
    )
    rows = builder.reduce("ReduceSum", offsets, [-1], keep=False)
    if batch:
        builder.reserve(prod(batch))
        bases = np.arange(prod(batch)).reshape(batch + (1,) * (len(rows.shape) - len(batch))) * prod(sizes)
        rows = builder.apply("Add", rows, builder.constant(bases))
    return builder.gather(builder.reshape(x, (prod(x.shape[:end]), *x.shape[end:])), rows, 0)


def one_hot(builder: Builder, indices: Tensor, depth: int, axis: int) -> Tensor:
    """Booleans. `indices` already has the new axis, with a size of 1."""
    builder.reserve(depth)
    classes = np.arange(depth).reshape(depth, *[1] * (len(indices.shape) - 1 - axis))
    return builder.apply("Equal", indices, builder.constant(classes))


@CONVERTERS.of("OneHot")
def _one_hot(builder: Builder, node: Node) -> Tensor:
    indices, _, values = node.tensors
    depth = int(node.number("depth"))
    axis = normalize_axis_index(node["axis"], len(indices.shape) + 1)
    indices = builder.reshape(indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))
    is_hot = one_hot(builder, _from_the_start(builder, indices, depth), depth, axis)
    off, on = (builder.slice(values, {0: slice(index, index + 1)}) for index in (0, 1))
    return builder.apply("Where", is_hot, on, off)


@CONVERTERS.of("Resize", "Upsample")
def _resize(builder: Builder, node: Node) -> Tensor:
    x = node.x
    mode = node["mode"]
    if mode not in ("nearest", "linear") or (mode == "linear" and not is_float(x.dtype)):
        raise UnsupportedError(f"in {mode} mode" + ("" if is_float(x.dtype) else " on integers"))
    if node.get("antialias"):
        raise UnsupportedError("with antialiasing")
    for axis, (size, scale) in _resized(node).items():
        builder.reserve(4 * size)
        last = x.shape[axis] - 1
        places = np.clip(_places(node, x.shape[axis], size, scale), 0, last)
        if mode == "nearest":
            x = builder.gather(x, builder.constant(_nearest(node, places, scale), np.int64), axis)
            continue
        below = builder.gather(x, builder.constant(np.floor(places), np.int64), axis)
        fractions = (places % 1).reshape(size, *[1] * (len(x.shape) - 1 - axis))
        if fractions.any():
            above = builder.gather(x, builder.constant(np.ceil(places), np.int64), axis)
            step = builder.apply(
                "Mul", builder.apply("Sub", above, below), builder.constant(fractions, x.dtype)
            )
            below = builder.apply("Add", below, step)
        x = below
    return x


def _resized(node: Node) -> dict[int, tuple[int, float]]:
    """Each axis's new size, and its scale."""
    shape = node.x.shape
    axes = [normalize_axis_index(axis, len(shape)) for axis in node.get("axes", range(len(shape)))]
    if not (sizes := node.setting("sizes")):
        scales = zip(axes, node.setting("scales"), strict=True)
        return {axis: (floor(np.float32(shape[axis] * scale)), scale) for axis, scale in scales}
    resized = {axis: (size, size / shape[axis]) for axis, size in zip(axes, sizes, strict=True)}
    policy = node.get("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return resized
    scale = (min if policy == "not_larger" else max)(scale for _, scale in resized.values())
    return {axis: (floor(shape[axis] * scale + 0.5), scale) for axis in axes}


def _places(node: Node, before: int, after: int, scale: float) -> Array:
    """Where in the input each element of the result lies."""
    steps = np.arange(after, dtype=np.float64)
    centres = (steps + 0.5) / scale - 0.5
    match transformation := node.get("coordinate_transformation_mode", "asymmetric"):
        case "asymmetric":
            return steps / scale
        case "half_pixel":
            return centres
        case "pytorch_half_pixel":
            return centres if after > 1 else steps
        case "half_pixel_symmetric":
            return centres + before / 2 * (1 - after / (scale * before))
        case "tf_half_pixel_for_nn":
            return centres + 0.5
        case "align_corners":
            return steps * (before - 1) / max(after - 1, 1)
    raise UnsupportedError(f"with {transformation}")


def _nearest(node: Node, places: Array, scale: float) -> Array:
    places = places.round(9)  # So that a rounding error does not decide a tie.
    return {
        "round_prefer_floor": np.ceil(places - 0.5),
        "round_prefer_ceil": np.floor(places + 0.5),
        "floor": np.floor(places),
        "ceil": np.ceil(places),
    }[node.get("nearest_mode", "floor" if scale >= 1 else "ceil")]
