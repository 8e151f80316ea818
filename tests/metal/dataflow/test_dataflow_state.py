"""The low-level calls, and the state that a card keeps in its command buffers, on the RTL."""

import numpy as np
import pytest
from dataflow_slots import ACROSS, BELOW, HERE, RIGHT, RIGHT_BANK, Slots, filled, source
from metal_scenes import GRID, VALUES


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Slots(metal_device(GRID), "low_level")


@pytest.mark.parametrize(
    ("scene", "sender", "counts"),
    [
        ("reads", RIGHT, {HERE: 9}),
        ("writes", HERE, {RIGHT: 6}),
        ("multicasts", HERE, {HERE: 2, RIGHT: 3, BELOW: 3, ACROSS: 3}),
        ("same_values", RIGHT, {HERE: 2}),
    ],
)
def test_each_spelling_moves_its_slot(scenes, scene, sender, counts):
    assert scenes.run(scene, number=RIGHT_BANK).warnings == []
    for core in scenes.device.cores:
        assert np.array_equal(scenes.target(core), filled(sender, counts.get(core, 0))), core


def test_atomics_add_and_return_the_old_value(scenes):
    assert scenes.run("atomics").warnings == []
    assert [scenes.target(core)[0, 0] for core in (HERE, RIGHT, BELOW, ACROSS)] == [7, 8, 5, 5]


def test_only_an_inline_write_with_state_has_byte_enables_and_keeps_its_value(scenes):
    assert scenes.run("inline_writes").warnings == []
    assert scenes.target(RIGHT).flat[:7].tolist() == [0x11223344, 2, 3, 0x00667700, 0x55667788, 6, 0]
    assert scenes.target(BELOW).flat[:7].tolist() == [0, 0, 0, 0, 0, 6, 0]


def test_the_bank_tables_find_each_page(scenes):
    assert scenes.run("bank_tables").warnings == []
    assert np.array_equal(scenes.out.numpy(), VALUES)


def test_an_id_belongs_to_its_command_buffer_and_no_atomic_is_posted(scenes, monkeypatch):
    assert scenes.protocol("ids", monkeypatch) == [
        *("write id 3", "WRITE ONE_PACKET"),
        *("write id 0", "WRITE", "write id 3"),
        "INCREMENT",
        *("WRITES_FLUSHED", "WRITES_FLUSHED POSTED", "WRITE INTERNAL"),
        "WRITE POSTED",
        *("READ_BARRIER", "WRITE_BARRIER", "ATOMIC_BARRIER", "WRITES_FLUSHED POSTED"),
    ]


@pytest.mark.parametrize(
    ("scene", "said"),
    [
        ("never_set", "nothing has set that state"),
        ("no_size", "nothing has set its size"),
        ("other_options", "which was set for a posted write"),
        ("other_core", "which {other} has since overwritten with a read"),
        ("other_size", "which {other} has since overwritten with an acknowledged write"),
        ("other_kind", "which {other} has since overwritten with an atomic"),
    ],
)
def test_spoilt_state_is_named(scenes, scene, said):
    # The number puts the two lines of one scene in different batches of events.
    (warning,) = scenes.run(scene, number=1500).warnings
    assert warning.startswith(scenes.where(scene))
    assert said.format(other="{" in said and scenes.where(f"{scene}_by")) in warning
    assert warning.endswith("[STALE_NOC_STATE]")


def test_spoilt_state_gives_a_cards_result(scenes):
    scenes.run("other_core")
    assert np.array_equal(scenes.target(HERE), filled(BELOW, 2))
    scenes.run("other_size")
    assert scenes.target(RIGHT)[0].tolist() == [source(HERE)[0, 0], 0, 0, 0]
