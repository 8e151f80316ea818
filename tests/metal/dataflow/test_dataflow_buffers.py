"""Buffers as objects, and pointers that a kernel moves itself, on the RTL."""

import numpy as np
import pytest
from metal_scenes import GRID, VALUES, Scenes


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "buffers")


def test_a_dataflow_buffer_knows_its_shape_and_its_level(scenes):
    run = scenes.run("queries")
    assert run.warnings == []
    assert run.prints == [
        "3 2064 2064 2048 Float16_b 1024",
        "2 2 2",
        "4128 4128 4128",
        "1 1 1 1",
        "32 32 16 4 2 2 0 0",
        "true false true false",
        "77 77",
        "held",
        "released",
    ]


def test_the_watchers_ring_buffer_and_other_small_calls(scenes):
    assert scenes.run("small_calls", number=0xAB).prints == [
        "ring buffer: 0x000000ab",
        "0 of 1",
        "true false",
    ]


def test_the_math_processor_gets_a_tiles_values_but_has_no_view_of_its_buffer(scenes):
    bits = VALUES[0, 3].view(np.uint32) >> 16
    assert {line.processor.name: line for line in scenes.run("compute_queries").prints} == {
        "UNPACK": f"2048 {bits} true",
        "MATH": f"0 {bits} false",
        "PACK": f"2048 {bits} true",
    }


@pytest.mark.parametrize(
    ("scene", "tiles"), [("backwards", [3, 2, 1, 0]), ("reread", [1, 0, 1]), ("repack", [2, 1])]
)
def test_an_assigned_pointer_chooses_the_page(scenes, scene, tiles):
    assert scenes.run(scene).warnings == []
    assert np.array_equal(
        scenes.out.numpy().reshape(-1, 32, 32)[: len(tiles)], VALUES.reshape(-1, 32, 32)[tiles]
    )
