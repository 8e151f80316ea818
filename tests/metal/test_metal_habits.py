"""Kernels that bend the rules, as working ones do, give the right result with a warning at most."""

import numpy as np
import pytest
from metal_scenes import GRID, VALUES, Scenes

from dojix.sim import metal

# Each scene copies four tiles. These are parts of its warnings.
HABITS = {
    "push_without_reserving": [],
    "zero_pages": [],
    "pop_of_prefilled": [],
    "pop_of_unpushed": ["[POP_OF_UNPUSHED]"],
    "guard_shared_memory": [],
    "consumer_takes_write_pointer": [],
    "release_twice": ["[UNMATCHED_COMMIT]", "[UNMATCHED_RELEASE]"],
    "no_acquire": ["[MATH_WITHOUT_ACQUIRE]", "[PACK_WITHOUT_WAIT]"],
    "exit_with_pages_left": ["still holds 1 page at the end"],
    "atomic_in_flight": ["leaves an atomic in flight at exit"],
    "outside_any_buffer": [],
    "counters_wrap": [],
}


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "habits")


@pytest.mark.parametrize("scene", HABITS)
def test_a_habit_gives_the_right_result(scenes, scene):
    warnings = scenes.run(scene, number=140_000).warnings
    assert np.array_equal(scenes.out.numpy()[:128], VALUES[:128])
    assert len(warnings) == len(HABITS[scene]), warnings
    for part in HABITS[scene]:
        assert any(part in each and each.startswith(f"{scenes.where(scene)} on (0,0) ") for each in warnings)


def test_an_atomic_in_flight_at_exit_completes(scenes):
    scenes.run("atomic_in_flight")
    assert scenes.device.read_l1((1, 1), metal.semaphore_address(0), 4, np.uint32) == 5
