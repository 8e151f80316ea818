"""The many spellings of Metalium's data movement, on the RTL."""

import numpy as np
import pytest
from metal_scenes import GRID, VALUES, Scenes


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "transfers")


@pytest.mark.parametrize(
    "scene",
    [
        "pages",
        "halves_on_noc_1",
        "fast_generators",
        "banks",
        "state",
        "transaction_ids",
        "through_own_l1",
        "objects",
    ],
)
def test_a_copy_through_l1(scenes, scene):
    scenes.device.write_l1((0, 0), 0x1C000, bytes(8192))
    assert scenes.run(scene).warnings == []
    assert np.array_equal(scenes.out.numpy(), np.vstack([VALUES[:192], 0 * VALUES[192:]]))


@pytest.mark.parametrize("scene", ["multicast", "loopback", "multicast_by_objects", "one_by_one"])
def test_a_tile_and_then_a_flag_reach_other_cores(scenes, scene):
    for core in scenes.device.cores:
        scenes.device.write_l1(core, 0x80000, bytes(2048))
    assert scenes.run(scene, scenes.device.cores).warnings == []
    tile = VALUES[:32]
    assert np.array_equal(
        scenes.out.numpy()[:128], np.vstack([tile * (scene == "loopback"), tile, tile, tile])
    )
