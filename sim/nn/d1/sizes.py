"""Refuses a model that is too large, before anything spends time or memory on it."""

from math import prod

from ...d1 import Dram
from ..graph import ModelError
from .steps import Gather, Lowered, Map, Step

MOST_ELEMENTS = 1 << 28
"""Those of one step. The planner and the golden back end each keep several bytes for every one."""


def _elements(step: Step) -> int:
    if isinstance(step, Map):
        return prod(step.shape)
    if isinstance(step, Gather):
        return prod(step.result.shape)
    return max(prod(step.sums.shape), prod(step.a.shape))


def check_sizes(lowered: Lowered, dram: Dram | None) -> None:
    """It counts what must be in DRAM whatever the plan. A launch counts the rest."""
    constants = {root for step in lowered.steps for root in step.reads if root.value is not None}
    arrays = {*constants, *lowered.inputs.values(), *lowered.outputs.values()}
    needed = sum(each.nbytes for each in arrays) + sum(each.codes.nbytes for each in lowered.weights)
    if dram and needed > (size := dram.size * len(dram.rows)):
        raise ModelError(f"the model needs {needed:,} bytes of DRAM, and the device has {size:,}")
    for step in lowered.steps:
        if (count := _elements(step)) > MOST_ELEMENTS:
            raise ModelError(
                f"{step.group.name} works on {count:,} elements, and the limit is {MOST_ELEMENTS:,}: "
                "give it a smaller batch"
            )
