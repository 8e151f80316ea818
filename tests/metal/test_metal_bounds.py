"""A transfer past a tensor's end is named, and changes no other tensor."""

import re
from pathlib import Path

import numpy as np
import pytest
from metal_scenes import lines

from dojix.sim import metal

KERNEL = Path(__file__).parents[1] / "fixtures/metal/host/stray.cpp"
GRID, TILES = metal.CoreRange((0, 0), (1, 0)), 5
PLACES = {
    "dram": {},
    "l1": {"memory": "l1"},
    "dram shards": {"memory": "dram", "sharding": metal.Sharding("height", GRID)},
    "l1 shards": {"sharding": metal.Sharding("height", GRID)},
}
pytestmark = pytest.mark.filterwarnings("ignore::dojix.sim.metal.DeviceWarning")


@pytest.fixture
def device(metal_device):
    with metal_device(GRID.grid) as device:
        yield device


def between(device, place):
    """A tensor of zeros, and the tensors of fives to either side of it."""
    fives = np.full((32 * TILES, 32), 5.0)
    before, tensor, after = (device.tensor(x, "bfloat16", **PLACES[place]) for x in (fives, 0 * fives, fives))
    return tensor, [before, after]


def line(way):
    (number,) = lines(KERNEL, f"WAY({way})")
    return number


def run(device, way, tensor, count, *, first=0, more=(), **options):
    program = metal.Program()
    staging = program.circular_buffer(GRID, 0, pages=4)
    device.write_l1((0, 0), staging.address, np.full(staging.size // 2, 0x3F80, np.uint16))
    arguments = [line(way), tensor, 2048, first, count, *more]
    program.reader(KERNEL, (0, 0), compile_args=tensor.accessor_args, runtime_args=arguments)
    return device.run(program, **options)


def stopped(device, way, tensor, others, *arguments, cause="WRITE_PAST_TENSOR", **options):
    with pytest.raises(metal.Fault) as caught:
        run(device, way, tensor, *arguments, **options)
    fault = caught.value
    assert (fault.cause, fault.file, fault.line) == (cause, KERNEL.name, line(way))
    assert f"past the end of a bfloat16 tensor of shape (160, 32) at {tensor.address:#x}" in str(fault)
    assert all((other.numpy() == 5).all() for other in others)
    return fault


@pytest.mark.parametrize("place", PLACES)
def test_the_first_page_that_a_tensor_lacks_is_a_fault(device, place):
    """Even if the kernel has the neighbours too, and the page would lie in a bank's spare room."""
    tensor, others = between(device, place)
    for way in ("page", "address", "object", *["assigned"] * (not tensor.sharded)):
        tensor.clear()
        assert run(device, way, tensor, TILES, more=others).warnings == []
        assert (tensor.numpy() == 1).all()
        for page in (TILES, 3 * TILES, 1 << 30):
            stopped(device, way, tensor, others, 1, first=page, more=others)
    assert run(device, "unused", tensor, 3 * TILES).warnings == []
    if tensor.sharded:
        assert run(device, "shard", tensor, 2).warnings == []
        stopped(device, "shard", tensor, others, 3)


@pytest.mark.parametrize("place", PLACES)
def test_an_address_that_a_kernel_works_out_is_checked_too(device, place):
    tensor, others = between(device, place)
    ways = ["bank", "long", "state", "word", *["atomic", "multicast", "local"] * (tensor.memory == "l1")]
    for way in ways:
        fitting = tensor.shard_pages - (way == "long")
        assert run(device, way, tensor, fitting).warnings == []
        stopped(device, way, tensor, others, fitting + 1)
        stopped(device, way, tensor, others, 1, first=fitting + 1)


def test_a_processors_own_store_is_held_to_the_end_too(device):
    tensor, _ = between(device, "l1")
    assert run(device, "store", tensor, tensor.shard_pages, more=[1]).warnings == []
    stopped(device, "store", tensor, [], tensor.shard_pages, more=[0])


def test_a_gap_guards_even_a_neighbour_in_dram_that_the_kernel_has(device):
    tensor, others = between(device, "dram")
    stopped(device, "bank", tensor, others, 20, more=others)


def test_going_on_into_a_neighbour_in_l1_that_the_kernel_has_is_a_warning(device):
    tensor, (above, _) = between(device, "l1")
    (warning,) = run(device, "bank", tensor, tensor.shard_pages + 1, more=[above]).warnings
    assert warning.endswith(f"the end of {tensor.name}, and on into {above.name} [RUNS_INTO_NEXT_TENSOR]")


def test_a_write_off_the_top_of_l1_names_the_tensor(device):
    tensor = device.empty((32 * TILES, 32), memory="l1")
    stopped(device, "bank", tensor, [], tensor.shard_pages + 1, cause="NO_SUCH_ADDRESS")


def test_a_tolerated_write_goes_ahead(device):
    tensor, (above, _) = between(device, "l1")
    (warning,) = run(device, "page", tensor, 8, tolerate="WRITE_PAST_TENSOR").warnings
    assert warning.endswith("which has 5 pages [WRITE_PAST_TENSOR]")
    assert (above.numpy()[:64] == 1).all()


def test_a_tensor_may_be_reached_through_a_table_of_addresses(device):
    target = device.empty((32, 32), memory="l1")
    table = device.buffer([target.address], memory="l1")
    assert run(device, "pointer", table, 1).warnings == []
    assert (target.numpy() == 1).all()


@pytest.mark.parametrize(("place", "way"), [("dram", "read"), ("l1 shards", "read"), ("dram", "bank_read")])
def test_a_read_past_the_end_is_a_warning_unless_a_float_may_be_the_count(device, place, way):
    tensor, others = between(device, place)
    fitting = TILES if way == "read" else tensor.shard_pages
    assert run(device, way, tensor, fitting, more=[2.0]).warnings == []
    (warning,) = run(device, way, tensor, fitting + 1, more=[1e-5]).warnings
    assert warning.startswith(f"stray.cpp:{line(way)} on (0,0) reads past the end of {tensor.name}")
    fault = stopped(device, way, tensor, others, 64 / 32, cause="READ_PAST_TENSOR")
    assert "runtime_args[4] is the float 2.0" in str(fault)
    assert fault.run.cycles < 5000


def test_a_write_with_a_float_for_a_count_points_to_it(device):
    tensor, others = between(device, "dram")
    fault = stopped(device, "page", tensor, others, np.float32(2))
    assert "runtime_args[4] is the float 2.0" in str(fault)


def test_a_hang_points_to_a_float_too(device):
    program = metal.Program()
    program.circular_buffer((0, 0), 0, pages=2)
    program.writer(KERNEL.with_name("wait.cpp"), GRID.start, runtime_args=[1, 0.5, 4.0])
    with pytest.raises(
        metal.Deadlock, match=re.escape("\n  wait.cpp's runtime_args[2] is the float 4.0, which")
    ):
        device.run(program)


def test_a_page_size_other_than_the_tensors_is_a_warning(device):
    tensor, _ = between(device, "dram")
    assert run(device, "halves", tensor, 1).warnings == []
    (warning,) = run(device, "halves", tensor, 4).warnings
    assert warning.endswith(f"{tensor.name} with a page size other than its 2,048 bytes [WRONG_PAGE_SIZE]")
    wide = device.empty(tensor.shape, "uint32", **PLACES["l1 shards"])
    assert any("WRONG_PAGE_SIZE" in each for each in run(device, "unused", wide, 1).warnings)


def test_a_copy_onto_its_own_source_is_a_warning(device):
    tensor = device.empty(1)
    assert [run(device, "overlap", tensor, 1, first=gap).warnings for gap in (0, 2048)] == [[], []]
    (warning,) = run(device, "overlap", tensor, 1, first=1024).warnings
    assert "overlapping bytes" in warning
