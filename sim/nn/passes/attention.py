"""Recognises scaled dot-product attention, working back from its second matrix product."""

from math import inf, prod

import numpy as np

from ..graph import Operator, Shape, Tensor
from .builder import Builder, is_float
from .rewrite import Matcher, either_order, scalar

_MAX_STEPS = 8
"""Between the first product and the softmax."""

_MASKED = -1e4
"""A score that is replaced by this or less has been masked: its exponential is zero."""

_ABSORBING = -1e30
"""Adding this or less to a score gives the same in FP32 as replacing the score by it."""

_Step = tuple[Operator, Tensor]
"""An operator, and which of its inputs holds the scores."""


def zero_masked_rows(builder: Builder, x: Tensor, mask: Tensor | None) -> Tensor:
    """Gives zeros, and not NaN, for each query that `mask` allows no key."""
    if mask is None:
        return x
    is_masked = builder.apply("Equal", builder.reduce("ReduceMax", mask, [-1] if mask.shape else []), -inf)
    if is_masked.value is not None and not is_masked.value.any():
        return x
    return builder.apply("Where", is_masked, 0, x)


def recognise_attention(root: Operator, matcher: Matcher) -> Tensor | None:
    if root.kind != "MatMul":
        return None
    weights, v = root.inputs
    guard = _nan_guard(_unwrapped(weights, matcher), matcher)
    softmax = matcher.producer(_unwrapped(guard or weights, matcher), "Softmax")
    if not softmax or softmax.attributes["axis"] != len(softmax.output.shape) - 1:
        return None
    if not (found := _steps(softmax.inputs[0], matcher, _MAX_STEPS)):
        return None
    product, steps = found
    q, k = product.inputs
    others = [tensor for operator, scores in steps for tensor in operator.inputs if tensor is not scores]
    if root.output.shape[:-2] != weights.shape[:-2] or q.dtype != v.dtype or not _masks_add(steps):
        return None
    if not matcher.claim(root, [q, k, v, *others], "Attention"):
        return None

    builder = matcher.builder
    frame = _frame([root.output, softmax.output, *(scores for _, scores in steps)])
    scale, mask = _scale_and_mask(builder, steps, frame)
    q, q_scale = _unscaled(q, matcher)
    k, k_scale = _keys(k, matcher)
    scale *= q_scale * k_scale
    if not 0 < scale < inf:
        return None
    q = _in_frame(builder, q, product.output.shape[:-2], frame)
    k, v = _grouped(
        _in_frame(builder, k, product.output.shape[:-2], frame),
        _in_frame(builder, v, root.output.shape[:-2], frame),
        builder,
    )
    inputs = [q, k, v, mask] if mask else [q, k, v]
    y = builder.emit("Attention", inputs, (*q.shape[:3], v.shape[3]), scale=scale)
    return builder.reshape(zero_masked_rows(builder, y, mask) if guard else y, root.output.shape)


def _is_transparent(operator: Operator) -> bool:
    """Whether it only regroups the batch, or changes the precision."""
    before = operator.inputs[0]
    return (
        is_float(before.dtype)
        and is_float(operator.output.dtype)
        and before.shape[-2:] == operator.output.shape[-2:]
    )


def _unwrapped(tensor: Tensor, matcher: Matcher) -> Tensor:
    while (operator := matcher.producer(tensor, "Reshape", "Cast")) and _is_transparent(operator):
        tensor = operator.inputs[0]
    return tensor


def _nan_guard(tensor: Tensor, matcher: Matcher) -> Tensor | None:
    """p, if `tensor` is p with zero for NaN."""
    if where := matcher.producer(tensor, "Where"):
        condition, zero, p = where.inputs
        test = matcher.producer(condition, "IsNaN")
        if test and test.inputs[0] is p and scalar(zero) == 0 and p.shape == tensor.shape:
            return p
    return None


def _steps(scores: Tensor, matcher: Matcher, limit: int) -> tuple[Operator, list[_Step]] | None:
    """The product that `scores` come from, and what is done to it, in order."""
    if product := matcher.producer(scores, "MatMul"):
        return product, []
    operator = matcher.producer(scores, "Reshape", "Cast", "Mul", "Div", "Add", "Sub", "Where")
    if not operator or limit == 0:
        return None
    match operator.kind:
        case "Reshape" | "Cast":
            candidates = [operator.inputs[0]] if _is_transparent(operator) else []
        case "Mul" | "Div":
            candidates = [scaled[0]] if (scaled := _scaling(operator)) else []
        case "Where":
            candidates = [each for each in operator.inputs[1:] if _fill((operator, each)) <= _MASKED]
        case _:
            first, second = operator.inputs
            candidates = [] if first is second else [first, second] if operator.kind == "Add" else [first]
    for earlier in candidates:
        keeps_shape = operator.kind == "Reshape" or earlier.shape == scores.shape
        if keeps_shape and (found := _steps(earlier, matcher, limit - 1)):
            return found[0], [*found[1], (operator, earlier)]
    return None


def _scaling(operator: Operator) -> tuple[Tensor, float] | None:
    """The operand and the factor, if a `Mul` or a `Div` scales by a positive number."""
    for x, other in either_order(operator) if operator.kind == "Mul" else [operator.inputs]:
        if (number := scalar(other)) and 0 < number < inf and x.shape == operator.output.shape:
            return x, number if operator.kind == "Mul" else 1 / number
    return None


def _fill(step: _Step) -> float:
    """What a `Where` replaces scores by, or infinity if that is no number."""
    where, scores = step
    number = scalar(where.inputs[2 if where.inputs[1] is scores else 1])
    return inf if number is None else number


def _masks_add(steps: list[_Step]) -> bool:
    """Whether one additive mask means the same as `steps`, even for a query that is allowed no key.

    A `Where` gives such a query equal weights. With a mild fill, so does a fiercer mask, if it is alone.
    """
    masks = [step for step in steps if step[0].kind in ("Add", "Sub", "Where")]
    return len(masks) == 1 or all(_fill(step) <= _ABSORBING for step in masks if step[0].kind == "Where")


def _scale_and_mask(builder: Builder, steps: list[_Step], frame: Shape) -> tuple[float, Tensor | None]:
    scale = 1.0
    mask: Tensor | None = None
    for operator, scores in steps:
        if operator.kind in ("Mul", "Div") and (scaled := _scaling(operator)):
            scale *= scaled[1]
            mask = mask and builder.apply("Mul", mask, scaled[1])
        elif operator.kind == "Where":
            kept = mask or builder.constant(0, np.float32)
            fill = min(_fill((operator, scores)), _ABSORBING)
            choices = (kept, fill) if operator.inputs[1] is scores else (fill, kept)
            condition = _mask_in_frame(builder, operator.inputs[0], scores.shape[:-2], frame)
            mask = builder.apply("Where", condition, *choices)
        elif operator.kind in ("Add", "Sub"):
            term = builder.cast(next(each for each in operator.inputs if each is not scores), np.float32)
            term = _mask_in_frame(builder, term, scores.shape[:-2], frame)
            term = builder.apply("Neg", term) if operator.kind == "Sub" else term
            mask = builder.apply("Add", mask, term) if mask else term
    return scale, None if mask and mask.value is not None and not mask.value.any() else mask


def _unscaled(tensor: Tensor, matcher: Matcher) -> tuple[Tensor, float]:
    operator = matcher.producer(tensor, "Mul", "Div")
    return (operator and matcher.has_one_user(tensor) and _scaling(operator)) or (tensor, 1.0)


def _keys(transposed: Tensor, matcher: Matcher) -> tuple[Tensor, float]:
    """The keys, one in a row, and their scale, which may be applied on either side of the transpose."""
    transposed, after = _unscaled(transposed, matcher)
    *batch, size, keys = transposed.shape
    if (regrouping := matcher.producer(transposed, "Reshape")) and _is_transparent(regrouping):
        transposed = regrouping.inputs[0]
    k = matcher.builder.reshape(matcher.builder.transpose_matrices(transposed), (*batch, keys, size))
    k, before = _unscaled(k, matcher)
    return k, before * after


def _frame(tensors: list[Tensor]) -> Shape:
    """The batch and the heads: as the model has them, if it ever has four axes."""
    *batch, _, _ = next((tensor for tensor in tensors if len(tensor.shape) == 4), tensors[0]).shape
    return (prod(batch[:-1]), prod(batch[-1:]))


def _in_frame(builder: Builder, x: Tensor, batch: Shape, frame: Shape) -> Tensor:
    """`x`, whose leading axes broadcast to `batch`, with `frame` for those axes."""
    return builder.reshape(builder.expand(x, (*batch, 1, 1)), (*frame, *(1, 1, *x.shape)[-2:]))


def _mask_in_frame(builder: Builder, mask: Tensor, batch: Shape, frame: Shape) -> Tensor:
    if batch == frame or len(mask.shape) <= 2:
        return mask
    if prod(mask.shape[:-2]) == 1:
        return builder.reshape(mask, mask.shape[-2:])
    return _in_frame(builder, mask, batch, frame)


def _grouped(k: Tensor, v: Tensor, builder: Builder) -> tuple[Tensor, Tensor]:
    """Undoes the repetition of keys and values for each head of a group."""
    batch, heads = k.shape[:2]
    shared = [_unrepeated(tensor, builder) for tensor in (k, v)]
    repeats = k.size // shared[0].size
    if repeats != v.size // shared[1].size or heads % repeats:
        return k, v
    groups = (batch, heads // repeats)
    return builder.reshape(shared[0], groups + k.shape[2:]), builder.reshape(shared[1], groups + v.shape[2:])


def _unrepeated(tensor: Tensor, builder: Builder) -> Tensor:
    """The matrices that `tensor` holds, if it holds each of them several times in a row."""
    expand = builder.producers.get(tensor)
    if expand and expand.kind == "Reshape":
        expand = builder.producers.get(expand.inputs[0])
    if not expand or expand.kind != "Expand":
        return tensor
    (source,) = expand.inputs
    after = expand.output.shape
    before = (1,) * (len(after) - len(source.shape)) + source.shape
    first = next(axis for axis, size in enumerate(before) if size != after[axis])
    is_repeat = before[-2:] == after[-2:] == tensor.shape[-2:] and prod(before[first:-2]) == 1
    return source if is_repeat else tensor
