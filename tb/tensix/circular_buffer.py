"""The `circular_buffer` testbench. In every case the bench holds each output to the model, to the cycle."""

from ...hw.config import CircularBufferConfig
from ...hw.tensix.circular_buffer_ports import Op
from ...sim.golden.circular_buffer import Setup
from ..kit import case
from .circular_buffer_bench import Bench
from .circular_buffer_calls import (
    a_cumulative_reserve_guards_shared_memory,
    a_filled_buffer_needs_no_push,
    a_setup_starts_afresh_and_turns_sleepers_away,
    a_sleeper_is_answered_two_cycles_after_it_is_freed,
    a_tensor_can_be_popped_past_the_counters_wrap,
    every_client_moves_one_buffer_in_the_same_cycle,
    no_wake_is_lost_however_close_the_push,
    pointers_are_private,
    queries_never_block_or_fault,
    unpushed_pages_can_be_popped_and_then_pushed,
    waits_and_reserves_are_cumulative_even_past_the_end,
    zero_pages_change_nothing_when_empty_or_full,
)
from .circular_buffer_edges import (
    every_buffer_holds_just_its_own_bytes,
    every_client_makes_up_for_pops_that_ran_ahead,
    every_client_sees_every_tag_s_bytes,
)
from .circular_buffer_faults import (
    a_block_must_not_run_past_the_end,
    a_buffer_must_exist,
    a_buffer_must_fit_l1,
    a_pop_must_follow_its_write,
    a_push_must_follow_its_read,
    a_push_needs_room_but_no_reserve,
    a_request_must_fit_the_buffer,
    a_tolerated_fault_warns_and_acts_but_hides_no_other,
    a_transfer_must_stay_in_the_buffer_where_it_starts,
)
from .circular_buffer_traffic import (
    BufferRig,
    Pipeline,
    a_reset_in_mid_traffic_leaves_nothing,
    any_commands_setups_and_transfers_match_the_model,
    more_than_65536_pages_pass_through_one_buffer,
    pipelines_deliver_every_page_under_random_schedules,
    the_longest_buffer_fills_and_wraps,
)

__all__ = [
    "a_block_must_not_run_past_the_end",
    "a_buffer_must_exist",
    "a_buffer_must_fit_l1",
    "a_cumulative_reserve_guards_shared_memory",
    "a_filled_buffer_needs_no_push",
    "a_pop_must_follow_its_write",
    "a_push_must_follow_its_read",
    "a_push_needs_room_but_no_reserve",
    "a_request_must_fit_the_buffer",
    "a_reset_in_mid_traffic_leaves_nothing",
    "a_setup_starts_afresh_and_turns_sleepers_away",
    "a_sleeper_is_answered_two_cycles_after_it_is_freed",
    "a_tensor_can_be_popped_past_the_counters_wrap",
    "a_tolerated_fault_warns_and_acts_but_hides_no_other",
    "a_transfer_must_stay_in_the_buffer_where_it_starts",
    "any_commands_setups_and_transfers_match_the_model",
    "every_buffer_holds_just_its_own_bytes",
    "every_client_makes_up_for_pops_that_ran_ahead",
    "every_client_moves_one_buffer_in_the_same_cycle",
    "every_client_sees_every_tag_s_bytes",
    "more_than_65536_pages_pass_through_one_buffer",
    "no_wake_is_lost_however_close_the_push",
    "pipelines_deliver_every_page_under_random_schedules",
    "pointers_are_private",
    "queries_never_block_or_fault",
    "the_longest_buffer_fills_and_wraps",
    "unpushed_pages_can_be_popped_and_then_pushed",
    "waits_and_reserves_are_cumulative_even_past_the_end",
    "zero_pages_change_nothing_when_empty_or_full",
]

REGRESSION = (
    CircularBufferConfig(),
    CircularBufferConfig(buffers=3, clients=3, l1_size=5000, transfers=1, faults=False),
)


@case(cycles=300)
async def showcase(rig: BufferRig) -> None:
    """A producer fills three pages and sleeps until its slow consumer pops. Then a wait asks for four."""
    bench, ring = Bench(rig), Setup(buffer=0, base=0x100, page_size=0x200, pages=3)
    if rig.config.clients > 1:
        bench.sinks[1].stall = 1
        pipeline = Pipeline(bench, [ring], blocks=(1, 1), pages=6)
        await pipeline.start()
        await rig.step(24)
        assert rig.read("levels_0") == 3
        bench.sinks[1].stall = 0
        await pipeline.finish()
    else:
        await bench.set_up(ring)
        assert (await bench.ask(0, Op.PUSH, 0, 2))["pages"] == 1
    if rig.config.faults:
        assert (await bench.ask(bench.consumer, Op.WAIT, 0, 4))["refused"]
