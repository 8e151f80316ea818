"""Shows that a long run is getting on."""

import sys
from typing import Any

from tqdm import tqdm


def cycle_counter(expected: int | None = None) -> "tqdm[Any]":
    """It appears only once a run has lasted a while, and writes seldom to a log."""
    delay, interval = (2, 0.2) if sys.stderr.isatty() else (30, 30)
    return tqdm(
        total=expected, unit=" cycles", unit_scale=True, delay=delay, mininterval=interval, leave=False
    )
