"""The `d1_scalar` testbench: random programs, on the block and on the core alone."""

from ...hw.config import ScalarConfig
from ...hw.d1.scalar import ScalarCore
from ...hw.d1.scalar_ports import State
from ..kit import Rig, case
from .assembler import Program, assemble
from .bench import FULL_PIPELINE, TINY, Bench, on_block, on_core, with_clearing
from .checker import TABLE
from .generator import generate
from .scalar_choices import each_thread_in_turn_issues_what_still_fits, predictions_follow_the_model
from .scalar_coprocessor import (
    a_custom_instruction_with_operands_waits_for_earlier_accesses,
    a_thread_dispatches_exactly_as_many_as_it_has_credits,
    one_threads_busy_holds_up_no_other,
    starting_shows_only_the_starts_that_take_effect,
    system_instructions_and_custom3_wait_for_credits_and_busy,
    the_coprocessors_fault_stops_a_live_thread_until_it_restarts,
)
from .scalar_faults import (
    an_uncorrectable_error_stops_its_thread,
    faults_in_the_block_are_precise,
    faults_in_the_core_are_precise,
    near_misses_are_not_faults,
    nothing_behind_a_mispredicted_branch_has_an_effect,
)
from .scalar_guard import (
    bounds_last_until_a_start_finds_no_thread_alive,
    the_blocks_bounds_are_exact,
    the_cores_bounds_are_exact,
)
from .scalar_threads import (
    a_hosts_write_of_the_same_value_ends_a_reservation,
    a_thread_restarts_while_another_runs,
    a_write_by_anyone_else_ends_a_reservation,
    no_wake_is_lost_whichever_cycle_it_comes_in,
    the_cycle_is_now_and_idle_waits_for_the_last_result,
    wfi_sleeps_until_a_wake_and_keeps_one_that_came_early,
)
from .scalar_timing import (
    a_sleeping_or_stalled_thread_does_not_slow_another,
    each_kind_of_stall_goes_to_its_counter,
    four_issue_in_a_cycle_and_three_from_one_thread,
    one_thread_dispatches_five_in_four_cycles_beside_address_arithmetic,
    predicted_branches_calls_and_returns_cost_nothing,
    stalls_cost_what_the_table_says,
    stalls_cost_what_the_table_says_with_the_sram,
)
from .snippets import Recipe

__all__ = [
    "a_custom_instruction_with_operands_waits_for_earlier_accesses",
    "a_hosts_write_of_the_same_value_ends_a_reservation",
    "a_sleeping_or_stalled_thread_does_not_slow_another",
    "a_thread_dispatches_exactly_as_many_as_it_has_credits",
    "a_thread_restarts_while_another_runs",
    "a_write_by_anyone_else_ends_a_reservation",
    "an_uncorrectable_error_stops_its_thread",
    "bounds_last_until_a_start_finds_no_thread_alive",
    "each_kind_of_stall_goes_to_its_counter",
    "each_thread_in_turn_issues_what_still_fits",
    "faults_in_the_block_are_precise",
    "faults_in_the_core_are_precise",
    "four_issue_in_a_cycle_and_three_from_one_thread",
    "near_misses_are_not_faults",
    "no_wake_is_lost_whichever_cycle_it_comes_in",
    "nothing_behind_a_mispredicted_branch_has_an_effect",
    "one_thread_dispatches_five_in_four_cycles_beside_address_arithmetic",
    "one_threads_busy_holds_up_no_other",
    "predicted_branches_calls_and_returns_cost_nothing",
    "predictions_follow_the_model",
    "stalls_cost_what_the_table_says",
    "stalls_cost_what_the_table_says_with_the_sram",
    "starting_shows_only_the_starts_that_take_effect",
    "system_instructions_and_custom3_wait_for_credits_and_busy",
    "the_blocks_bounds_are_exact",
    "the_coprocessors_fault_stops_a_live_thread_until_it_restarts",
    "the_cores_bounds_are_exact",
    "the_cycle_is_now_and_idle_waits_for_the_last_result",
    "wfi_sleeps_until_a_wake_and_keeps_one_that_came_early",
]

REGRESSION = (TINY, FULL_PIPELINE)


def random_program(rig: Rig[ScalarConfig], length: int) -> Program:
    return generate(Recipe(threads=rig.config.threads, length=length), int(rig.rng.integers(2**32)))


@case(cycles=with_clearing(1000), when=lambda config: config != FULL_PIPELINE)
async def showcase(rig: Rig[ScalarConfig]) -> None:
    """Each thread sums some squares in its own word, prints a letter, and exits with the sum."""
    source = """
        csrrs x10, mhartid, x0; slli x11, x10, 3; addi x12, x10, 4
        again: mul x13, x12, x12; ld x14, 96(x11); addi x12, x12, -1; add x14, x14, x13; sd x14, 96(x11)
        bne x12, x0, again
        addi x10, x10, 65; csrrw x0, console, x10; exit x14
        .org 96; .word 0
    """
    bench = Bench(rig)
    await bench.run(assemble(source))
    assert bench.status(0).value == 16 + 9 + 4 + 1


async def random_programs(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    for stall in (0, 0.15, 0.5):
        await bench.run(random_program(rig, 1000 // rig.config.threads), stall=stall)
    # These two never retire. The cases on faults run them.
    while missing := {row.name for row in TABLE} - {"ecall", "ebreak"} - bench.names.keys():
        assert rig.cycle < 100_000, f"never retired: {', '.join(sorted(missing))}"
        await bench.run(random_program(rig, 200), stall=0.1)


@case(cycles=with_clearing(150_000), when=on_block)
async def random_programs_match_the_model_beside_host_traffic(rig: Rig[ScalarConfig]) -> None:
    await random_programs(rig)


@case(cycles=150_000, when=on_core, top=ScalarCore)
async def random_programs_match_the_model_under_memory_stalls(rig: Rig[ScalarConfig]) -> None:
    await random_programs(rig)


async def resets_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    bench = Bench(rig)
    for _ in range(3):
        await bench.load(random_program(rig, 100))
        bench.disturb(0.2)
        await bench.start()
        await rig.step(int(rig.rng.integers(150, 300)))
        assert not rig.read("idle")
        await bench.reset()
        await rig.step(4)
        for thread in range(rig.config.threads):
            assert (bench.state(thread), bench.status(thread).retired) == (State.UNSTARTED, 0)
        assert bench.lost().total() == rig.read("counters_cycles") == 0
    await bench.run(random_program(rig, 50), stall=0.2)


@case(cycles=with_clearing(50_000), when=on_block)
async def the_block_starts_afresh_after_a_reset_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    await resets_in_mid_traffic(rig)


@case(cycles=50_000, when=on_core, top=ScalarCore)
async def the_core_starts_afresh_after_a_reset_in_mid_traffic(rig: Rig[ScalarConfig]) -> None:
    await resets_in_mid_traffic(rig)
