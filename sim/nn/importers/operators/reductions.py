"""Reductions, scans and softmax."""

from math import inf, prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...graph import Tensor
from ...passes.builder import Builder
from .indexing import one_hot
from .node import Converters, Node, at_least_float32

CONVERTERS = Converters()


def _axes(node: Node) -> list[int]:
    everything = [] if node.get("noop_with_empty_axes") else list(range(len(node.x.shape)))
    return np.ravel(node.setting("axes", [])).tolist() or everything


@CONVERTERS.of("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin")
def _reduce(builder: Builder, node: Node) -> Tensor:
    return builder.reduce(node.kind, node.x, _axes(node), keep=node["keepdims"])


@CONVERTERS.of("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def _sum_of(builder: Builder, node: Node) -> Tensor:
    x = at_least_float32(builder, node.x) if node.kind in ("ReduceL2", "ReduceLogSum") else node.x
    if node.kind != "ReduceLogSum":
        x = builder.apply("Abs", x) if node.kind == "ReduceL1" else builder.apply("Mul", x, x)
    total = builder.reduce("ReduceSum", x, _axes(node), keep=node["keepdims"])
    if last := {"ReduceL2": "Sqrt", "ReduceLogSum": "Log"}.get(node.kind):
        return builder.cast(builder.apply(last, total), node.x.dtype)
    return total


@CONVERTERS.of("ReduceLogSumExp")
def _log_sum_exp(builder: Builder, node: Node) -> Tensor:
    x = at_least_float32(builder, node.x)
    axes = _axes(node)
    peak = builder.reduce("ReduceMax", x, axes)
    # Subtracting an infinite peak would give NaN.
    peak = builder.apply("Where", builder.apply("Less", builder.apply("Abs", peak), inf), peak, 0)
    total = builder.reduce(
        "ReduceSum", builder.apply("Exp", builder.apply("Sub", x, peak)), axes, keep=node["keepdims"]
    )
    result = builder.apply("Add", builder.apply("Log", total), builder.reshape(peak, total.shape))
    return builder.cast(result, node.x.dtype)


def _index_of(builder: Builder, kind: str, x: Tensor, axis: int, *, keep: bool, last: bool) -> Tensor:
    shape = (*x.shape[:axis], *[1] * keep, *x.shape[axis + 1 :])
    return builder.emit(kind, [x], shape, np.int64, axis=axis, select_last_index=last)


@CONVERTERS.of("ArgMax", "ArgMin")
def _extreme(builder: Builder, node: Node) -> Tensor:
    last = bool(node.get("select_last_index"))
    return _index_of(builder, node.kind, node.x, node.axis(), keep=bool(node["keepdims"]), last=last)


@CONVERTERS.of("Softmax", "LogSoftmax", "Hardmax")
def _softmax(builder: Builder, node: Node) -> Tensor:
    x = node.x
    axis = node.axis()
    if node.version < 13:  # These took all the axes from `axis` on as one.
        x = builder.reshape(x, (*x.shape[:axis], prod(x.shape[axis:])))
    if node.kind == "Hardmax":
        indices = _index_of(builder, "ArgMax", x, axis, keep=True, last=False)
        y = builder.cast(one_hot(builder, indices, x.shape[axis], axis), x.dtype)
    else:
        y = builder.emit(node.kind, [x], x.shape, axis=axis)
    return builder.reshape(y, node.x.shape)


@CONVERTERS.of("CumSum", "CumProd")
def _scan(builder: Builder, node: Node) -> Tensor:
    """Hillis and Steele's scan. A product with a triangle of ones would round its operand to BF16."""
    x = node.x
    axis = normalize_axis_index(node.number("axis"), len(x.shape))
    kind, identity = ("Add", 0) if node.kind == "CumSum" else ("Mul", 1)

    def shifted(tensor: Tensor, distance: int) -> Tensor:
        pads = (-distance, distance) if node["reverse"] else (distance, -distance)
        return builder.pad(tensor, {axis: pads}, value=identity)

    if node["exclusive"] and x.size:
        x = shifted(x, 1)
    for level in range(max(x.shape[axis] - 1, 0).bit_length()):
        x = builder.apply(kind, x, shifted(x, 1 << level))
    return x
