"""ttnn's attention softmax, with its scale, its masks and its padding."""

import numpy as np
import pytest
from ttnn_programs import BF16_ERROR, MATRIX_ERROR, Operator, assert_within, dst_format, round_up, tiles

pytestmark = pytest.mark.soak
KERNELS = "operations/normalization/softmax/device/kernels/attention"
SCALE = 0.5


def softmax(device, x, *, mask=None, stable=True, fp32=False):
    """A mask with one row serves every row of its matrix. Any other is square, and is taken as causal."""
    out = device.empty(x.shape, x.format)
    batch, height, width = tiles(x)
    block, inner = (4 if fp32 else 8), dst_format(fp32)
    row, padding = round_up(width, block), -x.shape[-1] % 32
    in_pages = row if stable else 2 * block
    op = Operator(device, batch * height)
    op.buffers(x.format, in0=in_pages, out0=2 * block)
    op.buffers("bfloat16", max_scaler=1, sum_scaler=1, mask_padded=1)
    op.buffers(inner, exps=row, recip_sum_exps=1, max=1, x=row)
    if mask is not None:
        op.buffers("bfloat16", fused_scale=1)
        op.buffers(mask.format, fused_attn=row)
        op.buffers(inner, scale_mask=row + block)
    causal = mask is not None and mask.shape[-2] > 1
    flags = {"FUSED_SCALE_MASK": mask is not None, "CAUSAL_MASK": causal, "NUMERIC_STABLE": stable}
    defines = {name: 1 for name, on in (flags | {"MASK_PADDED_DATA": padding}).items() if on}

    def share(rows):
        matrix, first = divmod(rows.start, height)
        mask_base = matrix * width * (height if causal else 1)
        return {
            "num_rows": len(rows),
            "num_tiles": len(rows) * width,
            "tile_offset": rows.start * width,
            "blk": block,
            "Ht": height,
            "Wt": width,
            "start_ht": first,
            "pre_scale": SCALE,
            "start_mask_id": mask_base + causal * first * width,
            "mask_start_ht": first,
            "mask_offset": mask_base,
            "mask_padded_data": int(padding > 0),
        }

    op.reader(
        f"{KERNELS}/dataflow/reader_unary_interleaved_sm.cpp",
        {"in0_t": in_pages, "num_tiles_causal_mask": height * width},
        share,
        tensors={"src": x, "mask": mask},
        defines=defines,
    )
    op.compute(
        f"{KERNELS}/compute/softmax.cpp",
        {"in0_t": in_pages},
        share,
        defines=defines | {"EXP_APPROX": 0},
        fp32_dest_acc_en=fp32,
    )
    op.writer(
        f"{KERNELS}/dataflow/writer_unary_interleaved_start_id_blocked_sm.cpp",
        {"num_datum_padded": padding, "tile_hw": 1024},
        share,
        tensors={"dst": out},
    )
    op.run()
    return out.numpy()


def make_mask(kind, shape, rng):
    batch, height, width = shape
    if kind == "causal":  # Each matrix has its own bias, so that reading another's mask shows.
        return np.where(np.tri(height, width), rng.integers(-2, 1, shape), -np.inf)
    return rng.choice([0, 0, -1, -np.inf], (batch, 1, width))


@pytest.mark.parametrize(
    ("shape", "format", "mask", "stable", "fp32"),
    [
        ((1, 160, 64), "bfloat16", None, True, False),
        ((1, 160, 256), "bfloat16", None, False, True),
        ((2, 70, 150), "bfloat16", None, True, True),
        ((2, 96, 160), "bfloat16", "row", True, True),
        ((2, 96, 75), "bfloat16", "row", False, False),
        ((2, 96, 96), "bfloat16", "causal", True, False),
        ((1, 160, 128), "float32", None, True, True),
    ],
)
def test_softmax(metal_device, shape, format, mask, stable, fp32):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    # On this grid, scaling, masking and subtracting the maximum are exact even in BF16.
    values = rng.integers(-32, 33, shape) / 8
    if stable and not mask:  # Unless the maximum is subtracted, these overflow or vanish.
        values[:, 0], values[:, 1] = np.round(values[:, 0]) + 120, np.round(values[:, 1]) - 120
    x = device.tensor(values, format, pad=3)
    masks = device.tensor(make_mask(mask, shape, rng), "bfloat16") if mask else None
    actual = softmax(device, x, mask=masks, stable=stable, fp32=fp32)

    logits = values * SCALE + masks.numpy() if masks else values
    exps = np.exp(logits - logits.max(-1, keepdims=True))
    exact = exps / exps.sum(-1, keepdims=True)
    # A 16-bit Dst rounds the exponential, which is also in the sum; the sum at each tile; and the reciprocal.
    # A 32-bit Dst loses bits only in the matrix unit's two steps, which are the sum and the product.
    error = 2 * MATRIX_ERROR if fp32 else (3 + tiles(x).width) * BF16_ERROR
    assert_within(actual, exact, exact * (error + BF16_ERROR * (format == "bfloat16")))
