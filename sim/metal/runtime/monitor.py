"""Follows the kernels from their start until they end, fault, hang or reach the cycle limit."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial

import numpy as np

from ....hw.tensix.faults import WARNINGS, Cause
from ....hw.tensix.isa import Processor
from ...runtime.words import count
from ...tools.progress import cycle_counter
from ..checks.accessor_words import check_accessor_words
from ..checks.command_buffers import CommandBufferChecker
from ..checks.dst import DstChecker
from ..checks.engine.checker import EngineChecker
from ..checks.formats import FormatChecker
from ..checks.limits import check_kernels, check_transfers
from ..checks.overruns import OverrunChecker, stray_stores
from ..checks.races.replay import RaceChecker
from ..checks.scratchpads import check_scratchpads
from ..checks.transfers import find_transfers
from ..checks.vector_inits import VectorInitChecker
from ..checks.watchdog import Watchdog
from ..diagnosis.causes import earlier_mistakes
from ..diagnosis.deadlock import find_waits, report
from ..diagnosis.incidents import Incident, resolve
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.tensor_faults import float_counts, float_hints
from ..diagnosis.waits import Loops
from ..diagnosis.warnings import Entry, WarningLog, as_mistake
from ..machine.calls import Events
from ..machine.grid import GridMachine
from ..machine.history import CoreHistory
from .bottleneck import CoreActivity, product_cycles, shares
from .errors import CycleLimitError, Deadlock, Fault, RunError
from .prints import MAX_LINES, PrintLog
from .run import Run
from .timeline import Timeline

BATCH_CYCLES = 4096
"""How often events are taken in. Like a slice it is fixed, so that a failed run is the same every time."""
SHORTEST_SLICE = 64

Failure = Callable[[Run], RunError]
"""Makes the error, once there is a `Run` to put in it."""


class Monitor:
    """Runs the engine in batches, and feeds each batch to the checks.

    `tolerated` has the causes and rules that are only ever warnings. With `strict`, any other ends the run.
    """

    def __init__(
        self,
        machine: GridMachine,
        histories: Sequence[CoreHistory],
        tolerated: Set[Cause | Rule],
        *,
        strict: bool,
    ) -> None:
        self._engine = machine.engine
        self._histories = histories
        self._product_cycles = product_cycles(machine.config.math)
        self._tolerated = tolerated
        self._strict = strict
        self._activities = [CoreActivity(history) for history in histories]
        self._warnings = WarningLog()
        self._prints = PrintLog()
        self._timeline = Timeline()
        self._faults: list[Mistake] = []
        self._overruns = OverrunChecker(self._warnings)
        self._command_buffers = CommandBufferChecker(self._warnings)
        self._engine_state = EngineChecker(self._warnings)
        self._formats = FormatChecker(self._warnings)
        for history in histories:
            check_accessor_words(history, self._warnings)
        self._vector_inits = VectorInitChecker(self._warnings)
        self._races = RaceChecker(histories, self._warnings)
        self._dst = [DstChecker(history) for history in histories]
        self._report(mistake for history in histories for mistake in check_kernels(history))

    def follow(self, limit: int, timeout: int | None) -> tuple[Run, Failure | None]:
        """Runs until the end, or the cycle `limit`. `timeout` is the watchdog's, or None for no watchdog."""
        engine = self._engine
        started = time.perf_counter()
        watchdog = Watchdog(engine, self._histories, timeout) if timeout else None
        loops = None
        with cycle_counter() as progress:
            while True:
                for cycle in self._slices(min(BATCH_CYCLES, limit - engine.cycle)):
                    progress.update(cycle - progress.n)
                    if any(history.get("fault_cause") for history in self._histories):
                        break
                self._drain()
                if watchdog and not self._faults and not engine.idle and watchdog.due:
                    loops = self._watch(watchdog, limit)
                if self._faults or loops or engine.idle or engine.cycle >= limit:
                    break
        if engine.idle and not self._faults and not any(history.running() for history in self._histories):
            self._record(self._formats.finish())
        failure = self._failure(loops)
        self._races.finish(completed=not failure)
        if not failure:
            self._report(mistake for checker in self._dst if (mistake := checker.at_exit()))
            for history in self._histories:
                self._warnings.note_exit(history, engine.cycle)
            self._promote_warnings()
            failure = self._failure(loops)
        return self._run(time.perf_counter() - started), failure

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
            if len(batch.incidents):
                self._record_hardware_incidents(history, batch.incidents)
            self._vector_inits.feed(history, batch)
            self._engine_state.feed(history, batch)
            self._record(stray_stores(history, batch))
            self._command_buffers.feed(history, batch)
            transfers = list(find_transfers(history, batch))
            for each in transfers:
                check_scratchpads(each, self._warnings)
            self._record(self._formats.feed(history, batch, transfers))
            self._record(incident for each in transfers for incident in self._overruns.feed(each))
            self._report(check_transfers(history, batch))
        for checker, (_, batch) in zip(self._dst, batches, strict=True):
            checker.feed(batch)
        self._races.feed(batches)
        self._promote_warnings()

    def _report(self, mistakes: Iterable[Mistake]) -> None:
        for mistake in mistakes:
            self._warnings.report(mistake)

    def _promote_warnings(self) -> None:
        if self._strict:
            self._faults += [
                each.mistake for each in self._warnings if each.mistake.rule not in self._tolerated
            ]

    def _record_hardware_incidents(self, history: CoreHistory, beats: Events) -> None:
        """The first that is fatal becomes a fault, and those that are not become warnings."""
        fatal = np.zeros(len(beats), bool)
        for cause, processor in set(beats[["cause", "processor"]].tolist()):
            if self._is_fatal(history, Cause(cause), Processor(processor)):
                fatal |= (beats["cause"] == cause) & (beats["processor"] == processor)
        self._warnings.feed(history, beats[~fatal])
        self._faults += [as_mistake(resolve(history, beat)) for beat in beats[fatal][:1]]

    def _is_fatal(self, history: CoreHistory, cause: Cause, processor: Processor) -> bool:
        """Whether an incident ends the run.

        Working kernels read past a tensor and ignore what they get, so that is fatal only if the kernel was
        also given a float that looks like a count.
        """
        if cause in self._tolerated:
            return False
        if cause is Cause.READ_PAST_TENSOR:
            return bool(float_counts(history.binaries[processor].kernel))
        return cause.value not in WARNINGS

    def _record(self, incidents: Iterable[Incident]) -> None:
        for incident in incidents:
            if self._is_fatal(incident.history, incident.cause, incident.processor):
                self._faults.append(as_mistake(incident))
            else:
                self._warnings.add(incident)

    def _failure(self, loops: Loops | None) -> Failure | None:
        if self._faults:
            return _fault(min(self._faults, key=lambda mistake: mistake.cycle))
        cycle = self._engine.cycle
        stuck = bool(loops) or self._engine.idle
        waits = find_waits(self._histories, loops or {}, stuck=stuck)
        causes = earlier_mistakes(self._warnings, waits) if stuck else []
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

    def _run(self, seconds: float) -> Run:
        cycles = self._engine.cycle
        activities = self._activities
        prints = self._prints.finish(cycles)
        warnings = [str(entry) for entry in self._warnings]
        if dropped := self._prints.dropped:
            warnings.append(f"{count(dropped, 'printed line')} after the first {MAX_LINES:,} were dropped")
        cores = {each.core: activity for each, activity in zip(self._histories, activities, strict=True)}
        return Run(
            cycles=cycles,
            seconds=seconds,
            warnings=warnings,
            prints=prints,
            shares=shares(activities, cycles),
            matrix_cycles={
                core: activity.products * self._product_cycles for core, activity in cores.items()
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
