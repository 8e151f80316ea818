"""Each elementwise operator as an expression. Attributes arrive as keyword arguments."""

from collections.abc import Callable, Mapping
from operator import and_, le, lt, mul, or_, sub, xor

import numpy as np

from ...graph import Operator
from ...passes.builder import is_float
from ..elements import DType
from . import functions, integers
from .expression import Expression, apply, fma, number, select
from .functions import at_most, expm1_nonpositive, is_nan, relu

Definition = Callable[..., Expression]
_FLOAT32 = np.dtype(np.float32)


def _extreme(op: str) -> Definition:
    """`vfmin` and `vfmax` ignore a NaN, and ONNX's operators do not."""

    def definition(a: Expression, b: Expression) -> Expression:
        result = apply(op, a, b)
        for x in a, b:
            if x.float_value is None or np.isnan(x.float_value):
                result = result | is_nan(x)
        return result

    return definition


def _add(a: Expression, b: Expression) -> Expression:
    """Contracts a product and a sum to one fused multiply-add."""
    for product, other in (a, b), (b, a):
        if product.op == "fmul":
            return fma(product.operands[0], product.operands[1], other)
    return a + b


def _hard_sigmoid(x: Expression, alpha: float, beta: float) -> Expression:
    line = fma(x, alpha, beta)
    return at_most(relu(line), 1) | is_nan(line)


def _elu(x: Expression, alpha: float) -> Expression:
    return select(x < 0, expm1_nonpositive(x) * alpha, x)


def _celu(x: Expression, alpha: float) -> Expression:
    """For a negative alpha, exp(s) − 1 = −exp(s) (exp(−s) − 1), which does not cancel."""
    scaled = x * (1 / abs(alpha))
    less = expm1_nonpositive(scaled) * abs(alpha)
    return select(x < 0, less if alpha > 0 else less * functions.exp(-scaled), x)


def _swish(x: Expression, alpha: float) -> Expression:
    return x * functions.sigmoid(x if alpha == 1 else x * alpha)


_ON_FLOATS: Mapping[str, Definition] = {
    "Add": _add,
    "Sub": sub,
    "Mul": mul,
    "Div": functions.divide,
    "Max": _extreme("fmax"),
    "Min": _extreme("fmin"),
    "Equal": Expression.equals,
    "Less": lt,
    "LessOrEqual": le,
    "IsNaN": is_nan,
    "Neg": lambda x: -x,
    "Abs": lambda x: abs(x),
    "Sign": lambda x: select(abs(x) > 0, functions.with_sign_of(x, number(1)), abs(x)),
    "Floor": functions.floor,
    "Ceil": lambda x: -functions.floor(-x),
    "Round": functions.round_to_even,
    "Reciprocal": functions.reciprocal,
    "Sqrt": functions.square_root,
    "Exp": functions.exp,
    "Log": functions.log,
    "Erf": functions.erf,
    "Sin": lambda x: functions.sine(x, quarter_turns=0),
    "Cos": lambda x: functions.sine(x, quarter_turns=1),
    "Tanh": functions.tanh,
    "Sigmoid": functions.sigmoid,
    "Softplus": functions.softplus,
    "Softsign": lambda x: functions.divide(x, abs(x) + 1),
    "Relu": relu,
    "PRelu": lambda x, slope: select(x < 0, x * slope, x),
    "LeakyRelu": lambda x, alpha: select(x < 0, x * alpha, x),
    "ThresholdedRelu": lambda x, alpha: x & (x > alpha),
    "Elu": _elu,
    "Celu": _celu,
    "Selu": lambda x, alpha, gamma: _elu(x, alpha) * gamma,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5),
    "Swish": _swish,
    "Mish": lambda x: x * functions.tanh(functions.softplus(x)),
    "Gelu": lambda x, approximate: (functions.gelu_by_tanh if approximate == "tanh" else functions.gelu)(x),
}

_ON_BOOLS: Mapping[str, Definition] = {
    "And": and_,
    "Or": or_,
    "Xor": xor,
    "Not": lambda x: ~x,
    "Where": select,
}


def _on_integers(dtype: DType) -> Mapping[str, Definition]:
    def wrapping(definition: Definition) -> Definition:
        return lambda *operands: integers.wrapped(definition(*operands), dtype)

    def binary(op: str) -> Definition:
        return lambda a, b: apply(op, a, b)

    less, most = (binary(integers.ordered(op, dtype)) for op in ("lt", "max"))
    return {
        **{kind: wrapping(binary(kind.lower())) for kind in ("Add", "Sub", "Mul")},
        "Div": wrapping(lambda a, b: integers.divide(a, b, dtype)),
        "Max": most,
        "Min": binary(integers.ordered("min", dtype)),
        "Equal": binary("eq"),
        "Less": less,
        "LessOrEqual": lambda a, b: ~less(b, a),
        "Neg": wrapping(lambda x: apply("sub", 0, x)),
        "Abs": wrapping(lambda x: integers.magnitude(x, dtype)),
        "Sign": lambda x: apply("sub", less(x, 0), less(0, x)),
        "Relu": lambda x: most(x, 0),
        "PRelu": wrapping(lambda x, slope: select(less(x, 0), apply("mul", x, slope), x)),
    }


def _power(x: Expression, y: Expression, base: DType, exponent: DType) -> Expression:
    """The result has the base's type. A whole exponent of an integer gives an exact one."""
    if is_float(base):
        return functions.power(x, integers.cast(y, exponent, _FLOAT32))
    if not is_float(exponent):
        return integers.wrapped(integers.power(x, y), base)
    whole = apply("ftoiz", y)
    inexact = integers.cast(functions.power(integers.cast(x, base, _FLOAT32), y), _FLOAT32, base)
    return select(apply("itof", whole).equals(y), integers.wrapped(integers.power(x, whole), base), inexact)


def define(operator: Operator, *operands: Expression) -> Expression:
    kind = operator.kind
    first, last = operator.inputs[0].dtype, operator.inputs[-1].dtype
    if kind == "Cast":
        return integers.cast(operands[0], first, operator.output.dtype)
    if kind == "Pow":
        return _power(operands[0], operands[1], first, last)
    if kind in _ON_BOOLS:
        return _ON_BOOLS[kind](*operands)
    if is_float(first):
        return _ON_FLOATS[kind](*operands, **operator.attributes)
    if definition := _on_integers(first).get(kind):
        return definition(*operands)
    result = _ON_FLOATS[kind](integers.cast(operands[0], first, _FLOAT32), **operator.attributes)
    return integers.cast(result, _FLOAT32, first) if operator.output.dtype == first else result
