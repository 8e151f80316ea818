"""Operators whose results are constants once shapes are static."""

from math import ceil, prod

import numpy as np
from onnx import helper, numpy_helper

from ...graph import Tensor
from ...passes.builder import Builder
from .node import Converters, Node, UnsupportedError

CONVERTERS = Converters()


@CONVERTERS.of("Constant")
def _constant(builder: Builder, node: Node) -> Tensor:
    (attribute,) = node.proto.attribute
    value = node[attribute.name]
    if attribute.name == "value":
        return builder.constant(numpy_helper.to_array(value))
    if attribute.name.startswith("value_string"):
        raise UnsupportedError("on strings")
    return builder.constant(value, np.float32 if attribute.name.startswith("value_float") else np.int64)


@CONVERTERS.of("Shape")
def _shape(builder: Builder, node: Node) -> Tensor:
    return builder.constant(node.x.shape[node.get("start") : node.get("end")], np.int64)


@CONVERTERS.of("Size")
def _size(builder: Builder, node: Node) -> Tensor:
    return builder.constant(node.x.size, np.int64)


@CONVERTERS.of("ConstantOfShape")
def _constant_of_shape(builder: Builder, node: Node) -> Tensor:
    value = node.get("value")
    element = np.float32(0) if value is None else numpy_helper.to_array(value).reshape(())
    return builder.expand(builder.constant(element), node.setting("input"))


@CONVERTERS.of("Range")
def _range(builder: Builder, node: Node) -> Tensor:
    start, limit, delta = (node.number(name) for name in ("start", "limit", "delta"))
    count = max(ceil((limit - start) / delta), 0)
    builder.reserve(2 * count)
    return builder.constant(start + delta * np.arange(count), node.x.dtype)


@CONVERTERS.of("EyeLike")
def _eye_like(builder: Builder, node: Node) -> Tensor:
    rows, columns = node.x.shape
    builder.reserve(prod(node.x.shape))
    dtype = helper.tensor_dtype_to_np_dtype(node["dtype"]) if node.get("dtype") else node.x.dtype
    return builder.constant(np.eye(rows, columns, node["k"]), dtype)
