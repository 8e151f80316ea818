"""Leaves a node to ONNX itself: to infer its results' shapes, and to evaluate it in numpy."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ..graph import Array, ModelError, Shape, Tensor
from ..passes.export import element_type
from ..passes.folding import PYTHON_STEPS
from .onnx_file import domain_of, reads
from .repository import first_line

FOLDED_BY_ONNX: Mapping[str, int] = {
    **dict.fromkeys(("Cast", "CastLike", "Reshape", "Transpose", "QuantizeLinear", "DequantizeLinear"), 16),
    **dict.fromkeys(("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh", "Mod", "CumProd"), 16),
    **dict.fromkeys(("BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"), 16),
    **dict.fromkeys(("NonZero", "Compress", "TopK", "Unique"), 256),
    **dict.fromkeys(("ScatterND", "ScatterElements", "Resize"), PYTHON_STEPS),
}
"""Operators that no chip has, but that are folded if their inputs are constants, with the steps for an
element. They are those whose time is bounded by their sizes."""

SIZED_BY_DATA = ("NonZero", "Compress", "Unique")
"""Their results have no static shape, but at most as many elements for each axis as their inputs have."""

MAX_SHAPE_ELEMENTS = 64
"""No larger tensor is taken to be a shape, or another attribute."""


class Type(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape | None
    """None if it is not static."""


def type_of(proto: onnx.TypeProto | None) -> Type | None:
    """None for what is not known to be a tensor."""
    if proto is None or proto.tensor_type.elem_type not in helper.get_all_tensor_dtypes():
        return None
    tensor = proto.tensor_type
    axes = tensor.shape.dim
    is_static = tensor.HasField("shape") and all(
        axis.HasField("dim_value") and axis.dim_value >= 0 for axis in axes
    )
    shape = tuple(axis.dim_value for axis in axes) if is_static else None
    return Type(np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)), shape)


def type_proto(tensor: Tensor | None) -> onnx.TypeProto:
    return (
        helper.make_tensor_type_proto(element_type(tensor.dtype), tensor.shape)
        if tensor
        else onnx.TypeProto()
    )


def find_schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> onnx.defs.OpSchema | None:
    domain = domain_of(node)
    if domain not in opsets or not onnx.defs.has(node.op_type, opsets[domain], domain):
        return None
    return onnx.defs.get_schema(node.op_type, opsets[domain], domain)


def infer(
    node: onnx.NodeProto, opsets: Mapping[str, int], inputs: Mapping[str, Tensor], *, by_value: bool = True
) -> list[Type | None]:
    """The types of a node's outputs. It also checks the node's attributes, and the types of its inputs.

    With `by_value`, ONNX reads the constants too, about which it is stricter than exporters are.
    """
    schema = find_schema(node, opsets)
    if schema is None or schema.deprecated:
        return [None] * len(node.output)
    data = {
        name: numpy_helper.from_array(tensor.value)
        for name, tensor in inputs.items()
        if by_value and tensor.value is not None and tensor.size <= MAX_SHAPE_ELEMENTS
    }
    types = {name: type_proto(tensor) for name, tensor in inputs.items()}
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    found = onnx.shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=imports)
    return [type_of(found.get(name)) for name in node.output]


class Evaluator:
    """Called with an array for each name that its node reads. Gives a tuple of one for each of `outputs`."""

    def __init__(
        self, name: str, node: onnx.NodeProto, opsets: Mapping[str, int], outputs: Mapping[str, Type | None]
    ) -> None:
        """Raises `RuntimeError` if ONNX's evaluator lacks the operator."""
        self._name = name
        self._inputs = reads(node)
        self._types = list(outputs.values())
        given, wanted = (
            [onnx.ValueInfoProto(name=each) for each in names] for names in (self._inputs, outputs)
        )
        self._evaluator = ReferenceEvaluator(helper.make_graph([node], name, given, wanted), dict(opsets))

    def __call__(self, *arrays: Array) -> tuple[Array, ...]:
        feeds = dict(zip(self._inputs, arrays, strict=True))
        try:
            with np.errstate(all="ignore"):
                results = cast(Sequence[Array], self._evaluator.run(None, feeds))
        except Exception as error:  # Its operators pass on whatever numpy raises.
            raise ModelError(f"the host cannot evaluate {self._name}: {first_line(error)}") from None
        return tuple(self._as(result, wanted) for result, wanted in zip(results, self._types, strict=True))

    def _as(self, result: Array, wanted: Type | None) -> Array:
        result = np.asarray(result, wanted.dtype if wanted else None)
        if wanted and wanted.shape not in (None, result.shape):
            raise ModelError(
                f"{self._name} gave the shape {result.shape}, where the model says {wanted.shape}"
            )
        return result
