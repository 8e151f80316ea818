"""An ONNX node as a converter sees it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.array_utils import normalize_axis_index
from onnx import helper

from ...graph import BFLOAT16, Array, Tensor
from ...passes.builder import Builder

_MAX_SETTING = 1 << 16

TYPES = frozenset(
    (
        BFLOAT16,
        *map(np.dtype, ("bool", "float16", "float32", "float64")),
        *(np.dtype(f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    )
)


class UnsupportedError(Exception):
    """The node has no equal in a graph. The message, if any, follows the operator's name: "on strings"."""


def check_type(dtype: np.dtype[Any]) -> None:
    if dtype not in TYPES:
        raise UnsupportedError(f"on {'strings' if dtype.kind in 'OUS' else dtype}")


def at_least_float32(builder: Builder, x: Tensor) -> Tensor:
    """For the steps inside an operator, which may overflow a narrower type though its result does not."""
    return x if x.dtype == np.float64 else builder.cast(x, np.float32)


class Node:
    def __init__(
        self,
        proto: onnx.NodeProto,
        schema: onnx.defs.OpSchema,
        inputs: Sequence[Tensor | None],
        used: Sequence[bool],
        evaluate: Callable[[Tensor], Array],
    ) -> None:
        self.proto = proto
        self.schema = schema
        self.kind = proto.op_type
        self.version = schema.since_version
        self.inputs = inputs
        self._used = used
        self._evaluate = evaluate
        defaults = {
            name: each.default_value for name, each in schema.attributes.items() if each.default_value.type
        }
        self._attributes = defaults | {attribute.name: attribute for attribute in proto.attribute}

    @property
    def tensors(self) -> list[Tensor]:
        """The inputs that are present."""
        return [tensor for tensor in self.inputs if tensor]

    @property
    def x(self) -> Tensor:
        return self.tensors[0]

    def input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def is_used(self, output: int) -> bool:
        return output < len(self._used) and self._used[output]

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute, or ONNX's default for it, or else `default`."""
        return self[name] if name in self._attributes else default

    def __getitem__(self, name: str) -> Any:
        value = helper.get_attribute_value(self._attributes[name])
        return value.decode() if isinstance(value, bytes) else value

    def setting(self, name: str, default: Any = None) -> Any:
        """What older operator sets have as an attribute and newer ones as an input, as a number or a list."""
        names = [each.name for each in self.schema.inputs]
        if name not in names:
            return self.get(name, default)
        tensor = self.input(names.index(name))
        if tensor and tensor.size > _MAX_SETTING:
            raise ValueError(f"its {name} has {tensor.size} elements")
        return self._evaluate(tensor).tolist() if tensor else default

    def number(self, name: str, default: Any = None) -> Any:
        """A setting of one element, which exporters often put in a list."""
        return np.asarray(self.setting(name, default)).item()

    def axis(self, default: int | None = None) -> int:
        """The attribute, as an axis of the first input."""
        return normalize_axis_index(self.get("axis", default), len(self.x.shape))


Converter = Callable[[Builder, Node], Tensor | Sequence[Tensor | None]]
"""Gives the node's results. It may give None for one that is not used, or leave it off the end."""


class Converters(dict[str, Converter]):
    def of(self, *kinds: str) -> Callable[[Converter], Converter]:
        """A decorator that enters a converter for some operators."""

        def enter(converter: Converter) -> Converter:
            self.update(dict.fromkeys(kinds, converter))
            return converter

        return enter
