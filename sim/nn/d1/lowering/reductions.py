"""Lowers reductions, and the layers that are built on them: softmax and the norms."""

from collections.abc import Sequence
from math import prod
from operator import sub

import numpy as np

from .....hw.d1.isa import LANES
from ....runtime.sizes import ceil_div, round_up
from ...graph import Operator
from ...passes.builder import is_float
from ..elements import DType, is_unsigned_word
from ..steps import IDENTITIES
from ..views import Storage
from . import functions, integers
from .builder import Builder
from .expression import ALL_ONES, SIGN, Expression, apply, bits, canonical, fma, fnma, select
from .movements import padded
from .value import Value

LONGEST_ROW = 2048
"""A longer row is reduced in pieces, and then their results are, so that any row fits in SRAM."""
LONGEST_COLUMN = 256
"""The most elements that are reduced in each lane, when the lanes stay apart."""


def reduce_rows(builder: Builder, x: Value, reducer: str) -> Value:
    """Along the last axis, which is kept, with size 1."""
    *outer, length = x.shape
    if length > LONGEST_ROW:
        pieces = ceil_div(length, LONGEST_ROW)
        piece = round_up(ceil_div(length, pieces), LANES)
        if pieces * piece > length:
            storage = Storage.FLOAT32 if x.is_float else Storage.INT32
            identity = np.array(IDENTITIES[reducer], np.uint32).view(storage.dtype)
            pads = (*((0, 0),) * len(outer), (0, pieces * piece - length))
            x = Value.of(padded(builder.view(x, storage), pads, identity), is_float=x.is_float)
        partial = reduce_rows(builder, x.reshape(*outer, pieces, piece), reducer)
        return reduce_rows(builder, partial.reshape(*outer, pieces), reducer)
    return builder.map(x, [reducer])[0]


def reduce(builder: Builder, x: Value, reducer: str, axes: Sequence[int]) -> Value:
    """The result has the axes that are left, in order."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    count = prod(x.shape[axis] for axis in axes)
    if len(x.shape) - 1 in kept and shape[-1] >= LANES // 2 and count <= LONGEST_COLUMN:
        columns = x.transpose(*kept[:-1], *axes, kept[-1]).reshape(*shape[:-1], count, shape[-1])
        return builder.map(columns, [reducer], depth=1)[0].reshape(*shape)
    return reduce_rows(builder, x.transpose(*kept, *axes).reshape(*shape, count), reducer).reshape(*shape)


def _flip(x: Expression) -> Expression:
    """Reverses the order of the negative floats, so that all sort as integers. It is its own inverse."""
    return x ^ abs(x >> 31)


def key_of(x: Expression, dtype: DType, *, greatest: bool) -> Expression:
    """A signed integer that is greatest for the element that is wanted. A NaN beats every number."""
    if is_float(dtype):
        return _flip(canonical(x) if greatest else x * -1)
    flipped = (SIGN if is_unsigned_word(dtype) else 0) ^ (ALL_ONES if greatest == (dtype.kind == "b") else 0)
    return x ^ flipped if flipped else x


def from_key(key: Expression, dtype: DType, *, greatest: bool) -> Expression:
    if is_float(dtype):
        return _flip(key) if greatest else _flip(key) * -1
    return key_of(key, dtype, greatest=greatest)


def _extreme(builder: Builder, operator: Operator, x: Value) -> Value:
    dtype, greatest = operator.inputs[0].dtype, operator.kind == "ReduceMax"
    keys = builder.compute(lambda x: key_of(x, dtype, greatest=greatest), x, is_float=False)
    best = reduce(builder, keys, "max", operator.attributes["axes"])
    return builder.compute(lambda key: from_key(key, dtype, greatest=greatest), best, is_float=x.is_float)


def _index_of_extreme(builder: Builder, operator: Operator, x: Value) -> Value:
    """Finds the best key, and then the first or last position that has it."""
    dtype, greatest = operator.inputs[0].dtype, operator.kind == "ArgMax"
    x = builder.store(x).move_axis(operator.attributes["axis"], -1)
    # Adding 0 makes −0 equal to 0.
    keys = builder.compute(
        lambda x: key_of(x + 0 if is_float(dtype) else x, dtype, greatest=greatest), x, is_float=False
    )
    best = reduce_rows(builder, keys, "max")
    reducer = "max" if operator.attributes["select_last_index"] else "min"
    matches = builder.compute(
        lambda key, best, position: select(apply("eq", key, best), position, bits(IDENTITIES[reducer])),
        *(keys, best, builder.constant("positions", np.arange(x.shape[-1]))),
        is_float=False,
    )
    return reduce_rows(builder, matches, reducer)


def _arithmetic(builder: Builder, operator: Operator, x: Value) -> Value:
    axes, dtype = operator.attributes["axes"], operator.output.dtype
    reducer = "mul" if operator.kind == "ReduceProd" else "add"
    total = reduce(builder, x, f"f{reducer}" if x.is_float else reducer, axes)
    count = prod(x.shape[axis] for axis in axes) if operator.kind == "ReduceMean" else 1
    if x.is_float:
        return total if count == 1 else builder.compute(lambda total: total * (1 / count), total)

    def finish(total: Expression) -> Expression:
        return integers.wrapped(total if count == 1 else integers.divide(total, bits(count), dtype), dtype)

    return builder.compute(finish, total, is_float=False)


def lower(builder: Builder, operator: Operator, x: Value) -> Value:
    if operator.kind in ("ArgMax", "ArgMin"):
        result = _index_of_extreme(builder, operator, x)
    elif operator.kind in ("ReduceMax", "ReduceMin"):
        result = _extreme(builder, operator, x)
    else:
        result = _arithmetic(builder, operator, x)
    return result.reshape(*operator.output.shape)


def store_and_sum(builder: Builder, x: Value) -> tuple[Value, Value]:
    """x in memory, and the sums of its rows: in one pass, unless they are long."""
    if x.shape[-1] > LONGEST_ROW:
        x = builder.store(x)
        return x, reduce_rows(builder, x, "fadd")
    stored, sums = builder.map(x, [None, "fadd"])
    return stored, sums


def _log_sum_exp(builder: Builder, shifted: Value) -> Value:
    """Of rows whose greatest is 0. Their ones are summed apart, or they would swallow the small terms."""
    small = builder.compute(lambda x: apply("andn", functions.exp_nonpositive(x), x.equals(0)), shifted)
    ones = builder.compute(lambda x: x.equals(0) & functions.ONE, shifted)
    sums = (reduce_rows(builder, terms, "fadd") for terms in (small, ones))
    return builder.compute(lambda small, ones: functions.log1p_nonnegative(small + (ones - 1)), *sums)


def softmax(builder: Builder, operator: Operator, x: Value) -> Value:
    axis = operator.attributes["axis"]
    x = builder.store(x).move_axis(axis, -1)
    shifted = builder.compute(lambda x, most: x - most, x, reduce_rows(builder, x, "fmax"))
    if operator.kind == "LogSoftmax":
        return builder.compute(sub, shifted, _log_sum_exp(builder, shifted)).move_axis(-1, axis)
    powers, sums = store_and_sum(builder, builder.compute(functions.exp_nonpositive, shifted))
    inverse = builder.compute(functions.reciprocal, sums)
    return builder.compute(lambda x, inverse: x * inverse, powers, inverse).move_axis(-1, axis)


def normalise(builder: Builder, operator: Operator, x: Value) -> Value:
    """Layer norm takes the mean out first, and so its variance suffers no cancellation."""
    axis, epsilon = operator.attributes["axis"], operator.attributes["epsilon"]
    rows = builder.store(x).reshape(*x.shape[:axis], -1).settled()
    weight = 1 / rows.shape[-1]
    if operator.kind == "LayerNormalization":
        rows = builder.compute(
            lambda x, total: fnma(total, weight, x), rows, reduce_rows(builder, rows, "fadd")
        )
    squares = reduce_rows(builder, builder.compute(lambda x: x * x, rows), "fadd")
    scale = builder.compute(lambda squares: functions.rsqrt(fma(squares, weight, epsilon)), squares)
    return builder.compute(lambda x, scale: x * scale, rows, scale).reshape(*x.shape)
