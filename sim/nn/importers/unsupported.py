"""What becomes of the nodes that no converter takes: they are folded, left to the host, or refused."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import cast

import onnx

from ..graph import HOST, Array, ModelError, Operator, Tensor
from ..passes.builder import Builder
from .functions import is_function
from .host import FOLDED_BY_ONNX, SIZED_BY_DATA, Evaluator, Type, find_schema, infer
from .onnx_file import domain_of, walk
from .operators import CONVERTERS
from .operators.node import TYPES


class Leftovers:
    def __init__(self, builder: Builder, *, fallback: bool) -> None:
        self._builder = builder
        self._fallback = fallback
        self._labels: dict[Operator, str] = {}
        self._skipped: list[str] = []
        self._beyond_the_host: list[str] = []

    def fold(
        self,
        node: onnx.NodeProto,
        opsets: Mapping[str, int],
        inputs: Mapping[str, Tensor],
    ) -> list[Tensor | None] | None:
        """The node's results, if it is one that ONNX's evaluator may fold."""
        if node.op_type not in FOLDED_BY_ONNX or any(tensor.value is None for tensor in inputs.values()):
            return None
        outputs = {
            name: each for name, each in zip(node.output, infer(node, opsets, inputs), strict=True) if name
        }
        if node.op_type not in SIZED_BY_DATA and not all(map(_is_static, outputs.values())):
            return None
        return self._evaluate(node, opsets, inputs, outputs)

    def leave(
        self,
        node: onnx.NodeProto,
        opsets: Mapping[str, int],
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Type | None],
        reason: str,
    ) -> list[Tensor | None]:
        """Makes a `HOST` operator, even one to be refused, so that the nodes after it are checked too."""
        builder = self._builder
        label = f"{_kind(node)} {reason}".strip()
        is_constant = all(tensor.value is not None for tensor in inputs.values())
        if obstacle := _obstacle(node, opsets, inputs, outputs):
            self._beyond_the_host.append(f"{_kind(node)} {obstacle}")
        elif is_constant and self._fallback:
            return self._evaluate(node, opsets, inputs, outputs)
        if not all(map(_is_static, outputs.values())):
            self._skipped.append(label)
            return []
        results = {
            name: builder.tensor(each.shape or (), each.dtype) for name, each in outputs.items() if each
        }
        evaluate = None if obstacle else Evaluator(builder.scope, node, opsets, outputs)
        attributes = {"kind": _kind(node), "evaluate": evaluate}
        operator = Operator(builder.scope, HOST, tuple(inputs.values()), tuple(results.values()), attributes)
        builder.add(operator)
        self._labels[operator] = label
        return [results.get(name) for name in node.output]

    def skip(self, node: onnx.NodeProto, opsets: Mapping[str, int]) -> None:
        """Notes a node whose inputs have no known shape, of which only the kind can be checked."""
        schema = find_schema(node, opsets)
        if not schema or domain_of(node) or not (node.op_type in CONVERTERS or is_function(schema)):
            self._skipped.append(_kind(node))

    def refuse(self, operators: Iterable[Operator], outputs: Mapping[str, Tensor]) -> None:
        """Raises one error for all that is unsupported, unless the host may and can run it."""
        labels = [self._labels[operator] for operator in operators if operator.kind == HOST] + self._skipped
        if labels and not self._fallback:
            advice = 'fallback="host" runs them on the host, in numpy'
            if self._beyond_the_host:
                advice = f'fallback="host" would not help, because {_listed(self._beyond_the_host, "; ")}'
            raise ModelError(f"the model has operators that are not supported: {_listed(labels)}; {advice}")
        if labels and self._beyond_the_host:
            raise ModelError(f"not even the host can run the model: {_listed(self._beyond_the_host, '; ')}")
        for name, tensor in outputs.items():
            if tensor.dtype not in TYPES:
                raise ModelError(f"the output {name!r} holds {tensor.dtype}, which is not supported")

    def _evaluate(
        self,
        node: onnx.NodeProto,
        opsets: Mapping[str, int],
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Type | None],
    ) -> list[Tensor | None]:
        builder = self._builder
        operands = [cast(Array, tensor.value) for tensor in inputs.values()]

        def compute() -> Sequence[Array]:
            read = sum(operand.size for operand in operands)
            bound = read * max((operand.ndim for operand in operands), default=0)
            size = sum(
                prod(each.shape) if each and each.shape is not None else bound for each in outputs.values()
            )
            width = max(each.dtype.itemsize if each else 8 for each in outputs.values())
            builder.constants.charge(
                builder.scope, width * size, (read + size) * FOLDED_BY_ONNX.get(node.op_type, 1)
            )
            return Evaluator(builder.scope, node, opsets, outputs)(*operands)

        values = builder.constants.remember(node.SerializeToString(), operands, compute)
        results = {
            name: replace(builder.tensor(value.shape, value.dtype), value=value)
            for name, value in zip(outputs, values, strict=True)
        }
        return [results.get(name) for name in node.output]


def _kind(node: onnx.NodeProto) -> str:
    return f"{domain_of(node)}.{node.op_type}".removeprefix(".")


def _is_static(found: Type | None) -> bool:
    return found is not None and found.shape is not None


def _listed(labels: Iterable[str], separator: str = ", ") -> str:
    return separator.join(f"{label} (×{count})" for label, count in sorted(Counter(labels).items()))


def _obstacle(
    node: onnx.NodeProto,
    opsets: Mapping[str, int],
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Type | None],
) -> str | None:
    """Why the host cannot run a node."""
    if any(inner.op_type == "Loop" for inner in walk([node])):
        return "has a loop, which might never end"
    if find_schema(node, opsets) is None:
        return "is not one of ONNX's operators"
    if not all(map(_is_static, outputs.values())):
        return "gives no tensor of a static shape"
    variables = [tensor for tensor in inputs.values() if tensor.value is None]
    if not variables and node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout")):
        return "is random, and has no input that is computed"
    for each in (*variables, *filter(None, outputs.values())):
        if each.dtype not in TYPES:
            return f"uses {each.dtype}"
    try:
        Evaluator(node.op_type, node, opsets, outputs)
    except (RuntimeError, TypeError, ValueError):
        return "is missing from ONNX's evaluator"
    return None
