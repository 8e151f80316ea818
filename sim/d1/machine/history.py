"""What each node did in each cycle, from its `activity`, `transferred` and `arrival` streams."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.scalar.ports import State
from ....hw.d1.vector.ports import THREADS
from ...runtime.timeline import MAX_EVENTS
from ..types import Beats

ACTIVITIES = ("matrix", "simd", "memory", "scalar", "asleep", "finished")
"""A node's cycle counts as the first of these that applies."""


def _classify(beats: NDArray[Any]) -> NDArray[np.intp]:
    """For each beat of `activity`, the index in `ACTIVITIES` of what the node was doing."""
    states = np.stack([beats[f"thread_{thread}"] for thread in range(THREADS)])
    running, asleep = ((states == state.value).any(axis=0) for state in (State.RUNNING, State.SLEEPING))
    conditions = (
        beats["matrix"],
        beats["simd"],
        beats["load"] | beats["store"],
        running,
        asleep,
        np.ones(len(beats)),
    )
    return np.argmax(np.stack(conditions) != 0, axis=0)


class ActivityHistory:
    """Counts each node's cycles by activity, from `start` once that is known.

    With `keep`, it also keeps the first `MAX_EVENTS` beats, for a timeline.
    """

    def __init__(self, nodes: int, *, keep: bool) -> None:
        self.start: int | None = None
        self.last_event = self.end = 0
        self.tally = np.zeros((nodes, len(ACTIVITIES)), np.int64)
        self.kept: list[defaultdict[str, list[NDArray[Any]]]] = [defaultdict(list) for _ in range(nodes)]
        self.kept_until: int | None = None
        """The last cycle that was kept, if room ran out."""
        self._room = MAX_EVENTS if keep else 0
        self._current = [(0, ACTIVITIES.index("finished"))] * nodes
        """Since when each node has been doing what."""

    def feed(self, streams: Mapping[str, Beats]) -> None:
        events = [
            (name, node, beats)
            for name, by_node in streams.items()
            for node, beats in enumerate(by_node)
            if len(beats)
        ]
        for name, node, beats in events:
            self.last_event = max(self.last_event, int(beats["cycle"][-1]))
            if name == "activity":
                self._count(node, beats["cycle"].astype(np.int64), _classify(beats))
            if self._room > 0:
                self.kept[node][name].append(beats)
        if self._room > 0:
            self._room -= sum(len(beats) for _, _, beats in events)
            self.kept_until = self.last_event if self._room <= 0 else None

    def finish(self, end: int) -> None:
        self.end = end
        for node, (_, activity) in enumerate(self._current):
            self._count(node, np.array([end]), np.array([activity]))

    def _count(self, node: int, cycles: NDArray[Any], activities: NDArray[Any]) -> None:
        """Takes the cycles at which a node changed activity, and tallies the stretches that they end."""
        since, current = self._current[node]
        if self.start is not None:
            lengths = np.diff(np.maximum([since, *cycles], self.start))
            np.add.at(self.tally[node], np.append(current, activities[:-1]), lengths)
        self._current[node] = int(cycles[-1]), int(activities[-1])
