"""ttnn's layer norm and RMS norm, which are one set of kernels."""

import numpy as np
import pytest
from ttnn_programs import BF16_ERROR, MATRIX_ERROR, Operator, assert_within, dst_format, round_up, tiles

pytestmark = pytest.mark.soak
KERNELS = "operations/normalization/layernorm/device/kernels"
EPSILON = 0.125  # Large enough to show in the result, and exact in the BF16 that the reader cuts it to.


def normalise(device, x, *, rms, fp32, residual=None, gamma=None, beta=None):
    out = device.empty(x.shape, x.format)
    batch, height, width = tiles(x)
    block = 4 if fp32 else 8
    row = round_up(width, block)
    op = Operator(device, batch * height)
    op.buffers(x.format, **{"in": 2 * block if residual else row}, out=2 * block)
    op.buffers("bfloat16", scaler=2, eps=2)
    op.buffers(dst_format(fp32), ex=2, ex2=2, ex2pe=8, x=row, xmm=row, xmm2=row, fusion=2 * block)
    defines = {"RMSNORM": 1} if rms else {}
    for tensor, name, pages, flag in (
        (residual, "inb", 2 * block, "FUSE_PRE_ADD"),
        (gamma, "gamma", row, "FUSE_GAMMA"),
        (beta, "beta", row, "FUSE_BETA"),
    ):
        if tensor:
            op.buffers(tensor.format, **{name: pages})
            defines[flag] = 1
    sizes = {"block_size": block, "W": x.shape[-1]}
    op.reader(
        f"{KERNELS}/dataflow/reader_unary_interleaved_ln.cpp",
        sizes,
        lambda rows: {"NCHt": len(rows), "Wt": width, "reader_start": rows.start, "eps": EPSILON},
        tensors={"src": x, "src_b": residual, "gamma": gamma, "beta": beta},
        defines=defines,
    )
    flags = {"do_gamma": bool(gamma), "do_beta": bool(beta), "fp32_dest_acc_en": fp32}
    op.compute(
        f"{KERNELS}/compute/layernorm.cpp",
        sizes | flags | {"Wt": width, "tile_width": 32, "float32_reduction": fp32},
        lambda rows: {"NCHt": len(rows)},
        defines=defines,
        fp32_dest_acc_en=fp32,
    )
    op.write_rows(out, block)
    op.run()
    return out.numpy()


@pytest.mark.parametrize("rms", [False, True], ids=["layer", "rms"])
@pytest.mark.parametrize(
    ("shape", "format", "fp32", "formats"),
    [
        ((160, 64), "bfloat16", False, {}),
        ((160, 256), "bfloat16", False, {"gamma": "bfloat16", "beta": "bfloat16"}),
        ((2, 70, 150), "bfloat16", True, {"gamma": "bfloat16"}),
        ((160, 128), "bfloat16", True, {"residual": "bfp8", "gamma": "float32", "beta": "bfloat16"}),
        ((160, 128), "float32", True, {"beta": "float32"}),
    ],
)
def test_norm(metal_device, rms, shape, format, fp32, formats):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    # Each row has its own mean and spread. On this grid, adding the residual is exact.
    column = (*shape[:-1], 1)
    values = (rng.integers(-16, 17, shape) * rng.integers(1, 4, column) + rng.integers(-16, 17, column)) / 16
    extras = {
        "residual": rng.integers(-16, 17, shape) / 16,
        "gamma": rng.uniform(-2, 2, (1, shape[-1])),
        "beta": rng.uniform(-1, 1, (1, shape[-1])),
    }
    given = {name: device.tensor(extras[name], kind) for name, kind in formats.items()}
    x = device.tensor(values, format, pad=3)
    actual = normalise(device, x, rms=rms, fp32=fp32, **given)

    operands = {"residual": 0, "gamma": 1, "beta": 0} | {name: t.numpy() for name, t in given.items()}
    values = values + operands["residual"]
    mean = 0 if rms else values.mean(-1, keepdims=True)
    gain = operands["gamma"] / np.sqrt(((values - mean) ** 2).mean(-1, keepdims=True) + EPSILON)
    scaled = (values - mean) * gain
    exact = scaled + operands["beta"]

    # A 16-bit Dst rounds a sum at each tile, and a 32-bit one loses bits only as the terms go in. The mean
    # has one more rounding, and the variance has five: two from the difference, and the square, the division
    # and epsilon. The root halves those, and four more follow.
    unit, sums = (MATRIX_ERROR, 1) if fp32 else (BF16_ERROR, tiles(x).width)
    mean_error = 0 if rms else (sums + 1) * np.abs(values).mean(-1, keepdims=True)
    bound = unit * (mean_error * np.abs(gain) + ((sums + 5) / 2 + 4) * np.abs(scaled))
    # Beta is aligned to the greater term, so where the two nearly cancel, the error is large beside the sum.
    bound += MATRIX_ERROR * np.abs(operands["beta"])
    assert_within(actual, exact, bound + np.abs(exact) * BF16_ERROR * (format == "bfloat16"))
