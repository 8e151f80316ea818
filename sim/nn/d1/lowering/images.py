"""Lowers convolution and pooling. Both work with the channels last, through sliding windows."""

from functools import reduce as fold
from math import inf, prod
from operator import add

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div, split_evenly
from ...graph import Array, Operator, Shape
from ..steps import SUM_UNIT, Weights
from ..views import Moved, Storage, View, Windows
from ..weights import quantise
from .builder import Builder
from .functions import is_rectified
from .movements import expanded, padded, sliced
from .products import multiply
from .reductions import LONGEST_COLUMN, from_key, key_of, reduce
from .value import Value

MOST_PATCH_BYTES = 64 * 1024
"""The most of an image that 16 positions may need. Beyond it, the channels are taken in several products."""
_KEY_OF_MINUS_INFINITY = -0x7F80_0001


def _windows(
    builder: Builder, operator: Operator, x: Value, taps: Shape, storage: Storage, fill: float
) -> Windows:
    """`x` has its channels last."""
    attributes = operator.attributes
    pads = ((0, 0), *map(tuple, attributes["pads"]), (0, 0))
    image = padded(builder.view(x, storage), pads, np.array(fill))
    return Windows(image, tuple(taps), tuple(attributes["strides"]), tuple(attributes["dilations"]))


def _taps(windows: Windows, *, is_float: bool = True) -> Value:
    """Windows that skip much of the image are copied tap by tap, so that a tile need not hold the gaps."""
    is_dense = prod(windows.spans) <= LONGEST_COLUMN and prod(windows.strides) <= 2 * prod(windows.taps)
    copied = Moved(windows.function, windows.sources, windows.shape)
    return Value.of(windows if is_dense else copied, is_float=is_float)


def _reduce_taps(builder: Builder, x: Value, reducer: str, axes: int) -> Value:
    """Over the `axes` before the last, of which none is left."""
    kept = (*x.shape[: -1 - axes], x.shape[-1])
    if prod(x.shape[-1 - axes : -1]) <= LONGEST_COLUMN:
        return builder.map(x, [reducer], depth=axes)[0].reshape(*kept)
    return reduce(builder, x, reducer, range(len(kept) - 1, len(x.shape) - 1))


def _max_pool(builder: Builder, operator: Operator, image: Value) -> Value:
    """A maximum of integers that sort as the elements do, as `vfmax` would drop a NaN."""
    taps, dtype = operator.attributes["kernel_shape"], operator.output.dtype
    if image.is_float and is_rectified(image.expression):
        # A product is only as precise as its BF16 operands, and this is the largest array of most networks.
        storage = Storage.BFLOAT16 if builder.is_product(image) else Storage.FLOAT32
        windows = _windows(builder, operator, image, taps, storage, -inf)
        return _reduce_taps(builder, _taps(windows), "max", len(taps))
    keys = builder.compute(lambda x: key_of(x, dtype, greatest=True), image, is_float=False)
    least = _KEY_OF_MINUS_INFINITY if image.is_float else np.iinfo(dtype.str).min
    windows = _windows(builder, operator, keys, taps, Storage.INT32, least)
    best = _reduce_taps(builder, _taps(windows, is_float=False), "max", len(taps))
    return builder.compute(lambda key: from_key(key, dtype, greatest=True), best, is_float=image.is_float)


def _average_pool(builder: Builder, operator: Operator, image: Value) -> Value:
    taps = operator.attributes["kernel_shape"]
    windows = _windows(builder, operator, image, taps, Storage.FLOAT32, 0)
    sums = _reduce_taps(builder, _taps(windows), "fadd", len(taps))
    weights = (1 / np.asarray(operator.attributes["divisors"], np.float32))[..., None]
    weights = weights.ravel()[:1] if (weights == weights.flat[0]).all() else weights
    return builder.compute(lambda x, weight: x * weight, sums, builder.constant("weights", weights))


def pool(builder: Builder, operator: Operator, x: Value) -> Value:
    lower = _max_pool if operator.kind == "MaxPool" else _average_pool
    return lower(builder, operator, x.move_axis(1, -1)).move_axis(-1, 1)


def _depthwise(builder: Builder, operator: Operator, x: Value, filters: Value) -> Value:
    """On the SIMD unit: a filter has one channel, which would fill one lane of the matrix units in 16."""
    count, _, *taps = filters.shape
    image = x.move_axis(1, -1)
    repeated = expanded(builder, image.reshape(*image.shape, 1), (*image.shape, count // x.shape[1]))
    image = repeated.reshape(*image.shape[:-1], count)
    windows = _taps(_windows(builder, operator, image, tuple(taps), Storage.FLOAT32, 0))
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
    """From [groups, filters, channels, *taps] to [groups, rows, columns, depth, channels, filters]."""
    taps = list(range(3, rank))
    return (0, *taps[-2:], *taps[:-2], 2, 1)


def _convolve(builder: Builder, operator: Operator, image: Value, filters: Value, channels: slice) -> Value:
    """The part of the sum that comes from those channels of each group, as [images × groups × …, M, N]."""
    groups = operator.attributes["group"]
    images = image.shape[0] // groups
    count, depth, *taps = filters.shape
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

        purpose = ("filters", builder.format, groups, channels.start, channels.stop)
        return builder.multiply(
            windows, builder.constants.made(values, purpose, make), shape, matrices.tolist()
        )
    part = sliced(builder, grouped, 2, channels).transpose(*axes).reshape(groups, runs, -1, shape[2])
    pads = ((0, 0), (0, 0), (0, -part.shape[2] % SUM_UNIT), (0, 0))
    b = Value.of(padded(builder.view(part, Storage.BFLOAT16), pads, np.zeros(())), is_float=True)
    b = b.reshape(groups, -1, shape[2])
    each = builder.move(lambda array: array[matrices], (batch, *b.shape[1:]), b)
    return builder.multiply(windows, builder.view(each), shape)


def _by_im2col(builder: Builder, operator: Operator, image: Value, filters: Value) -> Value:
    """A plain product, of a view that has a row for each window. So a window may be of any size."""
    groups = operator.attributes["group"]
    images = image.shape[0] // groups
    count, depth, *taps = filters.shape
    windows = Value.of(_windows(builder, operator, image, tuple(taps), Storage.BFLOAT16, 0), is_float=True)
    a = windows.reshape(images, groups, -1, prod(taps) * depth)
    grouped, axes, shape = (groups, count // groups, depth, -1), (0, 3, 2, 1), (groups, -1, count // groups)
    b = filters.reshape(*grouped).transpose(*axes).reshape(*shape)
    if (values := operator.inputs[1].value) is None:
        return multiply(builder, a, b)
    matrices = builder.constants.made(
        values, ("im2col", groups), lambda: values.reshape(grouped).transpose(axes).reshape(shape)
    )
    return multiply(builder, a, b, (operator.inputs[1].name, matrices))


def convolve(builder: Builder, operator: Operator, x: Value, filters: Value) -> Value:
    groups = operator.attributes["group"]
    images, count, *positions = operator.output.shape
    _, depth, *taps = filters.shape
    macs = operator.output.size * depth * prod(taps)
    if depth == 1 and groups > 1:
        builder.group.macs += macs
        return _depthwise(builder, operator, x, filters)

    image = x.reshape(images * groups, depth, *x.shape[2:]).move_axis(1, -1)
    if not image.has_consecutive_rows:  # Transposing it once costs less than for each overlapping patch.
        image = builder.copy(image, Storage.BFLOAT16)
    stride = operator.attributes["strides"][-1]
    width = min(LANES, positions[-1]) * max(stride, taps[-1] * (operator.attributes["dilations"][-1] > 1))
    heights = zip(taps[:-1], operator.attributes["dilations"], strict=False)
    patch = 2 * prod((size - 1) * step + 1 for size, step in heights) * (width + taps[-1])
    if patch > MOST_PATCH_BYTES:
        sums = _by_im2col(builder, operator, image, filters)
    else:
        builder.group.macs += macs
        shares = split_evenly(depth, ceil_div(depth, MOST_PATCH_BYTES // patch))
        if len(shares) > 1:
            image, filters = builder.store(image), builder.store(filters)
        parts = (_convolve(builder, operator, image, filters, channels) for channels in shares)
        sums = fold(lambda total, part: builder.compute(add, part, builder.store(total)), parts)
    return (
        sums.reshape(images, groups, *positions, count // groups)
        .move_axis(-1, 2)
        .reshape(*operator.output.shape)
    )
