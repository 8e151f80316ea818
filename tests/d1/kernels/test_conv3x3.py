"""The convolution: the model's bits, and the bound of docs/reference/kernels.md."""

import numpy as np
import pytest
from scipy.signal import correlate

from dojix.sim import d1
from dojix.sim.golden import formats
from dojix.sim.golden.conv3x3 import conv3x3

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
ONE, MESH = (1, 1), (3, 2)


def operands(shape, filters):
    random = np.random.default_rng(0)
    return random.standard_normal(shape), random.standard_normal((filters, shape[-3], 3, 3))


def exact(x, weights):
    if x.ndim == 4:
        return np.stack([exact(image, weights) for image in x])
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)))
    return np.concatenate([correlate(padded, taps, "valid", "direct") for taps in weights])


def check(device, x, weights, format=("bfloat16", "bfloat16"), bias=(None, None)):
    y, run = device.conv3x3(x, weights, format=format, bias=bias)
    model = conv3x3(x, weights, format=format, bias=bias)
    np.testing.assert_array_equal(y.view(np.uint32), model.view(np.uint32), strict=True)
    x, weights = (
        formats.decode(formats.encode(values, *encoding), *encoding).astype(np.float64)
        for values, *encoding in zip((x, weights), format, bias, strict=True)
    )
    bound = 10 * -(-x.shape[-3] // 4) * 2.0**-24 * exact(np.abs(x), np.abs(weights))
    assert (np.abs(y - exact(x, weights)) <= bound).all()
    return run


@pytest.mark.parametrize(
    ("mesh", "shape", "filters"),
    [
        (ONE, (1, 1, 1), 1),
        (ONE, (4, 2, 16), 16),
        (ONE, (3, 7, 1), 2),
        (ONE, (2, 9, 5, 17), 19),
        (MESH, (1, 1, 1), 1),
        (MESH, (5, 13, 9), 3),
        (MESH, (2, 1, 40), 83),
        (MESH, (5, 1, 3, 8), 17),
        pytest.param(MESH, (37, 129, 53), 5, marks=pytest.mark.soak),
    ],
)
def test_any_shape(device, mesh, shape, filters):
    check(device(mesh), *operands(shape, filters))


@pytest.mark.parametrize(
    ("format", "bias"),
    [(("cfloat8_143", "cfloat8_152"), (9, 20)), (("bfloat16", "cfloat8_143"), (None, 7))],
)
def test_cfloat8(device, format, bias):
    check(device(ONE), *operands((6, 3, 35), 18), format, bias)


def test_the_padding_is_zero_and_not_what_lies_beside_it_in_memory(device):
    x = np.ones((1, 4, 5))
    x[0, 1, -1] = np.nan
    y, _ = device(ONE).conv3x3(x, np.ones((1, 1, 3, 3)))
    assert y[0, :, 0].tolist() == [4, 6, 6, 4] and np.isnan(y).sum() == 6


@pytest.mark.soak
def test_the_mesh_shares_the_work(device):
    x, weights = operands((8, 48, 16), 16)
    assert check(device(MESH), x, weights).cycles < check(device(ONE), x, weights).cycles / 3


@pytest.mark.parametrize(
    ("x", "weights", "options", "message"),
    [
        ((4, 4), (1, 1, 3, 3), {}, r"x must be \(channels, rows, columns\)"),
        ((1, 4, 4), (1, 1, 5, 5), {}, r"weights must be \(filters, channels, 3, 3\)"),
        ((1, 4, 4), (3, 3), {}, r"weights must be \(filters, channels, 3, 3\)"),
        ((2, 4, 4), (1, 3, 3, 3), {}, "x has 2 channels but weights has 3"),
        ((1, 0, 4), (1, 1, 3, 3), {}, "x is empty"),
        ((1, 4, 4), (1, 1, 3, 3), {"format": "float16"}, "float16"),
        ((1, 4, 4), (1, 1, 3, 3), {"format": "cfloat8_143", "bias": 64}, "bias must be 0 to 63"),
    ],
)
def test_a_wrong_call_is_refused(device, x, weights, options, message):
    with pytest.raises(d1.DeviceError, match=message):
        device(ONE).conv3x3(np.ones(x), np.ones(weights), **options)


def test_too_much_data_is_refused(device):
    with pytest.raises(d1.DeviceError, match=r"conv3x3 of shape .* on a 3×2 mesh needs [\d,]+ bytes of SRAM"):
        device(MESH).conv3x3(np.broadcast_to(1.0, (64, 4096, 4096)), np.ones((64, 64, 3, 3)))
