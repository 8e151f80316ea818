"""The functions that are built from SIMD operations keep to their bounds, over the whole of their domains."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import special

from dojix.sim.nn.d1.golden import evaluate
from dojix.sim.nn.d1.lowering import functions, integers
from dojix.sim.nn.d1.lowering.expression import formula_of, number, read
from dojix.sim.nn.d1.views import Storage, Stored

SUBNORMAL = 2.0**-149
LARGEST = float(np.finfo(np.float32).max)
MAGNITUDES = [0, SUBNORMAL, 2**-127, 2**-126, 2**-100, 0.5, 1, 1.5, 2, 2.5, 3, 2**23, 2**24, 2**100, LARGEST]
SPECIAL = np.array([sign * x for x in (*MAGNITUDES, np.inf, np.nan) for sign in (1, -1)], np.float32)
SPECIAL = np.append(SPECIAL, np.uint32([0x7F80_0001, 0xFF80_0001, 0xFFFF_FFFF]).view(np.float32))
STRIDES = [8191, pytest.param(127, marks=pytest.mark.soak)]


def computed(function, *arrays):
    views = [Stored("x", array.shape, Storage.FLOAT32) for array in arrays]
    formula, (term,) = formula_of([function(*map(read, views))], views)
    return evaluate(formula, [array.view(np.uint32) for array in arrays], {term})[term]


def floats(stride):
    """The special values, their neighbours, and one of each `stride` patterns of bits."""
    near = (SPECIAL.view(np.uint32)[:, None] + np.arange(-20, 21).astype(np.uint32)).ravel()
    return np.append(near, np.arange(0, 1 << 32, stride).astype(np.uint32)).view(np.float32)


@np.errstate(all="ignore")
def check(function, reference, arrays, relative, absolute=SUBNORMAL):
    """Infinities, NaN and the signs of zeros must be right. Near overflow, either side of it is."""
    found = computed(function, *arrays).view(np.float32).astype(np.float64)
    wanted = reference(*(array.astype(np.float64) for array in arrays))
    is_right = abs(found - wanted) <= np.where(np.isfinite(wanted), relative * abs(wanted) + absolute, -1)
    is_right |= (found == wanted) | (np.isnan(found) & np.isnan(wanted))
    is_right |= np.isinf(found) & (np.sign(found) * wanted * (1 + relative) > LARGEST)
    if np.max(absolute) <= 2 * SUBNORMAL:
        is_right &= (wanted != 0) | (np.signbit(found) == np.signbit(wanted))
    wrong = np.flatnonzero(~is_right)
    shown = [([array[n] for array in arrays], found[n], wanted[n]) for n in wrong[:: 1 + len(wrong) // 5]]
    assert not shown, f"{len(wrong)} are wrong, as (x, found, wanted): {shown}"


def gelu(x):
    return np.where(x == -np.inf, 0, x * special.ndtr(x))


def tanh_gelu(x):
    return np.where(x == -np.inf, 0, x * special.expit(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def below(limit):
    return lambda x: ~(x > limit)


def anywhere(x):
    return np.ones(x.shape, bool)


# The function, its reference, its domain, and its relative and absolute errors.
UNARY = {
    "relu": (functions.relu, lambda x: np.maximum(x, 0) + 0, anywhere, 0, 0),
    "round": (functions.round_to_even, np.rint, anywhere, 0, 0),
    "floor": (functions.floor, np.floor, anywhere, 0, 0),
    "reciprocal": (functions.reciprocal, np.reciprocal, anywhere, 1e-6, SUBNORMAL),
    "rsqrt": (functions.rsqrt, lambda x: 1 / np.sqrt(x), anywhere, 1e-6, 0),
    "sqrt": (functions.square_root, np.sqrt, anywhere, 1e-6, 0),
    "exp": (functions.exp, np.exp, anywhere, 1e-6, SUBNORMAL),
    "exp_nonpositive": (functions.exp_nonpositive, np.exp, below(0), 1e-6, SUBNORMAL),
    "softmax_weight": (functions.softmax_weight, lambda x: 4.279 * np.exp(x), below(0), 3.5e-3, 2**-122),
    "expm1": (functions.expm1_nonpositive, lambda x: np.expm1(x) + 0, below(0), 1e-6, 0),
    "log": (functions.log, np.log, anywhere, 1e-6, 0),
    "log1p": (functions.log1p_nonnegative, np.log1p, lambda x: (x > 0) & (x < np.inf), 1e-6, 0),
    "softplus": (functions.softplus, lambda x: np.logaddexp(x, 0), anywhere, 1e-6, SUBNORMAL),
    "sigmoid": (functions.sigmoid, special.expit, anywhere, 1e-6, SUBNORMAL),
    "tanh": (functions.tanh, np.tanh, anywhere, 1e-6, 0),
    "erf": (functions.erf, special.erf, anywhere, 1e-6, SUBNORMAL),
    "gelu": (functions.gelu, gelu, anywhere, 2e-5, 1e-10),
    "gelu_by_tanh": (functions.gelu_by_tanh, tanh_gelu, anywhere, 2e-5, 1e-30),
    **{
        name: (
            partial(functions.sine, quarter_turns=turns),
            lambda x, reference=reference: np.where(abs(x) < functions.SINE_LIMIT, reference(x), np.nan),
            anywhere,
            1e-6,
            0,
        )
        for turns, (name, reference) in enumerate({"sin": np.sin, "cos": np.cos}.items())
    },
}


@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("name", UNARY)
def test_a_function_keeps_to_its_bound(name, stride):
    function, reference, domain, relative, absolute = UNARY[name]
    x = floats(stride)
    for part in np.array_split(x[domain(x)], 1 + len(x) // 2**20):
        check(function, reference, [part], relative, absolute)


def test_sine_keeps_to_its_bound_beside_each_of_its_zeros():
    zeros = np.arange(1, int(functions.SINE_LIMIT * 2 / np.pi)) * (np.pi / 2)
    for name in "sin", "cos":
        function, reference, _, relative, _ = UNARY[name]
        check(function, reference, [zeros.astype(np.float32)], relative, 0)


def pairs(count):
    drawn = np.random.default_rng(0).integers(0, 1 << 32, (2, count), np.uint32).view(np.float32)
    return list(np.append(drawn, np.array(list(product(SPECIAL, SPECIAL))).T, axis=1))


def test_division_keeps_to_its_bound():
    check(functions.divide, np.divide, pairs(500_000), 2**-23)


@pytest.mark.parametrize("divisor", [3, -7, 0.1, 4, 1e-35, 3e38, 0, -0.0, np.inf, np.nan])
def test_division_by_a_constant_keeps_to_its_bound(divisor):
    exact = np.float64(np.float32(divisor))
    check(lambda x: functions.divide(x, number(divisor)), lambda x: x / exact, [floats(65521)], 2**-23)


def test_a_quotient_that_fp32_holds_is_exact():
    quotients, divisors = np.random.default_rng(0).integers(1, 4096, (2, 200_000)).astype(np.float32)
    check(functions.divide, np.divide, [quotients * divisors, divisors], 0, 0)


@np.errstate(all="ignore")
def test_a_power_keeps_to_its_bound():
    x, y = pairs(200_000)
    rng = np.random.default_rng(1)
    moderate = (rng.uniform(-100, 100, x.size) / np.log(abs(x))).astype(np.float32)
    for exponents in y, moderate, np.rint(moderate):
        size = np.nan_to_num(abs(exponents * np.log(abs(x.astype(np.float64)))), posinf=0)
        check(functions.power, np.power, [x, exponents], 1e-6 + 3e-7 * np.minimum(size, 110))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -2, 7, 16, -16, 17, 0.5, -0.5, 1.5])
def test_a_constant_power_keeps_to_its_bound(exponent):
    def reference(x):
        return np.sqrt(x) ** (2 * exponent) if abs(exponent) == 0.5 else np.power(x, np.float64(exponent))

    relative = 2e-6 if exponent in (*range(-16, 17), 0.5, -0.5) else 3e-5
    check(lambda x: functions.power(x, number(exponent)), reference, [floats(65521)], relative, 2 * SUBNORMAL)


def whole_numbers(dtype, count, seed):
    """Of every size, with the type's extremes first."""
    limits, rng = np.iinfo(dtype), np.random.default_rng(seed)
    edges = [x for x in (limits.min, limits.min + 1, -2, -1, 0, 1, 2, 3, limits.max) if x >= limits.min]
    edges = np.repeat(edges, len(edges)) if seed else np.tile(edges, len(edges))
    drawn = rng.integers(limits.min, limits.max + 1, count) >> rng.integers(0, limits.bits, count)
    return np.append(edges, drawn)


def as_words(x):
    return x.astype(np.uint32)


@pytest.mark.parametrize("dtype", [*map(np.dtype, ["int32", "uint32", "int8", "uint16"])], ids=str)
def test_integer_division_is_exact(dtype):
    a, b = (whole_numbers(dtype, 200_000, seed) for seed in range(2))
    a, b = a[b != 0], b[b != 0]
    multiples = a - np.fmod(a, b)
    for dividends in a, multiples, multiples - np.sign(multiples):
        found = computed(partial(integers.divide, dtype=dtype), as_words(dividends), as_words(b))
        np.testing.assert_array_equal(found, as_words(abs(dividends) // abs(b) * np.sign(a) * np.sign(b)))


def test_an_integer_power_is_exact_if_it_fits():
    bases = (-(2**31), -(2**31) + 1, -46340, *range(-5, 6), 1290, 2**31 - 1)
    cases = [
        (x, n, x**n if n >= 0 else x**-n if abs(x) == 1 else 0)
        for x, n in product(bases, (*range(-34, 35), 63, 64, 1001))
    ]
    x, n, wanted = np.array([case for case in cases if -(2**31) <= case[2] < 2**31]).T
    np.testing.assert_array_equal(computed(integers.power, as_words(x), as_words(n)), as_words(wanted))


@pytest.mark.parametrize("source", [*map(np.dtype, ["int8", "uint8", "int16", "int32", "uint32"])], ids=str)
def test_a_cast_of_an_integer_is_as_numpys(source):
    x = whole_numbers(source, 1000, 0).astype(source)
    for target in map(np.dtype, ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float32"]):
        found = computed(partial(integers.cast, source=source, target=target), as_words(x))
        wanted = x.astype(target)
        wanted = (
            wanted.view(np.uint32) if target.kind == "f" else wanted * np.int64(1 - 2 * (target.kind == "b"))
        )
        np.testing.assert_array_equal(found, as_words(wanted), str(target))


@pytest.mark.parametrize("target", [*map(np.dtype, ["bool", "int8", "uint16", "int32", "uint32"])], ids=str)
@np.errstate(invalid="ignore")
def test_a_cast_of_a_float_is_as_numpys_where_it_fits(target):
    x = floats(65521)
    if target.kind != "b":
        wide = x.astype(np.float64)
        x = x[(wide > np.iinfo(target).min - 1) & (wide < np.iinfo(target).max + 1)]
    found = computed(partial(integers.cast, source=x.dtype, target=target), x)
    np.testing.assert_array_equal(found, as_words(x.astype(target) * np.int64(1 - 2 * (target.kind == "b"))))
