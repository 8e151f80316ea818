"""ttnn's transpose, tilize and untilize. They only move values, so every result is exact."""

import numpy as np
import pytest
from ttnn_programs import FP32, Operator, tiles

pytestmark = pytest.mark.soak
TRANSPOSE, TILIZE, UNTILIZE = (
    f"operations/data_movement/{name}/device/kernels" for name in ("transpose", "tilize", "untilize")
)
ELEMENT_BYTES = {"bfloat16": 2, "float32": 4, "int32": 4}


def random_tensor(device, shape, format, **options):
    rng = np.random.default_rng(0)
    values = rng.integers(-(2**31) + 1, 2**31, shape) if format == "int32" else rng.normal(size=shape)
    return device.tensor(values, format, **options)


def is_wide(format):
    return ELEMENT_BYTES.get(format) == 4


def whole_words(op, name):
    """What ttnn's host asks for, so that FP32 is not cut to TF32 on its way into Dst."""
    buffer = op.named_buffers[name]
    return {buffer.index: "UnpackToDestFp32"} if buffer.format == FP32 else {}


@pytest.mark.parametrize(
    ("shape", "format"), [((2, 96, 160), "bfloat16"), ((3, 50, 70), "float32"), ((1, 64, 96), "int32")]
)
def test_transpose(metal_device, shape, format):
    device = metal_device((2, 2))
    x, out = random_tensor(device, shape, format), device.empty((shape[0], shape[2], shape[1]), format)
    _, height, width = tiles(x)
    op = Operator(device, x.pages)
    op.buffers(format, in0=2, out=2)

    def share(pages):
        matrix, within = divmod(pages.start, height * width)
        column, row = divmod(within, height)
        first = {"start_id": (matrix * height + row) * width + column, "start_ht": row, "start_wt": column}
        return first | {"num_tiles": len(pages), "Ht": height, "Wt": width, "HtWt": height * width}

    reader = f"{TRANSPOSE}/dataflow/reader_unary_transpose_wh_interleaved_start_id.cpp"
    op.reader(reader, {}, share, tensors={"src": x})
    op.compute(
        f"{TRANSPOSE}/compute/transpose_wh_metal2.cpp",
        {},
        lambda pages: {"NHtWt": len(pages)},
        aliases={"cb_in": "in0", "cb_out": "out"},
        fp32_dest_acc_en=is_wide(format),
        unpack_to_dest_mode=whole_words(op, "in0"),
    )
    op.write_pages(out)
    op.run()
    np.testing.assert_array_equal(out.numpy(), x.numpy().swapaxes(1, 2))


def tilize(device, x, format):
    out = device.empty(x.shape, format)
    _, height, width = tiles(out)
    op, row_bytes = Operator(device, height), x.page_size
    op.buffers(x.format, **{"in": width})
    op.buffers(format, out=width)
    op.reader(
        f"{TILIZE}/dataflow/reader_unary_stick_layout_split_rows_multicore.cpp",
        {"tile_height": 32, "num_pages_in_row": 1, "size_of_valid_data_in_last_page_in_row": row_bytes},
        lambda bands: {
            "num_rows": 32 * len(bands),
            "start_page_id": 32 * bands.start,
            "num_tiles_per_block": width,
            "block_width_size": row_bytes,
            "num_full_blocks_in_row": 1,
        },
        tensors={"src": x},
    )
    for count in {len(bands) for bands in op.work.values()}:  # The kernel takes its count at compile time.
        op.compute(
            "kernel/compute/tilize_metal2.cpp",
            {"per_core_block_cnt": count, "per_core_block_tile_cnt": width},
            cores=[core for core, bands in op.work.items() if len(bands) == count],
            fp32_dest_acc_en=x.format == FP32 or format == "bfp8",
            unpack_to_dest_mode=whole_words(op, "in"),
        )
    op.write_pages(out, width)
    op.run()
    return out.numpy()


@pytest.mark.parametrize(
    ("shape", "format"), [((192, 32), "bfloat16"), ((256, 352), "bfloat16"), ((256, 160), "float32")]
)
def test_tilize(metal_device, shape, format):
    device = metal_device((2, 2))
    x = random_tensor(device, shape, format, layout="row_major")
    np.testing.assert_array_equal(tilize(device, x, format), x.numpy())


def test_tilize_to_a_block_float(metal_device):
    device = metal_device((2, 2))
    values = np.random.default_rng(0).integers(-127, 128, (128, 96)) / 4  # BFP8 has all of these.
    x = device.tensor(values, "bfloat16", layout="row_major")
    np.testing.assert_array_equal(tilize(device, x, "bfp8"), values)


# The library has three routes: the fast one, the packer's for a whole row, and the packer's in parts.
@pytest.mark.parametrize(
    ("shape", "format", "out_format"),
    [
        ((192, 352), "bfloat16", "bfloat16"),
        ((160, 96), "bfp8", "bfloat16"),
        ((160, 32), "bfloat16", "bfloat16"),
        ((160, 192), "float32", "float32"),
        ((128, 64), "int32", "int32"),
    ],
)
def test_untilize(metal_device, shape, format, out_format):
    device = metal_device((2, 2))
    x, out = random_tensor(device, shape, format), device.empty(shape, out_format, layout="row_major")
    _, height, width = tiles(x)
    op = Operator(device, height)
    op.buffers(format, src=2 * width)
    op.buffers(out_format, out=2 * width)
    op.reader(
        f"{UNTILIZE}/dataflow/reader_unary_start_id_metal2.cpp",
        {},
        lambda bands: {"num_tiles": len(bands) * width, "start_id": bands.start * width},
        tensors={"src": x},
        aliases={"in": "src"},
    )
    op.compute(
        f"{UNTILIZE}/compute/untilize_variable_num_blocks_metal2.cpp",
        {"per_core_block_tile_cnt": width},
        lambda bands: {"per_core_block_cnt": len(bands)},
        fp32_dest_acc_en=is_wide(format),
        unpack_to_dest_mode=whole_words(op, "src"),
    )
    op.writer(
        f"{UNTILIZE}/dataflow/writer_unary_stick_layout_split_rows_multi_core.cpp",
        {
            "tile_height": 32,
            "num_tiles_per_input_block": width,
            "num_output_blocks_across_width": 1,
            "output_element_size": ELEMENT_BYTES[out_format],
            "num_cols_per_input_block": shape[1],
            "num_cols_per_output_block": shape[1],
        },
        lambda bands: {
            "num_input_blocks_to_process": len(bands),
            "height_wise_input_block_start_index": bands.start,
            "num_unpadded_cols_per_input_block": shape[1],
            "width_wise_output_block_start_index": 0,
            "num_cols_already_processed_in_first_output_block": 0,
        },
        tensors={"dst": out},
    )
    op.run()
    np.testing.assert_array_equal(out.numpy(), x.numpy())
