"""The matmul golden model against exact rational arithmetic, and against the rules that the docs state."""

import doctest
from fractions import Fraction
from math import inf, trunc

import numpy as np
import pytest

from dojix.hw.config import MatmulConfig
from dojix.hw.numeric.matmul.ports import Op
from dojix.sim.golden import formats
from dojix.sim.golden import matmul as model
from dojix.tb.numeric.matmul.data import KINDS, RULES, corner_step


def bits(x):
    return np.asarray(x, np.float32).view(np.uint32).tolist()


def exponent(x):
    """The exponent that a rational is stored with in BF16 or FP32."""
    x = abs(x)
    guess = x.numerator.bit_length() - x.denominator.bit_length()
    return max(guess - (x < Fraction(2) ** guess), -126) if x else -126


def to_fp32(x):
    ulp = Fraction(2) ** (exponent(x) - 23)
    rounded = round(x / ulp) * ulp  # A Fraction rounds ties to even.
    return rounded if abs(rounded) < 2**128 else inf if x > 0 else -inf


def finite_steps(kind):
    """Each lane's five exact terms, the exponent that anchors its window, and the model's result."""
    rng = np.random.default_rng(1)
    for _ in range(12):
        a, b, c = corner_step(rng, 12, 12, kind)
        result = model.dot(a[:, None], b.T, c)
        for row, column in np.ndindex(c.shape):
            if np.isfinite([*a[row], *b[:, column], c[row, column]]).all():
                x, y = ([Fraction(float(v)) for v in vector] for vector in (a[row], b[:, column]))
                addend = Fraction(float(c[row, column]))
                exponents = [exponent(p) + exponent(q) for p, q in zip(x, y, strict=True) if p and q]
                terms = [addend, *(p * q for p, q in zip(x, y, strict=True))]
                yield terms, max([exponent(addend), *exponents]), float(result[row, column])


@pytest.mark.parametrize("kind", KINDS)
def test_dot_is_the_exact_sum_of_the_terms_cut_to_the_window(kind):
    steps = list(finite_steps(kind))
    assert len(steps) > 100
    for terms, anchor, result in steps:
        grain = Fraction(2) ** (anchor - 30)
        assert result == to_fp32(sum(trunc(term / grain) for term in terms) * grain), terms


@pytest.mark.parametrize("kind", KINDS)
def test_dot_keeps_the_documented_error_bound(kind):
    for terms, anchor, result in finite_steps(kind):
        if abs(result) != inf:
            half_ulp = Fraction(2) ** (exponent(Fraction(result)) - 24)
            assert abs(Fraction(result) - sum(terms)) < half_ulp + Fraction(2) ** (anchor - 28), terms


@pytest.mark.parametrize("rule", RULES)
def test_dot_follows_the_documented_rule(rule):
    a, b, c, expected = RULES[rule]
    assert bits(model.dot(a, b, c)) == bits(expected)


@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (37, 129, 53), (3, 0, 2), (0, 5, 2)])
def test_matmul_is_exact_on_small_integers_at_any_shape(m, k, n):
    rng = np.random.default_rng(2)
    a, b, c = (rng.integers(-15, 16, shape) for shape in ((m, k), (k, n), (m, n)))
    assert np.array_equal(model.matmul(a, b, c), a @ b + c)
    assert np.array_equal(model.matmul(a, b, format="cfloat8_143", bias=4), a @ b)


def test_matmul_rounds_each_operand_in_its_own_format():
    a, b = np.random.default_rng(3).standard_normal((2, 9, 9))
    x = formats.decode(formats.encode(a, "cfloat8_152", 20), "cfloat8_152", 20)
    y = formats.decode(formats.encode(b, "bfloat16"), "bfloat16")
    result = model.matmul(a, b, format=("cfloat8_152", "bfloat16"), bias=(20, None))
    assert bits(result) == bits(model.matmul(x, y))
    np.testing.assert_allclose(result, x.astype(float) @ y, rtol=0, atol=2e-6)


def execute(*arguments, **options):
    return model.Engine(MatmulConfig()).execute(model.Command(*arguments, **options))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model.matmul([[1, 2]], [[1, 2]]), "M×K and K×N"),
        (lambda: model.matmul([1], [1]), "M×K and K×N"),
        (lambda: model.matmul([[1]], [[1]], [1, 2]), "c must be of shape"),
        (lambda: model.matmul([[1]], [[1]], format="float16"), "format must be one of"),
        (lambda: model.matmul([[1]], [[1]], format="cfloat8_143", bias=64), "bias must be 0 to 63"),
        (lambda: model.matmul([[1]], [[1]], bias=(1, 2, 3)), "one value or a pair"),
        (lambda: model.dot([1, 2, 3], [1, 2, 3], 0), "last axis of 4"),
        (lambda: model.dot([1] * 4, [0.1] * 4, 0), "b must hold BF16 values"),
        (lambda: execute(Op.CLEAR, 4), "set must be 0 to 3"),
        (lambda: execute(Op.DRAIN, 0, [2, 1]), "rows must rise"),
        (lambda: execute(Op.DRAIN, 0, [16]), "rows must rise"),
        (lambda: execute(Op.LOAD, 0, [1]), "data must be of shape"),
        (lambda: execute(Op.MULTIPLY, 0), "a must be of shape"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_examples_in_the_docstring_hold():
    outcome = doctest.testmod(model)
    assert outcome.attempted and not outcome.failed
