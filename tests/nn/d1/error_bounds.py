"""How far each element of each tensor may be from its true value, by forward error analysis in float64."""

import itertools

import numpy as np
from evaluate import run, widened
from scipy import special

from dojix.sim.nn.graph import ELEMENTWISE, MOVEMENTS

PRODUCT_ERROR = 2**-6
"""Of the sum of the terms' magnitudes."""

_ABSOLUTE = (
    *("Sin", "Cos", "Gelu", "HardSigmoid", "HardSwish", "LogSoftmax", "LayerNormalization"),
    *("Sigmoid", "Swish", "Elu", "Selu", "Celu", "Softplus", "Mish"),
)
"""Near their zeros, these have errors relative to their inputs: the second line's only in onnxruntime."""


def _floats(x):
    return np.asarray(x, np.float64)


def _elementwise(operator, values, errors, y):
    """The worst of the corners of the box that the inputs lie in."""
    if operator.kind == "Equal":
        return _floats((sum(errors) > 0) & (abs(_floats(values[0]) - values[1]) <= sum(errors)))

    def ends(x, error):
        if not error.any():
            return [x]
        if x.dtype == bool:
            return [x, x ^ (error > 0)]
        return [(x + sign * np.minimum(error, 1e9)).astype(x.dtype) for sign in (-1, 1)]

    worst = np.zeros(y.shape)
    for corner in itertools.product(*map(ends, values, errors)):
        moved = _floats(widened(run(operator, corner)))
        worst = np.maximum(worst, np.where(moved == y, 0, np.nan_to_num(abs(moved - y), nan=np.inf)))
    if operator.kind in ("Sin", "Cos"):
        return np.maximum(worst, errors[0])
    if operator.kind in ("Div", "Reciprocal"):
        return np.where(errors[-1] >= abs(_floats(values[-1])), np.inf, worst)
    return worst


def _movement(operator, values, errors):
    if operator.kind == "Gather":
        return np.inf if errors[1].any() else run(operator, [errors[0], values[1]])
    if operator.kind == "Pad":
        return run(operator, errors) - run(operator, [np.zeros(values[0].shape)])
    return run(operator, errors)


def _product(operator, values, errors):
    a, b = (abs(x) for x in values)
    share = PRODUCT_ERROR if a.dtype.kind == "f" else 0
    return (1 + share) * run(operator, [a + errors[0], b + errors[1]]) - run(operator, [_floats(a), b])


def _attention(operator, values, errors):
    """A change of d in the scores changes each weight by a factor of exp(2d) at most."""
    q, k, v, *mask = values
    q_error, k_error, v_error, *mask_error = errors
    k, k_error = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, k_error))
    terms = (abs(q) + q_error) @ (abs(k) + k_error).mT * (1 + PRODUCT_ERROR / 2) - abs(q) @ abs(k).mT
    shift = (terms * operator.attributes["scale"] + sum(mask_error)).max(-1, keepdims=True)
    magnitudes, moved = (run(operator, [q, values[1], x, *mask]) for x in (abs(v), abs(v) + v_error))
    return moved * (np.exp(2 * shift) + PRODUCT_ERROR / 2) - magnitudes


def _normalisation(operator, x, error, y):
    axes = tuple(range(operator.attributes["axis"], x.ndim))
    if operator.kind == "LayerNormalization":
        x, error = x - x.mean(axes, keepdims=True), error + error.mean(axes, keepdims=True)
    size = np.sqrt((x * x).mean(axes, keepdims=True) + operator.attributes["epsilon"])
    change = np.sqrt((error * error).mean(axes, keepdims=True))
    return (error + abs(y) * change) / np.maximum(size - change, 0)


def _index(operator, x, error):
    """Any index is allowed where another element may be the best."""
    axis = operator.attributes["axis"]
    x = _floats(x) if operator.kind == "ArgMax" else -_floats(x)
    rivals = (x + error >= (x - error).max(axis, keepdims=True)).sum(axis)
    return (((rivals > 1) & error.any(axis)) * x.shape[axis]).reshape(operator.output.shape)


def _carried(operator, values, errors, y):
    """What the inputs' errors can add, with those of the products."""
    kind, x, error = operator.kind, values[0], errors[0]
    if kind in ("MatMul", "Conv"):
        return _product(_on_floats(operator), values, errors)
    if kind == "Attention":
        return _attention(operator, values, errors)
    if not any(each.any() for each in errors):
        return 0
    if kind in ELEMENTWISE:
        return _elementwise(operator, values, errors, y)
    if kind in ("ArgMax", "ArgMin"):
        return _index(operator, x, error)
    operator = _on_floats(operator)
    if kind in MOVEMENTS:
        return _movement(operator, values, errors)
    if kind in ("LayerNormalization", "RMSNormalization"):
        return _normalisation(operator, x, error, y)
    if kind in ("Softmax", "LogSoftmax"):
        axis = operator.attributes["axis"]
        shift = 2 * error.max(axis, keepdims=True)
        return shift if kind == "LogSoftmax" else special.softmax(x, axis) * np.expm1(shift)
    if kind == "ReduceProd":
        return run(operator, [abs(x) + error]) - abs(y)
    if kind == "RotaryEmbedding":
        return _rotated(operator, *(abs(v) + e for v, e in zip(values, errors, strict=True))) - _rotated(
            operator, *map(abs, values)
        )
    if kind == "ReduceMin":
        return -run(operator, [-error])
    return run(operator, errors)


def _rotated(operator, x, cos, sin):
    """The sum of the magnitudes of each element's two terms."""
    return abs(run(operator, [x, cos, 0 * sin])) + abs(run(operator, [x, 0 * cos, sin]))


def _on_floats(operator):
    """The operator with a result that is not rounded to an integer."""
    output = type(operator.output)("", operator.output.shape, np.dtype(np.float64))
    return type(operator)("", operator.kind, operator.inputs, (output,), operator.attributes)


def _magnitude(operator, values, y):
    """What the rounding of an operator's own arithmetic is relative to."""
    kind = operator.kind
    if kind in MOVEMENTS or kind == "Where" or operator.output.dtype.kind in "biu":
        return 0
    if kind in ("Add", "Sub"):
        return abs(values[0]) + abs(values[1])
    if kind in ("ReduceSum", "ReduceMean", "AveragePool"):
        return run(operator, [abs(values[0])])
    if kind == "RotaryEmbedding":
        return _rotated(operator, *map(abs, values))
    return abs(y) + ((1 + abs(values[0]).max()) / 20 if kind in _ABSOLUTE else 0)


@np.errstate(all="ignore")
def bounded(operator, values, errors, rounding):
    """The true result, and the bound on its error. `rounding` is the relative error of FP32 operators."""
    y = widened(run(operator, values))
    bound = _carried(operator, values, errors, _floats(y))
    if rounding:
        is_half = operator.kind == "Cast" and y.dtype.kind == "f" and operator.output.dtype.itemsize == 2
        is_half |= operator.kind == "MaxPool"  # It rounds a product to BF16.
        bound = bound + (2**-7 if is_half else rounding) * (_magnitude(operator, values, y) + 1e-30)
        bound = bound if y.dtype.kind == "f" else np.floor(bound + 0.5)
    return y, np.broadcast_to(np.nan_to_num(_floats(bound), nan=np.inf, posinf=np.inf), y.shape)


def output_bounds(graph, inputs, rounding=0):
    """For each output. With no `rounding`, it is zero wherever no product has a part."""
    values = {tensor: widened(inputs[name]) for name, tensor in graph.inputs.items()}
    errors = {}

    def error_of(tensor):
        return errors.get(tensor, np.broadcast_to(0.0, tensor.shape))

    for operator in graph.operators:
        operands = [values[x] if x.value is None else widened(x.value) for x in operator.inputs]
        values[operator.output], errors[operator.output] = bounded(
            operator, operands, [error_of(x) for x in operator.inputs], rounding
        )
    return {name: error_of(tensor) for name, tensor in graph.outputs.items()}


@np.errstate(all="ignore")
def assert_within(found, wanted, bound, what):
    found, wanted = _floats(widened(found)), _floats(widened(wanted))
    assert found.shape == wanted.shape, what
    is_close = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
    is_close |= np.isfinite(wanted) & (abs(found - wanted) <= bound)
    if not is_close.all():
        at = tuple(np.argwhere(~is_close)[0].tolist())
        raise AssertionError(
            f"{what}: {np.sum(~is_close)} of {found.size} are wrong. At {at} it is {found[at]}, "
            f"and not {wanted[at]} ± {np.broadcast_to(bound, found.shape)[at]}"
        )
