"""ttnn's sum and maximum, over the width, the height or both."""

import numpy as np
import pytest
from ttnn_programs import Operator, tiles

from dojix.sim.golden import metal as model

pytestmark = pytest.mark.soak
KERNELS = "operations/reduction/generic/device/kernels"
AXES = {"ROW": (2,), "COL": (1,), "SCALAR": (1, 2)}


def reduce(device, x, pool, over, *, scaler, fp32):
    out = device.empty([1 if axis in AXES[over] else size for axis, size in enumerate(x.shape)], x.format)
    _, height, width = tiles(x)
    op, chunk = Operator(device, out.pages), 4 if fp32 else 8
    op.buffers(x.format, in0=2 * chunk, out=2)
    op.buffers(x.format, scaler=1)
    defines = {"REDUCE_OP": f"ckernel::PoolType::{pool}", "REDUCE_DIM": f"ckernel::ReduceDim::REDUCE_{over}"}
    constants = {"tiles_per_batch": chunk, "enable_fp32_sfpu": 0}
    if over == "COL":
        constants |= {"Ht": height, "Wt": width, "HtWt": height * width}
        op.reader(
            f"{KERNELS}/dataflow/reader_unary_transpose_wh_universal_input_cols_partitioned.cpp",
            constants | {"use_welford": 0, "num_h_slices": 1, "slice_Ht": height},
            lambda columns: {
                "col_start_tile_id": columns.start // width * height * width + columns.start % width,
                "curr_col_in_batch": columns.start % width,
                "num_cols": len(columns),
                "scaler_bits": scaler,
            },
            tensors={"src": x},
            defines=defines | {"ENABLE_FP32_DEST_ACC": int(fp32), "DST_SYNC_FULL": 0},
        )
    else:
        each = x.pages // out.pages
        op.reader(
            f"{KERNELS}/dataflow/reader_unary_reduce_universal_start_id.cpp",
            constants,
            lambda part: {
                "num_tiles": len(part) * each,
                "start_id": part.start * each,
                "scaler_bits": scaler,
            },
            tensors={"src": x},
            defines=defines,
        )
    own = {"ROW": "Ht", "COL": "Wt", "SCALAR": "NC"}[over]
    op.compute(
        f"{KERNELS}/compute/reduce.cpp",
        {"enable_fp32_sfpu": 0},
        lambda part: {"NC": 1, "Ht": height, "Wt": width} | {own: len(part)},
        defines=defines,
        fp32_dest_acc_en=fp32,
    )
    op.write_pages(out)
    op.run()
    return out.numpy(padded=True)


@pytest.mark.parametrize("pool", ["SUM", "MAX"])
@pytest.mark.parametrize(
    ("over", "shape", "format", "fp32"),
    [
        ("ROW", (2, 96, 96), "bfloat16", False),
        ("ROW", (1, 150, 170), "float32", True),
        ("COL", (2, 64, 608), "bfloat16", False),
        ("COL", (3, 70, 200), "float32", True),
        ("SCALAR", (5, 64, 64), "bfloat16", False),
        ("SCALAR", (5, 50, 70), "float32", True),
    ],
)
def test_reduce(metal_device, pool, over, shape, format, fp32):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    if pool == "SUM":  # The sums stay within 256, up to which BF16 has every integer.
        top = 100 if fp32 else 1
        values, pad, scaler = rng.integers(-top, top + 1, shape), 0, 0.5
    else:  # All are negative, so that a Dst that starts at 0 shows.
        values, pad, scaler = -rng.uniform(1, 1000, shape), -np.inf, 1.0
    x = device.tensor(values.astype(np.float32), format, pad=pad)
    actual = reduce(device, x, pool, over, scaler=scaler, fp32=fp32)

    axes = AXES[over]
    held = x.numpy(padded=True)
    expected = model.reduce(held, pool.lower(), over.lower(), scaler, wide=fp32, format=format)
    if not fp32:  # FP32 is cut to TF32 in the Src registers. These BF16 operands lose nothing.
        exact = getattr(np, pool.lower())(held, axes, keepdims=True) * scaler ** len(axes)
        np.testing.assert_array_equal(expected, exact)
    # The packer clears the rest of each tile.
    padding = [(0, 31 if axis in axes else 0) for axis in range(3)]
    np.testing.assert_array_equal(actual, np.pad(expected, padding))
