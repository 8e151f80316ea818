"""Runs other programs, so that none hangs or outlives this one."""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from queue import PriorityQueue, SimpleQueue
from threading import Timer
from typing import Any, TypeVar

from .errors import ToolError

T = TypeVar("T")
R = TypeVar("R")
TIME_LIMIT_SECONDS = 3600
_SWITCH_SECONDS = 0.0002
"""While one thread computes, another waits this long for the GIL after each system call. Python's is 5 ms."""


def _process_tree(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_bytes().split():
                yield from _process_tree(int(child))


def _stop(process: subprocess.Popen[str], number: signal.Signals) -> None:
    """Signals the process and its descendants, as a wrapper's child would run on and keep the pipe open."""
    if process.poll() is None:
        for pid in list(_process_tree(process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)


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
        watchdog = Timer(TIME_LIMIT_SECONDS, _stop, (process, signal.SIGKILL))
        watchdog.daemon = True
        terminate = partial(_stop, process, signal.SIGTERM)
        atexit.register(terminate)  # For a worker thread, which Ctrl-C does not unwind.
        try:
            watchdog.start()
            for line in process.stdout or ():
                on_line(line)
            status = process.wait()
            if watchdog.finished.is_set():
                raise ToolError(f"{command[0]} did not finish in {TIME_LIMIT_SECONDS} seconds")
            return status
        finally:
            watchdog.cancel()
            terminate()
            atexit.unregister(terminate)


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a pool of one thread a core, for a function that mostly waits for a program."""
    with ThreadPool(len(os.sched_getaffinity(0))) as pool:
        calls = [pool.apply_async(function, (item,)) for item in items]
        for call in calls:
            yield call.get()


def longest_first(jobs: Iterable[tuple[float, Callable[[], R]]]) -> Iterator[tuple[int, R]]:
    """Runs (cost, job) pairs on one thread a core, and yields each one's index and result as it ends.

    `jobs` may be slow to make, as the first ones run meanwhile. A free thread takes the costliest so far.
    """
    ready: PriorityQueue[tuple[float, int, Callable[[], R]]] = PriorityQueue()
    ended: SimpleQueue[tuple[int, R] | BaseException] = SimpleQueue()

    def run_one() -> tuple[int, R]:
        _, index, job = ready.get()
        return index, job()

    def result() -> tuple[int, R]:
        if isinstance(outcome := ended.get(), BaseException):
            raise outcome
        return outcome

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        with ThreadPool(len(os.sched_getaffinity(0))) as pool:
            owed = 0
            for index, (cost, job) in enumerate(jobs):
                ready.put((-cost, index, job))
                pool.apply_async(run_one, callback=ended.put, error_callback=ended.put)
                owed += 1
                while not ended.empty():
                    owed -= 1
                    yield result()
            for _ in range(owed):
                yield result()
    finally:
        sys.setswitchinterval(usual)
