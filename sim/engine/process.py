"""Runs other programs, so that none hangs or outlives this one."""

import atexit
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Timer
from typing import Any, TypeVar

from ..errors import ToolError

T = TypeVar("T")
R = TypeVar("R")
TIME_LIMIT_SECONDS = 3600


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None,
    env: Mapping[str, str],
    on_line: Callable[[str], object],
) -> int:
    """Passes each line that the program prints to `on_line`, and returns its exit status."""
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    with subprocess.Popen(
        command, cwd=cwd, env=env, encoding="utf-8", errors="replace", **streams
    ) as process:
        watchdog = Timer(TIME_LIMIT_SECONDS, process.terminate)
        watchdog.daemon = True
        watchdog.start()
        atexit.register(process.terminate)  # For a worker thread, which Ctrl-C does not unwind.
        try:
            for line in process.stdout or ():
                on_line(line)
            status = process.wait()
            if watchdog.finished.is_set():
                raise ToolError(f"{command[0]} did not finish in {TIME_LIMIT_SECONDS} seconds")
            return status
        finally:
            watchdog.cancel()
            process.terminate()
            atexit.unregister(process.terminate)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, a core to each call, for a function that mostly waits for a program."""
    with ThreadPool(len(os.sched_getaffinity(0))) as pool:
        calls = [pool.apply_async(function, (item,)) for item in items]
        for call in calls:
            yield call.get()
