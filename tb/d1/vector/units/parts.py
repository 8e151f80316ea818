"""Runs the tests of the `matmul` and `sram` blocks on those parts, with the parameters that they have here.

Inside the pipeline they see only legal commands, and few stalls.
"""

from inspect import unwrap
from typing import Any

from .....hw.common.sram.top import Sram
from .....hw.config import Config, VectorConfig
from .....hw.numeric.matmul import Matmul
from ....common.sram import faults as sram_faults
from ....common.sram import regression as sram_data
from ....common.sram import timing as sram_timing
from ....kit import Rig, case
from ....numeric.matmul import regression as matmul_tests
from ..bench import has_room

CYCLES = 100_000


def engine(config: VectorConfig) -> Matmul:
    return Matmul(config.matmul)


def sram(config: VectorConfig) -> Sram:
    return Sram(config.sram)


async def _run(test: Any, rig: Rig[Any], part: Config) -> None:
    """Runs the body of another block's case, which takes that block's configuration."""
    rig.config = part
    await unwrap(test.func)(rig)


@case(cycles=CYCLES, top=engine)
async def the_engine_follows_each_arithmetic_rule(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.follows_each_arithmetic_rule, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_rounds_corner_cases(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.rounds_corner_cases_as_the_model_does, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_widens_every_cfloat8_code(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.widens_every_cfloat8_code_at_every_bias, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_takes_commands_in_any_order(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.any_command_order_gives_the_models_result, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_keeps_its_timing(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.keeps_the_documented_timing, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_refuses_illegal_commands(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.refuses_illegal_commands_and_changes_nothing, rig, rig.config.matmul)


@case(cycles=CYCLES, top=engine)
async def the_engine_is_cleared_by_a_reset(rig: Rig[VectorConfig]) -> None:
    await _run(matmul_tests.a_reset_in_mid_traffic_clears_every_set, rig, rig.config.matmul)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_srams_ports_reach_every_bank_and_row_bit(rig: Rig[VectorConfig]) -> None:
    await _run(sram_data.every_port_reaches_every_bank_and_row_bit, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_sram_serves_contended_traffic(rig: Rig[VectorConfig]) -> None:
    await _run(sram_data.contended_traffic_matches_the_model, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_srams_atomics_handle_signs_and_carries(rig: Rig[VectorConfig]) -> None:
    await _run(sram_data.atomics_handle_signs_carries_and_near_misses, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_sram_recovers_from_a_reset(rig: Rig[VectorConfig]) -> None:
    await _run(sram_data.reset_in_mid_traffic_drops_what_was_not_accepted, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_sram_refuses_bad_requests(rig: Rig[VectorConfig]) -> None:
    await _run(sram_faults.bad_requests_fault_and_change_nothing, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_sram_bounds_the_wait_for_a_bank(rig: Rig[VectorConfig]) -> None:
    await _run(sram_timing.waiting_for_a_bank_is_bounded, rig, rig.config.sram)


@case(cycles=CYCLES, top=sram, when=has_room)
async def the_sram_is_idle_only_with_nothing_in_flight(rig: Rig[VectorConfig]) -> None:
    await _run(sram_timing.idle_means_nothing_is_in_flight, rig, rig.config.sram)
