"""Finds a livelock: a hang in which some processor stays awake, because it polls memory or spins."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Processor
from ....hw.tensix.noc_ports import SEMAPHORE_WAITS
from ...engine.native import Engine
from ..diagnosis.waits import Loop, Loops
from ..machine.calls import NocOp
from ..machine.history import CoreHistory
from .loops import only_repeats

SHORTEST_WATCH = 2048
LONGEST_WATCH = 65_536
_ASLEEP_CYCLES = 1024
"""A processor that has been in one call for so many cycles needs no following."""


class _Sampler:
    """Samples one processor's PC and loads in every cycle."""

    def __init__(self, history: CoreHistory, processor: Processor) -> None:
        self._history = history
        self._processor = processor
        self._engine = history.machine.engine
        self._pc = f"status_{processor:d}_pc"
        self._count = f"status_{processor:d}_loads"
        self._since = self._engine.cycle
        self._loads = history.get(self._count)
        self._pcs: list[int] = []
        self._polls: dict[int, int] = {}
        """The pc at which each address was loaded."""

    def sample(self) -> None:
        node = self._history.node
        self._pcs.append(self._engine.get(node, self._pc))
        if (loads := self._engine.get(node, self._count)) != self._loads:
            self._loads = loads
            self._polls[self._history.get("status", self._processor, "loaded")] = self._pcs[-1]

    def loop(self) -> Loop | None:
        """The loop that the processor is stuck in, or None if it has exited or is computing."""
        history = self._history
        processor = self._processor
        if processor not in history.running():
            return None
        pcs = [pc for pc, _ in groupby(self._pcs)]
        jumps_to_itself = len(pcs) == 1 and not history.pending(processor)
        if not (jumps_to_itself or only_repeats(pcs, cache(self._fetch))):
            return None
        binary = history.binaries[processor]
        # The loads from among the kernel's own code are of its constants.
        polls = {at: pc for at, pc in self._polls.items() if not self._is_constant(at)}
        choices = [*polls.values(), *(pc for pc, _ in Counter(self._pcs).most_common())]
        return Loop(next(filter(binary.locate, choices), choices[0]), self._since, tuple(sorted(polls)))

    def _is_constant(self, address: int) -> bool:
        segments = self._history.binaries[self._processor].executable.segments
        return any(0 <= address - start < len(content) for start, content, _ in segments)

    def _fetch(self, pc: int) -> int:
        machine = self._history.machine
        inside = pc <= machine.config.l1_size - 4
        return int(machine.read_l1(self._history.core, pc, 4).view("<u4")[0]) if inside else 0


class Watchdog:
    """After `timeout` cycles with no progress it watches for a while, and again with exponential back-off."""

    def __init__(self, engine: Engine, histories: Sequence[CoreHistory], timeout: int) -> None:
        self._engine = engine
        self._histories = histories
        self._timeout = timeout
        self._last_watch = 0

    @property
    def progress(self) -> int:
        return max(history.progress for history in self._histories)

    @property
    def due(self) -> bool:
        wait = max(self._timeout, 2 * (self._last_watch - self.progress))
        return self._engine.cycle - self.progress >= wait

    def watch(self, limit: int) -> Loops | None:
        """Runs on, but not past cycle `limit`. Gives the loops, if they only repeat and all else sleeps."""
        engine = self._engine
        cycles = min(max((engine.cycle - self.progress) // 8, SHORTEST_WATCH), LONGEST_WATCH)
        self._last_watch = engine.cycle
        sleepers = self._sleepers()
        if engine.cycle + cycles > limit:
            return None
        samplers = {
            (history.core, processor): _Sampler(history, processor)
            for history in self._histories
            for processor in history.running()
            if (history.core, processor) not in sleepers
        }
        for _ in engine.slices(cycles, 1):
            for sampler in samplers.values():
                sampler.sample()
        if engine.idle or not samplers or not sleepers.items() <= self._sleepers().items():
            return None
        loops = {}
        for key, sampler in samplers.items():
            if not (loop := sampler.loop()):
                return None
            loops[key] = loop
        return loops

    def _sleepers(self) -> dict[tuple[Place, Processor], int]:
        """The processors that have long been in one call, each with the cycle at which that began.

        One that waits for a transfer is not among them, as it will wake.
        """
        return {
            (history.core, processor): call.since
            for history in self._histories
            for processor in history.running()
            if (call := history.pending(processor))
            and call.length >= _ASLEEP_CYCLES
            and (call.op in SEMAPHORE_WAITS or not isinstance(call.op, NocOp))
        }
