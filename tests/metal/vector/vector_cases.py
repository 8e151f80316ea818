"""What each floating-point vector function should give, and the operands that it is tried on."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

LEAST_NORMAL = 2.0**-126
GREATEST = 3.3895314e38
"""In BF16."""
CORNERS = [0, 2.0**-130, LEAST_NORMAL, 2.0**-64, 0.5, 1, 1.5, 2, 2.5, 3, 88.5, 89, 2.0**23, GREATEST]
CORNERS += [np.inf, np.nan]


def bits(value):
    return int(np.float32(value).view(np.uint32))


def call(name, *scalars, tiles="0"):
    return f"{name}({', '.join([tiles, *(f'{bits(each)}u' for each in scalars)])})"


def truncated(x):
    return (np.float32(x).view(np.uint32) & 0xFFFF_0000).view(np.float32)


def flushed(x):
    return np.where(np.abs(x) < LEAST_NORMAL, np.copysign(0, x), x).astype(x.dtype)


def operands(wide, *, every=False):
    """Three arrays of tiles: each pair of corner values, values such as a network has, and BF16's range.

    With `every`, the first holds every BF16. For a wide Dst it then holds them again, with random low halves.
    """
    rng = np.random.default_rng(int(every))
    patterns = np.arange(2**16, dtype=np.uint32) << 16
    if not every:
        patterns = patterns[rng.integers(64, size=1024) + np.arange(0, 2**16, 64)]
    longer = patterns | rng.integers(2**16, size=len(patterns), dtype=np.uint32)
    sweep = np.concatenate([patterns, longer] if wide and every else [longer if wide else patterns])
    count = 2048 + len(sweep)
    x, y, z = np.float32(rng.normal(size=(3, count)) * rng.choice([0.1, 1, 1, 5, 40], (3, count)))
    x[2048:] = sweep.view(np.float32)
    y[2048::2] = rng.permutation(x[2048:])[::2]
    y[1024::8] = np.round(y[1024::8])
    corners = np.copysign(np.repeat(CORNERS, 2), [1, -1] * len(CORNERS))
    x[:1024], y[:1024] = np.repeat(corners, 32), np.tile(corners, 32)
    return [(each if wide else truncated(each)).reshape(-1, 32, 32) for each in (x, y, z)]


class Case(NamedTuple):
    """A function with an error. The callables take its operands, as float64 with denormals flushed."""

    call: str
    exact: Callable
    least: Callable = lambda x, y, z: 0
    """The error is in ulps of the result, or of this if it is greater."""
    where: Callable = lambda x, y, z: True
    """The operands for which the page states a result."""


def unary(name, exact, *scalars, least=0.0):
    return Case(call(f"{name}_tile", *scalars), lambda x, y, z: exact(x), lambda x, y, z: least)


def binary(name, exact, least=0):
    return Case(f"{name}_tile(0, 1, 0)", lambda x, y, z: exact(x, y), lambda x, y, z: least)


def circular(function):
    return lambda x: np.where(np.abs(x) <= 65536, function(x), np.nan)


def softplus(x):
    return np.logaddexp(0, x)


def gelu(x):
    return np.maximum(x, -50) * special.ndtr(x)


def gelu_tanh(x):
    return x * special.expit(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


def gelu_derivative(x):
    return special.ndtr(x) + np.clip(x, -50, 50) * np.exp(-x * x / 2) / math.sqrt(math.tau)


def xielu(x):
    return x / 2 + np.where(x > 0, 0.75 * x * x, 1.25 * (np.expm1(np.minimum(x, -1e-6)) - x))


def bessel(function):
    return lambda x: function(np.clip(x, -100, 100))


def log_gamma(x):
    return special.gammaln(np.float64(np.float32(np.where(x < 0.5, 1 - x, x))))


def polygamma(order):
    case = unary("polygamma", None, order, (-1) ** (order + 1) * math.factorial(order))
    return case._replace(exact=lambda x, y, z: np.where(x < 0, np.nan, special.polygamma(order, x)))


def power(text, base, exponent):
    """A base of −0 is +0, and one of −Inf is like any other negative number."""

    def exact(x, y, z):
        a, b = base(x, y) + 0.0, exponent(x, y)
        return np.where((a < 0) & (b != np.round(b)), np.nan, a**b)

    def least(x, y, z):
        return np.abs(exact(x, y, z)) * (1 + np.abs(exponent(x, y) * np.log2(np.abs(base(x, y)))))

    return Case(text, exact, least)


EXPONENTIAL = [
    unary("exp", np.exp),
    unary("exp2", np.exp2),
    unary("expm1", np.expm1),
    unary("log", np.log),
    unary("log1p", np.log1p),
    unary("log_with_base", np.log10, 1 / math.log(10)),
    Case(
        "log_tile_init(); " + call("log_with_base_tile<false, true>", 1 / math.log(2)),
        lambda x, y, z: np.log2(x),
    ),
    unary("recip", np.reciprocal),
    unary("sqrt", np.sqrt),
    unary("rsqrt", lambda x: 1 / np.sqrt(x + 0.0)),
    unary("cbrt", np.cbrt),
    unary("rdiv", lambda x: 3 / x, 3),
    binary("div_binary", np.divide),
    binary("xlogy_binary", special.xlogy),
    binary("logaddexp_binary", np.logaddexp, least=1),
    binary("logaddexp2_binary", np.logaddexp2, least=1),
    power("power_binary_tile(0, 1, 0)", lambda x, y: x, lambda x, y: y),
    power(call("power_tile", 2.5), lambda x, y: x, lambda x, y: 2.5),
    power(call("rpow_tile", 3), lambda x, y: 3.0, lambda x, y: x),
    Case(
        call("addcdiv_tile<DataFormat::Float32>", 0.5, tiles="0, 1, 2, 0"),
        lambda x, y, z: x + flushed(y / 2) / z,
        least=lambda x, y, z: x,
        where=lambda x, y, z: ~(np.abs(y / 2 / z) > GREATEST) | np.isinf(y),
    ),
]
SPECIAL = [
    unary("sin", circular(np.sin), least=2**-8),
    unary("cos", circular(np.cos), least=2**-8),
    unary("tan", circular(np.tan), least=2**-8),
    unary("asin", np.arcsin),
    unary("acos", np.arccos),
    unary("atan", np.arctan),
    binary("atan2_binary", np.arctan2),
    unary("sinh", np.sinh),
    unary("cosh", np.cosh),
    unary("asinh", np.arcsinh),
    unary("acosh", np.arccosh),
    unary("atanh", np.arctanh),
    Case("erf_tile<false>(0)", lambda x, y, z: special.erf(x)),
    unary("erfc", special.erfc),
    unary("erfinv", special.erfinv),
    unary("i0", bessel(special.i0)),
    unary("i1", bessel(special.i1)),
    unary("lgamma_stirling", log_gamma),
    unary("digamma", special.digamma, least=1)._replace(where=lambda x, y, z: (x > 0) | (x != np.round(x))),
    *map(polygamma, (1, 4, 11)),
]
ACTIVATIONS = [
    unary("sigmoid", special.expit),
    unary("tanh", np.tanh),
    Case("gelu_tile<false>(0)", lambda x, y, z: gelu(x)),
    unary("gelu_tanh", gelu_tanh, least=2**-8),
    unary("gelu_derivative", gelu_derivative, least=1),
    unary("tanh_derivative", lambda x: np.cosh(x) ** -2.0),
    unary("tanhshrink", lambda x: np.where(np.abs(x) < 1e-3, x**3 / 3 - x**5 * 2 / 15, x - np.tanh(x))),
    unary("silu", lambda x: x * special.expit(x)),
    Case("mish_tile<false>(0)", lambda x, y, z: x * np.tanh(softplus(x))),
    unary("hardmish", lambda x: x * np.clip(x / 2 + 1, 0, 1)),
    unary("hardsigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    unary("softsign", lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x)))),
    unary("softcap", lambda x: 30 * np.tanh(x / 30), 30, 1 / 30),
    unary("softplus", lambda x: np.where(x > 40, x, 2 * softplus(x / 2)), 0.5, 2, 20),
    binary("logsigmoid", lambda x, y: np.where(x > 4, -y, -softplus(-x))),
    unary("elu", lambda x: np.where(x < 0, 1.25 * np.expm1(x), x), 1.25),
    unary("celu", lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x), 2, 0.5),
    unary("selu", lambda x: 1.0625 * np.where(x < 0, 1.625 * np.expm1(x), x), 1.0625, 1.625),
    unary("xielu", xielu, 0.75, 1.25, least=1)._replace(where=lambda x, y, z: ~(x < -(2.0**127))),
    binary(
        "clamped_silu_glu",
        lambda x, y: np.minimum(x, 10) * special.expit(np.minimum(x, 10)) * np.clip(y, -10, 10),
    ),
    binary("situ_glu", lambda x, y: 4 * np.tanh(x / 4) * special.expit(x) * 25 * np.tanh(y / 25)),
    Case(
        "snake_beta_tile<DataFormat::Float32>(0, 1, 2, 0)",
        lambda x, y, z: x + circular(np.sin)(np.float64(np.float32(x * y))) ** 2 / z,
        lambda x, y, z: np.maximum(np.abs(x), np.abs(1 / z)),
    ),
]
GROUPS = {"exponential": EXPONENTIAL, "special": SPECIAL, "activations": ACTIVATIONS}

APPROXIMATE = [
    Case("exp_tile<true>(0)", lambda x, y, z: np.exp(x)),
    unary("gelu", gelu),
    Case("tanh_tile<true>(0)", lambda x, y, z: np.tanh(x)),
    Case(
        "sigmoid_tile_init<true>(); sigmoid_tile<VectorMode::RC, true>(0)", lambda x, y, z: special.expit(x)
    ),
    unary("erf", special.erf),
    Case("mish_tile<true>(0)", lambda x, y, z: x * np.tanh(softplus(x))),
    Case(
        "gelu_tanh_tile_init<true>(); gelu_tanh_tile<DST_ACCUM_MODE, true>(0)", lambda x, y, z: gelu_tanh(x)
    ),
    *(
        case
        for case in EXPONENTIAL + ACTIVATIONS
        if case.call.split("_")[0] in ("recip", "sqrt", "rsqrt", "softsign")
    ),
    unary("rdiv", lambda x: 3 / x, 3)._replace(where=lambda x, y, z: np.abs(x) < 2.0**126),
]
"""They run with `math_approx_mode`."""
