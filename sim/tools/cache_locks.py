"""Says which of the cache's entries are in use, with a readers-writer lock on one byte of a file for each.

A process may use thousands of entries, and byte-range locks take one descriptor for them all. These are open
file description locks: unlike POSIX's, they also keep out another descriptor of the same process, and a
forked child shares them. The system releases them when the process ends.
"""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOCK_FILE = ".dojix-usage"
_FLOCK = struct.Struct("hhqqi4x")
"""C's `struct flock`: type, whence, start, length and pid."""
_pinning: dict[tuple[int, int], int] = {}
"""The descriptor that holds this process's pins, by the device and inode of each cache's file."""


def _open(root: Path, access: int) -> int:
    root.mkdir(parents=True, exist_ok=True)
    return os.open(root / LOCK_FILE, access | os.O_CREAT | os.O_NOFOLLOW, 0o666)


def _lock(descriptor: int, kind: int, byte: int, *, wait: bool) -> None:
    command = fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK
    fcntl.fcntl(descriptor, command, _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0))


def _byte_of(folder: Path) -> int:
    """From the hash that names the entry. Byte 0 is for pruning."""
    return 1 + int(folder.name[:15], 16)


def pin(root: Path, folder: Path) -> None:
    """Keeps an entry from being pruned until this process ends, as callers hold on to its path."""
    opened = _open(root, os.O_RDONLY)
    status = os.fstat(opened)
    descriptor = _pinning.setdefault((status.st_dev, status.st_ino), opened)
    if descriptor != opened:
        os.close(opened)
    with suppress(OSError):  # On a file system with no locks, nothing can be pruned either.
        _lock(descriptor, fcntl.F_RDLCK, _byte_of(folder), wait=True)


@contextmanager
def _alone(descriptor: int, byte: int, *, wait: bool) -> Iterator[None]:
    _lock(descriptor, fcntl.F_WRLCK, byte, wait=wait)
    try:
        yield
    finally:
        _lock(descriptor, fcntl.F_UNLCK, byte, wait=False)


class Ledger:
    """The right to prune, which one thread has at a time, and a running total of the cache's size."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read(self) -> int | None:
        """None if the cache has not been measured yet."""
        digits = os.pread(self._descriptor, 20, 0)
        return int(digits) if digits.isdigit() else None

    def write(self, nbytes: int) -> None:
        os.pwrite(self._descriptor, b"%020d" % nbytes, 0)

    @contextmanager
    def unpinned(self, folder: Path) -> Iterator[None]:
        """Keeps every process off an entry. Raises `BlockingIOError` if one has pinned it."""
        with _alone(self._descriptor, _byte_of(folder), wait=False):
            yield


@contextmanager
def open_ledger(root: Path) -> Iterator[Ledger]:
    descriptor = _open(root, os.O_RDWR)
    try:
        with _alone(descriptor, 0, wait=True):
            yield Ledger(descriptor)
    finally:
        os.close(descriptor)
