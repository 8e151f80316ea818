"""Lowers matrix products, and attention, which is two of them round a softmax."""

from functools import partial
from math import prod

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div, round_up
from ...graph import Array, Operator, Shape
from ..steps import SUM_UNIT, Weights
from ..views import Storage
from ..weights import outlier_rows, quantise
from . import functions
from .builder import Builder
from .expression import apply, fma
from .movements import expanded, padded
from .reductions import LONGEST_COLUMN, reduce, reduce_rows, store_and_sum
from .value import Value

SHORTEST_SHARE = 256
"""The least length of K that is worth a node of its own."""
_MANY_MATRICES = 64
_FEW_RESULTS = 32
"""In so large a batch, a matrix with so few is not worth the tasks that the matrix units would need."""


def _parts_of_k(builder: Builder, tiles: int, depth: int) -> int:
    """K is split among nodes only if the result has too few tiles to keep half of them busy."""
    return max(1, min(builder.nodes // tiles, depth // SHORTEST_SHARE, LONGEST_COLUMN))


def _split_k(builder: Builder, x: Value, axis: int, parts: int) -> Value:
    """Cuts axis 1 or 2 of a batch of matrices into equal parts, each a batch item of its own."""
    x = builder.store(x, Storage.BFLOAT16)
    if parts == 1:
        return x
    shape = list(x.shape)
    length = round_up(ceil_div(shape[axis], parts), SUM_UNIT)
    pads = tuple((0, parts * length - size if each == axis else 0) for each, size in enumerate(shape))
    x = Value.of(padded(builder.view(x), pads, np.zeros(())), is_float=True)
    x = x.reshape(*shape[:axis], parts, length, *shape[axis + 1 :]).move_axis(axis, 1)
    return x.reshape(-1, *x.shape[2:])


def _outliers(builder: Builder, array: Array) -> tuple[list[int], Array]:
    """None in a batch of matrices, which would each have their own."""
    matrix = array.reshape(-1, array.shape[-1])
    if len(matrix) > array.shape[-2]:
        return [], matrix[:0]
    return builder.constants.made(
        array, ("outliers", builder.format), lambda: outlier_rows(matrix, builder.format)
    )


def _with_columns_repeated(builder: Builder, a: Value, columns: list[int]) -> Value:
    return builder.move(
        lambda array: np.concatenate([array, array[..., columns]], axis=-1),
        (*a.shape[:-1], a.shape[-1] + len(columns)),
        builder.store(a, Storage.BFLOAT16),
    )


def _weights(builder: Builder, name: str, array: Array, parts: int) -> Weights:
    def make() -> Weights:
        matrices = array.reshape(-1, *array.shape[-2:])
        rows, remainders = _outliers(builder, array)
        if rows:
            matrices = np.concatenate([matrices, remainders[None]], axis=1)
        _, depth, columns = matrices.shape
        if parts > 1:
            length = round_up(ceil_div(depth, parts), SUM_UNIT)
            matrices = np.pad(matrices, ((0, 0), (0, parts * length - depth), (0, 0))).reshape(
                -1, length, columns
            )
        return quantise(name, matrices[:, None], builder.format)

    return builder.constants.made(array, ("matrices", builder.format, parts), make)


def _on_the_simd_unit(builder: Builder, a: Value, b: Value) -> Value:
    """Nothing is rounded to BF16, so it is exact for integers."""
    times, plus = ("fmul", "fadd") if a.is_float else ("mul", "add")
    rows = a.reshape(*a.shape, 1)
    columns = b.reshape(*b.shape[:-2], 1, *b.shape[-2:])
    terms = builder.compute(partial(apply, times), rows, columns, is_float=a.is_float)
    return reduce(builder, terms, plus, [len(terms.shape) - 2])


def multiply(builder: Builder, a: Value, b: Value, weights: tuple[str, Array] | None = None) -> Value:
    """a·b, with batches that broadcast. `weights` has b's name and elements, if it is a constant."""
    *_, rows, depth = a.shape
    columns = b.shape[-1]
    batch: Shape = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, rows, columns)
    builder.group.macs += prod(shape) * depth
    if b.size == depth * columns:  # One matrix serves the whole batch, whose rows can then share its tiles.
        a, b, batch = a.reshape(-1, depth), b.reshape(depth, columns), ()
        rows = a.shape[0]
    count = prod(batch)
    if not a.is_float or (count >= _MANY_MATRICES and rows * columns <= _FEW_RESULTS):
        return _on_the_simd_unit(builder, a, b).reshape(*shape)
    if weights and (repeated := _outliers(builder, weights[1])[0]):
        a = _with_columns_repeated(builder, a, repeated)
    parts = _parts_of_k(builder, count * ceil_div(rows, LANES) * ceil_div(columns, LANES), depth)

    def operand(x: Value, axis: int) -> Value:
        matrix = x.shape[-2:]
        return _split_k(builder, expanded(builder, x, (*batch, *matrix)).reshape(count, *matrix), axis, parts)

    left = builder.view(operand(a, 2))
    sums_shape = (count * parts, rows, columns)
    if weights:
        numbers = np.arange(prod(b.shape[:-2]) * parts).reshape(*b.shape[:-2], parts)
        matrices = np.broadcast_to(numbers, (*batch, parts)).ravel().tolist()
        sums = builder.multiply(left, _weights(builder, *weights, parts), sums_shape, matrices)
    else:
        sums = builder.multiply(left, builder.view(operand(b, 1)), sums_shape)
    if parts > 1:
        sums = reduce(builder, sums.reshape(count, parts, rows, columns), "fadd", [1])
    return sums.reshape(*shape)


def matmul(builder: Builder, operator: Operator, a: Value, b: Value) -> Value:
    right = operator.inputs[1]
    return multiply(builder, a, b, None if right.value is None else (right.name, right.value))


def attention(builder: Builder, operator: Operator, q: Value, k: Value, v: Value, *mask: Value) -> Value:
    """The heads that share a key and a value are stacked into one product.

    The weights are not normalised: the division by their sum is the second product's epilogue. If v is a
    product that has not been done yet, it is done after the first, and so hides the softmax.
    """
    batch, heads, queries, size = q.shape
    _, groups, keys, _ = k.shape
    scale = operator.attributes["scale"]
    mask = tuple(map(builder.store, mask))
    stacked = (batch, groups, heads // groups * queries)
    products = multiply(builder, q.reshape(*stacked, size), k.transpose(0, 1, 3, 2))
    products = builder.store(products).reshape(batch, heads, queries, keys).settled()
    v = builder.store(v, Storage.BFLOAT16)
    scores = builder.compute(lambda x, *mask: fma(x, scale, *mask) if mask else x * scale, products, *mask)
    most = reduce_rows(builder, scores, "fmax")
    weights, sums = store_and_sum(
        builder, builder.compute(lambda x, most: functions.softmax_weight(x - most), scores, most)
    )
    inverse = builder.store(builder.compute(functions.reciprocal, sums))
    mixed = multiply(builder, weights.reshape(*stacked, keys), v).reshape(batch, heads, queries, -1)
    return builder.compute(lambda x, inverse: x * inverse, mixed, inverse)


def rotate(builder: Builder, operator: Operator, x: Value, cos: Value, sin: Value) -> Value:
    """x × cos + y × ±sin, where y is a view of x with the two elements of each pair swapped."""
    *outer, size = x.shape
    axis = -1 if operator.attributes["interleaved"] else -2
    pairs = builder.store(x).reshape(*outer, *((size // 2, 2) if axis == -1 else (2, size // 2))).settled()
    swapped = builder.move(lambda array: np.flip(array, axis), pairs.shape, pairs)
    cos, sin = (
        table.reshape(*np.expand_dims(np.broadcast_to(0, table.shape), axis).shape) for table in (cos, sin)
    )
    signs = builder.constant("signs", np.array([-1, 1], np.float32).reshape(2, *(1,) * (-1 - axis)))
    rotated = builder.compute(
        lambda x, swapped, cos, sin, sign: fma(swapped * sign, sin, x * cos), pairs, swapped, cos, sin, signs
    )
    return rotated.reshape(*x.shape)
