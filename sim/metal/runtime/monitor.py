"""Follows the kernels from their start until they end, fault, hang or reach the cycle limit."""

import time
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import partial

from ....hw.tensix.faults import Cause
from ...runtime.words import count
from ...tools.progress import cycle_counter
from ..build.plan import CorePlan
from ..checks.suite import Checks
from ..checks.watchdog import Watchdog
from ..diagnosis.deadlock import find_waits, report
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.tensor_faults import float_hints
from ..diagnosis.waits import Loops
from ..diagnosis.warnings import Entry
from ..machine.grid import GridMachine
from ..machine.history import CoreHistory
from .bottleneck import CoreActivity, phase_cycles, shares
from .errors import CycleLimitError, Deadlock, Fault, RunError
from .prints import MAX_LINES, PrintLog
from .run import Run
from .timeline import Timeline

BATCH_CYCLES = 4096
"""How often events are taken in, at first."""
LONGEST_BATCH = 8 * BATCH_CYCLES
"""In the cycles of all cores together."""
SHORTEST_SLICE = 64

Failure = Callable[[Run], RunError]
"""Makes the error, once there is a `Run` to put in it."""


class Monitor:
    """Runs the engine in batches, and feeds each batch to the `Checks`."""

    def __init__(
        self,
        machine: GridMachine,
        plans: Sequence[CorePlan],
        histories: Sequence[CoreHistory],
        tolerated: Set[Cause | Rule],
        *,
        strict: bool,
    ) -> None:
        self._engine = machine.engine
        self._histories = histories
        self._phase_cycles = phase_cycles(machine.config.math)
        self._activities = [CoreActivity(history) for history in histories]
        self._prints = PrintLog()
        self._timeline = Timeline()
        self._started = time.perf_counter()
        self._check_seconds = 0.0
        with self._checking():
            self._checks = Checks(plans, histories, tolerated, strict=strict)

    def follow(self, limit: int, timeout: int | None) -> tuple[Run, Failure | None]:
        """Runs until the end, or the cycle `limit`. `timeout` is the watchdog's, or None for no watchdog."""
        engine = self._engine
        checks = self._checks
        watchdog = Watchdog(engine, self._histories, timeout) if timeout else None
        loops = None
        with cycle_counter() as progress:
            while True:
                for cycle in self._slices(min(self._batch_cycles(), limit - engine.cycle)):
                    progress.update(cycle - progress.n)
                    if any(history.get("fault_cause") for history in self._histories):
                        break
                self._drain()
                if watchdog and not checks.fault and not engine.idle and watchdog.due:
                    loops = self._watch(watchdog, limit)
                if checks.fault or loops or engine.idle or engine.cycle >= limit:
                    break
        completed = engine.idle and not any(history.running() for history in self._histories)
        with self._checking():
            checks.finish(engine.cycle, completed=completed)
        failure = self._failure(loops)
        return self._run(), failure

    @contextmanager
    def _checking(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._check_seconds += time.perf_counter() - started

    def _batch_cycles(self) -> int:
        """A batch has a fixed cost, so on a small grid batches grow with the run.

        Like slices, they depend on no clock, so that a failed run is the same every time.
        """
        longest = min(self._engine.cycle // 4, LONGEST_BATCH // len(self._histories))
        return max(1, longest // BATCH_CYCLES) * BATCH_CYCLES

    def _slices(self, cycles: int) -> Iterator[int]:
        """Runs in slices of about the same work on any grid, so that Ctrl-C and a fault are soon seen."""
        return self._engine.slices(cycles, max(BATCH_CYCLES // len(self._histories), SHORTEST_SLICE))

    def _watch(self, watchdog: Watchdog, limit: int) -> Loops | None:
        before = watchdog.progress
        loops = watchdog.watch(limit)
        self._drain()
        return loops if watchdog.progress == before else None

    def _drain(self) -> None:
        batches = [(history, history.take()) for history in self._histories]
        self._timeline.feed(batches, self._engine.cycle)
        for activity, (history, batch) in zip(self._activities, batches, strict=True):
            activity.feed(batch)
            for processor, events in batch.events.items():
                self._timeline.mark(history.core, processor, self._prints.feed(history, processor, events))
        with self._checking():
            self._checks.feed(batches)

    def _failure(self, loops: Loops | None) -> Failure | None:
        if mistake := self._checks.fault:
            return _fault(mistake)
        cycle = self._engine.cycle
        stuck = bool(loops) or self._engine.idle
        waits = find_waits(self._histories, loops or {}, stuck=stuck)
        causes = self._checks.causes(waits) if stuck else []
        hints = "".join(f"\n  {hint}" for hint in (*causes, *float_hints(self._histories, waits)))
        if not stuck:
            headline = f"the kernels had not finished at the limit of {count(cycle, 'cycle')} (max_cycles)"
            return partial(CycleLimitError, report(headline, waits) + hints, waits=waits)
        if loops:
            headline = (
                f"deadlock by cycle {cycle:,}: every kernel that has not exited is asleep or going round"
            )
        else:
            headline = f"deadlock at cycle {cycle:,}: every kernel that has not exited is asleep"
        return partial(Deadlock, report(headline, waits) + hints, waits=waits) if waits else None

    def _run(self) -> Run:
        cycles = self._engine.cycle
        activities = self._activities
        prints = self._prints.finish(cycles)
        warnings = [str(entry) for entry in self._checks.warnings]
        if dropped := self._prints.dropped:
            warnings.append(f"{count(dropped, 'printed line')} after the first {MAX_LINES:,} were dropped")
        cores = {each.core: activity for each, activity in zip(self._histories, activities, strict=True)}
        return Run(
            cycles=cycles,
            seconds=time.perf_counter() - self._started,
            check_seconds=self._check_seconds,
            warnings=warnings,
            prints=prints,
            shares=shares(activities, cycles),
            matrix_cycles={
                core: activity.product_phases * self._phase_cycles for core, activity in cores.items()
            },
            vector_cycles={core: activity.stages["vector"] for core, activity in cores.items()},
            waves={},
            _timeline=self._timeline,
        )


def _fault(mistake: Mistake) -> Failure:
    history = mistake.history
    processor = mistake.processor
    file, _, line = (history.binaries[processor].locate(mistake.pc) or "").rpartition(":")
    return partial(
        Fault,
        str(Entry(mistake, mistake.where, {history.core: None})),
        cause=mistake.rule.name,
        core=history.core,
        processor=processor,
        file=file or history.kernel(processor),
        line=int(line) if line else None,
        cycle=mistake.cycle,
    )
