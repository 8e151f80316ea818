"""Translates an ONNX model into a graph, for given shapes: a partial evaluation, one node at a time."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import onnx
from onnx import numpy_helper

from ..graph import HOST, Array, Graph, ModelError, Tensor
from ..passes.builder import Builder, live
from ..passes.folding import Constants
from .functions import function_body
from .host import MAX_SHAPE_ELEMENTS, Type, find_schema, infer, type_of
from .onnx_file import OnnxModel, domain_of, needed, opsets_of, reads
from .operators import CONVERTERS
from .operators.node import Node, UnsupportedError, check_type
from .repository import first_line
from .source import is_buffer
from .unsupported import Leftovers

_Scope = MutableMapping[str, Tensor | None]
"""The tensor for each name. It is None after an unsupported node whose results have no known shape."""

_MALFORMED = (
    *(ValueError, IndexError, KeyError, TypeError, AttributeError, ArithmeticError),
    *(onnx.checker.ValidationError, onnx.shape_inference.InferenceError),
)
"""What a converter, numpy or ONNX raises for a node whose attributes and inputs do not fit together."""


class Translation:
    def __init__(
        self, model: OnnxModel, constants: Constants, inputs: Mapping[str, Any], *, fallback: bool
    ) -> None:
        self.builder = Builder(constants, model.names)
        self.built_in: set[str] = set()
        """The inputs whose values have decided a shape or an attribute."""
        self._model = model
        self._values = inputs
        self._inputs = {
            name: Tensor(name, tuple(each.shape), np.dtype(each.dtype)) for name, each in inputs.items()
        }
        self._names: dict[Tensor, str] = {}
        self._leftovers = Leftovers(self.builder, fallback=fallback)
        graph = model.structure.graph
        self._declared = {each.name: type_of(each.type) for each in (*graph.value_info, *graph.output)}
        self._counts: Counter[str] = Counter()

    def graph(self) -> Graph:
        scope: _Scope = {name: Tensor(name, w.shape, w.dtype, w) for name, w in self._model.weights.items()}
        for name, tensor in self._inputs.items():
            scope[name] = (
                tensor if tensor.size else self.builder.constant(np.empty(tensor.shape, tensor.dtype))
            )
        for node, used in self._model.nodes:
            self._counts[node.op_type] += 1
            self.builder.scope = node.name or f"{node.op_type}_{self._counts[node.op_type] - 1}"
            self._translate(node, used, scope)
        outputs = _look_up(scope, [each.name for each in self._model.structure.graph.output], "its output")
        known = {name: tensor for name, tensor in outputs.items() if tensor}
        operators = live(self.builder.operators, known.values())
        self._leftovers.refuse(operators if len(known) == len(outputs) else self.builder.operators, known)
        read = {*known.values(), *(tensor for operator in operators for tensor in operator.inputs)}
        inputs = {
            name: tensor
            for name, tensor in self._inputs.items()
            if tensor in read or (tensor.size and name not in self.built_in)
        }
        return self.builder.finish(inputs, known, self._names)

    def _translate(self, node: onnx.NodeProto, used: list[bool], scope: _Scope) -> None:
        """A node of the model's own graph."""
        name = self.builder.scope
        found = _look_up(scope, reads(node), name)
        inputs = {name: tensor for name, tensor in found.items() if tensor}
        opsets = self._model.opsets
        results: list[Tensor | None] = []
        try:
            if len(inputs) < len(found):
                self._leftovers.skip(node, opsets)
            else:
                try:
                    results = self._convert(node, used, scope, opsets)
                except UnsupportedError as error:
                    types = self._types(node, used, inputs)
                    results = self._leftovers.leave(node, opsets, inputs, types, str(error))
        except ModelError:
            raise
        except _MALFORMED as error:
            operands = [inputs[each] for each in node.input if each in inputs]
            given = ", ".join(f"{tensor.dtype} {list(tensor.shape)}" for tensor in operands)
            raise ModelError(
                f"{name} ({node.op_type}) cannot take {given or 'no input'}: {first_line(error)}"
            ) from None
        _bind(scope, node, results)
        for output, tensor in zip(node.output, results, strict=False):
            if tensor and output:
                self._names.setdefault(tensor, output)

    def _convert(
        self, proto: onnx.NodeProto, used: list[bool], scope: _Scope, opsets: Mapping[str, int]
    ) -> list[Tensor | None]:
        schema = find_schema(proto, opsets)
        if schema is None or domain_of(proto):
            raise UnsupportedError
        inputs = {name: cast(Tensor, scope[name]) for name in reads(proto)}
        types = [] if proto.op_type in ("Constant", "If") else infer(proto, opsets, inputs, by_value=False)
        node = Node(proto, schema, [inputs.get(name) for name in proto.input], used, self._value)
        try:
            if proto.op_type not in ("Shape", "Size", "Identity"):
                for each in (*inputs.values(), *filter(None, types)):
                    check_type(each.dtype)
            if proto.op_type == "If":
                return self._branch(node, scope, opsets)
            if proto.op_type in CONVERTERS:
                result = CONVERTERS[proto.op_type](self.builder, node)
                return [result] if isinstance(result, Tensor) else list(result)
            body = function_body(node, opsets[""])
            arguments: _Scope = dict.fromkeys(body.input) | dict(zip(body.input, node.inputs, strict=False))
            outputs = [name if is_used else "" for name, is_used in zip(body.output, used, strict=False)]
            return self._inline(body.node, outputs, arguments, opsets_of(body))
        except UnsupportedError:
            if (folded := self._leftovers.fold(proto, opsets, inputs)) is None:
                raise
            return folded

    def _inline(
        self, nodes: Iterable[onnx.NodeProto], outputs: list[str], scope: _Scope, opsets: Mapping[str, int]
    ) -> list[Tensor | None]:
        for node, used in needed(nodes, outputs):
            try:
                _bind(scope, node, self._convert(node, used, scope, opsets))
            except UnsupportedError as error:
                cause = str(error) if node.op_type == "If" else f"by way of {node.op_type} {error}".strip()
                raise UnsupportedError(cause) from None
        return [scope.get(name) for name in outputs]

    def _branch(self, node: Node, scope: _Scope, opsets: Mapping[str, int]) -> list[Tensor | None]:
        """Exporters write an `If` where Python tested a shape. With static shapes, one branch remains."""
        condition = node.x.value
        if condition is None:
            raise UnsupportedError("on data")
        branch: onnx.GraphProto = node["then_branch" if condition.item() else "else_branch"]
        weights: _Scope = {
            each.name: self.builder.constant(numpy_helper.to_array(each)) for each in branch.initializer
        }
        return self._inline(
            branch.node, [each.name for each in branch.output], ChainMap(weights, scope), opsets
        )

    def _types(
        self, node: onnx.NodeProto, used: list[bool], inputs: Mapping[str, Tensor]
    ) -> dict[str, Type | None]:
        """Those of an unsupported node's results. The model's own word for them is the last resort."""

        def inferred(given: Mapping[str, Tensor]) -> dict[str, Type | None]:
            types = infer(node, self._model.opsets, given)
            return {
                name: each for name, each, is_used in zip(node.output, types, used, strict=True) if is_used
            }

        types = inferred(inputs)
        if not all(each and each.shape is not None for each in types.values()):
            first, *_ = (*inputs, None)
            settings = {
                name: tensor for name, tensor in inputs.items() if name != first and self._is_static(tensor)
            }
            types = inferred(
                {**inputs, **{name: replace(t, value=self._value(t)) for name, t in settings.items()}}
            )
        return {
            name: each if each and each.shape is not None else self._declared.get(name) or each
            for name, each in types.items()
        }

    def _is_static(self, tensor: Tensor) -> bool:
        """Whether it is computed from constants, and from inputs that are no more than a list of numbers."""
        operators = live(self.builder.operators, [tensor])
        sources = {tensor, *(each for operator in operators for each in operator.inputs)}
        return all(operator.kind != HOST for operator in operators) and all(
            each.size <= MAX_SHAPE_ELEMENTS and len(each.shape) <= 1 and not is_buffer(self._values[name])
            for name, each in self._inputs.items()
            if each in sources
        )

    def _value(self, tensor: Tensor) -> Array:
        """The value of a tensor that decides a shape or an attribute. Its uses as data stay on the device."""
        if tensor.value is not None:
            return tensor.value
        if not self._is_static(tensor):
            raise UnsupportedError("with a shape or a setting that depends on data")
        constants = self.builder.constants
        values: dict[Tensor, Array] = {}

        def known(each: Tensor) -> Array:
            if each.value is None and each not in values:
                self.built_in.add(each.name)
                values[each] = constants.intern(self._values[each.name].copy())
            return values[each] if each.value is None else each.value

        for operator in live(self.builder.operators, [tensor]):
            operands = tuple(replace(each, value=known(each)) for each in operator.inputs)
            values[operator.output] = constants.fold(replace(operator, inputs=operands))
        return known(tensor)


def _look_up(scope: _Scope, names: list[str], user: str) -> dict[str, Tensor | None]:
    for name in names:
        if name not in scope:
            raise ModelError(f"the model is damaged: {user} needs {name!r}, which no earlier node gives")
    return {name: scope[name] for name in names}


def _bind(scope: _Scope, node: onnx.NodeProto, results: list[Tensor | None]) -> None:
    scope.update(dict.fromkeys(node.output) | dict(zip(node.output, results, strict=False)))
