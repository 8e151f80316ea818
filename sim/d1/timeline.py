"""Writes a mesh's history as a Chrome trace, which Perfetto opens. A cycle shows as a microsecond."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hw.d1.packets import NO_SEMAPHORE, Kind
from ...hw.d1.scalar_ports import State
from ...hw.d1.vector_ports import ACTIVE
from ...hw.noc.flit import RECTANGLE
from ..engine.cache import say
from ..errors import UsageError
from .faults import rectangle
from .history import History
from .outcome import Place

Event = dict[str, Any]
_STATES = {State.RUNNING.value: "running", State.SLEEPING.value: "asleep", State.FAULTED.value: "faulted"}
_TRANSFERS = {"transferred_0": "transfers out", "transferred_1": "pulls served"}
_VERBS = {Kind.PUSH: "push to", Kind.PULL: "pull by", Kind.MULTICAST: "multicast to"}


def check_replaceable(path: Path, opening: bytes, kind: str) -> None:
    """An option whose file was forgotten takes the next word, which may be a source."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(opening)) not in (b"", opening):
                raise UsageError(f"{kind} would overwrite {path}, which is not one")


def check_path(path: Path) -> None:
    """Before the run, which may be long."""
    if path.exists() and not path.is_file():
        raise UsageError(f"cannot write a timeline to {path}, which is not a file")
    if not path.resolve().parent.is_dir():
        raise UsageError(f"cannot write a timeline to {path}: {path.parent} is not a folder")
    try:
        check_replaceable(path, b'{"traceEvents"', "a timeline")
        TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UsageError(f"cannot write a timeline to {path}: {error.strerror}") from None


def beside(path: Path) -> Path:
    """Where a failed run's timeline goes, so that it replaces no earlier one."""
    if path.exists():
        check_path(path := path.with_suffix(f".failed{path.suffix}"))
    say(f"The failed run's timeline is {path}")
    return path


def _spans(beats: NDArray[Any], field: str, names: Mapping[int, str], end: int) -> Iterator[Event]:
    changes = beats[np.diff(beats[field], prepend=0) != 0]
    starts = changes["cycle"].tolist()
    for start, stop, value in zip(starts, [*starts[1:], end], changes[field].tolist(), strict=False):
        if value in names:
            yield {"ph": "X", "name": names[value], "ts": start, "dur": stop - start}


def _transfers(beats: NDArray[Any]) -> Iterator[Event]:
    free = 0  # The next may begin while one's last lines are on their way, but spans must not overlap.
    for beat in beats:
        stop = int(beat["cycle"])
        start, free = max(free, stop - int(beat["cycles"])), stop
        nodes = rectangle([int(beat[f"nodes_{corner}"]) for corner in RECTANGLE.members])
        details = {"bytes": int(beat["bytes"]) * int(beat["rows"]), "rows": int(beat["rows"])}
        name = f"{_VERBS[Kind(beat['kind'])]} {nodes}"
        yield {"ph": "X", "name": name, "ts": start, "dur": stop - start, "args": details}


def _arrivals(beats: NDArray[Any]) -> Iterator[Event]:
    for cycle, x, y, semaphore, pulled in beats[
        ["cycle", "source_x", "source_y", "semaphore", "pulled"]
    ].tolist():
        details = {} if semaphore == NO_SEMAPHORE else {"semaphore": semaphore}
        name = f"{'pulled' if pulled else 'pushed'} from node {(x, y)}"
        yield {"ph": "i", "s": "t", "name": name, "ts": cycle, "args": details}


def _tracks(
    streams: Mapping[str, NDArray[Any]], threads: int, end: int
) -> Iterator[tuple[str, Iterator[Event]]]:
    if (activity := streams.get("activity")) is not None:
        yield from ((f"thread {n}", _spans(activity, f"thread_{n}", _STATES, end)) for n in range(threads))
        yield from ((f"{unit} unit", _spans(activity, unit, {1: unit}, end)) for unit in ACTIVE.members)
    yield from (
        (name, _transfers(streams[stream])) for stream, name in _TRANSFERS.items() if stream in streams
    )
    if "arrival" in streams:
        yield "arrivals", _arrivals(streams["arrival"])


def _events(places: Sequence[Place], threads: int, history: History) -> Iterator[Event]:
    end, track = history.kept_until or history.end, len(places)
    for process, (place, kept) in enumerate(zip(places, history.kept, strict=True), 1):
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": f"node {place}"}}
        streams = {name: np.concatenate(parts) for name, parts in kept.items()}
        for name, events in _tracks(streams, threads, end):
            # Perfetto takes these for a system's own, where no two threads or processes share a number.
            ids = {"pid": process, "tid": (track := track + 1)}
            yield {"ph": "M", "name": "thread_name", **ids, "args": {"name": name}}
            yield from (event | ids for event in events)


def write_timeline(path: Path, places: Sequence[Place], threads: int, history: History) -> None:
    document = {
        "traceEvents": list(_events(places, threads, history)),
        "otherData": {"first_cycle": history.start, "last_cycle": history.end},
    }
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".dojix-") as folder:
        (staged := Path(folder) / "timeline").write_text(json.dumps(document, separators=(",", ":")))
        staged.replace(path)
    if history.kept_until:
        say(f"The timeline is full, and ends at cycle {history.kept_until}")
