"""Writes timelines in Chrome's Trace Event format, which Perfetto opens.

A cycle shows as a microsecond. An event's `ph` is its kind: X for a span, i for an instant, C for a counter's
value and M for metadata. `ts` is its cycle, and `dur` a span's length.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tools.cache import say
from ..tools.outputs import STAMP, Folder, check_named_file, header, named_file

MAX_EVENTS = 1_000_000
"""How many of a run's events are kept for its timeline."""

Event = dict[str, Any]
Tracks = Iterable[tuple[str, Iterable[Event]]]
"""The rows of one node or core: each has a name and its events."""
_is_timeline = header(
    rb'{"traceEvents":\[{"ph":"M","name":"process_name","pid":1,"args":{"name":"(model|node |core )'
)


def check_path(path: Path) -> None:
    """Refuses a path that a timeline may not be written to. Call it before the run, which may be long."""
    check_named_file(path, "a timeline", _is_timeline)


def failed_run_path(path: Path) -> Path:
    """Where a failed run's timeline goes, so that it replaces no earlier one."""
    if path.exists():
        name = path.with_suffix(f".failed{path.suffix}").name
        path = path.with_name(Folder(path.parent, _is_timeline).destination(name))
    say(f"The failed run's timeline is {path}")
    return path


def spans(beats: NDArray[Any], field: str, names: Mapping[int, str], end: int) -> Iterator[Event]:
    """A span for each stretch of cycles in which `field` holds one of the values in `names`."""
    changes = beats[np.diff(beats[field], prepend=0) != 0]
    starts = changes["cycle"].tolist()
    for start, stop, value in zip(starts, [*starts[1:], end], changes[field].tolist(), strict=False):
        if value in names:
            yield {"ph": "X", "name": names[value], "ts": start, "dur": stop - start}


def _events(processes: Mapping[str, Tracks]) -> Iterator[Event]:
    track = len(processes)
    for process, (title, tracks) in enumerate(processes.items(), 1):
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": title}}
        for name, events in tracks:
            # Perfetto takes these for a system's own, where no two threads or processes share a number.
            track += 1
            ids = {"pid": process, "tid": track}
            yield {"ph": "M", "name": "thread_name", **ids, "args": {"name": name}}
            yield from (event | ids for event in events)


def write_trace(
    path: Path, processes: Mapping[str, Tracks], notes: Mapping[str, Any], full_at: int | None
) -> None:
    """The file appears whole or not at all. `full_at` is the cycle at which room for events ran out."""
    with named_file(path, _is_timeline) as staged, staged.open("w", encoding="utf-8") as file:
        encode = json.JSONEncoder(separators=(",", ":")).encode
        file.write('{"traceEvents":[')
        file.writelines(("," if n else "") + encode(event) for n, event in enumerate(_events(processes)))
        file.write(f'],"otherData":{encode(notes)},"checksum":"{STAMP}"}}')
    if full_at:
        say(f"The timeline is full, and ends at cycle {full_at}")
