"""The `Noc` and `Semaphore` objects, on the RTL."""

import numpy as np
import pytest
from dataflow_slots import ACROSS, BELOW, HERE, RIGHT, RIGHT_BANK, SOURCE, Slots, filled, source
from metal_scenes import GRID, VALUES

from dojix.sim.metal.build.memory_map import semaphore_address


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Slots(metal_device(GRID), "objects")


@pytest.mark.parametrize(
    ("scene", "sender", "counts"),
    [
        ("reads", RIGHT, {HERE: 7}),
        ("writes", HERE, {RIGHT: 6}),
        ("older_barriers", HERE, {RIGHT: 1}),
        ("multicasts", HERE, {HERE: 2, RIGHT: 3, BELOW: 3, ACROSS: 3}),
        ("buffers", RIGHT, {HERE: 2}),
    ],
)
def test_each_spelling_moves_its_slot(scenes, scene, sender, counts):
    assert scenes.run(scene, number=RIGHT_BANK).warnings == []
    for core in scenes.device.cores:
        assert np.array_equal(scenes.target(core), filled(sender, counts.get(core, 0))), core


def test_a_typed_pointer_steps_by_its_elements(scenes):
    assert scenes.run("addresses").warnings == []
    assert np.array_equal(scenes.target(HERE).flat[:7], source(HERE).flat[[5, 3, 4, 4, 2, 1, 7]])


def test_inline_writes(scenes):
    assert scenes.run("inline_writes").warnings == []
    assert scenes.target(RIGHT)[0].tolist() == [11, 12, 0, 0]


def test_zeros_fill_just_the_bytes_asked_for(scenes):
    before = scenes.source.read(np.uint8)
    assert scenes.run("zeros").warnings == []
    after = scenes.source.read(np.uint8)
    scenes.source.write(VALUES)
    expected = source(HERE)
    expected[1:66] = 0
    assert np.array_equal(scenes.target(HERE, SOURCE), expected)
    offsets = np.arange(len(before))
    assert np.array_equal(after, before * ((offsets < 2560) | (offsets >= 3584)))


@pytest.mark.parametrize(
    ("number", "id", "reached"),
    [
        (0, 1, {RIGHT}),
        (1, 1, {RIGHT, BELOW, ACROSS}),
        (2, 1, {HERE, RIGHT, BELOW, ACROSS}),
        (3, 0, {HERE, RIGHT, BELOW, ACROSS}),
        (4, 1, {BELOW}),
    ],
)
def test_a_semaphore_reaches_other_cores(scenes, number, id, reached):
    assert scenes.run("semaphores", number=number).warnings == []
    for core in scenes.device.cores:
        value = scenes.device.read_l1(core, semaphore_address(id), 4, np.uint32)
        assert value.tolist() == [7 * (core in reached)], core


def test_the_host_is_told_the_options_of_reads(scenes, monkeypatch):
    assert scenes.protocol("reads", monkeypatch)[3:14] == [
        "READ_BARRIER",
        *("read id 3", "READ ONE_PACKET", "READ_BARRIER of 3"),
        *("read id 4", "READ", "READ_BARRIER of 4"),
        *("read id 5", "READ ONE_PACKET WITH_STATE", "READ_BARRIER of 5"),
        "READ WITH_STATE",
    ]


def test_the_host_is_told_the_options_of_writes(scenes, monkeypatch):
    assert scenes.protocol("writes", monkeypatch) == [
        *("WRITE", "WRITE ONE_PACKET POSTED", "WRITES_FLUSHED POSTED"),
        *("write id 3", "WRITE OWN_CHANNEL", "WRITE_BARRIER of 3"),
        *("write id 4", "WRITE POSTED", "WRITES_FLUSHED of 4", "WRITES_FLUSHED POSTED of 4"),
        *("WRITE ONE_PACKET POSTED WITH_STATE", "WRITE WITH_STATE", "WRITE_BARRIER"),
    ]
