"""Loads a built program into a `GridMachine`, and runs it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

from ....hw.tensix.faults import Cause
from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ...runtime.arguments import MOST_CYCLES, File, as_choice, as_integer, check_limit
from ...runtime.errors import DeviceError
from ...runtime.timeline import check_path, failed_run_path
from ...tools.errors import ToolError
from ..build.image import CoreImage
from ..build.plan import CorePlan
from ..diagnosis.mistakes import Rule
from ..machine.grid import GridMachine
from ..machine.history import CoreHistory
from ..machine.jitter import Jitter, draw_jitter
from .monitor import Monitor
from .run import Run
from .waves import Recording, Waves

DEFAULT_MAX_CYCLES = 50_000_000
DEFAULT_WATCHDOG = 10_000
_SETUP_CYCLES = 100_000
_CAUSES: dict[str, Cause | Rule] = {each.name: each for each in (*Cause, *Rule) if each is not Cause.NONE}


def as_tolerance(tolerate: Any) -> set[Cause | Rule]:
    """The causes and rules that a name, several names, or `all` stand for."""
    if tolerate is None or isinstance(tolerate, bool):
        tolerate = ["all"] if tolerate else []
    names = tolerate if isinstance(tolerate, Iterable) and not isinstance(tolerate, str) else [tolerate]
    choices = {"all": set(_CAUSES.values())} | {name: {each} for name, each in _CAUSES.items()}
    chosen = (as_choice("cause", name.name if isinstance(name, Enum) else name, choices) for name in names)
    return set().union(*chosen)


def _start(machine: GridMachine, processors: Mapping[Place, Iterable[Processor]]) -> None:
    """Runs the one cycle in which they all start."""
    engine = machine.engine
    for core, chosen in processors.items():
        engine.set(machine.node(core), "start", sum(1 << processor for processor in chosen))
    engine.run(1)
    for core in processors:
        engine.set(machine.node(core), "start", 0)


def _launch(machine: GridMachine, histories: Sequence[CoreHistory], jitter: Jitter, limit: int) -> None:
    """Starts the first processor in cycle 0, and the others as `jitter` says, but before cycle `limit`."""
    processors = [(history.core, processor) for history in histories for processor in history.binaries]
    first = min(jitter.skews.get(each, 0) for each in processors)
    starts: dict[int, dict[Place, list[Processor]]] = defaultdict(lambda: defaultdict(list))
    for core, processor in processors:
        starts[min(jitter.skews.get((core, processor), 0) - first, limit - 1)][core].append(processor)
    for cycle in sorted(starts):
        machine.engine.run(cycle - machine.engine.cycle)
        _start(machine, starts[cycle])


def _prepare(machine: GridMachine, images: Mapping[Place, CoreImage], tolerated: int) -> None:
    """Has the firmware set the circular buffers up, and then loads the kernels."""
    engine = machine.engine
    for core, image in images.items():
        engine.set(machine.node(core), "tolerate", 0)
        for address, content in image.setup:
            machine.load_l1(core, address, content)
    _start(machine, {core: [Processor.BRISC] for core, image in images.items() if image.setup})
    engine.run_until_idle(_SETUP_CYCLES)
    for core, image in images.items():
        if cause := engine.get(machine.node(core), "fault_cause"):
            raise ToolError(f"core {core} could not set up its circular buffers: {Cause(cause).name}")
        engine.set(machine.node(core), "tolerate", tolerated)
        for address, content in image.launch:
            machine.load_l1(core, address, content)
    engine.run_until_idle(_SETUP_CYCLES)


def execute(
    machine: GridMachine,
    plans: Sequence[CorePlan],
    images: Mapping[Place, CoreImage],
    *,
    tolerate: Any = (),
    strict: bool = False,
    jitter: int | None = None,
    max_cycles: int = DEFAULT_MAX_CYCLES,
    watchdog: int | None = DEFAULT_WATCHDOG,
    waves: Waves | File | None = None,
    timeline: Path | None = None,
) -> Run:
    """Runs the program, and raises a `RunError` if it fails.

    It always leaves the machine just out of reset, with its memories as the kernels left them.
    """
    tolerated = as_tolerance(tolerate)
    working = [plan for plan in plans if plan.kernels]
    check_limit(max_cycles)
    if watchdog is not None:
        as_integer("watchdog", watchdog, 1, MOST_CYCLES)
    if timeline:
        check_path(timeline)
    if not working:
        raise DeviceError("the program has no kernel")
    timing = Jitter() if jitter is None else draw_jitter(machine, jitter)
    engine = machine.engine
    with ExitStack() as stack:
        recording = None if waves is None else Recording(waves, machine, [plan.core for plan in working])
        try:
            if recording:
                stack.callback(recording.close)
                engine.reset(traceable=recording.trace.nodes)
            _prepare(machine, images, sum(1 << each.value for each in tolerated if isinstance(each, Cause)))
            engine.rewind(recording.trace if recording else None, timing.delays)
            histories = [CoreHistory(machine, plan, images[plan.core]) for plan in working]
            _launch(machine, histories, timing, max_cycles)
            monitor = Monitor(machine, plans, histories, tolerated, strict=strict)
            run, failure = monitor.follow(max_cycles, watchdog)
        finally:
            machine.reset()
        if recording:
            run = replace(run, waves=recording.publish(run.cycles, failed=bool(failure)))
    if timeline:
        run.timeline(failed_run_path(timeline) if failure else timeline)
    if failure:
        raise failure(run)
    return run
