"""The integer arithmetic of sizes: rounding them up, and dividing them evenly."""

from collections.abc import Iterable
from itertools import pairwise

from ...hw.config import LINE_BYTES


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int = LINE_BYTES) -> int:
    return count + -count % unit


def footprint(sizes: Iterable[int]) -> int:
    """The memory that buffers of these sizes take, as each is a whole number of lines."""
    return sum(map(round_up, sizes))


def split_evenly(count: int, parts: int) -> list[slice]:
    """Cuts `count` items into consecutive slices, whose lengths differ by one at most."""
    edges = (ceil_div(count * part, parts) for part in range(parts + 1))
    return [slice(start, stop) for start, stop in pairwise(edges)]
