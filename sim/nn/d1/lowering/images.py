"""Lowers convolution and pooling. Both work with the channels last, through sliding windows."""

from functools import reduce as fold
from math import inf, prod
from operator import add

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div, split_evenly
from ...graph import Array, ModelError, Operator, Shape
from ..steps import SUM_UNIT, Weights
from ..views import Storage, View, Windows
from ..weights import quantise
from .builder import Builder
from .expression import apply
from .movements import expanded, padded, sliced
from .reductions import LONGEST_COLUMN, reduce
from .value import Value

MOST_PATCH_BYTES = 64 * 1024
"""The most of an image that 16 positions may need. Beyond that, the channels are taken in several products."""


def _windows(
    builder: Builder, operator: Operator, x: Value, taps: Shape, storage: Storage, fill: float
) -> Windows:
    """`x` has its channels last."""
    attributes = operator.attributes
    pads = ((0, 0), *map(tuple, attributes["pads"]), (0, 0))
    image = padded(builder.view(x, storage), pads, np.array(fill))
    return Windows(image, tuple(taps), tuple(attributes["strides"]), tuple(attributes["dilations"]))


def _reduce_taps(builder: Builder, x: Value, reducer: str, axes: int) -> Value:
    """Over the `axes` before the last, of which none is left."""
    kept = (*x.shape[: -1 - axes], x.shape[-1])
    if prod(x.shape[-1 - axes : -1]) <= LONGEST_COLUMN:
        return builder.map(x, [reducer], depth=axes)[0].reshape(*kept)
    return reduce(builder, x, reducer, range(len(kept) - 1, len(x.shape) - 1))


def pool(builder: Builder, operator: Operator, x: Value) -> Value:
    taps = operator.attributes["kernel_shape"]
    is_maximum = operator.kind == "MaxPool"
    dtype = operator.output.dtype
    image = x.move_axis(1, -1)
    if not x.is_float:  # Only the 8-bit types are pooled, and FP32 holds them exactly.
        image = builder.compute(lambda x: apply("itof", x), image)
    fill = (-inf if x.is_float else np.iinfo(dtype.str).min) if is_maximum else 0
    # A product's result is only as precise as its BF16 operands, and this is the largest array of most networks.
    storage = Storage.BFLOAT16 if is_maximum and builder.is_product(image) else Storage.FLOAT32
    windows = Value.of(_windows(builder, operator, image, taps, storage, fill), is_float=True)
    result = _reduce_taps(builder, windows, "fmax" if is_maximum else "fadd", len(taps))
    if not is_maximum:
        weights = 1 / np.asarray(operator.attributes["divisors"], np.float32)[..., None]
        weights = weights.ravel()[:1] if (weights == weights.flat[0]).all() else weights
        result = builder.compute(lambda x, weight: x * weight, result, builder.constant("weights", weights))
    if not x.is_float:
        result = builder.compute(lambda x: apply("ftoiz", x), result, is_float=False)
    return result.move_axis(-1, 1)


def _depthwise(builder: Builder, operator: Operator, x: Value, filters: Value) -> Value:
    """A filter has one channel, which would fill one lane of the matrix units in 16. So the SIMD unit does it."""
    count, _, *taps = filters.shape
    image = x.move_axis(1, -1)
    repeated = expanded(builder, image.reshape(*image.shape, 1), (*image.shape, count // x.shape[1]))
    image = repeated.reshape(*image.shape[:-1], count)
    windows = Value.of(_windows(builder, operator, image, tuple(taps), Storage.FLOAT32, 0), is_float=True)
    if (constant := operator.inputs[1]).value is not None:
        values = constant.value
        moved = builder.constants.made(values, "channels last", lambda: np.moveaxis(values[:, 0], 0, -1))
        weights = builder.constant(constant.name, moved)
    else:
        weights = filters.reshape(count, *taps).move_axis(0, -1)
    terms = builder.compute(lambda x, weight: x * weight, windows, weights)
    return _reduce_taps(builder, terms, "fadd", len(taps)).move_axis(-1, 1)


def _in_two_dimensions(windows: Windows) -> Windows:
    """The same windows, as a `Product` takes them: of a 2D image, with no gaps along a row of taps.

    Taps in depth, and dilated taps along a row, are moved into the channels, which the DMA copies for each.
    """
    image = Value.of(windows.source, is_float=True)
    taps, strides, dilations = windows.taps, windows.strides, windows.dilations
    if len(taps) == 1:
        image = image.reshape(image.shape[0], 1, *image.shape[1:])
        taps, strides, dilations = (1, *taps), (1, *strides), (1, *dilations)
    if len(taps) == 3:
        deep = Windows(_as_view(image), (taps[0], 1, 1), (strides[0], 1, 1), (dilations[0], 1, 1))
        image = Value.of(deep, is_float=True).reshape(-1, *deep.shape[2:4], taps[0] * deep.shape[-1])
        taps, strides, dilations = taps[1:], strides[1:], dilations[1:]
    if dilations[1] > 1 and taps[1] > 1:
        wide = Windows(_as_view(image), (1, taps[1]), (1, strides[1]), (1, dilations[1]))
        image = Value.of(wide, is_float=True).reshape(*wide.shape[:3], -1)
        taps, strides = (taps[0], 1), (strides[0], 1)
    return Windows(_as_view(image), taps, strides, (dilations[0], 1))


def _as_view(value: Value) -> View:
    view = value.settled().expression.view
    assert view
    return view


def _filter_axes(rank: int) -> Shape:
    """From [groups, filters, channels, *taps] to [groups, taps' rows, their columns, depth, channels, filters]."""
    taps = list(range(3, rank))
    return (0, *taps[-2:], *taps[:-2], 2, 1)


def _convolve(builder: Builder, operator: Operator, x: Value, filters: Value, channels: slice) -> Value:
    """The part of the sum that comes from those channels of each group, as [images × groups × …, M, N]."""
    groups = operator.attributes["group"]
    images, _, *extents = x.shape
    count, depth, *taps = filters.shape
    image = x.reshape(images * groups, depth, *extents).move_axis(1, -1)
    if not image.has_consecutive_rows:  # Transposing it once costs less than for each overlapping patch.
        image = builder.copy(image, Storage.BFLOAT16)
    grouped = filters.reshape(groups, count // groups, depth, *taps)
    if channels != slice(0, depth):
        image = sliced(builder, image, -1, channels)
    windows = _in_two_dimensions(_windows(builder, operator, image, tuple(taps), Storage.BFLOAT16, 0))
    batch, rows, columns, runs, *_ = windows.shape
    shape = (batch, rows * columns, count // groups)
    matrices = np.tile(np.arange(groups).repeat(batch // (images * groups)), images)
    axes = _filter_axes(len(grouped.shape))
    if (constant := operator.inputs[1]).value is not None:
        values: Array = constant.value

        def make() -> Weights:
            part = values.reshape(grouped.shape)[:, :, channels].transpose(axes)
            return quantise(constant.name, part.reshape(groups, runs, -1, shape[2]), builder.format)

        purpose = (builder.format, groups, channels.start, channels.stop)
        return builder.multiply(
            windows, builder.constants.made(values, purpose, make), shape, matrices.tolist()
        )
    part = sliced(builder, grouped, 2, channels).transpose(*axes).reshape(groups, runs, -1, shape[2])
    pads = ((0, 0), (0, 0), (0, -part.shape[2] % SUM_UNIT), (0, 0))
    b = Value.of(padded(builder.view(part, Storage.BFLOAT16), pads, np.zeros(())), is_float=True)
    b = b.reshape(groups, -1, shape[2])
    each = builder.move(lambda array: array[matrices], (batch, *b.shape[1:]), b)
    return builder.multiply(windows, builder.view(each), shape)


def convolve(builder: Builder, operator: Operator, x: Value, filters: Value) -> Value:
    groups = operator.attributes["group"]
    images, count, *positions = operator.output.shape
    _, depth, *taps = filters.shape
    builder.group.macs += operator.output.size * depth * prod(taps)
    if depth == 1 and groups > 1:
        return _depthwise(builder, operator, x, filters)

    stride = operator.attributes["strides"][-1]
    width = min(LANES, positions[-1]) * max(stride, taps[-1] * (operator.attributes["dilations"][-1] > 1))
    heights = zip(taps[:-1], operator.attributes["dilations"], strict=False)
    patch = 2 * prod((size - 1) * step + 1 for size, step in heights) * (width + taps[-1])
    if patch > MOST_PATCH_BYTES:
        raise ModelError(
            f"{operator.name} has too large a kernel: {LANES} positions need {patch:,} bytes of each channel, "
            f"and the limit is {MOST_PATCH_BYTES:,}"
        )
    shares = split_evenly(depth, ceil_div(depth, MOST_PATCH_BYTES // patch))
    if len(shares) > 1:
        x, filters = builder.store(x), builder.store(filters)
    parts = (_convolve(builder, operator, x, filters, channels) for channels in shares)
    sums = fold(lambda total, part: builder.compute(add, part, builder.store(total)), parts)
    return (
        sums.reshape(images, groups, *positions, count // groups)
        .move_axis(-1, 2)
        .reshape(*operator.output.shape)
    )
