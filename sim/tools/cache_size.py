"""Measures the cache, and keeps it under its limit by removing the least recently used entries.

The cache's folder may hold other things, so only what has an entry's name and marks is ever removed, and no
symbolic link is followed.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from .cache_locks import Ledger, open_ledger
from .errors import UsageError
from .sizes import whole_number

DEFAULT_LIMIT = "10GB"
NAME_DIGITS = 20
COMPLETE_MARKER = ".complete"
"""An entry has it once it is whole. Its time is that of the entry's last use."""
CHECKSUMS = ".checksums"
KINDS = {
    "builds": "Simulators",
    "bytecode": "The testbenches' compiled Python",
    "designs": "Emitted Verilog",
    "kernels": "Metalium kernels",
    "mutants": "Designs with injected faults",
    "objects": "Objects of D1 programs, and Metalium hosts",
    "proofs": "Proofs of equivalence",
    "runs": "Cycle counts for projections",
    "runtimes": "Libraries and precompiled headers",
    "synthesis": "Netlists and their figures",
    "verdicts": "Results of mutation and of surveys",
}
"""The folders whose entries can be made again with no network. Only these are counted and pruned."""
DOWNLOADS = {
    "tools": "Fetched tools",
    "conda": "Their packages, and conda-forge's index",
    "ttnn": "Sources from the ttnn wheel",
}
_SLACK = 10
"""Pruning frees one part in this many of the limit, so that it is seldom needed."""
_ENTRY = re.compile(rf"([0-9a-f]{{{NAME_DIGITS}}})(?:\.lock)?")
_irreducible: dict[Path, int] = {}
"""The size of each cache after this process last pruned it."""


class Entry(NamedTuple):
    last_used: float
    folder: Path
    nbytes: int
    """With its lock file."""


def size_limit() -> int:
    text = os.environ.get("DOJIX_CACHE_SIZE") or DEFAULT_LIMIT
    with suppress(ValueError):
        if (nbytes := whole_number(text)) >= 0:
            return nbytes
    raise UsageError(f"DOJIX_CACHE_SIZE must be whole bytes, such as 500MB or 20GB, not {text!r}")


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _names(folder: str | Path) -> list[str]:
    """None are found through a link, or in a folder that is missing or unreadable."""
    with suppress(OSError):
        if stat.S_ISDIR(os.lstat(folder).st_mode):
            return os.listdir(folder)  # noqa: PTH208, as strings are quicker than paths.
    return []


def _walk(path: str) -> Iterator[tuple[str, os.stat_result]]:
    if status := _status(path):
        yield path, status
        for name in _names(path) if stat.S_ISDIR(status.st_mode) else ():
            yield from _walk(f"{path}/{name}")


def disk_usage(paths: Iterable[Path], seen: set[tuple[int, int]] | None = None) -> int:
    """As `du` counts it. Inodes that are in `seen` are left out, and the others are added to it."""
    seen = set() if seen is None else seen
    nbytes = 0
    for path in paths:
        for _, status in _walk(str(path)):
            if (inode := (status.st_dev, status.st_ino)) not in seen:
                seen.add(inode)
                nbytes += 512 * status.st_blocks
    return nbytes


def entries(kind: Path, seen: set[tuple[int, int]] | None = None) -> Iterator[Entry]:
    """Those in one of the cache's folders. What an interrupted run left counts as the oldest."""
    for name in {found[1] for found in map(_ENTRY.fullmatch, _names(kind)) if found}:
        folder, lock = kind / name, kind / f"{name}.lock"
        if folder.is_symlink() or folder.is_file() or lock.is_symlink():
            continue
        mark = _status(folder / COMPLETE_MARKER)
        if mark or lock.is_file():
            yield Entry(mark.st_mtime if mark else 0, folder, disk_usage((folder, lock), seen))


def _has_foreign_files(folder: Path) -> bool:
    """Whether someone has added to an entry that lists its files."""
    try:
        own = {*json.loads((folder / CHECKSUMS).read_bytes()), CHECKSUMS, COMPLETE_MARKER}
    except (OSError, ValueError, TypeError):
        return False
    files = (path for path, status in _walk(str(folder)) if not stat.S_ISDIR(status.st_mode))
    return any(os.path.relpath(path, folder) not in own for path in files)


def _remove(folder: Path, ledger: Ledger) -> bool:
    """Returns whether it did: an entry stays if it is in use, has another's file, or may not be written."""
    lock = folder.with_suffix(".lock")
    with suppress(OSError), ledger.unpinned(folder), FileLock(lock, timeout=0):
        if not _has_foreign_files(folder):
            # The mark goes first and the lock last, so that an interruption leaves an unfinished entry.
            (folder / COMPLETE_MARKER).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
            lock.unlink()
            return True
    return False


def _prune(root: Path, ledger: Ledger, *, above: int, down_to: int) -> list[Entry]:
    oldest_first = sorted(entry for kind in KINDS for entry in entries(root / kind))
    total = sum(entry.nbytes for entry in oldest_first)
    removed = []
    for entry in oldest_first if total > above else ():
        if total > down_to and _remove(entry.folder, ledger):
            removed.append(entry)
            total -= entry.nbytes
    ledger.write(total)
    _irreducible[root] = total
    return removed


def prune(root: Path, nbytes: int) -> list[Entry]:
    """Removes entries until the rest take `nbytes` or less, or none can go. Returns those that went."""
    if not root.is_dir():
        return []
    with open_ledger(root) as ledger:
        # At 0, even an entry that takes no space goes.
        return _prune(root, ledger, above=nbytes or -1, down_to=nbytes or -1)


def account_for(root: Path, folder: Path, limit: int) -> None:
    """Adds a new entry to the running total. The cache is walked only when that passes `limit`."""
    if folder.parent.name not in KINDS:
        return
    added, slack = disk_usage([folder]), limit // _SLACK
    # A run does not fail because the cache could not be tidied.
    with suppress(OSError), open_ledger(root) as ledger:
        total = ledger.read()
        # If entries in use held the cache over its limit, trying again at once would find the same.
        left = _irreducible.get(root, 0)
        if total is None or total + added > (left + slack if left > limit else limit):
            _prune(root, ledger, above=limit, down_to=limit - slack)
        else:
            ledger.write(total + added)
