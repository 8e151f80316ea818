"""The quick matrix product, `products`, against a chain of the `dot` that specifies it."""

import tracemalloc

import numpy as np
import pytest

from dojix.sim.golden.matmul import blocked, dot, products
from dojix.sim.golden.matmul.steps import Factor, may_truncate
from dojix.tb.numeric.matmul.data import KINDS, RULES, corner_step


def bfloat16(x):
    return (np.asarray(x, np.float32).view(np.uint32) & 0xFFFF_0000).view(np.float32)


def normal(rng, *shape):
    return bfloat16(rng.standard_normal(shape, np.float32))


def assert_same_bits(a, b, c=None):
    c = expected = np.zeros((), np.float32) if c is None else c
    for k in range(0, a.shape[-1], 4):
        expected = dot(a[..., :, None, k : k + 4], b.mT[..., None, :, k : k + 4], expected)
    np.testing.assert_array_equal(products(a, b, c).view(np.uint32), expected.view(np.uint32), strict=True)


@pytest.fixture(params=["always speculating", "never speculating"])
def either_way(request, monkeypatch):
    """Forces one method, in blocks so small that a small product has several, with ragged edges."""
    share = 1 if request.param == "always speculating" else -1
    settings = {"_TILE": 500, "_BLOCK": 150, "_EXACT_BLOCK": 100, "_WIDTH": 20, "_MOST_CORRECTED": share}
    for name, value in settings.items():
        monkeypatch.setattr(blocked, name, value)


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


ACTIVATIONS = {
    "normal": lambda x: x,
    "ReLU": lambda x: np.maximum(x, 0),
    "heavy tails": lambda x: x**5,
    "softmax": lambda x: softmax(3 * x),
    "softmax down to subnormals and zero": lambda x: softmax(40 * x),
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_ordinary_operands_give_the_bits_of_dot(activation):
    rng = np.random.default_rng(1)
    assert_same_bits(bfloat16(ACTIVATIONS[activation](normal(rng, 70, 200))), normal(rng, 200, 90))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("either_way")
def test_corner_cases_give_the_bits_of_dot(kind):
    """One step shows every error. More steps of the same size then carry its sums on."""
    rng = np.random.default_rng(2)
    for _ in range(8):
        a, b, c = corner_step(rng, 30, 23, kind)
        assert_same_bits(a, b, c)
        a = np.hstack([rng.permutation(a) for _ in range(5)])
        b = np.vstack([rng.permutation(b, axis=1) for _ in range(5)])
        assert_same_bits(a, b)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.usefixtures("either_way")
def test_each_documented_rule_holds(rule):
    a, b, c, expected = RULES[rule]
    result = products(np.tile(a, (8, 1)), np.tile(b, (8, 1)).T, c)
    assert result.tobytes() == np.full((8, 8), expected, np.float32).tobytes()


@pytest.mark.parametrize("scale", [-150, -126, -96, -72, 0, 100, 126])
@pytest.mark.usefixtures("either_way")
def test_short_terms_at_the_edge_of_the_window_give_the_bits_of_dot(scale):
    """Terms of one or two bits cancel and tie often, so that a bit wrongly kept or dropped shows."""
    rng = np.random.default_rng(3)

    def short(shape, exponents):
        return bfloat16(rng.choice([0, 0, 1, -1, 1.5, -1.5], shape) * 2.0 ** rng.choice(exponents, shape))

    for depth in (4, 8, 36):
        a = short((40, depth), scale // 2 - np.array([0, 0, 0, 1, 14, 15, 16, 24]))
        b = short((depth, 40), scale // 2 - np.array([0, 0, 0, 1, 7, 14, 15]))
        assert_same_bits(a, b)


@pytest.mark.usefixtures("either_way")
def test_a_subnormal_operand_places_the_window_by_its_stored_exponent():
    a = np.tile(bfloat16([2.0**-127, 5 * 2.0**-30, 0, 0]), (8, 1))
    b = np.tile(bfloat16([[2.0**100], [13 * 2.0**-27], [0], [0]]), (1, 8))
    assert_same_bits(a, b)
    assert products(a, b)[0, 0] == 2.0**-27, "a bit below the window broke the tie"


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((1, 40), (40, 700)),
        ((700, 12), (12, 1)),
        ((9, 20), (20, 130)),
        ((12, 9, 20), (12, 20, 11)),
        ((2, 3, 25, 20), (2, 1, 20, 31)),
        ((31, 8), (3, 8, 2)),
    ],
)
@pytest.mark.usefixtures("either_way")
def test_shapes_broadcast_at_any_strides(a_shape, b_shape):
    rng = np.random.default_rng(4)
    a = bfloat16(normal(rng, *a_shape) ** 7)
    b = normal(rng, *b_shape)
    assert_same_bits(a, b)
    assert_same_bits(
        np.asfortranarray(a)[..., ::-1, :], b.repeat(2, axis=-1)[..., ::2], normal(rng, b_shape[-1])
    )


def test_an_empty_product_is_its_addend():
    assert products(np.ones((2, 3, 0)), np.ones((0, 5)), 7).tolist() == np.full((2, 3, 5), 7).tolist()
    assert products(np.ones((0, 3, 4)), np.ones((4, 5))).shape == (0, 3, 5)


@pytest.mark.parametrize("activation", ["normal", "ReLU"])
def test_speculation_seldom_needs_correcting_on_ordinary_operands(activation):
    rng = np.random.default_rng(5)
    a = ACTIVATIONS[activation](normal(rng, 64, 272))
    b = normal(rng, 272, 64)
    a[:8] = 0  # Padding.
    unsafe = may_truncate(Factor.of(a[:, 256:]), Factor.of(b[256:]), products(a[:, :256], b[:256]))
    assert unsafe.mean() < 0.05 and not unsafe[:8].any()


def test_a_large_operand_is_not_copied():
    b = np.broadcast_to(np.float32(1), (4096, 2048))
    tracemalloc.start()
    result = products(np.ones((1, 4096), np.float32), b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result == 4096).all() and peak < b.nbytes / 4


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (np.ones((2, 6)), np.ones((6, 2)), "K a multiple of 4"),
        (np.ones((2, 4)), np.ones((8, 2)), r"not of shapes \(2, 4\) and \(8, 2\)"),
        (np.ones(4), np.ones((4, 2)), "a and b must be"),
        (np.ones((2, 1, 4)), np.ones((3, 4, 1)), "cannot be broadcast"),
        (np.full((1, 4), 1 + 2**-30), np.ones((4, 1)), "a must hold BF16 values"),
        (np.ones((9, 4)), np.full((4, 1), 0.1, np.float32), "b must hold BF16 values"),
    ],
)
def test_bad_input_is_refused_by_name(a, b, message):
    with pytest.raises(ValueError, match=message):
        products(a, b)
