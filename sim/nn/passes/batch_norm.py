"""Folds a batch norm, which is a `Mul` and an `Add` for each channel, into the weights before it."""

from ..graph import Operator, Tensor
from .builder import is_float
from .rewrite import Matcher, either_order


def fold_batch_norm(root: Operator, matcher: Matcher) -> Tensor | None:
    if root.kind != "Add" or not is_float(root.output.dtype):
        return None
    if not (shifted := _with_constant(root.output, "Add", matcher)):
        return None
    if not (scaled := _with_constant(shifted[0], "Mul", matcher)):
        return None
    shift = shifted[1]
    biased, scale = scaled
    product, bias = _with_constant(biased, "Add", matcher) or (biased, None)
    layer = matcher.producer(product, "Conv", "MatMul")
    if not layer or layer.inputs[1].value is None or product.shape != root.output.shape:
        return None
    x, weights = layer.inputs
    rank = len(product.shape)
    channel = 1 if layer.kind == "Conv" else rank - 1
    sizes = (1,) * (rank - len(scale.shape)) + scale.shape
    if scale.size != sizes[channel] or not matcher.claim(root, [x], None):
        return None
    builder = matcher.builder
    builder.scope = layer.name
    per_weight = (scale.size, *[1] * (rank - 1)) if layer.kind == "Conv" else (scale.size,)
    weights = builder.apply("Mul", weights, builder.reshape(scale, per_weight))
    if bias:
        shift = builder.apply("Add", builder.apply("Mul", bias, scale), shift)
    return builder.apply(
        "Add", builder.emit(layer.kind, [x, weights], product.shape, **layer.attributes), shift
    )


def _with_constant(tensor: Tensor, kind: str, matcher: Matcher) -> tuple[Tensor, Tensor] | None:
    """The operands, if `tensor` is given by `kind` from a constant, which comes second."""
    operator = matcher.producer(tensor, kind)
    return (
        next((pair for pair in either_order(operator) if pair[1].value is not None), None)
        if operator
        else None
    )
