"""Recognises GELU, in its exact and its tanh form, and Swish."""

from math import pi, sqrt
from typing import Any

from ..graph import Operator, Tensor
from .algebra import ARITHMETIC, Polynomial, matches, polynomial
from .builder import is_float
from .rewrite import Matcher

_HALF_X_TIMES_ONE_PLUS: Polynomial = {(1, 0): 0.5, (1, 1): 0.5}
_GELU_ARGUMENTS: dict[str, Polynomial] = {
    "Erf": {(1,): sqrt(0.5)},
    "Tanh": {(1,): sqrt(2 / pi), (3,): 0.044715 * sqrt(2 / pi)},
}


def recognise_activation(root: Operator, matcher: Matcher) -> Tensor | None:
    if root.kind not in ("Mul", "Div", "Add") or not is_float(root.output.dtype):
        return None
    for gate in matcher.ancestors(root.output, ARITHMETIC, 4):
        if not (function := matcher.producer(gate, "Erf", "Tanh", "Sigmoid", "Exp")):
            continue
        for x in matcher.ancestors(function.inputs[0], ARITHMETIC, 6):
            if x.shape == root.output.shape and (found := _identify(root, function, x, matcher)):
                kind, attributes = found
                if matcher.claim(root, [x], kind):
                    return matcher.builder.apply(kind, x, **attributes)
    return None


def _identify(
    root: Operator, function: Operator, x: Tensor, matcher: Matcher
) -> tuple[str, dict[str, Any]] | None:
    argument = polynomial(matcher, function.inputs[0], [x])
    if argument is None:
        return None
    whole = polynomial(matcher, root.output, [x, function.output])
    if function.kind in _GELU_ARGUMENTS:
        # Models write these constants to five digits or so, and FP16 keeps only three.
        tolerance = 2e-5 if x.dtype.itemsize >= 4 else 1e-2
        if matches(whole, _HALF_X_TIMES_ONE_PLUS) and matches(
            argument, _GELU_ARGUMENTS[function.kind], tolerance
        ):
            return "Gelu", {"approximate": "none" if function.kind == "Erf" else "tanh"}
    elif set(argument) == {(1,)}:
        if function.kind == "Sigmoid" and matches(whole, {(1, 1): 1}):
            return "Swish", {"alpha": argument[1,]}
        if function.kind == "Exp" and root.kind == "Div" and root.inputs[0] is x:
            divisor = polynomial(matcher, root.inputs[1], [function.output])
            if matches(divisor, {(0,): 1, (1,): 1}):
                return "Swish", {"alpha": -argument[1,]}
    return None
