"""ttnn's broadcasting binary operator, binary_ng. Its kernels take their arguments by position."""

import numpy as np
import pytest
from ttnn_programs import BF16, BFP8, FP32, Operator, tiles

from dojix.sim.golden import metal as model

pytestmark = pytest.mark.soak
KERNELS = "operations/eltwise/binary_ng/device"
# For each kind of broadcast: the reader's macro that spreads a tile, and the compute kernel that follows.
BY_READER = {
    "row": ("FILL_TILE_WITH_FIRST_ROW", "eltwise_binary_no_bcast"),
    "col": ("FILL_TILE_WITH_FIRST_COLUMN", "eltwise_binary"),
    "scalar": ("FILL_TILE_WITH_FIRST_ELEMENT", "eltwise_binary"),
}
SUFFIXES = {BF16: "_bfloat16", BFP8: "_bfp8"}


def strides(tensor):
    """In tiles, for the four batch axes that the reader walks. An axis that is broadcast has 0."""
    batch, height, width = tiles(tensor)
    return [0, 0, 0, height * width if batch > 1 else 0]


def binary(device, name, a, b, out, *, in_engine):
    """The tile engine spreads the smaller operand's tiles, or else the reader does, with stores."""
    batch, height, width = tiles(out)
    second = a.shape[1:] == out.shape[1:]
    small = b if second else a
    kind = {(True, False): "row", (False, True): "col", (True, True): "scalar"}[
        small.shape[1] == 1, small.shape[2] == 1
    ]
    op = Operator(device, out.pages)
    for index, tensor in ((0, a), (1, b), (2, out), (6 if second else 5, small)):
        op.program.circular_buffer(op.cores, index, 2, tensor.format)
    sides = {"SRC_BCAST": int(not second), "SRC_BCAST_B": int(second), "BCAST_LLK": int(in_engine)}
    fill, compute = BY_READER[kind]
    shape = [1, 1, batch, height, width, 1]
    op.reader(
        f"{KERNELS}/kernels_ng/dataflow/reader_interleaved_{kind}_bcast.cpp",
        [*a.accessor_args, *b.accessor_args, 0],
        lambda pages: [a, pages.start, 0, len(pages), 0, *strides(a), *shape, b, *strides(b), 0],
        defines=sides | {fill + "_B" * second: fill.lower() + SUFFIXES[small.format]},
    )
    period = {"row": 1, "col": width, "scalar": height * width}[kind]
    op.compute(
        f"{KERNELS}/kernels_ng/compute/eltwise_binary_{kind}_bcast.cpp"
        if in_engine
        else f"{KERNELS}/kernels/compute/{compute}.cpp",
        [1],
        lambda pages: [len(pages), period, pages.start % period],
        defines=sides
        | {f"PROCESS_{stage}_ACTIVATIONS(i)": "" for stage in ("LHS", "RHS", "POST")}
        | {
            "BCAST_INPUT": int(second),
            "BINARY_OP": f"{name}_tiles",
            "BINARY_OP_TYPE": f"EltwiseBinaryType::ELW{name.upper()}",
        },
        fp32_dest_acc_en=out.format == FP32,
    )
    op.writer(
        f"{KERNELS}/kernels_ng/dataflow/writer_interleaved_no_bcast.cpp",
        [*out.accessor_args, 0],
        lambda pages: [out, pages.start, len(pages), 0, *shape],
    )
    op.run()


@pytest.mark.parametrize(
    ("name", "a_shape", "b_shape", "formats", "in_engine"),
    [
        ("add", (2, 64, 96), (1, 1, 96), ("bfloat16", "bfloat16", "bfloat16"), True),
        ("sub", (2, 70, 1), (2, 70, 90), ("bfloat16", "bfloat16", "bfloat16"), True),
        ("mul", (3, 64, 96), (3, 1, 1), ("bfloat16", "bfloat16", "bfloat16"), True),
        ("mul", (1, 1, 96), (2, 64, 96), ("bfloat16", "bfp8", "float32"), False),
        ("sub", (2, 64, 96), (1, 64, 1), ("bfloat16", "bfp8", "bfloat16"), False),
    ],
)
def test_broadcast(metal_device, name, a_shape, b_shape, formats, in_engine):
    device, rng = metal_device((2, 2)), np.random.default_rng(0)
    a = device.tensor(rng.normal(size=a_shape), formats[0])
    b = device.tensor(rng.normal(size=b_shape), formats[1])
    expected = getattr(model, name)(*np.broadcast_arrays(a.numpy(), b.numpy()), wide=formats[2] == "float32")
    out = device.empty(expected.shape, formats[2])
    binary(device, name, a, b, out, in_engine=in_engine)
    np.testing.assert_array_equal(out.numpy(), expected)
