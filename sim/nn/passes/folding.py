"""Constant folding, within a budget, and with one array for each result however often it is asked for."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import Any, cast

import numpy as np
from onnx.reference import ReferenceEvaluator

from ..graph import MOVEMENTS, Array, Graph, ModelError, Operator
from .export import to_onnx

BASE_BYTES = 1 << 29
BYTES_FOR_A_WEIGHT_BYTE = 16
BASE_STEPS = 1 << 32
STEPS_FOR_A_WEIGHT_BYTE = 256
"""A step is about what numpy takes for one element: a nanosecond."""

PYTHON_STEPS = 2000
"""The steps for an element, where ONNX's evaluator loops in Python."""


class Constants:
    """The constants of all the graphs of one model. They are shared, so they are read-only."""

    def __init__(self, weight_bytes: int = 0) -> None:
        self._max_bytes = BASE_BYTES + BYTES_FOR_A_WEIGHT_BYTE * weight_bytes
        self._max_steps = BASE_STEPS + STEPS_FOR_A_WEIGHT_BYTE * weight_bytes
        self._bytes = self._steps = 0
        self._interned: dict[Hashable, Array] = {}
        # An entry keeps its operands alive, because its key holds their ids.
        self._results: dict[Hashable, tuple[Sequence[Array], list[Array]]] = {}

    def renew_budget(self) -> None:
        self._bytes = self._steps = 0

    def charge(self, name: str, size: int, steps: int = 0) -> None:
        """Called before `size` bytes are allocated for the node `name`."""
        self._bytes += max(size, 0)  # A damaged model may ask for a negative size.
        self._steps += steps
        if self._bytes > self._max_bytes:
            raise ModelError(
                f"the model's constants need more than {self._max_bytes >> 20} MiB to compute, at {name}"
            )
        if self._steps > self._max_steps:
            raise ModelError(f"the model's constants take too long to compute, at {name}")

    def intern(self, value: Array) -> Array:
        key = (value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
        return self._interned.setdefault(key, read_only(value))

    def remember(
        self, key: Hashable, operands: Sequence[Array], compute: Callable[[], Sequence[Array]]
    ) -> list[Array]:
        key = (key, *map(id, operands))
        if key not in self._results:
            with np.errstate(all="ignore"):
                self._results[key] = (operands, [read_only(result) for result in compute()])
        return self._results[key][1]

    def fold(self, operator: Operator) -> Array:
        """The result of an operator whose inputs are all constants."""
        operands = [cast(Array, tensor.value) for tensor in operator.inputs]

        def compute() -> list[Array]:
            self.charge(operator.name, *_cost(operator, operands))
            result = _move(operator, operands) if operator.kind in MOVEMENTS else _evaluate(operator)
            return [np.asarray(result, operator.output.dtype).reshape(operator.output.shape)]

        return self.remember(signature(operator), operands, compute)[0]


def read_only(value: Array) -> Array:
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view


def signature(operator: Operator) -> Hashable:
    """Equal for operators that compute the same function of their inputs."""
    attributes = tuple(
        (name, id(value) if isinstance(value, np.ndarray) else repr(value))
        for name, value in sorted(operator.attributes.items())
    )
    return (operator.kind, attributes, operator.output.shape, operator.output.dtype)


def _cost(operator: Operator, operands: list[Array]) -> tuple[int, int]:
    """Bytes and steps."""
    kind = operator.kind
    result = operator.output
    if kind in ("Transpose", "Slice") or (kind == "Reshape" and operands[0].flags.c_contiguous):
        return 0, 0
    elements = result.size
    steps = 1
    match kind:
        case "MatMul":
            steps = operands[0].shape[-1]
        case "Conv" | "MaxPool" | "AveragePool":
            taps = prod(operator.attributes.get("kernel_shape") or operands[1].shape[1:])
            sizes = zip(operands[0].shape[2:], operator.attributes["pads"], strict=True)
            elements += prod(operands[0].shape[:2]) * prod(size + sum(pads) for size, pads in sizes)
            steps = taps * PYTHON_STEPS
        case "Attention":
            elements += prod(operands[0].shape[:3]) * operands[1].shape[2]
            steps = operands[0].shape[3] + operands[1].shape[2]
        case "Erf" | "Gelu":
            steps = PYTHON_STEPS
    read = 0 if kind == "Gather" else sum(operand.size for operand in operands)
    return elements * result.dtype.itemsize, 8 * read + elements * steps


def _move(operator: Operator, operands: list[Array]) -> Array:
    x = operands[0]
    attributes = operator.attributes
    match operator.kind:
        case "Reshape":
            return x.reshape(operator.output.shape)
        case "Expand":
            return np.broadcast_to(x, operator.output.shape)
        case "Transpose":
            return x.transpose(attributes["perm"])
        case "Slice":
            return x[attributes["slices"]]
        case "Concat":
            return np.concatenate(operands, attributes["axis"])
        case "Gather":
            return np.take(x, operands[1], attributes["axis"])
    fill: dict[str, Any] = (
        {"constant_values": attributes["value"]} if attributes["mode"] == "constant" else {}
    )
    return np.pad(x, attributes["pads"], attributes["mode"], **fill)


def _evaluate(operator: Operator) -> Array:
    model, constants = to_onnx(Graph({}, {"result": operator.output}, (operator,)))
    return cast(list[Array], ReferenceEvaluator(model).run(None, constants))[0]
