"""A content-addressed cache on disk. Each entry is a folder, made once even by concurrent runs."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import platformdirs
from filelock import FileLock, Timeout

from .cache_locks import pin
from .cache_size import CHECKSUMS, COMPLETE_MARKER, NAME_DIGITS, account_for, size_limit

_PACKAGE = Path(__file__).parents[2]
_SOURCE_SUFFIXES = (".py", ".c", ".cpp", ".h", ".hpp", ".S", ".ld")
_PATIENCE_SECONDS = 2
_thread_locks: dict[Path, Lock] = {}
os.register_at_fork(after_in_child=_thread_locks.clear)  # The threads that held them are not in the child.


def say(message: str) -> None:
    """Reports progress, on stderr so that stdout holds results alone."""
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # One write, as threads share it.


def cache_root() -> Path:
    return Path(os.environ.get("DOJIX_CACHE") or platformdirs.user_cache_dir("dojix")).expanduser().absolute()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_digest(*folders: str) -> str:
    """A digest of every source file at any depth below these folders of the package, for a cache's key.

    A folder that has no sources is an error, so that moving one cannot leave it out of a key unnoticed.
    """
    digest = hashlib.sha256()
    for folder in folders:
        paths = sorted(path for path in (_PACKAGE / folder).rglob("*") if path.suffix in _SOURCE_SUFFIXES)
        if not paths:
            raise FileNotFoundError(f"{_PACKAGE / folder} has no sources")
        for path in paths:
            digest.update(f"{path.relative_to(_PACKAGE)} {checksum(path)}\n".encode())
    return digest.hexdigest()


@contextmanager
def exclusive(path: Path, activity: str) -> Iterator[None]:
    """Holds a lock, which the system releases if its process dies. A wait for another process is told."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _thread_locks.setdefault(path, Lock()):
        lock = FileLock(path)
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            say(f"Waiting for another run to finish {activity}")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def entry(kind: str, inputs: object, make: Callable[[Path], None], is_intact: Callable[[Path], bool]) -> Path:
    """The folder that `make` fills, which is named by the `repr` of `inputs`.

    It is marked once `make` has returned, so whatever an interrupted run left is made again. It is not pruned
    while this process lives. `kind` is listed in `cache_size`.
    """
    root, limit = cache_root(), size_limit()
    folder = root / kind / hashlib.sha256(repr(inputs).encode()).hexdigest()[:NAME_DIGITS]
    mark = folder / COMPLETE_MARKER
    pin(root, folder)
    with exclusive(folder.with_suffix(".lock"), f"with {folder}"):
        if mark.exists():
            if is_intact(folder):
                with suppress(PermissionError):  # Another user made it.
                    os.utime(mark)
                return folder
            say(f"The cache's {folder} is damaged, and will be made again")
            mark.unlink()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        make(folder)
        mark.touch()
    account_for(root, folder, limit)
    return folder


def cached(kind: str, inputs: object, product: str, make: Callable[[Path], None]) -> Path:
    """The file `product` of an `entry`, which is made again if any file that `make` wrote has changed."""

    def make_and_record(folder: Path) -> None:
        make(folder)
        files = {
            str(path.relative_to(folder)): checksum(path) for path in folder.rglob("*") if path.is_file()
        }
        (folder / CHECKSUMS).write_text(json.dumps(files), encoding="utf-8")

    def is_intact(folder: Path) -> bool:
        try:
            files = json.loads((folder / CHECKSUMS).read_bytes())
            same = all(checksum(folder / name) == digits for name, digits in files.items())
        except (OSError, ValueError, AttributeError):
            return False
        return same and (folder / product).exists()

    return entry(kind, (product, inputs), make_and_record, is_intact) / product
