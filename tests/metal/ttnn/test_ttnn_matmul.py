"""ttnn's multicast matmul. The operands are integers whose sums Dst holds, so every result is exact."""

import numpy as np
import pytest
from ttnn_matmul import Blocking, Matmul

pytestmark = pytest.mark.soak


def integers(device, seed, shape, top=1, format="bfloat16", **options):
    values = np.random.default_rng(seed).integers(-top, top + 1, shape)
    return device.tensor(values.astype(np.float32), format, **options)


def test_partial_sums_share_the_memory_of_the_result(metal_device):
    device = metal_device((3, 3))
    a, b, out = integers(device, 0, (192, 256)), integers(device, 1, (256, 384)), device.empty((192, 384))
    Matmul(device, a, b, out, Blocking((2, 4), (2, 4), (2, 2), depth=2)).run()
    np.testing.assert_array_equal(out.numpy(), a.numpy() @ b.numpy())


def test_a_batch_with_bias_and_relu_in_several_blocks(metal_device):
    device = metal_device((2, 2))
    a, b = integers(device, 0, (2, 128, 96)), integers(device, 1, (96, 256))
    bias, out = integers(device, 2, (1, 256), 9), device.empty((2, 128, 256))
    Matmul(
        device, a, b, out, Blocking((2, 4), (2, 2), (1, 2), depth=1), bias=bias, defines=["PACK_RELU"]
    ).run()
    np.testing.assert_array_equal(out.numpy(), np.maximum(a.numpy() @ b.numpy() + bias.numpy(), 0))


def test_block_float_weights_into_a_32_bit_dst(metal_device):
    """The sums need more bits than BF16 has, but fit the 11 with which they come back through Src."""
    device = metal_device((2, 3))
    a, b = integers(device, 0, (192, 192), 7), integers(device, 1, (192, 128), 7, "bfp8")
    bias, out = integers(device, 2, (1, 128), 100), device.empty((192, 128), "float32")
    Matmul(device, a, b, out, Blocking((2, 2), (2, 2), (2, 2), depth=2), bias=bias, fp32=True).run()
    np.testing.assert_array_equal(out.numpy(), a.numpy() @ b.numpy() + bias.numpy())


def test_sizes_that_fill_neither_the_tiles_nor_the_cores(metal_device):
    """The padding of K is not zero, so the sender has to clear it."""
    device = metal_device((2, 2))
    a, b = integers(device, 0, (90, 110), pad=1), integers(device, 1, (110, 150), pad=1)
    bias, out = integers(device, 2, (1, 150), 9), device.empty((90, 150))
    Matmul(device, a, b, out, Blocking((2, 4), (2, 4), (1, 2), depth=2), bias=bias).run()
    np.testing.assert_array_equal(out.numpy(), a.numpy() @ b.numpy() + bias.numpy())


def test_one_row_of_cores_that_each_read_their_own_weights(metal_device):
    device = metal_device((4, 1))
    a, b, out = integers(device, 0, (32, 192)), integers(device, 1, (192, 256)), device.empty((32, 256))
    Matmul(device, a, b, out, Blocking((1, 2), (1, 2), (1, 2), depth=2)).run()
    np.testing.assert_array_equal(out.numpy(), a.numpy() @ b.numpy())


@pytest.mark.parametrize(
    ("size", "blocking", "options"),
    [
        ((64, 96), Blocking((1, 1), (1, 1), (1, 1), depth=1), {}),
        ((256, 256), Blocking((4, 4), (4, 4), (2, 4), depth=2), {}),
        ((256, 256), Blocking((4, 4), (4, 4), (2, 2), depth=1), {"fp32": True}),
    ],
)
def test_the_packer_accumulates_in_l1_at_little_cost(metal_device, size, blocking, options):
    device = metal_device((2, 2))
    a, b = integers(device, 0, size), integers(device, 1, size[::-1])
    cycles = []
    for defines in ([], ["PACKER_L1_ACC"]):
        out = device.empty((size[0], size[0]))
        cycles.append(Matmul(device, a, b, out, blocking, defines=defines, **options).run().cycles)
        np.testing.assert_array_equal(out.numpy(), a.numpy() @ b.numpy())
    assert cycles[1] <= 1.1 * cycles[0]
