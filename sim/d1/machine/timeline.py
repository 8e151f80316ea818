"""Writes a mesh's history as a Chrome trace, which Perfetto opens. A cycle shows as a microsecond."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.d1.dma.packets import NO_SEMAPHORE, Kind
from ....hw.d1.scalar.ports import State
from ....hw.d1.vector.ports import ACTIVE
from ....hw.noc.link.flit import RECTANGLE
from ...runtime.timeline import Event, Tracks, spans, write_trace
from ..diagnosis.faults import name_port, name_rectangle
from ..types import Place
from .history import ActivityHistory

_STATES = {State.RUNNING.value: "running", State.SLEEPING.value: "asleep", State.FAULTED.value: "faulted"}
_TRANSFERS = {"transferred_0": "transfers out", "transferred_1": "pulls served"}
_VERBS = {Kind.PUSH: "push to", Kind.PULL: "pull by", Kind.MULTICAST: "multicast to"}


def _transfers(beats: NDArray[Any], ports: Collection[Place]) -> Iterator[Event]:
    free = 0  # The next may begin while one's last lines are on their way, but spans must not overlap.
    for beat in beats:
        stop = int(beat["cycle"])
        start = max(free, stop - int(beat["cycles"]))
        free = stop
        x, y, *_ = corners = [int(beat[f"nodes_{corner}"]) for corner in RECTANGLE.members]
        nodes = name_port(y) if (x, y) in ports else name_rectangle(corners)
        details = {"bytes": int(beat["bytes"]) * int(beat["rows"]), "rows": int(beat["rows"])}
        name = f"{_VERBS[Kind(beat['kind'])]} {nodes}"
        yield {"ph": "X", "name": name, "ts": start, "dur": stop - start, "args": details}


def _arrivals(beats: NDArray[Any], ports: Collection[Place]) -> Iterator[Event]:
    for cycle, x, y, semaphore, pulled in beats[
        ["cycle", "source_x", "source_y", "semaphore", "pulled"]
    ].tolist():
        details = {} if semaphore == NO_SEMAPHORE else {"semaphore": semaphore}
        name = f"{'pulled' if pulled else 'pushed'} from node {(x, y)}"
        if (x, y) in ports:
            name = f"{'read from' if pulled else 'written to'} {name_port(y)}"
        yield {"ph": "i", "s": "t", "name": name, "ts": cycle, "args": details}


def _tracks(
    streams: Mapping[str, NDArray[Any]], threads: int, end: int, ports: Collection[Place]
) -> Iterator[tuple[str, Iterator[Event]]]:
    if (activity := streams.get("activity")) is not None:
        yield from ((f"thread {n}", spans(activity, f"thread_{n}", _STATES, end)) for n in range(threads))
        yield from ((f"{unit} unit", spans(activity, unit, {1: unit}, end)) for unit in ACTIVE.members)
    yield from (
        (name, _transfers(streams[stream], ports)) for stream, name in _TRANSFERS.items() if stream in streams
    )
    if "arrival" in streams:
        yield "arrivals", _arrivals(streams["arrival"], ports)


def write_timeline(
    path: Path,
    places: Sequence[Place],
    threads: int,
    history: ActivityHistory,
    served: Mapping[int, NDArray[Any]],
) -> None:
    """`served` has the `transferred` beats of each DRAM port, by its row."""
    end = history.kept_until or history.end
    columns = 1 + max(x for x, _ in places)
    ports = {(columns, row) for row in served}
    processes: dict[str, Tracks] = {}
    for place, kept in zip(places, history.kept, strict=True):
        streams = {name: np.concatenate(parts) for name, parts in kept.items()}
        processes[f"node {place}"] = _tracks(streams, threads, end, ports)
    for row, beats in served.items():
        if len(beats):
            processes[f"DRAM of row {row}"] = [("reads served", _transfers(beats[beats["cycle"] <= end], ()))]
    write_trace(
        path, processes, {"first_cycle": history.start, "last_cycle": history.end}, history.kept_until
    )
