"""What every importer gives: a model whose graph can be had for any shapes of its inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..graph import Array, Graph, ModelError
from ..passes.builder import is_float
from .repository import Repository


@dataclass(frozen=True)
class InputSpec:
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    """A free axis has a name, which is "?" if the model gives none. None if even the rank is free."""
    optional: bool = False
    rows: int | None = None
    """If the input indexes a table, as tokens do, how many rows that has."""

    def __str__(self) -> str:
        return f"{self.dtype}" + ("" if self.shape is None else f" [{', '.join(map(str, self.shape))}]")


class Source(ABC):
    name: str
    inputs: Mapping[str, InputSpec]
    outputs: tuple[str, ...]
    metadata: Mapping[str, str]
    """An ONNX file's `metadata_props`."""
    repository: Repository | None

    def file(self, name: str) -> Path | None:
        """A companion of the model, such as tokenizer.json, if it has one."""
        return self.repository.file(name) if self.repository else None

    @abstractmethod
    def graph(self, inputs: Mapping[str, Any], *, fallback: bool = False) -> Graph:
        """The graph for the shapes of `inputs`, which `check` has passed.

        An input that decides a shape or an attribute is built in, as is one with no elements, and neither is
        among the graph's inputs. A weight is one array in all the graphs. With `fallback`, an operator that
        is not supported becomes a `HOST` operator.
        """

    @abstractmethod
    def reference(self, inputs: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array]:
        """onnxruntime's values for the outputs and tensors among `names` that the model has.

        Where onnxruntime cannot run the model, they are those of ONNX's own evaluator.
        """

    def has_tensor(self, name: str) -> bool:
        """Whether `reference` knows a tensor of the graph. An importer may have had to invent it."""
        return True

    def check(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """`inputs` as arrays of the model's types. A buffer on a device is checked and passed through."""
        if not isinstance(inputs, Mapping):
            raise ModelError(f"give the inputs in a dictionary, by name: {self._wanted()}")
        if unknown := [name for name in inputs if name not in self.inputs]:
            raise ModelError(f"the model has no input {unknown[0]!r}: {self._wanted()}")
        for name, spec in self.inputs.items():
            if name not in inputs and not spec.optional:
                raise ModelError(f"the input {name!r} is missing: {self._wanted()}")
        values = {
            name: _convert(name, spec, inputs[name]) for name, spec in self.inputs.items() if name in inputs
        }
        axes: dict[str, tuple[str, int]] = {}
        for name, value in values.items():
            _check_shape(name, self.inputs[name], tuple(value.shape), axes)
        return values

    def _wanted(self) -> str:
        wanted = [f"{name} ({spec})" for name, spec in self.inputs.items() if not spec.optional]
        return f"it takes {', '.join(wanted) or 'none'}"


def is_buffer(value: object) -> bool:
    """Whether a value has a shape and a type, but elements that are not on the host."""
    return hasattr(value, "shape") and hasattr(value, "dtype") and not hasattr(value, "__array__")


def _convert(name: str, spec: InputSpec, value: Any) -> Any:
    dtype = spec.dtype
    if is_buffer(value):
        if value.dtype != dtype:
            raise ModelError(f"the input {name!r} must hold {dtype}, and its buffer holds {value.dtype}")
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise ModelError(f"the input {name!r} is a masked array, whose mask would be lost: use its filled()")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        raise ModelError(f"the input {name!r} is not an array: its rows must be equally long") from None
    if array.dtype != dtype and array.size:
        if array.dtype.kind not in "biu" and not (is_float(array.dtype) and is_float(dtype)):
            raise ModelError(f"the input {name!r} must hold {dtype}, not {array.dtype}")
        if dtype.kind in "biu":
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if int(array.min()) < low or int(array.max()) > high:
                raise ModelError(f"the input {name!r} has values that do not fit in {dtype}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, copy=False)
    if converted is not array and is_float(dtype) and (np.isinf(converted) & ~np.isinf(array)).any():
        raise ModelError(f"the input {name!r} has values that do not fit in {dtype}")
    if spec.rows is not None and array.size:
        for index in (int(array.min()), int(array.max())):
            if not -spec.rows <= index < spec.rows:
                raise ModelError(f"the input {name!r} holds {index}, but indexes a table of {spec.rows} rows")
    return converted


def _check_shape(
    name: str, spec: InputSpec, shape: tuple[int, ...], axes: dict[str, tuple[str, int]]
) -> None:
    """`axes` gathers the size of each named axis, and the input that first gave it."""
    if spec.shape is None:
        return
    pairs = list(zip(spec.shape, shape, strict=False))
    if len(shape) != len(spec.shape) or any(isinstance(axis, int) and axis != size for axis, size in pairs):
        wanted = ", ".join(map(str, spec.shape))
        raise ModelError(f"the input {name!r} must have the shape [{wanted}], not {list(shape)}")
    for axis, size in pairs:
        if isinstance(axis, str) and axis != "?":
            other, expected = axes.setdefault(axis, (name, size))
            if size != expected:
                raise ModelError(f"the axis {axis} is {expected} long in {other!r}, but {size} in {name!r}")
