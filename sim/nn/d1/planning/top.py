"""Plans a lowered graph, one step after another."""

from contextlib import closing

from ....tools.progress import step_counter
from ...graph import ModelError
from ..machine import Machine
from ..steps import Gather, Lowered, Product, Step
from ..tasks import Plan
from ..views import Stored
from .lookups import plan_gather
from .maps import plan_map
from .memory import OutOfMemoryError
from .planner import Planner
from .products import plan_product
from .schedule import schedule

_SCALES = (1, 0.7, 0.5, 0.25, 0.1)
"""The shares of the arenas that tiles are sized for. Each is tried if the one before did not fit."""


def _needed(lowered: Lowered) -> tuple[list[Step], dict[Stored, bool]]:
    """The steps whose results anything reads; and those results, each with whether it must be in DRAM."""
    wanted = dict.fromkeys(lowered.outputs.values(), True)
    steps: list[Step] = []
    for step in reversed(lowered.steps):
        if any(result.stored in wanted for result in step.results):
            steps.append(step)
            for stored in step.reads:
                wanted.setdefault(stored, False)
            if isinstance(step, Gather):
                wanted[step.table] = True
    return steps[::-1], wanted


def _plan_steps(planner: Planner, steps: list[Step], wanted: dict[Stored, bool]) -> None:
    last_reader = {stored: step for step in steps for stored in step.reads}
    for step in step_counter(steps, "planning"):
        planner.begin(step)
        if isinstance(step, Product):
            plan_product(planner, step, wanted)
        elif isinstance(step, Gather):
            plan_gather(planner, step, wanted)
        else:
            plan_map(planner, step, wanted)
        for stored in (*step.reads, *(result.stored for result in step.results)):
            if last_reader.get(stored, step) is step:
                planner.release(stored)


def plan(lowered: Lowered, machine: Machine) -> Plan:
    steps, wanted = _needed(lowered)
    name = "the model"
    for scale in _SCALES:
        planner = Planner(machine, lowered, scale)
        try:
            with closing(planner):
                _plan_steps(planner, steps, wanted)
        except OutOfMemoryError:
            name = planner.group.name
            continue
        threads, cycles = schedule(machine, planner.tasks)
        return Plan(threads, tuple(planner.regions.values()), cycles)
    raise ModelError(f"the smallest tiles of {name} do not fit in the {machine.sram_bytes:,} bytes of SRAM")
