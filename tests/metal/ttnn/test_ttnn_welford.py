"""ttnn's layer norm with `use_welford`, whose statistics come from the vector unit."""

import numpy as np
import pytest
from ttnn_programs import BF16_ERROR, FP32, FP32_ERROR, TF32_ERROR, Operator, assert_within, round_up, tiles

pytestmark = pytest.mark.soak
KERNELS = "operations/normalization/layernorm/device/kernels"
EPSILON = 0.125


def normalise(device, x):
    """FP32 is normalised by the vector unit, through second names for its buffers, which unpack all bits."""
    out, whole = device.empty(x.shape, x.format), x.format == FP32
    (_, height, width), block = tiles(x), 4
    row = round_up(width, block)
    op = Operator(device, height)
    op.buffers(x.format, **{"in": row}, out=2 * block)
    op.buffers("bfloat16", eps=2)
    op.buffers(FP32, ex=2, ex2=2, ex2pe=2, xmm=row)
    defines, modes = {"USE_WELFORD": 1}, ["Default"] * len(op.named_buffers)
    if whole:
        defines |= {"WELFORD_FP32_ALIAS": 1, "COMPACT_FP32_FINALIZER": 1}
        for name, first, pages in (
            ("x_welford", "in", row),
            ("ex_welford", "ex", 2),
            ("ex2pe_fp32", "ex2pe", 2),
        ):
            op.buffers(FP32, share=first, **{name: pages})
            modes.append("UnpackToDestFp32")
    sizes = {"block_size": block, "W": x.shape[-1]}
    op.reader(
        f"{KERNELS}/dataflow/reader_unary_interleaved_ln.cpp",
        sizes,
        lambda rows: {"NCHt": len(rows), "Wt": width, "reader_start": rows.start, "eps": EPSILON},
        tensors={"src": x},
        defines=defines,
    )
    flags = {"do_gamma": 0, "do_beta": 0, "fuse_pre_add": 0, "fp32_dest_acc_en": 1}
    op.compute(
        f"{KERNELS}/compute/layernorm_welford.cpp",
        sizes | flags | {"Wt": width, "tile_width": 32, "reciprocal_w": 1 / x.shape[-1]},
        lambda rows: {"NCHt": len(rows)},
        defines=defines,
        fp32_dest_acc_en=True,
        unpack_to_dest_mode=modes,
    )
    op.write_rows(out, block)
    op.run()
    return out.numpy()


@pytest.mark.parametrize(
    ("shape", "format", "offset"), [((288, 150), "bfloat16", 40), ((160, 150), "float32", 1000)]
)
def test_a_mean_far_from_zero_loses_nothing(metal_device, shape, format, offset):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    x = device.tensor(rng.normal(size=shape) * rng.uniform(1, 3, (shape[0], 1)) + offset, format, pad=3)
    values = np.float64(x.numpy())
    mean, gain = values.mean(1, keepdims=True), 1 / np.sqrt(values.var(1, keepdims=True) + EPSILON)
    exact = (values - mean) * gain

    # The variance and the gain are cut to TF32. With BF16, so are the correction and the difference.
    if format == "float32":
        bound = FP32_ERROR * offset * gain + 2 * TF32_ERROR * abs(exact)
    else:
        bound = 2 * TF32_ERROR * abs(values[:, :1] - mean) * gain + (5 * TF32_ERROR + BF16_ERROR) * abs(exact)
    assert_within(normalise(device, x), exact, bound + FP32_ERROR * offset)
