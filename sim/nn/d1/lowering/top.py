"""Walks a graph, and lowers each operator."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from .....hw.numeric.formats import Format
from ...graph import ELEMENTWISE, MOVEMENTS, REDUCTIONS, Graph, Operator, Tensor
from ...passes.builder import is_float
from ..elements import storage_for
from ..steps import Lowered
from ..views import Stored
from ..weights import Constants
from . import elementwise, images, integers, movements, products, reductions
from .builder import Builder
from .value import Value


def _elementwise(builder: Builder, operator: Operator, *values: Value) -> Value:
    dtype = operator.output.dtype
    if operator.kind != "Cast":
        return builder.compute(partial(elementwise.define, operator), *values, is_float=is_float(dtype))
    (x,) = values
    if not (x.is_float and is_float(dtype)):
        x = builder.compute(partial(elementwise.define, operator), x, is_float=is_float(dtype))
    return builder.store(x, storage_for(dtype)) if integers.is_half(dtype) else x


_LOWERINGS: Mapping[str, Callable[..., Value]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(MOVEMENTS, movements.lower),
    **dict.fromkeys(REDUCTIONS, reductions.lower),
    **dict.fromkeys(("MaxPool", "AveragePool"), images.pool),
    **dict.fromkeys(("Softmax", "LogSoftmax"), reductions.softmax),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), reductions.normalise),
    "MatMul": products.matmul,
    "Conv": images.convolve,
    "Attention": products.attention,
    "RotaryEmbedding": products.rotate,
}


def lower(graph: Graph, format: Format, constants: Constants, nodes: int) -> Lowered:
    """`nodes` matters only to a product with so few results that its K is split among them."""
    constants.forget_dead()
    builder = Builder(format, constants, nodes)
    inputs = {
        name: Stored(name, tensor.shape, storage_for(tensor.dtype))
        for name, tensor in graph.inputs.items()
        if tensor.size
    }
    values = {
        graph.inputs[name]: Value.of(stored, is_float=is_float(graph.inputs[name].dtype))
        for name, stored in inputs.items()
    }
    uses = Counter(tensor for operator in graph.operators for tensor in set(operator.inputs))
    uses.update(graph.outputs.values())

    def value_of(tensor: Tensor) -> Value:
        if tensor not in values:
            assert tensor.value is not None
            values[tensor] = builder.constant(tensor.name, tensor.value)
        return values[tensor]

    makers: dict[Tensor, Operator] = {}
    for operator in graph.operators:
        builder.operator = makers[operator.output] = operator
        if len(set(operator.inputs)) < len(operator.inputs) and operator.kind not in ELEMENTWISE:
            values |= {x: builder.store(value_of(x)) for x in operator.inputs}
        value = _LOWERINGS[operator.kind](builder, operator, *map(value_of, operator.inputs))
        assert value.shape == operator.output.shape, f"{operator.name} gave {value.shape}"
        value = builder.untangled(value)
        values[operator.output] = builder.store(value) if uses[operator.output] > 1 else value

    outputs = {}
    for name, tensor in graph.outputs.items():
        if tensor.size:
            builder.operator = makers.get(tensor) or Operator(name, "Reshape", (tensor,), (tensor,))
            outputs[name] = builder.export(value_of(tensor), name, storage_for(tensor.dtype))
    return Lowered(inputs, outputs, tuple(builder.steps), lambda tensor: builder.probe(value_of(tensor)))
