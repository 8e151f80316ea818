"""Convolutions and pools: operators that slide a window over an image."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...graph import Array, Tensor
from ...passes.builder import Builder
from .node import Converters, Node, UnsupportedError
from .normalisation import per_channel

CONVERTERS = Converters()


class _Axis(NamedTuple):
    """How a window moves along one axis of the image."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    overhang: int = 0
    """What `ceil_mode` adds to `after`, or takes from it."""

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def steps(self) -> int:
        return (self.size + self.before + self.after + self.overhang - self.span) // self.stride + 1

    def counts(self, *, with_pads: bool) -> Array:
        """How many taps of each window count towards an average."""
        low, high = (-self.before, self.size + self.after) if with_pads else (0, self.size)
        starts = np.arange(self.steps) * self.stride - self.before
        first, end = (np.clip(-((starts - edge) // self.dilation), 0, self.taps) for edge in (low, high))
        return end - first


def _declared(node: Node, kernel: Sequence[int]) -> list[_Axis]:
    """The axes as the attributes give them, before automatic padding."""
    image = node.x.shape[2:]
    rank = len(image)
    if not 1 <= rank <= 3:
        raise UnsupportedError(f"in {rank} dimensions")
    pads = node.get("pads", [0] * 2 * rank)
    strides, dilations = (node.get(name, [1] * rank) for name in ("strides", "dilations"))
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise ValueError("its kernel, strides and dilations must be positive, and its pads not negative")
    return [
        _Axis(*each) for each in zip(image, kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)
    ]


def _halves(total: int, node: Node) -> tuple[int, int]:
    smaller = total // 2
    return (smaller, total - smaller) if node["auto_pad"] == "SAME_UPPER" else (total - smaller, smaller)


def _axes(node: Node, kernel: Sequence[int]) -> list[_Axis]:
    axes = []
    for axis in _declared(node, kernel):
        if node.get("auto_pad", "").startswith("SAME"):
            steps = -(-axis.size // axis.stride)
            before, after = _halves(max((steps - 1) * axis.stride + axis.span - axis.size, 0), node)
            axis = axis._replace(before=before, after=after)
        elif node.get("ceil_mode"):
            steps = -((axis.span - axis.size - axis.before - axis.after) // axis.stride) + 1
            if (steps - 1) * axis.stride >= axis.size + axis.before:  # No window starts in the padding.
                steps -= 1
            if steps != axis.steps:
                after = max((steps - 1) * axis.stride + axis.span - axis.size - axis.before, 0)
                axis = axis._replace(overhang=after - axis.after)
        if axis.steps < 1:
            raise ValueError(f"its window of {axis.span} is larger than an axis of {axis.size} with its pads")
        axes.append(axis)
    return axes


def _slide(
    builder: Builder, kind: str, inputs: list[Tensor], channels: int, axes: list[_Axis], **attributes: Any
) -> Tensor:
    return builder.emit(
        kind,
        inputs,
        (inputs[0].shape[0], channels, *(axis.steps for axis in axes)),
        strides=tuple(axis.stride for axis in axes),
        dilations=tuple(axis.dilation for axis in axes),
        pads=tuple((axis.before, axis.after + axis.overhang) for axis in axes),
        **attributes,
    )


def _convolve(builder: Builder, node: Node, x: Tensor, weights: Tensor, axes: list[_Axis]) -> Tensor:
    group = node["group"]
    filters, depth = weights.shape[:2]
    if x.shape[1] != depth * group or filters % group:
        raise ValueError(f"its weights are for {depth * group} channels in {group} groups")
    y = _slide(builder, "Conv", [x, weights], filters, axes, group=group)
    bias = node.input(2)
    return builder.apply("Add", y, per_channel(builder, bias, y)) if bias else y


@CONVERTERS.of("Conv")
def _conv(builder: Builder, node: Node) -> Tensor:
    x, weights, *_ = node.tensors
    return _convolve(builder, node, x, weights, _axes(node, weights.shape[2:]))


@CONVERTERS.of("ConvTranspose")
def _conv_transpose(builder: Builder, node: Node) -> Tensor:
    """A convolution, with the kernel flipped, of the image with zeros between its pixels."""
    x, weights, *_ = node.tensors
    channels, filters, *kernel = weights.shape
    axes = []
    for index, axis in enumerate(_declared(node, kernel)):
        place = index + 2
        outer, inner = x.shape[:place], x.shape[place + 1 :]
        if axis.stride > 1:
            x = builder.pad(
                builder.reshape(x, (*outer, axis.size, 1, *inner)), {place + 1: (0, axis.stride - 1)}
            )
            x = builder.reshape(x, (*outer, axis.size * axis.stride, *inner))
        extra = node.get("output_padding", [0] * len(kernel))[index]
        full = (axis.size - 1) * axis.stride + axis.span + extra
        crops = (axis.before, axis.after)
        if wanted := node.get("output_shape"):
            excess = full - wanted[index - len(kernel)]
            crops = _halves(excess, node) if excess > 0 else (0, excess)
        elif node["auto_pad"].startswith("SAME"):
            excess = full - axis.size * axis.stride
            crops = _halves(excess, node) if excess > 0 else (0, excess)
        before = axis.span - 1 - crops[0]
        after = axis.span - axis.stride + extra - crops[1]
        x = builder.pad(x, {place: (min(before, 0), min(after, 0))})
        axes.append(_Axis(x.shape[place], axis.taps, 1, axis.dilation, max(before, 0), max(after, 0)))
    group = node["group"]
    weights = builder.slice(weights, dict.fromkeys(range(2, len(weights.shape)), slice(None, None, -1)))
    weights = builder.reshape(weights, (group, channels // group, filters, prod(kernel)))
    weights = builder.reshape(
        builder.transpose(weights, (0, 2, 1, 3)), (group * filters, channels // group, *kernel)
    )
    return _convolve(builder, node, x, weights, axes)


@CONVERTERS.of("MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
def _pool(builder: Builder, node: Node) -> Tensor:
    if node.is_used(1):
        raise UnsupportedError("with indices")
    x = node.x
    kernel = tuple(node.get("kernel_shape", x.shape[2:]))
    axes = _axes(node, kernel)
    if "Max" in node.kind:
        return _slide(builder, "MaxPool", [x], x.shape[1], axes, kernel_shape=kernel)
    builder.reserve(prod(axis.steps for axis in axes))
    counts = [axis.counts(with_pads=bool(node.get("count_include_pad"))) for axis in axes]
    divisors = reduce(np.multiply.outer, counts)
    if is_norm := "Lp" in node.kind:
        x = builder.apply("Pow", builder.apply("Abs", x), node["p"])
        divisors = np.ones_like(divisors)
    divisors = builder.constant(divisors, np.float32).value
    y = _slide(builder, "AveragePool", [x], x.shape[1], axes, kernel_shape=kernel, divisors=divisors)
    return builder.apply("Pow", y, 1 / node["p"]) if is_norm else y
