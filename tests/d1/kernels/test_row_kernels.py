"""Softmax, layer norm and the elementwise kernels: the model's bits, and the documented bounds."""

import numpy as np
import pytest
import scipy.special

from dojix.sim import d1
from dojix.sim.d1.kernels.elementwise import polynomial
from dojix.sim.golden import rows, vector_math

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
U = 2.0**-24
ONE, MESH = (1, 1), (3, 2)
SHAPES = [
    *((ONE, shape) for shape in [(1,), (9, 16), (5, 53), (2, 192), (3, 193), (1, 1024)]),
    *((MESH, shape) for shape in [(1, 1), (2, 7, 10), (4, 257)]),
    *(
        pytest.param(mesh, shape, marks=pytest.mark.soak)
        for mesh, shape in [(ONE, (50_257,)), (MESH, (37, 129, 53))]
    ),
]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_same_bits(y, model):
    np.testing.assert_array_equal(y.view(np.uint32), model.view(np.uint32), strict=True)


def checked_softmax(device, x):
    y, _ = device.softmax(x)
    assert_same_bits(y, rows.softmax(x))
    x = x.astype(np.float64)
    exact, gap = scipy.special.softmax(x, axis=-1), np.minimum(x.max(axis=-1, keepdims=True) - x, 104)
    assert (np.abs(y - exact) <= (gap + x.shape[-1] / 64 + 32) * U * exact + 2.0**-148).all()
    return y


def checked_layer_norm(device, x, gain, bias, epsilon=1e-5):
    y, _ = device.layer_norm(x, gain, bias, epsilon=epsilon)
    assert_same_bits(y, rows.layer_norm(x, gain, bias, epsilon=epsilon))
    x = x.astype(np.float64)
    z = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + epsilon)
    bound = (x.shape[-1] / 64 + 32) * U * ((1 + np.abs(z)) * np.abs(gain) + np.abs(bias))
    assert (np.abs(y - (z * gain + bias)) <= bound).all()
    return y


@pytest.mark.parametrize(("mesh", "shape"), SHAPES)
def test_softmax(device, mesh, shape):
    checked_softmax(device(mesh), 5 * normal(*shape) - 30)


@pytest.mark.parametrize("columns", [21, 203])
def test_softmax_of_large_and_masked_logits(device, columns):
    x = normal(6, columns) * np.float32([[1], [1], [40], [1e4], [8e37], [1]])
    x[:2] += np.float32([[1e4], [-1e6]])
    masked = normal(6, columns, seed=1) > 0
    masked[-1] = np.arange(columns) < columns - 1
    y = checked_softmax(device(ONE), np.where(masked, -np.inf, x))
    assert not y[masked].any() and y[-1, -1] == 1


def test_a_row_with_no_softmax_is_nan_and_spoils_no_other(device):
    x = np.float32([[1, np.nan], [1, np.inf], [3, 3], [-np.inf, -np.inf]])
    y, _ = device(ONE).softmax(x)
    assert_same_bits(y, rows.softmax(x))
    np.testing.assert_array_equal(y[:, 0], [np.nan, np.nan, 0.5, np.nan])


@pytest.mark.parametrize(("mesh", "shape"), SHAPES)
def test_layer_norm(device, mesh, shape):
    checked_layer_norm(device(mesh), 3 * normal(*shape) + 1, *normal(2, shape[-1], seed=1))


@pytest.mark.parametrize(("columns", "epsilon"), [(21, 1e-5), (333, 1e-30)])
def test_layer_norm_of_a_large_mean_with_a_small_variance(device, columns, epsilon):
    x = normal(7, columns) * np.float32([[0.01], [0.1], [1e16], [1e-12], [1], [0], [0]])
    x += np.float32([[1e4], [-1e6], [1e21], [1e-8], [0], [12345.678], [3e38]])
    x[4, 0], x[5, -1] = 1e7, np.nextafter(x[5, 0], 0)
    gain, bias = normal(2, columns, seed=1)
    y = checked_layer_norm(device(ONE), x, gain, bias, epsilon)
    assert_same_bits(y[-1], bias)


def test_a_row_with_no_layer_norm_is_nan_and_spoils_no_other(device):
    x = [[1, np.nan], [1, np.inf], [3, 7], [-1e30, 1e30], [2, 2]]
    y, _ = device(ONE).layer_norm(x, epsilon=0)
    assert_same_bits(y, rows.layer_norm(x, epsilon=0))
    np.testing.assert_array_equal(y[:, 1], [np.nan, np.nan, 1, np.nan, np.nan])


@pytest.mark.parametrize(("mesh", "shape"), [(ONE, ()), (ONE, (192,)), (MESH, (2,)), (MESH, (17, 43))])
def test_gelu(device, mesh, shape):
    x = 4 * normal(*shape)
    assert_same_bits(device(mesh).gelu(x)[0], vector_math.gelu(x))


@pytest.mark.parametrize("terms", [1, 2, 5, 6])
def test_polynomial(device, terms):
    x, coefficients = normal(301), normal(terms, seed=1)
    y, _ = polynomial(device(ONE), x, coefficients)
    assert_same_bits(y, vector_math.polynomial(x, coefficients))
    x = x.astype(np.float64)
    assert (
        np.abs(y - np.polyval(coefficients, x)) <= terms * U * np.polyval(abs(coefficients), abs(x))
    ).all()


def test_any_real_array_is_taken_and_left_alone(device):
    node, x = device(ONE), np.arange(12).reshape(3, 4).T
    free = node.free_bytes
    assert_same_bits(node.softmax(x)[0], rows.softmax(x))
    assert x[3, 2] == 11 and node.free_bytes == free


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda node: node.softmax(1.0), "at least one axis"),
        (lambda node: node.softmax(np.ones((3, 0))), r"x is empty: its shape is \(3, 0\)"),
        (lambda node: node.softmax([[1, 2], [3]]), "x is not an array"),
        (lambda node: node.gelu([1j]), "x must hold real numbers, not complex128"),
        (lambda node: node.gelu("text"), "x must hold real numbers"),
        (lambda node: node.layer_norm([[1, 2]], gain=[1, 2, 3]), r"gain must be of shape \(2,\)"),
        (lambda node: node.layer_norm([[1, 2]], bias=[[1, 2]]), r"bias must be of shape \(2,\)"),
        (lambda node: node.layer_norm([1, 2], epsilon=-1), "epsilon must be"),
        (lambda node: node.layer_norm([1, 2], epsilon=np.nan), "epsilon must be"),
        (lambda node: node.layer_norm([1, 2], epsilon="1"), "epsilon must be"),
        (lambda node: polynomial(node, [1], [[1]]), "coefficients must have one axis"),
    ],
)
def test_a_wrong_call_is_refused(device, call, message):
    with pytest.raises(d1.DeviceError, match=message):
        call(device(ONE))


@pytest.mark.parametrize(
    ("kernel", "shape"), [("softmax", (1, 400_000)), ("layer_norm", (10**6, 10**4)), ("gelu", (2 * 10**6,))]
)
def test_too_much_data_is_refused(device, kernel, shape):
    with pytest.raises(
        d1.DeviceError, match=rf"{kernel} of shape .* on a 3×2 mesh needs [\d,]+ bytes of SRAM"
    ):
        getattr(device(MESH), kernel)(np.broadcast_to(1.0, shape))
