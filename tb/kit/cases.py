"""Declares test cases, and carries a run's settings into the simulator and its figures back out."""

import atexit
import gc
import json
import os
import pickle
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from typing import Any

import cocotb
from amaranth.lib import wiring
from cocotb.simtime import get_sim_time

from ...hw.config import Config
from ...sim.verilog.ports import Port
from .cover import CoverPoints
from .rig import Rig
from .shell import Shell

JOB_VARIABLE = "DOJIX_JOB"
FOUR_STATE_VARIABLE = "DOJIX_FOUR_STATE"
"""Set if the simulator has X."""
Top = Callable[[Any], wiring.Component] | Shell
Body = Callable[[Rig[Any]], Awaitable[Mapping[str, float] | None]]


@dataclass(frozen=True)
class Job:
    """What the runner tells the simulator's Python."""

    config: Config
    ports: tuple[Port, ...]
    seed: int
    tests: Sequence[str]
    """In the order that they are to run."""
    cover: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    module: str
    name: str
    when: Callable[[Any], object]
    top: Top | None


CASES: dict[int, Case] = {}
"""Every case that has been declared, by the identity of the cocotb test that stands for it."""


@cache
def _job() -> Job:
    # The garbage collector would take a tenth of a simulation's time, going over beats that are all kept.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return pickle.loads(Path(os.environ[JOB_VARIABLE]).read_bytes())


def _place_in_order(name: str) -> int:
    """cocotb sorts tests by this. Outside a simulation, where cases are only listed, there is no job."""
    tests = _job().tests if JOB_VARIABLE in os.environ else ()
    return tests.index(name) if name in tests else 0


def case(
    *,
    cycles: int | Callable[[Any], int],
    when: Callable[[Any], object] = lambda config: True,
    top: Top | None = None,
) -> Callable[[Body], Any]:
    """Makes a cocotb test of a function that takes a `Rig`, and which may return figures.

    The case starts after a reset, fails if it passes `cycles`, and is drained at its end. It runs only
    at the configurations that `when` accepts. With `top`, it runs not on the block alone but on the
    component that `top` makes from the block's configuration, such as several nodes joined together, or
    on the block's `Shell`.
    """

    def declare(body: Body) -> Any:
        @wraps(body)
        async def run(dut: Any) -> None:
            job = _job()
            limit = cycles if isinstance(cycles, int) else cycles(job.config)
            rig = Rig(dut, job.config, job.ports, seed=job.seed, name=body.__name__, limit=limit)
            points = CoverPoints(job.cover, job.ports, rig.read)
            rig.each_cycle(points.sample)
            if FOUR_STATE_VARIABLE in os.environ:
                rig.each_cycle(rig.check_known)
            report: dict[str, Any] = {"covered": points.hit, "started": get_sim_time("step")}
            try:
                await rig.start()
                report["figures"] = dict(await body(rig) or {})
                await rig.finish()
                report["transaction"] = rig.transaction
            except Exception as error:
                cause = str(error) if isinstance(error, AssertionError) and str(error) else repr(error)
                report["failure"] = f"cycle {rig.cycle}: {cause}"
                raise
            finally:
                Path(f"{body.__name__}.json").write_text(
                    json.dumps(report | {"cycles": rig.cycle}, default=float), encoding="utf-8"
                )

        test = cocotb.test(stage=_place_in_order(body.__name__))(run)
        CASES[id(test)] = Case(body.__module__, body.__name__, when, top)
        return test

    return declare
