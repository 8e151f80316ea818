"""The normalisations."""

from math import prod

import numpy as np

from ...graph import Tensor
from ...passes.builder import Builder
from .node import Converters, Node, UnsupportedError, at_least_float32

CONVERTERS = Converters()


def per_channel(builder: Builder, values: Tensor, x: Tensor) -> Tensor:
    """`values`, shaped to broadcast along the second axis of `x`."""
    return builder.reshape(values, values.shape + (1,) * (len(x.shape) - 1 - len(values.shape)))


def _affine(builder: Builder, x: Tensor, gain: Tensor, bias: Tensor | None) -> Tensor:
    y = builder.apply("Mul", builder.cast(x, gain.dtype), gain)
    return builder.apply("Add", y, bias) if bias else y


@CONVERTERS.of("LayerNormalization", "RMSNormalization")
def _layer_norm(builder: Builder, node: Node) -> list[Tensor]:
    x, gain, *_ = node.tensors
    axis = node.axis()
    normal = builder.emit(node.kind, [x], x.shape, axis=axis, epsilon=node["epsilon"])
    y = _affine(builder, normal, gain, node.input(2))
    if not node.is_used(1) and not node.is_used(2):
        return [y]
    axes = range(axis, len(x.shape))
    wide = builder.cast(x, np.float32)
    mean = builder.reduce("ReduceMean", wide, axes)
    centred = builder.apply("Sub", wide, mean)
    variance = builder.reduce("ReduceMean", builder.apply("Mul", centred, centred), axes)
    deviation = builder.apply("Sqrt", builder.apply("Add", variance, node["epsilon"]))
    return [y, mean, builder.apply("Reciprocal", deviation)]


@CONVERTERS.of("InstanceNormalization", "GroupNormalization")
def _group_norm(builder: Builder, node: Node) -> Tensor:
    x, gain, bias = node.tensors
    batch, channels, *image = x.shape
    groups = node.get("num_groups", channels)
    grouped = builder.reshape(x, (batch, groups, channels // groups * prod(image)))
    y = builder.emit("LayerNormalization", [grouped], grouped.shape, axis=2, epsilon=node["epsilon"])
    if gain.size == channels:  # In operator set 18 there is one for each group.
        y = builder.reshape(y, x.shape)
    return builder.reshape(
        _affine(builder, y, per_channel(builder, gain, y), per_channel(builder, bias, y)), x.shape
    )


@CONVERTERS.of("BatchNormalization")
def _batch_norm(builder: Builder, node: Node) -> Tensor:
    if node.get("training_mode") or len(node.proto.output) > 1:
        raise UnsupportedError("in training mode")
    x, *statistics = node.tensors
    wide = np.float64 if x.dtype == np.float64 else np.float32  # FP16 would lose epsilon.
    gain, bias, mean, variance = (builder.cast(each, wide) for each in statistics)
    scale = builder.apply("Div", gain, builder.apply("Sqrt", builder.apply("Add", variance, node["epsilon"])))
    shift = builder.apply("Sub", bias, builder.apply("Mul", mean, scale))
    scale, shift = (per_channel(builder, builder.cast(each, x.dtype), x) for each in (scale, shift))
    return _affine(builder, x, scale, shift)


@CONVERTERS.of("LpNormalization")
def _unit_length(builder: Builder, node: Node) -> Tensor:
    x = node.x
    if node["p"] == 1:
        length = builder.reduce("ReduceSum", builder.apply("Abs", x), [node.axis()])
    else:
        length = builder.apply("Sqrt", builder.reduce("ReduceSum", builder.apply("Mul", x, x), [node.axis()]))
    return builder.apply("Div", x, builder.apply("Where", builder.apply("Equal", length, 0), 1, length))


@CONVERTERS.of("LRN")
def _local_response(builder: Builder, node: Node) -> Tensor:
    x = at_least_float32(builder, node.x)
    size = node["size"]
    batch, channels, *image = x.shape
    squares = builder.reshape(builder.apply("Mul", x, x), (batch, 1, channels, prod(image)))
    builder.reserve(channels * prod(image))
    means = builder.emit(
        "AveragePool",
        [squares],
        squares.shape,
        kernel_shape=(size, 1),
        strides=(1, 1),
        dilations=(1, 1),
        pads=(((size - 1) // 2, size // 2), (0, 0)),
        divisors=builder.constant(np.full(squares.shape[2:], size, np.float32)).value,
    )
    base = builder.apply(
        "Add", builder.apply("Mul", builder.reshape(means, x.shape), node["alpha"]), node["bias"]
    )
    return builder.cast(builder.apply("Div", x, builder.apply("Pow", base, node["beta"])), node.x.dtype)
