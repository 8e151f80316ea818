"""Throughput, stochastic bias and area of `convert` at its default size."""

from pathlib import Path

import numpy as np

from ...hw.config import ConvertConfig
from ...sim.catalogue import BLOCKS
from ...sim.synthesis import and_graph
from ..harness.runner import figures
from ..kit import Rig, case
from ..numeric.convert import stimulus
from ..numeric.convert.driver import Driver

BEATS = 4_000
SAMPLES_PER_REGION = 16_384


@case(cycles=2 * BEATS)
async def throughput(rig: Rig[ConvertConfig]) -> dict[str, float]:
    """A new conversion every beat, counted from the first beat in to the last one out."""
    driver = Driver(rig, idle=0, stall=0)
    for _ in range(BEATS):
        driver.send(*stimulus.random_beat(rig.rng, rig.config.lanes))
    await rig.drain()
    taken, given = rig.monitor("i").cycles, rig.monitor("o").cycles
    return {
        "convert_results_per_cycle_per_lane": len(given) / (given[-1] - taken[0] + 1),
        "convert_latency_cycles": given[0] - taken[0],
    }


@case(cycles=50_000)
async def stochastic_bias(rig: Rig[ConvertConfig]) -> dict[str, float]:
    """The mean error in magnitude, in gaps between codes, over every region of every format."""
    driver = Driver(rig, idle=0, stall=0)
    errors = []
    for region in stimulus.regions():
        before, after = await stimulus.round_at_random(driver, rig.rng, region, SAMPLES_PER_REGION)
        errors.append(after - before)
    return {
        "convert_stochastic_bias": float(abs(np.mean(errors))),
        "convert_stochastic_bias_standard_error": float(np.std(errors) / np.sqrt(np.size(errors))),
    }


def measure(folder: Path) -> dict[str, float]:
    config = ConvertConfig()
    report = and_graph.measure(BLOCKS["convert"].design(config))
    return {
        **figures("convert", config, throughput, folder),
        **figures("convert", config, stochastic_bias, folder),
        "convert_and_nodes_per_lane": report.and_nodes / config.lanes,
    }
