"""ttnn's top-k, on one core for each row of tiles or on several, and its sort."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from ttnn_programs import FP32, Operator, tiles

pytestmark = pytest.mark.soak
TOPK = "operations/reduction/topk/device/kernels"
SORT = "operations/data_movement/sort/device/kernels"


def whole_words(op):
    """A compute kernel's `unpack_to_dest_mode`, which keeps all the bits of every FP32 buffer."""
    buffers = sorted(op.named_buffers.values(), key=lambda buffer: buffer.index)
    return ["UnpackToDestFp32" if buffer.format == FP32 else "Default" for buffer in buffers]


def top_by_insertion(device, x, k, *, largest, stable, stamped):
    """Each core keeps its rows' best k so far, and sorts each further tile into them."""
    wide = stamped or x.format == FP32
    index, key = "uint32" if wide else "uint16", FP32 if wide else x.format
    values, indices = (device.empty((x.shape[0], k), format) for format in (x.format, index))
    (_, height, width), kept = tiles(x), k // 32
    op = Operator(device, height)
    op.buffers(x.format, input=2, output_val=kept)
    op.buffers(key, transposed_val=4, result_prep_val=2 * kept)
    op.buffers(index, index=2, transposed_ind=4, result_prep_ind=2 * kept, output_ind=kept)
    sizes = {"Ht": height, "Wt": width, "total_number_of_cores": len(op.cores)}
    order = {rows: number for number, rows in enumerate(op.work.values())}

    def share(rows):
        return {"id": order[rows], "work_per_core": len(rows)}

    op.reader(
        f"{TOPK}/dataflow/reader_create_index_tensor.cpp",
        sizes | {"uint16_output": not wide},
        share,
        tensors={"input": x},
        defines={"GENERATE_INDICES": 1},
    )
    op.compute(
        f"{TOPK}/compute/topk.cpp",
        sizes | {"output_tiles": kept, "largest": largest, "stable_sort": stable, "rank_stamped": stamped},
        share,
        fp32_dest_acc_en=wide,
        unpack_to_dest_mode=whole_words(op),
    )
    op.writer(
        f"{TOPK}/dataflow/writer_binary_interleaved.cpp",
        sizes | {"Kt": kept},
        share,
        tensors={"values": values, "indices": indices},
        aliases={"values": "output_val", "indices": "output_ind"},
    )
    op.run()
    return values.numpy(), indices.numpy()


def top_by_merging(device, x, k, *, largest, stable, fused):
    """The first two cores each take half of every row, and send their best k to a third."""
    values, indices = (device.empty((x.shape[0], k), format) for format in (x.format, "uint16"))
    (_, height, width), kept = tiles(x), k // 32
    op = Operator(device, 3)
    (*workers, last), part, gathered = op.cores, width // 2, 2 * kept
    op.buffers(x.format, input=4, output=2)
    op.buffers(FP32 if fused else x.format, transposed=part, best=2, gathered=gathered, merged=gathered)
    op.buffers("uint16", index=4, transposed_index=part, best_index=2, merged_index=gathered)
    # With fused keys there are no indices to gather, and the last core stages its values there.
    op.buffers(x.format if fused else "uint16", gathered_index=gathered)
    op.semaphores("ready", "sent")
    semaphores, defines = list(op.named_semaphores.values()), {"TOPK_FUSED_STABLE_KEYS": 1} if fused else {}

    def numbers(names):
        return [op.named_buffers[name].index for name in names.split()]

    def compute(file, buffers, width, share, cores):
        sizes = [height, width, k, kept, k.bit_length() - 1, width.bit_length() - 1]
        op.compute(
            f"{TOPK}/compute/{file}",
            [*numbers(buffers), *sizes, largest, 1, stable, fused],
            share,
            cores=cores,
            fp32_dest_acc_en=fused,
            unpack_to_dest_mode=whole_words(op),
        )

    op.reader(
        f"{TOPK}/dataflow/reader_create_index_local_topk.cpp",
        [*numbers("input index"), height, part, width, *x.accessor_args],
        lambda own: [x.address, 0, own.start * part, 0],
        cores=workers,
        defines={"GENERATE_INDICES": 1},
    )
    local = "input index transposed transposed_index best best_index"
    compute("topk_local.cpp", local, part, lambda own: [(own.start + 1 + largest) % 2], workers)
    sent = numbers("best best_index gathered gathered_index")
    op.writer(
        f"{TOPK}/dataflow/writer_local_topk.cpp",
        [*semaphores, *device.noc_coordinates(last), height, k, kept, *sent],
        lambda own: [own.start],
        cores=workers,
        defines=defines,
    )
    corners = [value for core in workers for value in device.noc_coordinates(core)]
    op.reader(
        f"{TOPK}/dataflow/reader_final_topk.cpp",
        [*semaphores, *corners, height, gathered, len(workers), *numbers("gathered gathered_index")],
        cores=[last],
        defines=defines,
    )
    compute(
        "topk_final.cpp",
        "gathered gathered_index merged merged_index output best_index",
        gathered,
        None,
        [last],
    )
    op.writer(
        f"{TOPK}/dataflow/writer_final_topk.cpp",
        [*numbers("output best_index"), height, kept, *values.accessor_args, *indices.accessor_args],
        lambda _: [values.address, indices.address],
        cores=[last],
    )
    # ttnn's writer clears its semaphore after it has signalled, which races with the call for the next row.
    warnings = device.run(op.program).warnings
    assert all("writer_local_topk" in each and "[SEMAPHORE_RACE]" in each for each in map(str, warnings))
    assert bool(warnings) == (height > 1)
    return values.numpy(), indices.numpy()


def sort(device, x, *, descending, stable):
    wide = x.format == FP32
    index = "uint32" if wide else "uint16"
    values, indices = (device.empty(x.shape, format) for format in (x.format, index))
    _, height, width = tiles(x)
    op = Operator(device, height)
    op.buffers(x.format, input_tensor=4, input_tensor_transposed=width, value_tensor=2)
    op.buffers(index, index_tensor=4, index_tensor_transposed=width, index_tensor_output=2, synchronization=1)
    sizes = {"Wt": width, "Ht": height, "total_number_of_cores": len(op.cores), "is_32_bit_data": wide}
    sizes |= {"compute_with_storage_grid_size_x": 2, "compute_with_storage_grid_size_y": 2}
    sizes |= {"W_value_bytes": 0, "W_index_bytes": 0}

    def share(rows):
        return {"core_loop_count": len(rows)}

    tensors = {"input_tensor": x, "index_tensor": indices}
    op.reader(f"{SORT}/dataflow/reader_single_row_single_core.cpp", sizes, share, tensors=tensors)
    op.compute(
        f"{SORT}/compute/sort_single_row_single_core.cpp",
        {"Wt": width, "descending": descending, "stable": stable},
        share,
        fp32_dest_acc_en=wide,
        unpack_to_dest_mode=whole_words(op),
    )
    op.writer(
        f"{SORT}/dataflow/writer_single_row_single_core.cpp", sizes, share, tensors={"value_tensor": values}
    )
    op.run()
    return values.numpy(), indices.numpy()


def operand(device, shape, format, stable):
    """For a stable order, it has few values, and so many ties."""
    values = np.random.default_rng(0).normal(size=shape)
    return device.tensor(np.round(2 * values) if stable else values, format)


def check(x, values, indices, *, largest, stable):
    x, k = x.numpy(), values.shape[1]
    order = np.argsort(-x if largest else x, kind="stable")[:, :k]
    assert_array_equal(values, np.take_along_axis(x, order, 1))
    assert_array_equal(values, np.take_along_axis(x, indices.astype(int), 1))
    assert all(len(set(row)) == k for row in indices)
    if stable:
        assert_array_equal(indices, order)


@pytest.mark.parametrize(
    ("shape", "format", "k", "largest", "stable", "stamped"),
    [
        ((160, 128), "bfloat16", 32, True, False, False),
        ((32, 224), "bfloat16", 96, False, True, False),
        ((32, 160), "float32", 64, True, False, False),
        ((32, 160), "bfloat16", 64, True, True, True),
    ],
)
def test_top_k_on_one_core(metal_device, shape, format, k, largest, stable, stamped):
    device = metal_device((2, 2))
    x, order = operand(device, shape, format, stable), {"largest": largest, "stable": stable}
    check(x, *top_by_insertion(device, x, k, stamped=stamped, **order), **order)


@pytest.mark.filterwarnings("ignore:.*SEMAPHORE_RACE")
@pytest.mark.parametrize(
    ("shape", "k", "largest", "stable", "fused"),
    [
        ((64, 256), 32, True, False, False),
        ((32, 512), 64, False, True, False),
        ((32, 256), 32, True, True, True),
    ],
)
def test_top_k_on_several_cores(metal_device, shape, k, largest, stable, fused):
    device = metal_device((2, 2))
    x, order = operand(device, shape, "bfloat16", stable), {"largest": largest, "stable": stable}
    check(x, *top_by_merging(device, x, k, fused=fused, **order), **order)


@pytest.mark.parametrize(
    ("shape", "format", "descending", "stable"),
    [((64, 256), "bfloat16", False, False), ((32, 128), "float32", True, True)],
)
def test_sort(metal_device, shape, format, descending, stable):
    device = metal_device((2, 2))
    x = operand(device, shape, format, stable)
    check(x, *sort(device, x, descending=descending, stable=stable), largest=descending, stable=stable)
