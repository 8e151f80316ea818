"""Shows that a long run is getting on."""

import sys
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
