"""Recognises layer and RMS normalisation: x, or x less its mean, over the root of a variance plus epsilon."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from ..graph import Operator, Tensor
from .algebra import ARITHMETIC, Polynomial, matches, polynomial
from .builder import is_float
from .rewrite import Matcher


class _Mean(NamedTuple):
    """`tensor` × `factor` is the mean of `operand` over the axes from `axis` on."""

    tensor: Tensor
    operand: Tensor
    axis: int
    factor: float


class _Norm(NamedTuple):
    kind: str
    x: Tensor
    numerator: Tensor
    axis: int
    epsilon: float


def recognise_normalisation(root: Operator, matcher: Matcher) -> Tensor | None:
    if root.kind not in ("Mul", "Div") or not is_float(root.output.dtype):
        return None
    nearby = matcher.ancestors(root.output, ("Mul", "Div", "Reciprocal"), 3)
    # A gain that is applied last is not part of the norm, which then ends at an earlier operator.
    gains = [each for each in nearby if each.value is not None and each.size > 1 and each not in root.inputs]
    for tensor in nearby:
        if not (square_root := matcher.producer(tensor, "Sqrt", "Pow")):
            continue
        variance = square_root.inputs[0]
        for norm in _norms(variance, matcher):
            if norm.x.shape != root.output.shape:
                continue
            # Some libraries multiply the reciprocal root by the gain first.
            for gain in ([], *([each] for each in gains)):
                found = polynomial(matcher, root.output, [norm.numerator, variance, *gain])
                wanted: Polynomial = {(1, -0.5, *[1] * len(gain)): 1}
                if matches(found, wanted) and matcher.claim(root, [norm.x], norm.kind):
                    builder = matcher.builder
                    y = builder.emit(norm.kind, [norm.x], norm.x.shape, axis=norm.axis, epsilon=norm.epsilon)
                    return builder.apply("Mul", y, *gain) if gain else y
    return None


def _norms(variance: Tensor, matcher: Matcher) -> Iterator[_Norm]:
    """The norms that `variance`, which includes epsilon, could be that of. The widest comes first."""
    means = list(_means(variance, matcher))
    for squares in means:
        for base in matcher.ancestors(squares.operand, ("Mul", "Pow"), 1)[1:]:
            if not matches(polynomial(matcher, squares.operand, [base]), {(2,): 1}):
                continue
            found = polynomial(matcher, variance, [squares.tensor])
            if (epsilon := _epsilon(found, {(1,): squares.factor})) is not None:
                if (x := _centred(base, squares.axis, matcher)) is not None:
                    yield _Norm("LayerNormalization", x, base, squares.axis, epsilon)
                yield _Norm("RMSNormalization", base, base, squares.axis, epsilon)
            # The variance may also be the mean of the squares, less the square of the mean.
            for mean in means:
                found = polynomial(matcher, variance, [squares.tensor, mean.tensor])
                epsilon = _epsilon(found, {(1, 0): squares.factor, (0, 2): -(mean.factor**2)})
                if epsilon is not None and mean.operand is base and mean.axis == squares.axis:
                    for user in matcher.users(base, "Sub", "Add"):
                        if _centred(user.output, mean.axis, matcher) is base:
                            yield _Norm("LayerNormalization", base, user.output, mean.axis, epsilon)


def _epsilon(found: Polynomial | None, wanted: Polynomial) -> float | None:
    """The constant term of `found`, if its other terms are `wanted`."""
    if found is None:
        return None
    epsilon = sum(coefficient for powers, coefficient in found.items() if not any(powers))
    others = {powers: coefficient for powers, coefficient in found.items() if any(powers)}
    return float(epsilon) if epsilon >= 0 and matches(others, wanted) else None


def _centred(tensor: Tensor, axis: int, matcher: Matcher) -> Tensor | None:
    """x, if `tensor` is x less its mean."""
    for mean in _means(tensor, matcher):
        found = polynomial(matcher, tensor, [mean.operand, mean.tensor])
        if mean.axis == axis and matches(found, {(1, 0): 1, (0, 1): -mean.factor}):
            return mean.operand
    return None


def _means(tensor: Tensor, matcher: Matcher) -> Iterator[_Mean]:
    """The means and sums over last axes that `tensor` is computed from by a little arithmetic."""
    for candidate in matcher.ancestors(tensor, ARITHMETIC, 4):
        unsqueeze = matcher.producer(candidate, "Reshape")
        reduction = matcher.producer(
            unsqueeze.inputs[0] if unsqueeze else candidate, "ReduceMean", "ReduceSum"
        )
        if reduction:
            (operand,) = reduction.inputs
            axes = reduction.attributes["axes"]
            axis = axes[0]
            if axis + len(axes) == len(operand.shape) and candidate.shape == operand.shape[:axis] + (
                1,
            ) * len(axes):
                factor = 1 if reduction.kind == "ReduceMean" else 1 / prod(operand.shape[axis:])
                yield _Mean(candidate, operand, axis, factor)
