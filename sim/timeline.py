"""Writes Chrome traces, which Perfetto opens. A cycle shows as a microsecond."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .engine.cache import say
from .errors import UsageError

Event = dict[str, Any]
Tracks = Iterable[tuple[str, Iterable[Event]]]
"""Each with its name."""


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


def spans(beats: NDArray[Any], field: str, names: Mapping[int, str], end: int) -> Iterator[Event]:
    """One for each spell in which `field` has a value that has a name."""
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
            ids = {"pid": process, "tid": (track := track + 1)}
            yield {"ph": "M", "name": "thread_name", **ids, "args": {"name": name}}
            yield from (event | ids for event in events)


def write_trace(
    path: Path, processes: Mapping[str, Tracks], notes: Mapping[str, Any], full_at: int | None
) -> None:
    """The file appears whole or not at all. `full_at` is the cycle at which room for events ran out."""
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".dojix-") as folder:
        with (staged := Path(folder) / "timeline").open("w") as file:
            encode = json.JSONEncoder(separators=(",", ":")).encode
            file.write('{"traceEvents":[')
            file.writelines("," * (n > 0) + encode(event) for n, event in enumerate(_events(processes)))
            file.write(f'],"otherData":{encode(notes)}}}')
        staged.replace(path)
    if full_at:
        say(f"The timeline is full, and ends at cycle {full_at}")
