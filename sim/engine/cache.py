"""The user's cache: folders named by the content of their inputs, made once even by concurrent runs."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout


def say(message: str) -> None:
    """Reports progress, on stderr so that stdout holds results alone."""
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # One write, as threads share it.


def cache_root() -> Path:
    return Path(os.environ.get("DOJIX_CACHE") or platformdirs.user_cache_dir("dojix")).absolute()


@contextmanager
def exclusive(path: Path, activity: str) -> Iterator[None]:
    """Holds a lock, which the system releases if its process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        say(f"Waiting for another run to finish {activity}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(kind: str, inputs: object, product: str, make: Callable[[Path], None]) -> Path:
    """The file `product`, which `make` writes into a folder that is named by the `repr` of `inputs`.

    The folder is marked once `make` has returned, so whatever an interrupted run left is made again.
    """
    folder = cache_root() / kind / hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]
    mark = folder / ".complete"
    with exclusive(folder.with_suffix(".lock"), f"with {folder}"):
        if not (mark.exists() and (folder / product).exists()):
            mark.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            make(folder)
            mark.touch()
    return folder / product
