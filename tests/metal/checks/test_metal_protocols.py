"""Slips in the use of a NoC, a count or a buffer's pages, each with the remedy that fits it."""

import pytest
from metal_scenes import GRID, Scenes

from dojix.sim import metal

# For each scene, the rule that it breaks, and the remedy that the message gives.
ON_ONE_CORE = {
    "movers_share_a_noc": ("SHARED_NOC", "give each its own NoC"),
    "address_not_advanced": ("UNFINISHED_READ", "or advance the address"),
    "reserves_too_few": ("DATA_RACE", "call cb_reserve_back(0, 2)"),
    "send_long_before_push": ("UNWRITTEN_L1", "call cb_wait_front() first"),
    "pointer_taken_once": ("USE_AFTER_POP", "get_read_ptr() after each wait"),
    "pops_more_than_waited": ("POP_OF_UNPUSHED", "cb_wait_front(0, 2) first"),
    "posted_write_at_exit": ("IN_FLIGHT_AT_EXIT", "noc_async_posted_writes_flushed() before returning"),
    "never_pops": ("PAGES_LEFT", "cb_pop_front() after each use"),
    "pushes_more_than_packed": ("STALE_PAGE", "pack_tile() for every page"),
}
BETWEEN_CORES = {
    "unicast_within_link": ("OPEN_LINK", "first end the chain"),
    "link_open_at_exit": ("OPEN_LINK", "linked = false to the last multicast"),
    "channel_chosen_at_run_time": ("UNFINISHED_WRITE", "takes another virtual channel"),
    "signal_to_another_receiver": ("UNFINISHED_WRITE", "goes to another receiver"),
    "signal_before_data": ("DATA_RACE", "was sent before that write"),
    "two_senders_one_page": ("DATA_RACE", "give each sender its own address"),
    "down_after_both_signals": ("SEMAPHORE_RACE", "not atomic"),
    "up_from_both_movers": ("SEMAPHORE_RACE", "not atomic"),
    "id_for_an_address": ("RESERVED_L1", "get_semaphore()"),
}
MISTAKES = ON_ONE_CORE | BETWEEN_CORES


@pytest.fixture(scope="module")
def scenes(metal_device):
    return Scenes(metal_device(GRID), "protocols")


def run(scenes, scene, **options):
    return scenes.run(scene, (0, 0) if scene in ON_ONE_CORE else scenes.device.cores, **options)


@pytest.mark.parametrize("scene", [*MISTAKES, "barrier_of_all", "atomic_decrement"])
def test_the_right_form_draws_no_warning(scenes, scene):
    assert run(scenes, scene).warnings == []


@pytest.mark.parametrize("scene", MISTAKES)
def test_a_mistake_is_named_once_with_both_lines_and_its_remedy(scenes, scene):
    scenes.check_named_once(scene, run(scenes, scene, number=1), *MISTAKES[scene])


@pytest.mark.parametrize(
    ("number", "target", "suspect"),
    [(0, "semaphore 0 on (0,1)", "the semaphore's id"), (1, "semaphore 1 on (1,1)", "the NoC coordinates")],
)
def test_a_deadlock_names_a_signal_that_went_elsewhere(scenes, number, target, suspect):
    with pytest.raises(metal.Deadlock) as caught:
        run(scenes, "signal_astray", number=number)
    assert f"{scenes.where('signal_astray')} on (0,0) signals {target}" in str(caught.value)
    assert f"Check {suspect}" in str(caught.value)


@pytest.mark.parametrize(
    ("scene", "hint"),
    [
        ("copies_an_unset_flag", r"set semaphore 1 on \(0,1\) to 0\. Set its source first"),
        ("waits_for_own_multicast", "did not set its own semaphore 1. Use the _loopback_src form"),
        ("waits_on_an_id", "pass it to get_semaphore"),
        ("never_pushes", "has exited without ever calling cb_push_back"),
    ],
)
def test_a_deadlock_says_why_its_signal_never_came(scenes, scene, hint):
    with pytest.raises(metal.Deadlock, match=hint):
        run(scenes, scene)


def test_a_deadlock_names_the_consumer_that_never_popped(scenes):
    with pytest.raises(metal.Deadlock, match=r"write\.cpp has exited without ever calling cb_pop_front"):
        run(scenes, "never_pops", number=2)


def test_a_transfer_from_a_variable_is_told_where_its_data_must_be(scenes):
    with pytest.raises(metal.Fault, match="cannot reach a kernel's variables"):
        scenes.run("variable_as_source")
