"""A hang ends at once, with what each kernel waits for and the root cause first."""

import numpy as np
import pytest
from metal_scenes import GRID, VALUES, Scenes

from dojix.sim import metal

ASLEEP = {
    "one_wait_too_many": "waits for 2 pages in cb 0, which holds 1; its producer read.cpp has exited",
    "one_read_too_many": "waits for 1 free page in cb 0, which has 0 of 4 free; its consumer compute.cpp",
    "no_pop": "waits for semaphore 0 to be 1, but it holds 0",
    "no_commit": "waits for a committed half of Dst; a tile_regs_commit() is missing after the acquire at",
    "no_release": "waits for a free half of Dst; a tile_regs_release() is missing after the wait at",
    "pack_after_release": "waits for a committed half of Dst; it packs after the release at",
    "gone_past": "waits for semaphore 0 to be 2, but it holds 3; it has gone past",
    "each_other": "waits for 1 page in cb 1, which holds 0; nobody has ever pushed to it",
}
AWAKE = {
    "polls_memory": "polls the word at 0x80004, which holds 7; nothing is left to change that",
    "polls_buffer": "polls for 2 pages in cb 1, which holds 0",
    "spins": "spins forever",
}


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "hangs")


def deadlock_of(scenes, *scene, **options):
    with pytest.raises(metal.Deadlock) as caught:
        scenes.run(*scene, **options)
    return caught.value


@pytest.mark.parametrize("scene", ASLEEP | AWAKE)
def test_the_root_cause_comes_first(scenes, scene):
    deadlock = deadlock_of(scenes, scene)
    expected = f"{scenes.where(scene)} on (0,0) {(ASLEEP | AWAKE)[scene]}"
    assert str(deadlock).splitlines()[1].strip().startswith(expected)
    assert str(deadlock.waits[0]).startswith(expected)
    assert deadlock.run.cycles < (3_000 if scene in ASLEEP else 20_000)


def test_every_kernel_that_waits_is_listed(scenes):
    _, writer = deadlock_of(scenes, "one_wait_too_many").waits
    assert writer.processor.name == "BRISC"
    assert writer.reason.startswith("waits for 1 page in cb 16, which holds 0")


def test_a_deadlock_keeps_what_was_printed_and_the_last_waypoint(scenes):
    deadlock = deadlock_of(scenes, "no_signal", scenes.device.cores)
    (wait,) = deadlock.waits
    assert (wait.core, wait.where) == ((0, 0), scenes.where("no_signal"))
    assert wait.reason == "waits for semaphore 1 to be 4, but it holds 3 [waypoint SIG]"
    assert deadlock.prints == ["about to wait"] * 4


def test_long_scalar_work_is_no_deadlock_even_beside_a_poll(scenes):
    scenes.device.write_l1((0, 0), 0x80000, [0])
    assert scenes.run("long_work", number=5_000, watchdog=1_000).cycles > 25_000
    assert np.array_equal(scenes.out.numpy()[:32], VALUES[:32])


@pytest.mark.parametrize(("scene", "options"), [("runaway", {}), ("spins", {"watchdog": None})])
def test_the_cycle_limit_stops_the_rest(scenes, scene, options):
    with pytest.raises(metal.CycleLimitError, match=r"(?s)limit of 15,000 cycles.*on \(0,0\)"):
        scenes.run(scene, max_cycles=15_000, **options)
