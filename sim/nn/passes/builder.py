"""Builds a graph an operator at a time, working out shapes as it goes."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from ..graph import BFLOAT16, Graph, Operator, Tensor
from .folding import Constants, signature

_PREDICATES = ("Equal", "Less", "LessOrEqual", "IsNaN")


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def live(operators: Sequence[Operator], outputs: Iterable[Tensor]) -> tuple[Operator, ...]:
    """Dead-code elimination."""
    needed = set(outputs)
    kept = []
    for operator in reversed(operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    return tuple(reversed(kept))


class Builder:
    """Folds constants, shares common subexpressions, and leaves out movements that move nothing.

    Shapes that do not fit raise `ValueError` or `IndexError`.
    """

    def __init__(self, constants: Constants, taken: Container[str] = ()) -> None:
        """No tensor that the builder invents gets a name in `taken`."""
        self.constants = constants
        self.scope = ""
        """The name of the operators that are added next."""
        self.operators: list[Operator] = []
        self.producers: dict[Tensor, Operator] = {}
        self._taken = taken
        self._count = 0
        self._computed: dict[Hashable, Tensor] = {}

    def restart(self) -> None:
        """Forgets what has been added, so that nothing added next relies on it."""
        self.operators = []
        self._computed = {}

    def finish(
        self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], names: Mapping[Tensor, str]
    ) -> Graph:
        """The operators that `outputs` need, with their results renamed as `names` says."""
        renamed = {old: replace(old, name=name) for old, name in names.items() if old in self.producers}

        def each(tensors: Iterable[Tensor]) -> tuple[Tensor, ...]:
            return tuple(renamed.get(tensor, tensor) for tensor in tensors)

        operators = tuple(
            replace(operator, inputs=each(operator.inputs), outputs=each(operator.outputs))
            for operator in live(self.operators, outputs.values())
        )
        return Graph(dict(inputs), dict(zip(outputs, each(outputs.values()), strict=True)), operators)

    def tensor(self, shape: Iterable[int], dtype: DTypeLike) -> Tensor:
        self._count += 1
        while (name := f"{self.scope}#{self._count}") in self._taken:
            self._count += 1
        shape = tuple(map(int, shape))
        if any(size < 0 for size in shape):
            raise ValueError(f"its result would have the shape {list(shape)}")
        return Tensor(name, shape, np.dtype(dtype))

    def reserve(self, elements: int) -> None:
        """Called before making a constant whose size the model decides."""
        self.constants.charge(self.scope, 8 * elements)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        with np.errstate(over="ignore"):
            array = self.constants.intern(np.asarray(value, dtype))
        return replace(self.tensor(array.shape, array.dtype), value=array)

    def add(self, operator: Operator) -> None:
        self.operators.append(operator)
        self.producers.update(dict.fromkeys(operator.outputs, operator))

    def emit(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        shape: Iterable[int],
        dtype: DTypeLike | None = None,
        **attributes: Any,
    ) -> Tensor:
        result = self.tensor(shape, inputs[0].dtype if dtype is None else dtype)
        if result.size == 0:
            return self.constant(np.empty(result.shape, result.dtype))
        operator = Operator(self.scope, kind, tuple(inputs), (result,), attributes)
        if all(tensor.value is not None for tensor in inputs):
            return replace(result, value=self.constants.fold(operator))
        key = (
            signature(operator),
            *(tensor if tensor.value is None else id(tensor.value) for tensor in inputs),
        )
        if key not in self._computed:
            self._computed[key] = result
            self.add(operator)
        return self._computed[key]

    def apply(self, kind: str, *operands: Tensor | float, **attributes: Any) -> Tensor:
        """An elementwise operator. A number takes the type of the tensor beside it."""
        data = operands[1:] if kind == "Where" else operands
        dtype = next(operand.dtype for operand in data if isinstance(operand, Tensor))
        inputs = [each if isinstance(each, Tensor) else self.constant(each, dtype) for each in operands]
        shape = np.broadcast_shapes(*(tensor.shape for tensor in inputs))
        return self.emit(kind, inputs, shape, np.bool_ if kind in _PREDICATES else dtype, **attributes)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.emit("Cast", [x], x.shape, dtype)

    def reshape(self, x: Tensor, shape: Iterable[int]) -> Tensor:
        shape = tuple(shape)
        if shape.count(-1) == 1 and (known := -prod(shape)):
            shape = tuple(x.size // known if size == -1 else size for size in shape)
        if prod(shape) != x.size:
            raise ValueError(f"{list(x.shape)} cannot be reshaped to {list(shape)}")
        if x.shape != shape and (earlier := self.producers.get(x)) and earlier.kind == "Reshape":
            x = earlier.inputs[0]
        return x if x.shape == shape else self.emit("Reshape", [x], shape)

    def expand(self, x: Tensor, shape: Iterable[int]) -> Tensor:
        shape = np.broadcast_shapes(x.shape, tuple(shape))
        return self.reshape(x, shape) if prod(shape) == x.size else self.emit("Expand", [x], shape)

    def transpose(self, x: Tensor, perm: Iterable[int]) -> Tensor:
        perm = normalize_axis_tuple(tuple(perm), len(x.shape))
        if len(perm) != len(x.shape):
            raise ValueError(f"{list(perm)} is no permutation of {len(x.shape)} axes")
        if (earlier := self.producers.get(x)) and earlier.kind == "Transpose":
            x = earlier.inputs[0]
            perm = tuple(earlier.attributes["perm"][axis] for axis in perm)
        if perm == tuple(range(len(perm))):
            return x
        return self.emit("Transpose", [x], (x.shape[axis] for axis in perm), perm=perm)

    def transpose_matrices(self, x: Tensor) -> Tensor:
        return self.transpose(x, (*range(len(x.shape) - 2), -1, -2))

    def slice(self, x: Tensor, parts: Mapping[int, slice]) -> Tensor:
        """`parts` is by axis. Axes that it leaves out are whole."""
        spans = [range(size) for size in x.shape]
        for axis, part in parts.items():
            spans[axis] = spans[axis][part]
        if spans == [range(size) for size in x.shape]:
            return x
        spans = [range(span.start, span.start + 1) if len(span) == 1 else span for span in spans]
        slices = tuple(slice(span.start, span.stop if span.stop >= 0 else None, span.step) for span in spans)
        return self.emit("Slice", [x], map(len, spans), slices=slices)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        axis = normalize_axis_index(axis, len(parts[0].shape))
        parts = [part for part in parts if part.shape[axis]] or parts[:1]
        if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) > 1:
            raise ValueError(f"they differ on an axis other than {axis}")
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return parts[0] if len(parts) == 1 else self.emit("Concat", parts, shape, axis=axis)

    def pad(
        self, x: Tensor, pads: Mapping[int, tuple[int, int]], mode: str = "constant", value: float = 0
    ) -> Tensor:
        """`pads` is by axis. A negative one crops."""
        pairs = [(0, 0)] * len(x.shape)
        crops = {}
        for axis, (before, after) in pads.items():
            crops[axis] = slice(max(-before, 0), min(after, 0) or None)
            # A crop that is longer than the axis also takes from the padding at its other end.
            excess = min(x.shape[axis] + min(before, after, 0), 0)
            pairs[axis] = (max(before + excess, 0), max(after + excess, 0))
        x = self.slice(x, crops)
        shape = tuple(size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True))
        return (
            x if shape == x.shape else self.emit("Pad", [x], shape, pads=tuple(pairs), mode=mode, value=value)
        )

    def gather(self, x: Tensor, indices: Tensor, axis: int) -> Tensor:
        axis = normalize_axis_index(axis, len(x.shape))
        size = x.shape[axis]
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        if indices.value is not None and indices.size:
            self.reserve(indices.size)
            if indices.value.min() < -size or indices.value.max() >= size:
                raise IndexError(f"an index is outside an axis of {size}")
            rows = indices.value.ravel() % size
            if (np.diff(rows) == 1).all():
                return self.reshape(self.slice(x, {axis: slice(int(rows[0]), int(rows[-1]) + 1)}), shape)
            indices = self.constant(rows.reshape(indices.shape))
        elif indices.size and not size:
            raise IndexError("an index is outside an axis of 0")
        return self.emit("Gather", [x, indices], shape, axis=axis)

    def reduce(self, kind: str, x: Tensor, axes: Iterable[int], *, keep: bool = True) -> Tensor:
        axes = tuple(sorted(normalize_axis_tuple(tuple(axes), len(x.shape))))
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes]
        return self.emit(kind, [x], shape, axes=axes) if axes else x

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        if a.shape[-1] != b.shape[-2]:
            raise ValueError(f"{list(a.shape)} cannot be multiplied by {list(b.shape)}")
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return self.emit("MatMul", [a, b], (*batch, a.shape[-2], b.shape[-1]))
