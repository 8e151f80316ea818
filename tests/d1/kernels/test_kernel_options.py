"""What all the ready-made kernels refuse alike."""

import numpy as np
import pytest

from dojix.sim import d1

MATRIX, IMAGE, WEIGHTS = np.ones((1, 1)), np.ones((1, 3, 3)), np.ones((2, 1, 3, 3))
OPERANDS = {
    "matmul": (MATRIX, MATRIX),
    "conv3x3": (IMAGE, WEIGHTS),
    **dict.fromkeys(("softmax", "layer_norm", "gelu", "all_reduce"), (MATRIX,)),
}


def test_every_ready_made_kernel_is_listed_here():
    assert {name for name in vars(d1.Device) if not name.startswith("_")} == OPERANDS.keys()


@pytest.mark.parametrize("kernel", OPERANDS)
@pytest.mark.parametrize("option", ["threads", "axis"])
def test_an_option_that_it_lacks_is_refused(device, kernel, option):
    with pytest.raises(d1.DeviceError, match=f"no option `{option}`"):
        getattr(device(), kernel)(*OPERANDS[kernel], **{option: 2})


def test_a_bias_to_add_and_a_buffer_are_explained(device):
    node = device()
    with pytest.raises(d1.DeviceError, match="exponent bias"):
        node.conv3x3(IMAGE, WEIGHTS, bias=np.ones(2))
    with pytest.raises(d1.DeviceError, match="not a buffer"):
        node.softmax(node.empty(3))
