"""The Metalium host API: where data lies, and what kernels are told."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from dojix.sim import metal
from dojix.sim.metal import CoreRange, CoreRangeSet, DataFormat, Sharding

KERNELS = Path(__file__).parents[1] / "fixtures/metal/host"
LOOPBACK = Path(__file__).parents[2] / "examples/metal/loopback/loopback.cpp"
GRID = CoreRange((0, 0), (2, 1))


@pytest.fixture
def device(metal_device):
    with metal_device(GRID.grid) as device:
        yield device


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)


def faces(matrix):
    """The elements of each tile in turn."""
    rows, columns = (range(0, side, 32) for side in matrix.shape)
    corners = [(y + dy, x + dx) for y in rows for x in columns for dy in (0, 16) for dx in (0, 16)]
    return np.concatenate([matrix[y : y + 16, x : x + 16].ravel() for y, x in corners])


def test_sets_of_cores():
    assert list(CoreRange((1, 0), (2, 1))) == [(1, 0), (2, 0), (1, 1), (2, 1)]
    cores = CoreRangeSet([(2, 1), CoreRange((0, 0), (1, 0)), [np.int64(0), 0]])
    assert list(cores) == [(2, 1), (0, 0), (1, 0)]
    assert cores.bounding_box == GRID
    assert list(CoreRangeSet(GRID) - cores) == [(2, 0), (0, 1), (1, 1)]
    assert list(cores & CoreRange((1, 0), (5, 5)) | (7, 7)) == [(2, 1), (1, 0), (7, 7)]


def test_work_is_split_evenly():
    work = metal.split_work(GRID, 14)
    assert [len(work[core]) for core in GRID] == [3, 3, 2, 2, 2, 2]
    assert [unit for units in work.values() for unit in units] == list(range(14))
    assert list(metal.split_work(GRID, 3, row_wise=False)) == [(0, 0), (0, 1), (1, 0)]


def test_coordinates():
    blackhole, compact = metal.Device(preset="blackhole"), metal.Device((2, 2), dram_banks=3)
    assert len(blackhole.cores) == 140
    assert [blackhole.noc_coordinates(c) for c in ((0, 0), (6, 9), (7, 0))] == [(1, 2), (7, 11), (10, 2)]
    assert (compact.noc_coordinates((0, 1)), compact.dram_coordinates(2)) == ((2, 1), (1, 0))
    assert metal.Device((3, 1), preset="blackhole").config.hop_cycles == 9
    assert metal.Device(config=metal.TensixGridConfig(rows=3)).grid == (2, 3)


def test_a_format_has_many_spellings(device):
    for spelling in ("bfp8", "Bfp8_b", "tt::DataFormat::Bfp8_b", "ttnn.bfloat8_b", "BFLOAT8_B"):
        assert device.empty(1, spelling).format is DataFormat.Bfp8_b
    for spelling in ("bfloat16", "Float16_b", DataFormat.Float16_b, ml_dtypes.bfloat16):
        assert metal.tile_size(spelling) == device.empty(1, spelling).page_size == 2048
    given = ([1.5], [1], np.ones(1, np.uint16), np.ones(1, ml_dtypes.bfloat16))
    assert [device.tensor(x).format.name for x in given] == ["Float32", "Int32", "UInt16", "Float16_b"]


@pytest.mark.parametrize("memory", ["dram", "l1"])
def test_every_format_layout_and_shape_reads_back(device, memory):
    rng = np.random.default_rng(0)
    for format in DataFormat:
        for layout in ("tile",) if "Bfp" in format.name else ("tile", "row_major"):
            for shape in ((), (5,), (33, 70), (2, 3, 7, 40)):
                x = rng.integers(2 if "Bfp" in format.name else 128, size=shape)
                with device.tensor(x, format, layout=layout, memory=memory) as tensor:
                    np.testing.assert_array_equal(tensor.numpy(), x)
                    assert tensor.numpy().shape == shape


def test_the_host_rounds_by_its_own_rule(device):
    x = np.float32([[64.5], [64.75], [65.25], [65.5], [7.9999]])
    assert device.tensor(x, "bfp8").numpy().ravel().tolist() == [64, 65, 65, 66, 7.9375]
    x = np.random.default_rng(0).normal(size=(32, 32)).astype(np.float32)
    assert np.array_equal(device.tensor(x, "bfloat16").numpy(), x.astype(ml_dtypes.bfloat16))
    bits = np.uint32([0x7F800001, 0x80000000, 1])
    assert np.array_equal(device.tensor(bits.view(np.float32)).numpy().view(np.uint32), bits)


def test_tiles_are_padded_and_interleaved(device):
    x = numbered(2, 40, 50)
    tensor = device.tensor(x, pad=7)
    padded = np.pad(x, ((0, 0), (0, 24), (0, 14)), constant_values=7)
    assert np.array_equal(tensor.numpy(padded=True), padded)
    for page, tile in enumerate(faces(padded.reshape(128, 64)).reshape(tensor.pages, -1)):
        assert np.array_equal(device.read_dram(page % 4, tensor.address + page // 4 * 4096, 4096, "u4"), tile)


def test_pages_of_any_size_are_aligned(device):
    data = bytes(range(250))
    dram, l1 = device.buffer(data, 20), device.buffer(data, 20, memory="l1")
    assert dram.pages == l1.pages == 13
    assert device.read_dram(1, dram.address + 2 * 64, 20).tobytes() == data[180:200]
    assert device.read_l1((0, 1), l1.address + 32, 20).tobytes() == data[180:200]
    device.write_l1((0, 0), l1.address + 64, [-1, 2])
    device.write_dram(0, dram.address + 3 * 64, [0.5])
    assert l1.read().tobytes() == data[:240] + b"\xff\xff\xff\xff\2\0\0\0" + data[248:]
    assert dram.read().tobytes() == data[:240] + b"\0\0\0\x3f" + data[244:]


@pytest.mark.parametrize("layout", ["tile", "row_major"])
@pytest.mark.parametrize(
    ("sharding", "core", "shard"),
    [
        (Sharding("height", GRID), (1, 0), np.s_[32:64, :]),
        (Sharding("height", GRID, orientation="col_major"), (1, 0), np.s_[64:96, :]),
        (Sharding("width", [(2, 1), (0, 0)], (192, 128)), (2, 1), np.s_[:, :128]),
        (Sharding("block", GRID), (2, 1), np.s_[96:, 128:]),
        (Sharding("block", GRID, orientation="col_major"), (1, 0), np.s_[64:128, :96]),
        (Sharding("block", CoreRange((1, 0), (2, 1))), (1, 1), np.s_[96:, :96]),
    ],
)
def test_a_core_holds_its_shard(device, layout, sharding, core, shard):
    x = numbered(192, 192)
    tensor = device.tensor(x, layout=layout, sharding=sharding)
    held = device.read_l1(core, tensor.address, tensor.bank_size, np.uint32)
    assert np.array_equal(held, faces(x[shard]) if layout == "tile" else x[shard].ravel())
    assert np.array_equal(tensor.numpy(), x)


def test_l1_is_allocated_from_both_ends_and_reused(device):
    free, top = device.free_l1, device.config.l1_size
    first, second = (device.tensor(np.ones((32, 32)), "bfp8", memory="l1") for _ in range(2))
    assert (first.address, second.address) == (top - 1088, top - 2176)
    first.free()
    third = device.buffer(100, memory="l1")
    assert (third.address, third.read().any(), device.free_l1) == (top - 128, False, free - 2176)

    program = metal.Program()
    left = program.circular_buffer((0, 0), 0, pages=3, page_size=10)
    right = program.circular_buffer((1, 0), 0, size=8192, format="float32")
    both = program.circular_buffer(CoreRange((0, 0), (1, 0)), 1, pages=1)
    part = program.circular_buffer((1, 0), 2, format="bfp8", share=right, offset=4096)
    assert [each.address - (top - free) for each in (left, right, both, part)] == [0, 0, 8192, 4096]
    assert (right.pages, part.pages) == (2, 3)
    assert [program.semaphore(cores) for cores in ((0, 0), (1, 0), (1, 0), GRID, (2, 0))] == [0, 0, 1, 2, 0]


@pytest.mark.parametrize(
    ("choice", "expected"), [({}, [0, ord("N")]), ({"processor": "RISCV_0", "noc": 1}, [1, ord("B")])]
)
def test_a_kernel_gets_all_its_arguments(device, choice, expected):
    out, program = device.buffer(52, memory="l1"), metal.Program()
    program.circular_buffer((1, 1), 0, pages=1, page_size=24)
    buffer = program.circular_buffer(GRID, 3, pages=2, page_size=100)
    program.semaphore((0, 0))
    program.semaphore(GRID, 9)
    kernel = program.reader(
        KERNELS / "echo.cpp",
        GRID,
        compile_args=[DataFormat.Bfp4_b],
        named_args={"depth": np.int8(-2)},
        defines={"SCALE(x)": "(2 * (x))", "FLAG": None},
        includes=KERNELS / "include",
        runtime_args=lambda core: [core.x + 10 * core.y, -1, 1.5],
        common_runtime_args=[out, True],
        **choice,
    )

    def check(common, arguments):
        device.run(program)
        for core in GRID:
            fixed = [7, 2**32 - 2, 85, *device.noc_coordinates(core), buffer.address, 9, *expected]
            own = arguments.get(core, [core.x + 10 * core.y, 2**32 - 1, 0x3FC00000])
            assert device.read_l1(core, out.address, 52, np.uint32).tolist() == [*own, common, *fixed]

    check(1, {})
    kernel.set_runtime_args({CoreRange((1, 0), (1, 1)): np.arange(3)})
    kernel.set_common_runtime_args([out.address, 5])
    check(5, {(1, 0): [0, 1, 2], (1, 1): [0, 1, 2]})


def copy(device, source, target):
    program = metal.Program()
    program.reader(
        LOOPBACK,
        (0, 0),
        tensors={"source": source, "target": target},
        scratchpads={"staging": source.page_size},
        named_args={"page_size": source.page_size},
        runtime_args={"pages": source.pages},
    )
    return device.run(program)


@pytest.mark.parametrize(
    ("layout", "source", "target"),
    [
        ("tile", {"sharding": Sharding("block", GRID, orientation="col_major")}, {"memory": "l1"}),
        ("tile", {}, {"sharding": Sharding("height", CoreRange((0, 0), (2, 0))), "memory": "dram"}),
        ("row_major", {"memory": "l1"}, {"sharding": Sharding("height", GRID, (3, 70))}),
    ],
)
def test_a_kernels_accessor_finds_every_page(device, layout, source, target):
    x = numbered(130 if layout == "tile" else 14, 70)
    out = device.empty(x.shape, "uint32", layout=layout, **target)
    copy(device, device.tensor(x, layout=layout, **source), out)
    assert np.array_equal(out.numpy(), x)


def test_the_drams_latency_and_bandwidth_count(metal_device):
    def cycles(**options):
        with metal_device(**options) as device:
            return copy(device, device.buffer(4096), device.buffer(4096)).cycles

    usual = cycles()
    assert cycles(dram_latency=300, threads=2) - usual == 2 * 100
    assert cycles(dram_bandwidth=8) - usual == pytest.approx(2 * (4096 / 8 - 4096 / 47), rel=0.05)


def test_buffers_sit_on_tensors_and_share_memory(device):
    x = np.random.default_rng(0).integers(-100, 100, (64, 192))
    source = device.tensor(x, "bfp8", sharding=Sharding("width", GRID))
    target = device.empty(x.shape, "float32", sharding=Sharding("width", GRID))
    program = metal.Program()
    program.circular_buffer(GRID, 0, tensor=source, filled=True)
    program.circular_buffer(GRID, 16, tensor=target)
    wide = program.circular_buffer(GRID, 24, pages=1, format="float32")
    program.circular_buffer(GRID, 25, pages=1, format="bfloat16", share=wide)
    program.compute(KERNELS / "convert.cpp", GRID, runtime_args=[source.shard_pages], fp32_dest_acc_en=True)
    device.run(program)
    assert np.array_equal(target.numpy(), x)


def test_a_device_is_usable_after_a_fault_and_a_deadlock(device):
    x, program = device.tensor(numbered(32, 32), memory="l1"), metal.Program()
    program.circular_buffer(GRID, 0, pages=2)
    kernel = program.writer(KERNELS / "wait.cpp", GRID)
    for pages, error in ((3, metal.Fault), (1, metal.Deadlock)):
        kernel.set_runtime_args([pages])
        with pytest.raises(error, match=r"wait\.cpp:1"):
            device.run(program)
    copy(device, x, out := device.empty(x.shape, "uint32"))
    assert np.array_equal(out.numpy(), numbered(32, 32))
