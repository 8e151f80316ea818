"""Writes a graph as an ONNX model, so that ONNX's evaluators can run it."""

from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..graph import BFLOAT16, Array, Graph, Operator, Tensor

_OPSET = 24
_IR_VERSION = 12


def element_type(dtype: np.dtype[Any]) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def to_onnx(graph: Graph) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The model, and the constants to feed it: they are inputs, so that no weight is copied.

    Values have their tensors' names. BF16 is widened to FP32 as it is read, and nothing is rounded to it.
    The graph must have no `HOST` operator.
    """
    writer = _Writer()
    for tensor in graph.inputs.values():
        writer.declare(tensor, tensor.name, tensor.dtype)
    for operator in graph.operators:
        writer.write(operator)
    outputs = [onnx.ValueInfoProto(name=writer.read(tensor)) for tensor in graph.outputs.values()]
    body = helper.make_graph(writer.nodes, "graph", writer.inputs, outputs, writer.literals)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    return model, writer.constants


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype == BFLOAT16 else dtype


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.literals: list[onnx.TensorProto] = []
        self.constants: dict[str, Array] = {}
        self._names: dict[Tensor, str] = {}

    def declare(self, tensor: Tensor, name: str, stored: np.dtype[Any]) -> None:
        self.inputs.append(helper.make_tensor_value_info(name, element_type(stored), tensor.shape))
        is_narrow = stored == BFLOAT16
        self._names[tensor] = self._node("Cast", name, to=onnx.TensorProto.FLOAT) if is_narrow else name

    def read(self, tensor: Tensor) -> str:
        if tensor not in self._names:
            assert tensor.value is not None
            name = f"#constant{len(self.constants)}"
            # onnxruntime would copy a transposed view, and keep all such copies at once.
            is_transposed = not tensor.value.flags.c_contiguous and tensor.value.flags.f_contiguous
            value = self.constants[name] = tensor.value.T if is_transposed else tensor.value
            stored = Tensor(name, value.shape, tensor.dtype)
            self.declare(stored, name, value.dtype)
            wide = self._names[stored]
            self._names[tensor] = self._node("Transpose", wide) if is_transposed else wide
        return self._names[tensor]

    def write(self, operator: Operator) -> None:
        self._express(operator, [self.read(tensor) for tensor in operator.inputs])
        self.nodes[-1].output[0] = self._names[operator.output] = operator.output.name

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"#node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def _literal(self, value: object, dtype: Any = np.int64) -> str:
        name = f"#literal{len(self.literals)}"
        self.literals.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def _slice(self, x: str, spans: dict[int, range]) -> str:
        starts = [span.start for span in spans.values()]
        stops = [span.stop if span.stop >= 0 else np.iinfo(np.int64).min for span in spans.values()]
        steps = [span.step for span in spans.values()]
        return self._node("Slice", x, *map(self._literal, (starts, stops, list(spans), steps)))

    def _express(self, operator: Operator, inputs: list[str]) -> str:
        """Adds nodes, of which the last gives the result."""
        kind = operator.kind
        attributes = dict(operator.attributes)
        shape = operator.inputs[0].shape
        result = operator.output
        dtype = _widened(result.dtype)
        if "pads" in attributes:
            attributes["pads"] = [pair[side] for side in (0, 1) for pair in attributes["pads"]]
        match kind:
            case "Cast":
                return self._node(kind, *inputs, to=element_type(dtype))
            case "Reshape" | "Expand":
                return self._node(kind, *inputs, self._literal(result.shape))
            case "Slice":
                spans = [range(size)[part] for size, part in zip(shape, attributes["slices"], strict=True)]
                return self._slice(inputs[0], dict(enumerate(spans)))
            case "Pad":
                extra = (self._literal(attributes["pads"]), self._literal(attributes["value"], dtype))
                return self._node(kind, *inputs, *extra, mode=attributes["mode"])
            case "ReduceSum" | "ReduceMean" | "ReduceProd" | "ReduceMax" | "ReduceMin":
                keepdims = len(result.shape) == len(shape)
                return self._node(kind, *inputs, self._literal(attributes["axes"]), keepdims=keepdims)
            case "ArgMax" | "ArgMin":
                return self._node(kind, *inputs, keepdims=len(result.shape) == len(shape), **attributes)
            case "MaxPool":  # ONNX's evaluator mistakes uneven pads.
                lowest = np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf
                pads, axes = attributes.pop("pads"), range(2, len(shape))
                extra = (self._literal(pads), self._literal(lowest, dtype), self._literal(axes))
                return self._node(kind, self._node("Pad", *inputs, *extra), **attributes)
            case "AveragePool":
                factors = prod(attributes["kernel_shape"]) / attributes.pop("divisors")
                means = self._node(kind, *inputs, count_include_pad=1, **attributes)
                return self._node("Mul", means, self._literal(factors, dtype))
            case "LayerNormalization" | "RMSNormalization":
                gain = self._literal(np.ones(shape[attributes["axis"] :]), dtype)
                return self._node(kind, *inputs, gain, **attributes)
            case "Attention":
                scores = self._literal((shape[2], operator.inputs[1].shape[2]))
                masks = [self._node("Expand", mask, scores) for mask in inputs[3:]]
                return self._node(kind, *inputs[:3], *masks, **attributes)
            case "RotaryEmbedding":
                return self._rotate(inputs, result, interleaved=attributes["interleaved"])
        return self._node(kind, *inputs, **attributes)

    def _rotate(self, inputs: list[str], result: Tensor, *, interleaved: bool) -> str:
        """In primitives, because ONNX's own operator does not broadcast its tables."""
        x, cos, sin = inputs
        size = result.shape[-1]
        halves = (range(size // 2), range(size // 2, size))
        pairs = (range(0, size, 2), range(1, size, 2))
        real, imaginary = (self._slice(x, {-1: span}) for span in (pairs if interleaved else halves))
        parts = (
            self._node("Sub", self._node("Mul", real, cos), self._node("Mul", imaginary, sin)),
            self._node("Add", self._node("Mul", real, sin), self._node("Mul", imaginary, cos)),
        )
        axis = -1 if interleaved else -2
        stacked = [self._node("Unsqueeze", part, self._literal([axis])) for part in parts]
        return self._node("Reshape", self._node("Concat", *stacked, axis=axis), self._literal(result.shape))
