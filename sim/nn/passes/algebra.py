"""Reads a few operators as a polynomial, so that a formula is recognised however it is spelt."""

from collections import defaultdict
from collections.abc import Sequence
from math import isclose

from ..graph import Tensor
from .rewrite import Matcher, scalar

ARITHMETIC = ("Add", "Sub", "Neg", "Mul", "Div", "Reciprocal", "Pow", "Sqrt")

Polynomial = dict[tuple[float, ...], float]
"""Each term's coefficient, by the powers of the variables. A power may be negative, or a fraction."""

_MAX_DEPTH = 7
_MAX_TERMS = 4


def polynomial(
    matcher: Matcher, tensor: Tensor, variables: Sequence[Tensor], depth: int = _MAX_DEPTH
) -> Polynomial | None:
    """None if `tensor` is not a short polynomial in `variables`, with scalar coefficients."""
    if tensor in variables:
        return {tuple(float(tensor is each) for each in variables): 1.0}
    one = (0.0,) * len(variables)
    if (number := scalar(tensor)) is not None:
        return {one: number}
    if depth == 0 or not (operator := matcher.producer(tensor, *ARITHMETIC)):
        return None
    operands = []
    for each in operator.inputs:
        if (operand := polynomial(matcher, each, variables, depth - 1)) is None:
            return None
        operands.append(operand)
    first, last = operands[0], operands[-1]
    match operator.kind:
        case "Add":
            result = _sum(first, last, 1)
        case "Sub":
            result = _sum(first, last, -1)
        case "Neg":
            result = _sum({}, first, -1)
        case "Mul":
            result = _product(first, last)
        case "Div":
            result = _product(first, _power(last, -1))
        case "Reciprocal":
            result = _power(first, -1)
        case "Sqrt":
            result = _power(first, 0.5)
        case _:
            result = _power(first, last[one]) if set(last) == {one} else None
    return result if result and len(result) <= _MAX_TERMS else None


def matches(found: Polynomial | None, wanted: Polynomial, tolerance: float = 1e-6) -> bool:
    return (
        found is not None
        and set(found) == set(wanted)
        and all(isclose(found[powers], wanted[powers], rel_tol=tolerance) for powers in wanted)
    )


def _sum(a: Polynomial, b: Polynomial, sign: int) -> Polynomial:
    return {powers: a.get(powers, 0) + sign * b.get(powers, 0) for powers in a | b}


def _product(a: Polynomial, b: Polynomial | None) -> Polynomial | None:
    if b is None:
        return None
    result: Polynomial = defaultdict(float)
    for powers_a, coefficient_a in a.items():
        for powers_b, coefficient_b in b.items():
            powers = tuple(p + q for p, q in zip(powers_a, powers_b, strict=True))
            result[powers] += coefficient_a * coefficient_b
    return dict(result)


def _power(base: Polynomial, exponent: float) -> Polynomial | None:
    if exponent == 2:
        return _product(base, base)
    if len(base) != 1 or not abs(exponent) <= 3:
        return None
    ((powers, coefficient),) = base.items()
    # The root of a square is not the number itself, if that is negative.
    loses_sign = exponent % 1 and any(power and power % 2 == 0 for power in powers)
    if loses_sign or not 1e-30 < coefficient < 1e30:
        return None
    return {tuple(power * exponent for power in powers): coefficient**exponent}
