"""Runs one rank's part of a topology, in step with the others."""

from itertools import groupby

import numpy as np

from .copy import storage_bytes
from .engine import Engine, default_threads
from .ranks import Ranks
from .topology import Crossing, Topology
from .trace import Trace

_LONGEST_WINDOW = 1000


class SplitEngine(Engine):
    """Takes a `Topology.part`. Every rank must run, or ask for `idle`, together; all else is its own affair.

    A beat spends its link's delay on the way, so the ranks can run that long before they must exchange.
    """

    def __init__(self, part: Topology, ranks: Ranks) -> None:
        self._ranks = ranks
        self._window = min(ranks.join([_LONGEST_WINDOW, *(each.delay + 1 for each in part.crossings)]))
        super().__init__(part, threads=default_threads(len(part.nodes), ranks.size))

    def _begin(self, trace: Trace | None) -> None:
        super()._begin(trace)
        self._channels: dict[tuple[int, bool], range] = {}
        """By the other rank, and whether they lead to it."""
        crossings = sorted(self._topology.crossings, key=lambda each: (each.rank, each.outward))
        for key, group in groupby(crossings, key=lambda each: (each.rank, each.outward)):
            numbers = [self._cross(crossing) for crossing in group]
            self._channels[key] = range(numbers[0], numbers[-1] + 1)

    def _cross(self, crossing: Crossing) -> int:
        copy = self._copies[crossing.node]
        fields = [
            (*[copy.addresses[name]] * 2, storage_bytes(copy.ports[name].width)) for name in crossing.ports
        ]
        table = np.array(fields, np.uint64)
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

    def _paced(self, size: int, seconds: float) -> int:
        return self._window

    def _exchange(self) -> int:
        """Returns the first cycle from which no rank has anything to do."""
        library, core, letters = self._library, self._core, []
        for rank in range(self._ranks.size):
            channels = self._channels.get((rank, True), range(0))
            words = np.empty(
                library.dojix_engine_export(core, channels.start, channels.stop, None), np.uint64
            )
            library.dojix_engine_export(core, channels.start, channels.stop, words.ctypes.data)
            letters.append((words, library.dojix_engine_quiet_from(core)))
        received = self._ranks.exchange(letters)
        for rank, (words, _) in enumerate(received):
            if words.size:
                library.dojix_engine_import(
                    core, self._channels[rank, False].start, words.ctypes.data, words.size
                )
        return max(quiet_from for _, quiet_from in received)
