"""The graph that importers give and lowerings take: typed tensors of static shape, and a few operators.

An operator's kind is ONNX's name for it, and it means what it does in ONNX's latest operator set. Importers
leave nothing to interpret: every attribute below is present, axes are not negative, padding is explicit, and
an input that ONNX needs to be constant, such as a shape, has become an attribute or is implied by the result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..tools.errors import UsageError

Shape = tuple[int, ...]
Array = NDArray[Any]

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

ELEMENTWISE: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "PRelu"), ()),
    **dict.fromkeys(("Equal", "Less", "LessOrEqual", "And", "Or", "Xor", "Not", "Where", "IsNaN"), ()),
    **dict.fromkeys(("Cast", "Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Reciprocal", "Sqrt"), ()),
    **dict.fromkeys(("Exp", "Log", "Erf", "Sin", "Cos", "Tanh", "Sigmoid", "Softplus", "Softsign"), ()),
    **dict.fromkeys(("Relu", "Mish", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Swish"), ("alpha",)),
    "Gelu": ("approximate",),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}
"""Their inputs broadcast as numpy's do. `Max` and `Min` have exactly two. `Cast` gives its result's type."""

MOVEMENTS: Mapping[str, tuple[str, ...]] = {
    "Reshape": (),  # To its result's shape, as `Expand` is.
    "Expand": (),
    "Transpose": ("perm",),
    "Slice": ("slices",),  # A Python `slice` for each axis.
    "Concat": ("axis",),
    "Pad": ("pads", "mode", "value"),  # A (before, after) for each axis, neither negative. `mode` is numpy's.
    "Gather": ("axis",),  # The indices may be computed at run time.
}
"""They copy elements, and compute nothing."""

REDUCTIONS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin"), ("axes",)),
    **dict.fromkeys(("ArgMax", "ArgMin"), ("axis", "select_last_index")),
}
"""`axes` rise, and are not empty. The result's shape says whether they are kept."""

_WINDOW = ("strides", "dilations", "pads")
"""One of each for each spatial axis, of which there are 1 to 3. `pads` are (before, after), and include what
ONNX's `ceil_mode` adds."""

LAYERS: Mapping[str, tuple[str, ...]] = {
    "MatMul": (),  # Both inputs have two axes or more, and the batches broadcast.
    "Conv": (*_WINDOW, "group"),  # x and the weights. A bias is an `Add`.
    "MaxPool": (*_WINDOW, "kernel_shape"),
    "AveragePool": (*_WINDOW, "kernel_shape", "divisors"),  # Float32 counts, of the result's spatial shape.
    "Softmax": ("axis",),
    "LogSoftmax": ("axis",),
    # x alone, over the axes from `axis` on. The gain and the bias are a `Mul` and an `Add`.
    "LayerNormalization": ("axis", "epsilon"),
    "RMSNormalization": ("axis", "epsilon"),
    # softmax(q·kᵀ × scale + mask)·v. q is [batch, heads, queries, size], and k and v are [batch, groups,
    # keys, size], where `groups` divides `heads`. The mask is optional. It holds floats, and broadcasts.
    "Attention": ("scale",),
    # x, cos and sin. The last two broadcast to x with its last axis halved. All of that axis is rotated.
    "RotaryEmbedding": ("interleaved",),
}

HOST = "Host"
"""The kind of an operator that no chip has. Its attribute `kind` is its own, and `evaluate` is a function
from its inputs' arrays to its outputs'."""

ATTRIBUTES: Mapping[str, tuple[str, ...]] = {
    **ELEMENTWISE,
    **MOVEMENTS,
    **REDUCTIONS,
    **LAYERS,
    HOST: ("kind", "evaluate"),
}
"""Every kind of operator, and the names of its attributes."""


class ModelError(UsageError):
    """A model, or its inputs, cannot be used. The message is for the user."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of the graph. Two are the same only if they are one object."""

    name: str
    """Its name in the model, if it has one there, so that it can be compared with the reference."""
    shape: Shape
    dtype: np.dtype[Any]
    value: Array | None = field(default=None, repr=False)
    """A constant's elements. A float32 constant may hold them as `BFLOAT16`, if that loses nothing."""

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False)
class Operator:
    """Only a `HOST` operator has several outputs. At least one input is not a constant."""

    name: str
    """That of the model's node. Operators that come from one node share it."""
    kind: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if set(self.attributes) != set(ATTRIBUTES[self.kind]):
            raise ValueError(f"{self.kind} takes {ATTRIBUTES[self.kind]}, not {tuple(self.attributes)}")

    @property
    def output(self) -> Tensor:
        (output,) = self.outputs
        return output


@dataclass(frozen=True, eq=False)
class Graph:
    """Each operator comes after those whose outputs it reads, and some output of the graph needs it."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    """One may also be an input, a constant, or another output."""
    operators: tuple[Operator, ...]
