"""Each mistake of a kernel is named, with its core, file and line, and the device then goes on."""

import numpy as np
import pytest
from metal_scenes import GRID, VALUES, Scenes

from dojix.sim import metal

# For each cause, scenes in fixtures/metal/scenes/faults, each with a part of its message.
FAULTS = {
    "PAST_END": {
        "past_end_in_push": "pushes 2 pages to cb 1, and that block runs past the end of its 3 pages",
        "past_end_in_pop": "pops 2 pages from cb 1, and that block runs past the end",
        "past_end_in_compute": "pops 2 pages from cb 1, and that block runs past the end",
        "past_end_in_template": "pushes 2 pages to cb 1",
    },
    "NEVER_MET": {
        "reserve_too_large": "reserves 5 pages in cb 0, which has room for only 4",
        "reserve_too_large_by_object": "reserves 70,000 pages in cb 0",
        "reserve_too_large_in_compute": "reserves 3 pages in cb 16, which has room for only 2",
        "wait_too_large": "waits for 8 pages in cb 0, which has room for only 4",
        "wait_too_large_in_function": "waits for 3 pages in cb 16",
    },
    "INCONGRUENT": {
        "incongruent_read": "congruent modulo 64, but leave 0 and 4",
        "incongruent_dram_read": "congruent modulo 64, but leave 32 and 0",
        "incongruent_rows": "congruent modulo 64, but leave 0 and 16",
        "incongruent_write": "congruent modulo 16, but leave 0 and 8",
        "incongruent_atomic": "of core (1,0), which is not a multiple of 4",
    },
    "MULTICAST_COUNT": {
        "multicast_to_too_many": "with num_dests = 4, but it reaches 3 cores, as the sender is left out",
        "multicast_flag": "with num_dests = 2, but it reaches 3 cores",
        "multicast_twice": "with num_dests = 2, but it reaches 3 cores",
        "multicast_with_loopback": "with num_dests = 3, but it reaches 4 cores",
        "multicast_not_swapped": "NoC 1 takes the corners swapped",
    },
    "PUSH_WHILE_FILLING": {
        "early_push": "is still filling the block: call noc_async_read_barrier() first",
        "early_push_after_wrong_barrier": "pushes 1 page to cb 0 while the read at read.cpp:",
        "early_push_in_writer": "pushes 2 pages to cb 16 while the read at write.cpp:",
    },
    "TRANSFER_LEAVES_BUFFER": {
        "read_overruns": "reads 4,096 bytes to 0x1d800, in cb 0, which ends at 0x1e000",
        "write_overruns": "the transfer runs 2,048 bytes out of it",
    },
    "DST_INDEX": {
        "dst_in_copy": "uses Dst tile 8, but a kernel has only 8, tiles 0 to 7",
        "dst_in_add": "uses Dst tile 8,",
        "dst_in_matmul": "uses Dst tile 12,",
        "dst_in_exp": "uses Dst tile 8,",
        "dst_in_pack": "uses Dst tile 300,",
    },
    "NO_SUCH_BUFFER": {
        "no_such_buffer": "uses cb 7, which this core does not have: it has cb 0, cb 1,",
        "missing_buffer_in_compute": "uses cb 9, which this core does not have",
    },
    "BAD_BUFFER": {"bad_buffer": "sets up cb 9 at 0x180000, where it does not fit L1"},
    "NO_SUCH_ADDRESS": {
        "beyond_own_l1": "reads 128 bytes to 0x17ffc0, but its own L1 ends at 0x180000",
        "beyond_remote_l1": "writes 64 bytes to 0x180000 of core (1,1), but L1 ends at 0x180000",
    },
    "NO_SUCH_NODE": {"beyond_the_torus": "of NoC place (20,0), outside the torus"},
    "BUS_ERROR": {"bus_error": "the memory answers with an error"},
    "ILLEGAL_COMMAND": {"illegal_command": "makes the MATH call COMMIT, which the NCRISC processor cannot"},
    "BAD_TILE_ADDRESS": {"odd_tile_address": "which is not a multiple of 64: check the page size"},
    "BAD_FORMAT": {"integers_in_narrow_dst": "uses cb 2, which holds Int32: integers need fp32_dest_acc_en"},
    "TILE_OUTSIDE_BUFFER": {
        "tile_outside": "uses tile 4 from the read pointer of cb 0, which is past the end of its 4 pages",
        "too_many_packs": "uses tile 2 from the write pointer of cb 16",
    },
    "ILLEGAL_INSTRUCTION": {"illegal_instruction": "runs the illegal instruction 0x00000073"},
    "BAD_ACCESS": {"wild_store": "accesses 0x40000000, which is neither in L1"},
    "MISALIGNED_ACCESS": {"misaligned": "accesses 0x1c002, which is not aligned"},
    "ASSERTION": {"assertion": "fails an assertion"},
    "NO_SUCH_ARGUMENT": {"missing_argument": "reads run-time argument 6, but the host gave it 6"},
}


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "faults")


def fault_of(scenes, *scene, **options):
    with pytest.raises(metal.Fault) as caught:
        scenes.run(*scene, **options)
    return caught.value


@pytest.mark.parametrize(("cause", "scene"), [(cause, scene) for cause in FAULTS for scene in FAULTS[cause]])
def test_a_fault_names_its_core_line_and_cause_and_leaves_the_device_sound(scenes, cause, scene):
    fault, where = fault_of(scenes, scene, number=12 * (cause == "DST_INDEX")), scenes.where(scene)
    assert (fault.cause, fault.core, f"{fault.file}:{fault.line}") == (cause, (0, 0), where)
    assert str(fault).startswith(f"{where} on (0,0) ")
    assert FAULTS[cause][scene] in str(fault)

    assert scenes.run("sound").warnings == []
    assert np.array_equal(scenes.out.numpy(), VALUES)


def test_a_fault_names_the_one_core_that_has_it(scenes):
    fault = fault_of(scenes, "early_push_on_one_core", scenes.device.cores)
    assert fault.core == (1, 0)
    assert str(fault).startswith(f"{scenes.where('early_push_on_one_core')} on (1,0) ")


def test_an_early_push_names_the_read_too(scenes):
    assert f"while the read at {scenes.where('early_read')} is" in str(fault_of(scenes, "early_push"))


def test_a_stack_overflow_is_called_one(scenes):
    fault = fault_of(scenes, "stack_overflow")
    assert (fault.cause, fault.file) == ("BAD_ACCESS", "read.cpp")
    assert "overflows its stack" in str(fault)


def test_a_32_bit_dst_has_half_the_tiles(scenes):
    scenes.run("dst_in_copy", number=8)
    with pytest.raises(metal.Fault, match=r"uses Dst tile 4, but a kernel has only 4, .* fp32_dest_acc_en"):
        scenes.device.run(scenes.program("dst_in_copy", number=8, fp32_dest_acc_en=True))


@pytest.mark.parametrize("cause", FAULTS)
def test_any_fault_can_be_tolerated(scenes, cause):
    scene = next(iter(FAULTS[cause]))
    try:
        warnings = scenes.run(scene, number=9 * (cause == "DST_INDEX"), tolerate=cause).warnings
    except metal.Deadlock as deadlock:
        assert cause == "NEVER_MET", "only this one sleeps, as on silicon"
        warnings = deadlock.warnings
    (warning,) = (warning for warning in warnings if warning.endswith(f"[{cause}]"))
    assert warning.startswith(f"{scenes.where(scene)} on (0,0) ")
    assert FAULTS[cause][scene] in warning


def test_only_the_causes_given_are_tolerated(scenes):
    assert fault_of(scenes, "early_push", tolerate=["PAST_END", metal.Cause.ASSERTION]).line
    assert fault_of(scenes, "assertion", tolerate="PAST_END").cause == "ASSERTION"
    scenes.run("early_push", tolerate="all")
    assert fault_of(scenes, "early_push").cause == "PUSH_WHILE_FILLING"
    with pytest.raises(metal.DeviceError, match="PAST_END"):
        scenes.run("early_push", tolerate="PAST_ENDS")


def test_a_tolerated_fault_on_many_cores_is_one_warning(scenes):
    (warning,) = scenes.run("incongruent_rows", scenes.device.cores, tolerate="INCONGRUENT").warnings
    assert warning.startswith(f"{scenes.where('incongruent_rows')} on (0,0), (1,0), (0,1) and (1,1) reads")
