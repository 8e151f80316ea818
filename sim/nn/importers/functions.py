"""The bodies of the operators that ONNX defines in terms of others."""

from typing import Any

import onnx
from onnx import helper

from .host import type_proto
from .onnx_file import walk
from .operators.node import Node, UnsupportedError


def is_function(schema: Any) -> bool:
    return schema.has_function or schema.has_context_dependent_function


def function_body(node: Node, opset: int) -> onnx.FunctionProto:
    """The body for this node's types, with its attributes filled in and its absent inputs left out."""
    schema: Any = node.schema  # ONNX's stubs lack these members.
    fixed = schema.function_opset_versions
    versions = [*fixed, *schema.context_dependent_function_opset_versions]
    if not versions:
        raise UnsupportedError
    version = max((each for each in versions if each <= opset), default=min(versions))
    if version in fixed:
        data = schema.get_function_with_opset_version(version)
    else:
        types = [type_proto(tensor).SerializeToString() for tensor in node.inputs]
        data = schema.get_context_dependent_function_with_opset_version(
            version, node.proto.SerializeToString(), types
        )
    body = onnx.FunctionProto.FromString(data)
    if not body.node:
        raise UnsupportedError
    absent = {name for index, name in enumerate(body.input) if not node.input(index)}
    for inner in walk(body.node):
        inner.input[:] = ["" if name in absent else name for name in inner.input]
        for attribute in list(inner.attribute):
            if attribute.ref_attr_name:
                inner.attribute.remove(attribute)
                if (value := node.get(attribute.ref_attr_name)) is not None:
                    inner.attribute.append(
                        helper.make_attribute(attribute.name, value, attr_type=attribute.type or None)
                    )
    return body
