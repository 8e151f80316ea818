"""Finds a few two-dimensional transfers that copy a list of elements, each from its own address."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .....hw.d1.dma.packets import MOST_ROWS
from ...graph import Array

ADDRESS_BITS = 32
"""Above these bits, an element's location has the number of the piece of memory that it is in."""
ADDRESS_MASK = (1 << ADDRESS_BITS) - 1


class Copy(NamedTuple):
    source: int
    """A location."""
    target: int
    bytes: int
    rows: int
    source_stride: int
    target_stride: int


def _group(sources: Array, targets: Array, lengths: Array, most: int) -> list[Copy] | None:
    """Joins neighbouring runs of one length and constant strides. Gives None if that takes `most` copies."""
    source_steps, target_steps = np.diff(sources), np.diff(targets)
    joins = (np.diff(lengths) == 0) & (np.diff(sources >> ADDRESS_BITS) == 0)
    joins &= (source_steps >= 0) & (target_steps >= 0)
    continues = joins[1:] & (np.diff(source_steps) == 0) & (np.diff(target_steps) == 0)
    ends = np.append(np.flatnonzero(~continues) + 1, len(joins))
    copies: list[Copy] = []
    first = 0
    while first < len(sources):
        if len(copies) == most:
            return None
        last, strides = first, (0, 0)
        if first < len(joins) and joins[first]:
            last = min(int(ends[np.searchsorted(ends, first, "right")]), first + MOST_ROWS - 1)
            strides = int(source_steps[first]), int(target_steps[first])
        run = int(sources[first]), int(targets[first]), int(lengths[first])
        copies.append(Copy(*run, last - first + 1, *strides))
        first = last + 1
    return copies


def _orders(sources: Array) -> Iterator[Array]:
    yield np.argsort(sources, kind="stable")
    yield np.argsort(sources >> ADDRESS_BITS, kind="stable")


def copies_of(sources: Array, targets: Array, size: int) -> list[Copy]:
    """For elements of `size` bytes, in any order. It tries the sources' order, and the targets'."""
    is_break = (np.diff(sources) != size) | (np.diff(targets) != size)
    starts = np.append(0, np.flatnonzero(is_break) + 1)
    lengths = np.diff(starts, append=len(sources)) * size
    sources, targets = sources[starts], targets[starts]
    best: list[Copy] = []
    for order in _orders(sources):
        best = _group(sources[order], targets[order], lengths[order], len(best) or len(order)) or best
        if len(best) == 1:
            break
    return best
