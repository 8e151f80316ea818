"""GEMM on the node's RTL: the golden model's bits, whatever the shape, format, layout and mesh."""

import numpy as np
import pytest

from dojix.sim.d1 import DeviceError
from dojix.sim.d1.kernels.operands import Encoding, tile_a, tile_b
from dojix.sim.golden import formats
from dojix.sim.golden.matmul import matmul

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
BF16, E4, E5 = "bfloat16", "cfloat8_143", "cfloat8_152"
BF16_NAN = 0x7FC0
LAYOUTS = pytest.mark.parametrize("row_major", [False, True], ids=["tiled", "row_major"])


def normal(m, k, n):
    rng = np.random.default_rng([m, k, n])
    return rng.standard_normal((m, k)), rng.standard_normal((k, n))


def rounded(x, format=BF16, bias=None):
    return formats.decode(formats.encode(x, format, bias), format, bias).astype(np.float64)


def assert_same_bits(result, model):
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result.view(np.uint32), model.view(np.uint32))


def check(device, shape, format=(BF16, BF16), bias=(None, None), **options):
    a, b = normal(*shape)
    bias = tuple(Encoding.choose(*each).bias for each in zip((a, b), format, bias, strict=True))
    c, run = device.matmul(a, b, format=format, bias=bias, **options)
    assert_same_bits(c, matmul(a, b, format=format, bias=bias))
    # docs/reference/kernels.md derives this.
    x, y = map(rounded, (a, b), format, bias)
    steps = -(-shape[1] // 4)
    bound = ((1 + 17 / 16 * 2.0**-24) ** steps - 1) * (abs(x) @ abs(y)) + steps * 2.0**-149
    assert (abs(c - x @ y) <= bound).all()
    if format == (BF16, BF16):
        assert (abs(c - a @ b) <= bound + (2.0**-7 + 2.0**-16) * (abs(a) @ abs(b))).all()
    assert run.macs_done == np.prod(shape) and 0 < run.utilisation < 1
    return run


def leave_free(device, count):
    """Returns a buffer that takes all the other bytes."""
    return device.buffer(np.full(device.free_bytes - count, 0xA5, np.uint8))


# Between them, the depths have no turn of the kernel's ring, one and several, and each number of odd steps.
@LAYOUTS
@pytest.mark.parametrize(
    ("shape", "format", "bias"),
    [
        ((1, 1, 1), (BF16, BF16), (None, None)),
        ((37, 129, 53), (BF16, BF16), (None, None)),
        ((17, 16, 33), (E4, E4), (None, 12)),
        ((33, 70, 17), (E5, E4), (20, 3)),
        ((20, 27, 48), (BF16, E5), (None, None)),
        ((48, 11, 20), (E4, BF16), (9, None)),
    ],
)
def test_one_node(device, shape, format, bias, row_major):
    check(device(), shape, format, bias, row_major=row_major)


@LAYOUTS
@pytest.mark.parametrize(
    ("mesh", "shape", "format"),
    [
        ((2, 2), (37, 129, 53), (BF16, BF16)),
        ((3, 2), (70, 21, 50), (E4, E5)),
        ((1, 3), (2, 9, 70), (BF16, E4)),
        ((2, 2), (1, 1, 1), (BF16, BF16)),
    ],
)
def test_a_mesh(device, mesh, shape, format, row_major):
    check(device(mesh), shape, format, row_major=row_major)


def test_each_block_starts_on_one_node_and_is_sent_once(device):
    a, b = normal(64, 32, 64)
    run = check(device((2, 2)), (64, 32, 64))
    assert run.total("dma_sent") * 64 == (a.size + b.size) * 2


def test_the_last_semaphore_counts_all_the_remaining_strips(device):
    check(device((2, 1)), (1600, 5, 2))


@LAYOUTS
def test_special_values_stay_in_their_own_rows_and_columns(device, row_major):
    a, b = normal(18, 6, 19)
    a[17, 5], a[3, 0], b[5, 18], b[0, 16] = np.inf, np.nan, -np.inf, np.inf
    a[5], b[:, 7], a[6], b[:, 8] = 1e-40, -1e-30, 1e30, 1e30
    c, _ = device((2, 1)).matmul(a, b, row_major=row_major)
    assert_same_bits(c, matmul(a, b))
    assert np.isfinite(c[7:17, :16]).all() and np.isinf(c[17, :8]).all() and np.isinf(c[6, 8])


@pytest.mark.parametrize(
    ("mesh", "shape", "free"), [((1, 1), (3, 301, 2), 8192), ((2, 2), (40, 90, 36), 9216)]
)
def test_operands_whose_strips_do_not_fit_go_in_passes(device, mesh, shape, free):
    device = device(mesh)
    ballast = leave_free(device, free)
    check(device, shape)
    assert device.free_bytes == free and (ballast.read_each() == 0xA5).all()


def test_the_error_gives_the_least_memory_that_works(device):
    device = device()
    leave_free(device, 1536)
    check(device, (4, 48, 8))
    device.empty(1, np.uint8)
    with pytest.raises(
        DeviceError, match=r"4×48×8 product on a 1×1 mesh needs 1,536 bytes .* 1,472 are free"
    ):
        device.matmul(*normal(4, 48, 8))


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (np.ones((2, 3)), np.ones((4, 5)), {}, r"3 columns but b has 4 rows: \(2, 3\) by \(4, 5\)"),
        (np.ones(3), np.ones((3, 1)), {}, r"a must be a matrix.*\(3,\)"),
        (np.ones((2, 0)), np.ones((0, 2)), {}, "a is empty"),
        ([[1]], [[1j]], {}, "b must hold real numbers, not complex128"),
        ([[1], [2, 3]], [[1]], {}, "a is not an array"),
        ([[1]], [[1]], {"format": "float16"}, "format must be one of bfloat16, .* not 'float16'"),
        ([[1]], [[1]], {"format": (BF16,) * 3}, "one value or a pair"),
        ([[1]], [[1]], {"format": E4, "bias": 64}, "bias must be 0 to 63"),
        ([[1]], [[1]], {"bias": 7}, "bfloat16 has a fixed bias"),
        (np.ones((1000, 1)), np.ones((1, 1000)), {}, "1000×1×1000 product on a 1×1 mesh needs 4,0"),
    ],
)
def test_bad_operands_are_refused(device, a, b, options, message):
    with pytest.raises(DeviceError, match=message):
        device().matmul(a, b, **options)


def test_any_real_array_will_do(device):
    a = np.arange(12, dtype=np.int8).reshape(3, 4).T[::-1]
    c, _ = device().matmul(a, [[True], [False], [True]])
    assert c.tolist() == [[14], [12], [10], [8]]


def test_cfloat8_follows_the_scale_of_each_operand(device):
    c, _ = device().matmul([[4096, -1024]], [[2.0**-20], [2.0**-21]], format=E4)
    assert c.tolist() == [[2.0**-8 - 2.0**-11]]


@pytest.fixture
def own(root):
    return root / "tests/fixtures/programs/gemm.c"


def surrounded(x, width):
    """`x` in BF16, one row and one column into a matrix of NaNs."""
    codes = np.full((len(x) + 2, width), BF16_NAN, np.uint16)
    codes[1:-1, 1 : 1 + x.shape[1]] = formats.encode(x, BF16)
    return codes


def test_a_kernel_can_add_to_part_of_a_matrix(device, own):
    (m, k, n), width, device = (19, 34, 21), 39, device()
    a, b = normal(m, k, n)
    expected = np.random.default_rng(0).standard_normal((m + 2, width), np.float32)
    buffers = [device.buffer(each) for each in (surrounded(a, width), surrounded(b, width), expected)]
    corners = [buffer.address + (width + 1) * buffer.dtype.itemsize for buffer in buffers]
    work = device.buffer(np.full((32 + 32) * 36, BF16_NAN, np.uint16))
    device.run(own, m, k, n, *corners, width, work, function="add_product", level=0)
    expected[1:-1, 1 : 1 + n] = matmul(a, b, expected[1:-1, 1 : 1 + n])
    assert_same_bits(buffers[2].read(), expected)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_kernel_can_multiply_across_the_mesh_again(device, own, threads):
    (m, k, n), width, depth, device = (6, 15, 5), 17, 12, device((1, 2))
    a, b = normal(m, k, n)
    of_a, of_b = device.empty((5, width), np.uint16), device.empty((10, width), np.uint16)
    of_a.write_each([surrounded(block, width) for block in (a[:3], a[3:])])
    of_b.write_each([surrounded(np.vstack([block, [np.nan] * n])[:8], width) for block in (b[:8], b[8:])])
    c, work = device.empty((3, width)), device.buffer(np.full(32 * depth, BF16_NAN, np.uint16))
    corners = [buffer.address + 2 * (width + 1) for buffer in (of_a, of_b)]
    device.run(own, m, k, n, *corners, c, width, work, depth, function="add_product_twice", threads=threads)
    assert_same_bits(np.vstack(c.read_each())[:, :n], matmul(a, b, matmul(a, b)))


@pytest.mark.parametrize("format", [BF16, E4])
def test_the_node_tiles_as_the_host_does(device, own, format):
    (m, k, n), encoding = (35, 70, 19), Encoding.choose([], format, None)
    codes = np.random.default_rng(0).integers(1, 256, (77, 77)).astype(encoding.dtype)
    expected = tile_a(codes[:m, :k]), tile_b(codes[:k, :n])
    strips = [np.ones_like(each) for each in expected]
    device().run(own, codes, codes, codes.strides[0], m, k, n, encoding.entry, *strips, function="tile")
    np.testing.assert_equal(strips, expected)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(60))
def test_random_products(device, seed):
    rng = np.random.default_rng(seed)
    device = device(tuple(rng.integers(1, 4, 2).tolist()))
    m, k, n = shape = np.ceil(200 * rng.random(3) ** 2).astype(int).tolist()
    if rng.random() < 0.3:
        rows, columns = -(-m // device.mesh[1]), -(-n // device.mesh[0])
        leave_free(device, (4 * rows * columns + 2 * (k + 24) * (rows + columns) + 2048) // 64 * 64)
    check(device, shape, tuple(rng.choice([BF16, E4, E5], 2).tolist()), row_major=rng.random() < 0.5)
