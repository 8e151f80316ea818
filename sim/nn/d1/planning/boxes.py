"""Boxes, which are a slice of each axis of an array, and the ways to cut them up."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from ....runtime.sizes import ceil_div, split_evenly
from ...graph import Shape

Box = tuple[slice, ...]


def length(part: slice) -> int:
    return part.stop - part.start


def extents(box: Box) -> Shape:
    return tuple(map(length, box))


def whole(shape: Shape) -> Box:
    return tuple(slice(0, size) for size in shape)


def cut(part: slice, count: int, unit: int = 1) -> list[slice]:
    """Up to `count` pieces, as even as can be, of which all but the last are whole `unit`s."""
    pieces = split_evenly(ceil_div(length(part), unit), count)
    ends = ((part.start + piece.start * unit, part.start + piece.stop * unit) for piece in pieces)
    return [slice(start, min(stop, part.stop)) for start, stop in ends if start < stop]


def cut_within(part: slice, most: int, unit: int = 1) -> list[slice]:
    """The fewest even pieces that are no longer than `most`, or else than one `unit`."""
    return cut(part, ceil_div(ceil_div(length(part), unit), max(1, most // unit)), unit)


def tiles(box: Box, most: int, units: Sequence[int | None]) -> Iterator[Box]:
    """Covers a box with tiles of about `most` elements or fewer, cutting the first axes first.

    An axis is cut at multiples of its unit, or not at all if that is None. Only the last axis keeps to its
    unit where that makes a tile too large.
    """
    sizes = list(extents(box))
    pieces = []
    for axis, (part, unit) in enumerate(zip(box, units, strict=True)):
        room = most * sizes[axis] // prod(sizes)
        if unit is None:
            pieces.append([part])
        else:
            pieces.append(cut_within(part, room, unit if room >= unit or axis == len(box) - 1 else 1))
        sizes[axis] = max(map(length, pieces[-1]))
    return product(*pieces)


def factorings(count: int, limits: Sequence[int]) -> Iterator[Shape]:
    """Ways to share `count` nodes among axes, each of which can take only so many. Some leave nodes idle."""
    if not limits:
        yield ()
        return
    most = min(count, limits[0])
    for share in sorted({most, *(n for n in range(1, most) if count % n == 0)}, reverse=True):
        for rest in factorings(count // share, limits[1:]):
            yield (share, *rest)
