"""Evaluates a graph in float64, as sim/nn/graph.py describes it, and checks what that file promises."""

import itertools

import numpy as np
from scipy import special

from dojix.sim.nn.graph import BFLOAT16, HOST


def softplus(x):
    return np.logaddexp(x, 0)


def gelu(x, approximate):
    tanh = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
    return x / 2 * (1 + {"tanh": tanh, "none": special.erf(x / np.sqrt(2))}[approximate])


def divide(a, b):
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def pad(x, pads, mode, value):
    assert np.min(pads) >= 0
    return np.pad(x, pads, mode, **({"constant_values": value} if mode == "constant" else {}))


def taps(x, kernel_shape, strides, dilations, pads, fill=0):
    """What each tap of the window sees, on a new first axis."""
    x = pad(x, [(0, 0), (0, 0), *pads], "constant", fill)
    axes = [
        [slice(tap * dilation, size - (count - 1 - tap) * dilation, stride) for tap in range(count)]
        for size, count, stride, dilation in zip(x.shape[2:], kernel_shape, strides, dilations, strict=True)
    ]
    return np.stack([x[..., *parts] for parts in itertools.product(*axes)])


def conv(x, w, group, **window):
    seen = taps(x, w.shape[2:], **window)
    grouped = seen.reshape(*seen.shape[:2], group, w.shape[1], -1)
    y = np.einsum("tngcp,gfct->ngfp", grouped, w.reshape(group, -1, w.shape[1], len(seen)), optimize=True)
    return y.reshape(len(x), len(w), *seen.shape[3:])


def rms_norm(x, axis, epsilon):
    return x / np.sqrt(np.mean(x * x, tuple(range(axis, x.ndim)), keepdims=True) + epsilon)


def attention(q, k, v, mask=0, *, scale):
    assert q.ndim == k.ndim == v.ndim == 4 and len(q) == len(k) == len(v) and k.shape[1] == v.shape[1]
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    return special.softmax(q @ k.mT * scale + mask, -1) @ v


def rotate(x, cos, sin, interleaved):
    half = x.shape[-1] // 2
    real, imaginary = (
        (np.s_[..., ::2], np.s_[..., 1::2]) if interleaved else (np.s_[..., :half], np.s_[..., half:])
    )
    turned = (x[real] + 1j * x[imaginary]) * (cos + 1j * sin)
    y = np.empty_like(x)
    y[real], y[imaginary] = turned.real, turned.imag
    return y


def index_of(function):
    def find(x, axis, select_last_index):
        return (
            x.shape[axis] - 1 - function(np.flip(x, axis), axis) if select_last_index else function(x, axis)
        )

    return find


FUNCTIONS = {
    **{kind: getattr(np, kind.lower()) for kind in ("Add", "Equal", "Less", "Where", "IsNaN", "Abs", "Sign")},
    **{kind: getattr(np, kind.lower()) for kind in ("Floor", "Ceil", "Round", "Reciprocal", "Sqrt", "Exp")},
    **{kind: getattr(np, kind.lower()) for kind in ("Log", "Sin", "Cos", "Tanh", "MatMul")},
    **{kind: getattr(np, f"logical_{kind.lower()}") for kind in ("And", "Or", "Xor", "Not")},
    **{
        f"Reduce{kind}": lambda x, axes, kind=kind: getattr(np, kind.lower())(x, axes)
        for kind in ("Sum", "Mean", "Prod", "Max", "Min")
    },
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": divide,
    "Pow": np.float_power,
    "Max": np.maximum,
    "Min": np.minimum,
    "Neg": np.negative,
    "LessOrEqual": np.less_equal,
    "Erf": special.erf,
    "Sigmoid": special.expit,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + abs(x)),
    "Relu": lambda x: np.maximum(x, 0),
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "LeakyRelu": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
    "Elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    "Celu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x / alpha), x),
    "Selu": lambda x, alpha, gamma: gamma * np.where(x < 0, alpha * np.expm1(x), x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Swish": lambda x, alpha: x * special.expit(alpha * x),
    "Gelu": gelu,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Slice": lambda x, slices: x[slices],
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Pad": pad,
    "Gather": np.take,
    "ArgMax": index_of(np.argmax),
    "ArgMin": index_of(np.argmin),
    "Conv": conv,
    "MaxPool": lambda x, **window: taps(x.astype(float), fill=-np.inf, **window).max(0),
    "AveragePool": lambda x, divisors, **window: taps(x, **window).sum(0) / divisors,
    "Softmax": special.softmax,
    "LogSoftmax": special.log_softmax,
    "RMSNormalization": rms_norm,
    "LayerNormalization": lambda x, axis, epsilon: rms_norm(
        x - x.mean(tuple(range(axis, x.ndim)), keepdims=True), axis, epsilon
    ),
    "Attention": attention,
    "RotaryEmbedding": rotate,
}


def widened(x):
    x = np.asarray(x)
    return x.astype(np.float64) if x.dtype.kind == "f" or x.dtype == BFLOAT16 else x


def run(operator, operands):
    result = operator.output
    if operator.kind == "Cast":
        return operands[0].astype(result.dtype)
    if operator.kind == "Reshape":
        return operands[0].reshape(result.shape)
    if operator.kind == "Expand":
        return np.broadcast_to(operands[0], result.shape)
    assert operator.attributes.get("axis", 0) >= 0
    y = np.asarray(FUNCTIONS[operator.kind](*operands, **operator.attributes))
    if operator.kind.startswith(("Reduce", "Arg")):
        assert [size for size in y.shape if size != 1] == [size for size in result.shape if size != 1]
        y = y.reshape(result.shape)
    return y.astype(result.dtype) if result.dtype.kind in "biu" else y


def evaluate_all(graph, inputs):
    """The value of each tensor."""
    values = {tensor: widened(inputs[name]) for name, tensor in graph.inputs.items()}

    def read(tensor):
        return values[tensor] if tensor.value is None else widened(tensor.value)

    needed = {
        *graph.outputs.values(),
        *(tensor for operator in graph.operators for tensor in operator.inputs),
    }
    for operator in graph.operators:
        assert any(tensor.value is None for tensor in operator.inputs), f"{operator.name} was not folded"
        assert needed.intersection(operator.outputs), f"{operator.name} is dead"
        operands = [read(tensor) for tensor in operator.inputs]
        with np.errstate(all="ignore"):
            if operator.kind == HOST:
                typed = (x.astype(tensor.dtype) for x, tensor in zip(operands, operator.inputs, strict=True))
                results = operator.attributes["evaluate"](*typed)
            else:
                assert all(tensor.size for tensor in (*operator.inputs, operator.output))
                results = [run(operator, operands)]
        for tensor, result in zip(operator.outputs, results, strict=True):
            assert result.shape == tensor.shape, f"{operator.name} ({operator.kind})"
            values[tensor] = widened(result)
    return values | {tensor: read(tensor) for tensor in graph.outputs.values()}


def evaluate(graph, inputs):
    values = evaluate_all(graph, inputs)
    return {name: values[tensor] for name, tensor in graph.outputs.items()}
