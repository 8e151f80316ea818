"""Operators that rearrange elements in a way that their attributes fix."""

from itertools import accumulate, pairwise
from math import prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...graph import Tensor
from ...passes.builder import Builder
from .node import Converters, Node

CONVERTERS = Converters()


@CONVERTERS.of("Reshape")
def _reshape(builder: Builder, node: Node) -> Tensor:
    shape = node.setting("shape")
    if not node.get("allowzero"):
        shape = [size or node.x.shape[axis] for axis, size in enumerate(shape)]
    return builder.reshape(node.x, shape)


@CONVERTERS.of("Flatten")
def _flatten(builder: Builder, node: Node) -> Tensor:
    shape = node.x.shape
    return builder.reshape(node.x, (prod(shape[: node["axis"]]), prod(shape[node["axis"] :])))


@CONVERTERS.of("Squeeze")
def _squeeze(builder: Builder, node: Node) -> Tensor:
    shape = node.x.shape
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = normalize_axis_tuple(node.setting("axes", ones), len(shape))
    return builder.reshape(node.x, (size for axis, size in enumerate(shape) if axis not in axes))


@CONVERTERS.of("Unsqueeze")
def _unsqueeze(builder: Builder, node: Node) -> Tensor:
    shape = list(node.x.shape)
    axes = np.ravel(node.setting("axes")).tolist()
    for axis in sorted(normalize_axis_tuple(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return builder.reshape(node.x, shape)


@CONVERTERS.of("Expand")
def _expand(builder: Builder, node: Node) -> Tensor:
    return builder.expand(node.x, node.setting("shape"))


@CONVERTERS.of("Tile")
def _tile(builder: Builder, node: Node) -> Tensor:
    pairs = list(zip(node.setting("repeats"), node.x.shape, strict=True))
    # Only a repeated axis is split in two, which keeps the rank low.
    split = [(count, size) if count != 1 else (size,) for count, size in pairs]
    x = builder.reshape(node.x, (size for sizes in split for size in (1, sizes[-1])[-len(sizes) :]))
    x = builder.expand(x, (size for sizes in split for size in sizes))
    return builder.reshape(x, map(prod, pairs))


@CONVERTERS.of("Transpose")
def _transpose(builder: Builder, node: Node) -> Tensor:
    return builder.transpose(node.x, node.get("perm", reversed(range(len(node.x.shape)))))


@CONVERTERS.of("Concat")
def _concat(builder: Builder, node: Node) -> Tensor:
    return builder.concat(node.tensors, node["axis"])


@CONVERTERS.of("Slice")
def _slice(builder: Builder, node: Node) -> Tensor:
    starts = node.setting("starts")
    axes = node.setting("axes", range(len(starts)))
    steps = node.setting("steps", [1] * len(starts))
    parts = {
        # Going backwards from before the first element, ONNX takes that element, and Python takes none.
        axis: slice(max(start, -node.x.shape[axis]), end, step)
        for axis, start, end, step in zip(axes, starts, node.setting("ends"), steps, strict=True)
    }
    return builder.slice(node.x, parts)


@CONVERTERS.of("Split")
def _split(builder: Builder, node: Node) -> list[Tensor]:
    axis = node.axis()
    total = node.x.shape[axis]
    count = len(node.proto.output)
    sizes = node.setting("split")
    if sizes and (sum(sizes) != total or min(sizes) < 0):
        raise ValueError(f"an axis of {total} cannot be split into {sizes}")
    edges = accumulate(sizes or [-(-total // count)] * count, initial=0)
    return [builder.slice(node.x, {axis: slice(start, stop)}) for start, stop in pairwise(edges)]


@CONVERTERS.of("Pad")
def _pad(builder: Builder, node: Node) -> Tensor:
    pads = node.setting("pads")
    axes = node.setting("axes", range(len(node.x.shape)))
    pairs = zip(pads[: len(axes)], pads[len(axes) :], strict=True)
    value = node.number("constant_value" if node.version >= 11 else "value", 0)
    if node["mode"] not in ("constant", "reflect", "edge", "wrap"):
        raise ValueError(f"there is no mode {node['mode']!r}")
    return builder.pad(node.x, dict(zip(axes, pairs, strict=True)), node["mode"], value)


@CONVERTERS.of("DepthToSpace")
def _depth_to_space(builder: Builder, node: Node) -> Tensor:
    batch, channels, height, width = node.x.shape
    block = node["blocksize"]
    depth = channels // block**2
    if node.get("mode", "DCR") == "DCR":
        x = builder.transpose(
            builder.reshape(node.x, (batch, block, block, depth, height, width)), (0, 3, 4, 1, 5, 2)
        )
    else:
        x = builder.transpose(
            builder.reshape(node.x, (batch, depth, block, block, height, width)), (0, 1, 4, 2, 5, 3)
        )
    return builder.reshape(x, (batch, depth, height * block, width * block))


@CONVERTERS.of("SpaceToDepth")
def _space_to_depth(builder: Builder, node: Node) -> Tensor:
    batch, channels, height, width = node.x.shape
    block = node["blocksize"]
    x = builder.reshape(node.x, (batch, channels, height // block, block, width // block, block))
    x = builder.transpose(x, (0, 3, 5, 1, 2, 4) if node.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4))
    return builder.reshape(x, (batch, channels * block**2, height // block, width // block))


@CONVERTERS.of("Trilu")
def _triangle(builder: Builder, node: Node) -> Tensor:
    rows, columns = node.x.shape[-2:]
    builder.reserve(rows * columns)
    diagonals = np.arange(columns) - np.arange(rows)[:, None]
    kept = diagonals >= node.number("k", 0) if node["upper"] else diagonals <= node.number("k", 0)
    return builder.apply("Where", builder.constant(kept), node.x, 0)
