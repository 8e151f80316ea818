"""All the checks of one run, and which of their findings end it."""

from collections.abc import Iterable, Sequence, Set

import numpy as np

from ....hw.tensix.faults import WARNINGS, Cause
from ....hw.tensix.isa import Processor
from ..build.plan import CorePlan
from ..diagnosis.causes import earlier_mistakes
from ..diagnosis.incidents import Incident, resolve
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.tensor_faults import float_counts
from ..diagnosis.waits import Wait
from ..diagnosis.warnings import WarningLog, as_mistake
from ..machine.calls import Events
from ..machine.history import Batch, CoreHistory
from .accessor_words import check_accessor_words
from .command_buffers import CommandBufferChecker
from .dst import DstChecker
from .engine.checker import EngineChecker
from .formats import FormatChecker
from .limits import check_kernels, check_transfers
from .noc_use import NocUseChecker
from .overruns import OverrunChecker, stray_stores
from .races.replay import RaceChecker
from .scratchpads import check_scratchpads
from .transfers import find_transfers
from .vector_inits import VectorInitChecker


class Checks:
    """The `tolerated` causes and rules are only ever warnings. With `strict`, any other is a fault."""

    def __init__(
        self,
        plans: Sequence[CorePlan],
        histories: Sequence[CoreHistory],
        tolerated: Set[Cause | Rule],
        *,
        strict: bool,
    ) -> None:
        self.warnings = warnings = WarningLog()
        self._faults: list[Mistake] = []
        self._tolerated = tolerated
        self._strict = strict
        self._overruns = OverrunChecker(warnings)
        self._command_buffers = CommandBufferChecker(warnings)
        self._noc_use = NocUseChecker(warnings)
        self._engine_state = EngineChecker(warnings)
        self._vector_inits = VectorInitChecker(warnings)
        self._formats = FormatChecker(warnings)
        self._races = RaceChecker(plans, histories, warnings)
        self._dst = {history.core: DstChecker(history) for history in histories}
        for history in histories:
            check_accessor_words(history, warnings)
            self._report(check_kernels(history))

    @property
    def fault(self) -> Mistake | None:
        """The earliest finding that ends the run."""
        warned = (entry.mistake for entry in self.warnings) if self._strict else ()
        promoted = [mistake for mistake in warned if mistake.rule not in self._tolerated]
        return min([*self._faults, *promoted], key=lambda mistake: mistake.cycle, default=None)

    def feed(self, batches: Sequence[tuple[CoreHistory, Batch]]) -> None:
        for history, batch in batches:
            if len(batch.incidents):
                self._record_hardware_incidents(history, batch.incidents)
            self._vector_inits.feed(history, batch)
            self._engine_state.feed(history, batch)
            self._dst[history.core].feed(batch)
            self._record(stray_stores(history, batch))
            self._feed_transfers(history, batch)
        self._races.feed(batches)

    def finish(self, cycle: int, *, completed: bool) -> None:
        """`completed` says that every kernel has returned, and the grid is idle."""
        if completed and not self._faults:
            self._record(self._formats.finish())
        completed = completed and not self._faults
        self._races.finish(cycle, completed=completed)
        if completed:
            self._noc_use.finish()
            self._report(mistake for checker in self._dst.values() if (mistake := checker.at_exit()))

    def causes(self, waits: Sequence[Wait]) -> list[str]:
        """What may have led to a deadlock in those waits."""
        stray = self._races.stray_signal(waits)
        return [*earlier_mistakes(self.warnings, waits), *([stray] if stray else [])]

    def _feed_transfers(self, history: CoreHistory, batch: Batch) -> None:
        self._command_buffers.feed(history, batch)
        self._noc_use.feed(history, batch)
        transfers = list(find_transfers(history, batch))
        for each in transfers:
            check_scratchpads(each, self.warnings)
        self._record(self._formats.feed(history, batch, transfers))
        self._record(incident for each in transfers for incident in self._overruns.feed(each))
        self._report(check_transfers(history, batch))

    def _report(self, mistakes: Iterable[Mistake]) -> None:
        for mistake in mistakes:
            self.warnings.report(mistake)

    def _record(self, incidents: Iterable[Incident]) -> None:
        for incident in incidents:
            if self._is_fatal(incident.history, incident.cause, incident.processor):
                self._faults.append(as_mistake(incident))
            else:
                self.warnings.add(incident)

    def _record_hardware_incidents(self, history: CoreHistory, beats: Events) -> None:
        """The first that is fatal becomes a fault, and those that are not become warnings."""
        fatal = np.zeros(len(beats), bool)
        for cause, processor in set(beats[["cause", "processor"]].tolist()):
            if self._is_fatal(history, Cause(cause), Processor(processor)):
                fatal |= (beats["cause"] == cause) & (beats["processor"] == processor)
        self.warnings.feed(history, beats[~fatal])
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
