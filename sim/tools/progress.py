"""Shows that a long run is getting on."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def _pace() -> dict[str, Any]:
    """A bar appears only once its work has lasted a while, and writes seldom to a log."""
    delay, interval = (2, 0.2) if sys.stderr.isatty() else (30, 30)
    return {"delay": delay, "mininterval": interval, "leave": False}


def step_counter(steps: Sequence[T], title: str) -> Iterable[T]:
    return tqdm(steps, desc=title, unit=" steps", **_pace())


def cycle_counter(expected: int | None = None) -> "tqdm[Any]":
    return tqdm(total=expected, unit=" cycles", unit_scale=True, **_pace())


class Countdown:
    """Estimates the time that a list of jobs has left, from the costs of those that have ended.

    It gives lines and not a bar, for jobs that print lines of their own.
    """

    def __init__(self, costs: Iterable[float]) -> None:
        self.costs = list(costs)
        """In any unit. A job's may be revised until it ends."""
        self._ended: list[float] = []
        self._started = time.monotonic()

    def end(self, job: int) -> str:
        self._ended.append(self.costs[job])
        elapsed, spent = time.monotonic() - self._started, sum(self._ended)
        count = f"{len(self._ended)} of {len(self.costs)} done in {tqdm.format_interval(elapsed)}"
        if len(self._ended) == len(self.costs):
            return count
        return f"{count}, about {tqdm.format_interval(elapsed * (sum(self.costs) - spent) / spent)} left"
