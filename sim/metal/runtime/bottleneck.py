"""Finds a run's bottleneck, from how much of it each of the reader, the math and the writer was at work."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ....hw.config import TensixMathConfig
from ....hw.tensix.core.ports import ACTIVITY
from ....hw.tensix.isa import DATA_MOVERS, Processor
from ....hw.tensix.math.ports import MATRIX_INSTRUCTION, MathOp, MatrixOp
from ....hw.tensix.noc_ports import SEMAPHORE_WAITS
from ....hw.tensix.tiles import TILE
from ..machine.calls import BufferOp, Events, durations, end_cycles, has_op
from ..machine.history import Batch, CoreHistory

ROLES = ("reader", "math", "writer")
_STAGES = tuple(ACTIVITY.members)


def phase_cycles(config: TensixMathConfig) -> int:
    """The cycles of one fidelity phase of a tile product, at the matrix unit's peak."""
    return TILE**3 // config.multipliers


def _product_phases(events: Events) -> int:
    """Those of the whole tile products among `events`. A sum of rows is a product that skips faces."""
    words = events["b"][has_op(events, MathOp.MATRIX)]

    def field(name: str) -> Events:
        return (words >> MATRIX_INSTRUCTION[name].offset) % (1 << MATRIX_INSTRUCTION[name].width)

    is_whole_product = (field("op") == MatrixOp.PRODUCT.value) & (field("skipped_faces") == 0)
    return int((field("last_phase")[is_whole_product] + 1).sum())


class _MoverActivity:
    """Divides a data mover's work between reading and writing.

    Work that leads up to a push is reading, and work that leads up to a pop is writing. Work is every cycle
    but those asleep on a buffer or a semaphore, which are another kernel's doing.
    """

    def __init__(self, processor: Processor) -> None:
        self._role = "reader" if processor == Processor.NCRISC else "writer"
        self._settled: Counter[str] = Counter()
        self._asleep = self._work = 0

    def feed(self, events: Events) -> None:
        sleeps = has_op(events, BufferOp.RESERVE, BufferOp.WAIT, *SEMAPHORE_WAITS) & (events["slept"] != 0)
        asleep = self._asleep + np.cumsum(durations(events) * sleeps)
        work = end_cycles(events) - asleep
        marks = has_op(events, BufferOp.PUSH, BufferOp.POP)
        stretches = np.diff(work[marks], prepend=self._settled.total())
        pushes = has_op(events[marks], BufferOp.PUSH)
        self._settled.update(reader=int(stretches[pushes].sum()), writer=int(stretches[~pushes].sum()))
        if len(pushes):
            self._role = "reader" if pushes[-1] else "writer"
        self._asleep = int(asleep[-1])
        self._work = int(work[-1])

    def work(self) -> Counter[str]:
        return self._settled + Counter({self._role: self._work - self._settled.total()})


class CoreActivity:
    """One core's cycles at work. `stages` has those of each stage of the tile engine, and of `any` stage."""

    def __init__(self, history: CoreHistory) -> None:
        self.stages: Counter[str] = Counter()
        self.product_phases = 0
        self._history = history
        self._movers = {processor: _MoverActivity(processor) for processor in DATA_MOVERS}
        self._last_activity: Events | None = None
        self._compute_end = 0
        self._asleep: Counter[tuple[Processor, int]] = Counter()
        """The compute processors' cycles of sleep on each buffer."""

    def feed(self, batch: Batch) -> None:
        for processor, events in batch.events.items():
            if len(events) and processor in DATA_MOVERS:
                self._movers[processor].feed(events)
            elif len(events):
                self._feed_compute(processor, events)
        if len(batch.activity):
            self._feed_activity(batch.activity)

    def _feed_compute(self, processor: Processor, events: Events) -> None:
        self._compute_end = max(self._compute_end, int(events["cycle"][-1]))
        self.product_phases += _product_phases(events)
        sleeps = events[has_op(events, BufferOp.RESERVE, BufferOp.WAIT) & (events["slept"] != 0)]
        for buffer, cycles in enumerate(np.bincount(sleeps["a"], durations(sleeps)).tolist()):
            self._asleep[processor, buffer] += int(cycles)

    def _feed_activity(self, beats: Events) -> None:
        if self._last_activity is not None:
            beats = np.concatenate([self._last_activity, beats])
        stretches = np.diff(end_cycles(beats))
        busy = np.stack([beats[stage][:-1] != 0 for stage in _STAGES])
        self.stages.update(dict(zip(_STAGES, (busy @ stretches).tolist(), strict=True)))
        self.stages["any"] += int(busy.any(axis=0) @ stretches)
        self._last_activity = beats[-1:].copy()

    def work(self) -> Counter[str]:
        """The cycles of each of `ROLES`.

        The math's are those of the tile engine or, if more, those in which the compute kernel ran and was
        not held up by a data mover. That covers its scalar code.
        """
        held: Counter[Processor] = Counter()
        for (processor, index), cycles in self._asleep.items():
            usage = self._history.buffers.get(index)
            if usage and (usage.producer, usage.consumer) != (Processor.PACK, Processor.UNPACK):
                held[processor] += cycles
        math = max(self.stages["any"], self._compute_end - max(held.values(), default=0))
        first, second = (mover.work() for mover in self._movers.values())
        return first | second | Counter(math=math)


def shares(activities: Iterable[CoreActivity], cycles: int) -> dict[str, float]:
    """Each role's share of the run, on the core where it is greatest."""
    work = [activity.work() for activity in activities]
    return {role: max((each[role] for each in work), default=0) / max(cycles, 1) for role in ROLES}
