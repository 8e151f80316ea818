"""A mistake is named by what the program has waited for, though the timing lets it get away with it."""

import pytest
from metal_scenes import GRID, Scenes

from dojix.sim import metal

# For each scene, the rule that it breaks, and the remedy that the message gives.
ON_ONE_CORE = {
    "push_of_unfinished_read": ("UNFINISHED_READ", "noc_async_read_barrier() first"),
    "load_of_unfinished_read": ("UNFINISHED_READ", "noc_async_read_barrier() first"),
    "barrier_on_other_noc": ("UNFINISHED_READ", "noc_async_read_barrier(1) first"),
    "barrier_for_other_id": ("UNFINISHED_READ", "transaction id 3"),
    "send_of_unfinished_read": ("UNFINISHED_READ", "noc_async_read_barrier() first"),
    "reads_to_one_place": ("UNFINISHED_READ", "noc_async_read_barrier() first"),
    "store_while_sending": ("UNFINISHED_WRITE", "noc_async_writes_flushed() first"),
    "pop_of_unsent": ("UNFINISHED_WRITE", "noc_async_writes_flushed() first"),
    "flush_is_not_arrival": ("UNFINISHED_WRITE", "noc_async_write_barrier() first"),
    "barrier_skips_posted": ("UNFINISHED_WRITE", "noc_async_posted_writes_flushed() first"),
    "write_left_in_flight": ("IN_FLIGHT_AT_EXIT", "noc_async_write_barrier() before returning"),
    "long_packet": ("PACKET_TOO_LONG", "noc_async_read()"),
    "send_before_wait": ("DATA_RACE", "the write between cb_wait_front() and cb_pop_front()"),
    "fills_unreserved_page": ("DATA_RACE", "the read between cb_reserve_back() and cb_push_back()"),
    "store_after_push": ("DATA_RACE", "the store between cb_reserve_back() and cb_push_back()"),
    "tile_before_wait": ("TILE_NOT_WAITED_FOR", "cb_wait_front(0, 1) first"),
    "tile_beyond_the_wait": ("TILE_NOT_WAITED_FOR", "cb_wait_front(0, 2) first"),
    "tile_after_pop": ("TILE_NOT_WAITED_FOR", "cb_pop_front() after the last use"),
    "send_after_pop": ("USE_AFTER_POP", "cb_pop_front() after the last use"),
    "pack_after_push": ("PACK_AFTER_PUSH", "cb_push_back() after pack_tile()"),
    "second_consumer": ("SECOND_CONSUMER", "its own buffer"),
    "second_producer": ("SECOND_PRODUCER", "its own buffer"),
    "load_of_unwritten": ("UNWRITTEN_L1", "zero it first"),
    "tile_never_written": ("UNWRITTEN_L1", "zero it first"),
    "result_never_written": ("UNWRITTEN_L1", "zero it first"),
    "data_left_behind": ("PAGES_LEFT", "pop every page"),
    "dst_not_released": ("DST_HELD_AT_EXIT", "call tile_regs_release()"),
    "dst_not_packed": ("DST_HELD_AT_EXIT", "call tile_regs_wait()"),
    "dst_not_committed": ("DST_HELD_AT_EXIT", "call tile_regs_commit()"),
}
BETWEEN_CORES = {
    "flag_on_other_noc": ("UNFINISHED_WRITE", "takes the other NoC"),
    "unicast_flag_behind_multicast": ("UNFINISHED_WRITE", "takes another virtual channel"),
    "polls_a_word": ("UNFINISHED_WRITE", "noc_async_write_barrier(1) after it"),
    "flag_cleared_while_sent": ("UNFINISHED_WRITE", "noc_async_writes_flushed() first"),
    "flag_cleared_after_asking": ("SEMAPHORE_RACE", "before asking for the next"),
    "count_runs_past_the_wait": ("SEMAPHORE_RACE", "noc_semaphore_wait_min()"),
    "waits_for_one_of_two": ("DATA_RACE", "noc_semaphore_wait()"),
    "sends_again_unasked": ("DATA_RACE", "noc_semaphore_wait()"),
    "constant_never_used": ("PAGES_LEFT", "pop every page"),
    "signals_no_semaphore": ("UNWRITTEN_L1", "create the semaphore"),
}
MISTAKES = ON_ONE_CORE | BETWEEN_CORES


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "races")


def run(scenes, scene, **options):
    return scenes.run(scene, (0, 0) if scene in ON_ONE_CORE else scenes.device.cores, **options)


@pytest.mark.parametrize("scene", MISTAKES)
def test_the_right_form_draws_no_warning(scenes, scene):
    assert run(scenes, scene).warnings == []


@pytest.mark.parametrize("scene", MISTAKES)
def test_a_mistake_is_named_once_with_both_lines_and_its_remedy(scenes, scene):
    scenes.check_named_once(scene, run(scenes, scene, number=1), *MISTAKES[scene])


def test_a_warning_reaches_a_user_who_does_not_look(scenes):
    with pytest.warns(metal.DeviceWarning, match="UNFINISHED_READ"):
        scenes.device.run(scenes.program("load_of_unfinished_read", number=1))


@pytest.mark.parametrize("scene", ["load_of_unfinished_read", "dst_not_released", "flag_on_other_noc"])
def test_strict_makes_a_mistake_a_fault_and_changes_no_cycle(scenes, scene):
    rule, _ = MISTAKES[scene]
    with pytest.raises(metal.Fault) as caught:
        run(scenes, scene, number=1, strict=True)
    assert (caught.value.cause, f"{caught.value.file}:{caught.value.line}") == (rule, scenes.where(scene))
    assert [str(caught.value)] == run(scenes, scene, number=1, strict=True, tolerate=rule).warnings
    assert run(scenes, scene, strict=True).cycles == run(scenes, scene).cycles


def test_a_deadlock_names_the_clear_that_lost_its_signal(scenes):
    with pytest.raises(metal.Deadlock) as caught:
        run(scenes, "signal_lost_to_clear")
    assert f"the cause came earlier: {scenes.where('signal_lost_to_clear')} on (0,1) sets semaphore 1" in str(
        caught.value
    )


def test_a_buffer_is_unwritten_again_in_the_next_run(scenes):
    run(scenes, "load_of_unwritten")
    assert "UNWRITTEN_L1" in run(scenes, "load_of_unwritten", number=1).warnings[0]
