"""Conservative parallel simulation across processes, synchronised in time windows."""

from itertools import groupby

import numpy as np

from . import wiring
from .delays import NO_DELAYS, Delays
from .engine import Engine, default_threads
from .ranks import Ranks
from .topology import Crossing, Topology
from .trace import Trace

_LONGEST_WINDOW = 1000


class SplitEngine(Engine):
    """Runs one rank's `Topology.part`, in step with the other ranks.

    A beat spends its link's delay on the way, so the shortest link between ranks gives the lookahead: the
    window of cycles that each can run alone before all exchange beats.

    Running, and asking for `idle`, are collective: every rank must do them together. All else is local.
    """

    def __init__(self, part: Topology, ranks: Ranks) -> None:
        self._ranks = ranks
        self._window = min(ranks.all_gather([_LONGEST_WINDOW, *(each.delay + 1 for each in part.crossings)]))
        super().__init__(part, threads=default_threads(len(part.nodes), ranks.size))

    def _start_core(self, trace: Trace | None, delays: Delays = NO_DELAYS) -> None:
        super()._start_core(trace, delays)
        self._channels: dict[tuple[int, bool], range] = {}
        """By the other rank, and whether they lead to it."""
        crossings = sorted(self._topology.crossings, key=lambda each: (each.rank, each.outward))
        for key, group in groupby(crossings, key=lambda each: (each.rank, each.outward)):
            numbers = [self._cross(crossing) for crossing in group]
            self._channels[key] = range(numbers[0], numbers[-1] + 1)

    def _cross(self, crossing: Crossing) -> int:
        """Adds this rank's half of a channel to the core, and returns the channel's number."""
        table = wiring.fields(self._copies[crossing.node], crossing.ports)
        return self._library.dojix_engine_cross(
            self._core, crossing.node, crossing.outward, crossing.delay, table.ctypes.data, len(table)
        )

    def _advance(self, cycles: int, *, until_idle: bool) -> bool:
        last = self.cycle + cycles
        while True:
            first = self.cycle
            super()._advance(min(self._window, last - first), until_idle=False)
            quiet_from = self._exchange()
            if until_idle and quiet_from <= self.cycle:
                # Nothing has changed since, so this is just where one process would have stopped.
                self._library.dojix_engine_go_back(self._core, max(quiet_from, first))
                return True
            if self.cycle == last:
                return quiet_from <= last

    def _next_slice(self, size: int, seconds: float) -> int:
        return self._window

    def _exchange(self) -> int:
        """Swaps the window's beats with the other ranks. Returns the cycle from which all are idle."""
        library = self._library
        core = self._core
        messages = []
        for rank in range(self._ranks.size):
            channels = self._channels.get((rank, True), range(0))
            count = library.dojix_engine_export(core, channels.start, channels.stop, None)
            words = np.empty(count, np.uint64)
            library.dojix_engine_export(core, channels.start, channels.stop, words.ctypes.data)
            messages.append((words, library.dojix_engine_quiet_from(core)))
        received = self._ranks.all_to_all(messages)
        for rank, (words, _) in enumerate(received):
            if words.size:
                library.dojix_engine_import(
                    core, self._channels[rank, False].start, words.ctypes.data, words.size
                )
        return max(quiet_from for _, quiet_from in received)
