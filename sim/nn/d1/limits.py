"""Refuses a run that asks for values which the device cannot compute.

They depend on the inputs, so the golden back end looks for them. It always runs before the RTL does.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from ..graph import Array, Graph, ModelError, Operator
from .golden import Watch
from .lowering.functions import SINE_LIMIT

_GROWING: Mapping[str, Callable[..., Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Abs": np.abs,
    "MatMul": np.matmul,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "Cast": lambda x: np.where(np.isfinite(x), x, 0),  # ONNX leaves the others undefined.
    "ReduceSum": lambda x, axes: x.sum(axes),
    "ReduceMean": lambda x, axes: x.sum(axes),
    "ReduceProd": lambda x, axes: x.prod(axes),
}
"""The operators whose integers can outgrow their operands, and the greatest values that each must hold."""


def limits_of(graph: Graph) -> Iterator[Watch]:
    for operator in graph.operators:
        dtype = operator.output.dtype
        if operator.kind in ("Sin", "Cos"):
            yield Watch(operator.inputs, partial(_check_angles, operator))
        if operator.kind == "Div" and dtype.kind in "iu":
            yield Watch(operator.inputs[1:], partial(_check_divisors, operator))
        if operator.kind in _GROWING and dtype.kind in "iu" and dtype.itemsize == 8:
            yield Watch(operator.inputs, partial(_check_width, operator))


def _check_angles(operator: Operator, x: Array) -> None:
    x = x.astype(np.float32)
    if (wrong := x[np.isfinite(x) & (np.abs(x) >= SINE_LIMIT)]).size:
        raise ModelError(
            f"{operator.name} was given the angle {wrong[0]:g}, but the device's must be below {SINE_LIMIT:,}"
        )


def _check_divisors(operator: Operator, divisors: Array) -> None:
    if not divisors.all():
        raise ModelError(f"{operator.name} divides an integer by zero")


@np.errstate(all="ignore")
def _check_width(operator: Operator, *operands: Array) -> None:
    """A float64 is exact wherever a result is near the limits."""
    limits = np.iinfo(np.uint32 if operator.output.dtype.kind == "u" else np.int32)
    wide = (operand.astype(np.float64) for operand in operands)
    results = np.atleast_1d(np.trunc(_GROWING[operator.kind](*wide, **operator.attributes)))
    if (wrong := results[(results < limits.min) | (results > limits.max)]).size:
        raise ModelError(f"{operator.name} reaches {wrong[0]:.12g}, but the device's integers have 32 bits")
