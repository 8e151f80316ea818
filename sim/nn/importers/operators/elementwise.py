"""Arithmetic, comparisons and activations."""

from functools import partial, reduce
from math import inf

import numpy as np
from onnx import helper

from ...graph import ELEMENTWISE, Tensor
from ...passes.builder import Builder, is_float
from .node import Converters, Node, UnsupportedError

CONVERTERS = Converters()


@CONVERTERS.of(*ELEMENTWISE)
def _as_it_is(builder: Builder, node: Node) -> Tensor:
    """The converters below take some of these operators over."""
    return builder.apply(node.kind, *node.tensors, **{name: node[name] for name in ELEMENTWISE[node.kind]})


@CONVERTERS.of("Cast")
def _cast(builder: Builder, node: Node) -> Tensor:
    return builder.cast(node.x, helper.tensor_dtype_to_np_dtype(node["to"]))


@CONVERTERS.of("CastLike")
def _cast_like(builder: Builder, node: Node) -> Tensor:
    return builder.cast(node.x, node.tensors[1].dtype)


@CONVERTERS.of("Pow")
def _power(builder: Builder, node: Node) -> Tensor:
    base, exponent = node.tensors
    return builder.apply(
        "Pow", base, builder.cast(exponent, base.dtype) if is_float(base.dtype) else exponent
    )


@CONVERTERS.of("Max", "Min", "Sum", "Mean")
def _variadic(builder: Builder, node: Node) -> Tensor:
    result = reduce(partial(builder.apply, node.kind if node.kind in ELEMENTWISE else "Add"), node.tensors)
    return builder.apply("Div", result, len(node.tensors)) if node.kind == "Mean" else result


@CONVERTERS.of("Greater", "GreaterOrEqual")
def _greater(builder: Builder, node: Node) -> Tensor:
    return builder.apply(node.kind.replace("Greater", "Less"), *reversed(node.tensors))


@CONVERTERS.of("Clip")
def _clip(builder: Builder, node: Node) -> Tensor:
    x = node.x
    for index, kind, name in ((1, "Max", "min"), (2, "Min", "max")):
        bound = node.input(index) or node.get(name)
        if bound is not None:
            x = builder.apply(kind, x, bound)
    return x


@CONVERTERS.of("IsInf")
def _is_infinite(builder: Builder, node: Node) -> Tensor:
    positive, negative = node["detect_positive"], node["detect_negative"]
    if not positive and not negative:
        return builder.expand(builder.constant(False), node.x.shape)
    x = builder.apply("Abs", node.x) if positive and negative else node.x
    return builder.apply("Equal", x, inf if positive else -inf)


@CONVERTERS.of("Mod")
def _modulo(builder: Builder, node: Node) -> Tensor:
    a, b = node.tensors
    if is_float(a.dtype):
        raise UnsupportedError("on floats")
    remainder = builder.apply("Sub", a, builder.apply("Mul", builder.apply("Div", a, b), b))
    if node["fmod"] or a.dtype.kind == "u":
        return remainder
    # Division truncates, so the remainder has the sign of the dividend. It must have the divisor's.
    signs = builder.apply("Mul", builder.apply("Sign", remainder), builder.apply("Sign", b))
    return builder.apply(
        "Where", builder.apply("Less", signs, 0), builder.apply("Add", remainder, b), remainder
    )


@CONVERTERS.of("Tan")
def _tangent(builder: Builder, node: Node) -> Tensor:
    return builder.apply("Div", builder.apply("Sin", node.x), builder.apply("Cos", node.x))


@CONVERTERS.of("Cosh", "Sinh")
def _hyperbolic(builder: Builder, node: Node) -> Tensor:
    x = node.x
    both = builder.apply("Add", builder.apply("Exp", x), builder.apply("Exp", builder.apply("Neg", x)))
    cosh = builder.apply("Mul", both, 0.5)
    # The difference of the exponentials would cancel near zero.
    return cosh if node.kind == "Cosh" else builder.apply("Mul", builder.apply("Tanh", x), cosh)


@CONVERTERS.of("Expm1")
def _exponential_less_one(builder: Builder, node: Node) -> Tensor:
    """As tanh(x / 2) × (exp(x) + 1), which does not cancel near zero."""
    tanh = builder.apply("Tanh", builder.apply("Mul", node.x, 0.5))
    return builder.apply("Mul", tanh, builder.apply("Add", builder.apply("Exp", node.x), 1))


@CONVERTERS.of("Log1p")
def _logarithm_of_one_more(builder: Builder, node: Node) -> Tensor:
    """Near zero, it takes off what rounding 1 + x has added."""
    x = node.x
    total = builder.apply("Add", x, 1)
    rounding = builder.apply("Div", builder.apply("Sub", builder.apply("Sub", total, 1), x), total)
    is_small = builder.apply("Less", builder.apply("Abs", x), 0.5)
    return builder.apply("Sub", builder.apply("Log", total), builder.apply("Where", is_small, rounding, 0))


@CONVERTERS.of("Identity")
def _identity(builder: Builder, node: Node) -> Tensor:
    return node.x


@CONVERTERS.of("Dropout")
def _dropout(builder: Builder, node: Node) -> list[Tensor]:
    if node.number("training_mode", False) and node.number("ratio", 0.5):
        raise UnsupportedError("in training mode")
    if not node.is_used(1):
        return [node.x]
    kept = builder.constant(1, np.bool_ if node.version >= 10 else node.x.dtype)
    return [node.x, builder.expand(kept, node.x.shape)]
