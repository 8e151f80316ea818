"""Logical cores, rectangles and sets of them, and how work is shared among them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from ...hw.tensix.grid.floorplan import Place
from ...hw.tensix.noc_ports import PLACE_BITS
from ..runtime.arguments import as_integer
from ..runtime.errors import DeviceError

Cores: TypeAlias = "Place | Iterable[Cores]"
"""A core, a `CoreRange`, a `CoreRangeSet`, or a list of any of them."""

LAST_COORDINATE = (1 << PLACE_BITS) - 1


class CoreCoord(NamedTuple):
    x: int
    y: int

    def __repr__(self) -> str:
        return f"({self.x},{self.y})"


def as_core(core: Any) -> CoreCoord:
    """Checks an (x, y) that a user gave."""
    pair = core if isinstance(core, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(n, Integral) and 0 <= int(n) <= LAST_COORDINATE for n in pair):
        raise DeviceError(f"a core is (x, y), each 0 to {LAST_COORDINATE}, not {core!r}")
    return CoreCoord(int(pair[0]), int(pair[1]))


@dataclass(frozen=True, init=False)
class CoreRange:
    """A rectangle that includes both corners. It iterates row by row."""

    start: CoreCoord
    end: CoreCoord

    def __init__(self, start: Place, end: Place | None = None) -> None:
        first = as_core(start)
        last = as_core(start if end is None else end)
        if last.x < first.x or last.y < first.y:
            raise DeviceError(f"a range's end cannot be left of or above its start, as {last} is of {first}")
        object.__setattr__(self, "start", first)
        object.__setattr__(self, "end", last)

    @property
    def grid(self) -> tuple[int, int]:
        """Its columns and rows."""
        return self.end.x - self.start.x + 1, self.end.y - self.start.y + 1

    def __len__(self) -> int:
        return self.grid[0] * self.grid[1]

    def __iter__(self) -> Iterator[CoreCoord]:
        xs, ys = (range(first, last + 1) for first, last in zip(self.start, self.end, strict=True))
        return (CoreCoord(x, y) for y in ys for x in xs)


class CoreRangeSet:
    """Any cores, each once, in the order given. `|`, `&` and `-` work as for sets."""

    def __init__(self, cores: Cores = ()) -> None:
        self.ranges = tuple(_ranges(cores))
        self._cores = dict.fromkeys(core for part in self.ranges for core in part)

    def __repr__(self) -> str:
        return f"CoreRangeSet({list(self)})"

    def __len__(self) -> int:
        return len(self._cores)

    def __iter__(self) -> Iterator[CoreCoord]:
        return iter(self._cores)

    def __contains__(self, core: Place) -> bool:
        return as_core(core) in self._cores

    def __or__(self, other: Cores) -> "CoreRangeSet":
        return CoreRangeSet([self, other])

    def __and__(self, other: Cores) -> "CoreRangeSet":
        return self - (self - other)

    def __sub__(self, other: Cores) -> "CoreRangeSet":
        removed = CoreRangeSet(other)
        return CoreRangeSet(core for core in self if core not in removed)

    @property
    def bounding_box(self) -> CoreRange:
        if not self:
            raise DeviceError("an empty set of cores has no bounding box")
        xs, ys = zip(*self, strict=True)
        return CoreRange((min(xs), min(ys)), (max(xs), max(ys)))


def _ranges(cores: Any) -> Iterator[CoreRange]:
    if isinstance(cores, CoreRange):
        yield cores
    elif isinstance(cores, CoreRangeSet):
        yield from cores.ranges
    elif isinstance(cores, str | bytes) or not isinstance(cores, Iterable):
        raise DeviceError(f"cores are (x, y), a CoreRange or a list of those, not {cores!r}")
    elif (items := tuple(cores)) and not any(isinstance(item, Iterable) for item in items):
        yield CoreRange(as_core(items))
    else:
        for item in items:
            yield from _ranges(item)


def ordered(cores: Cores, *, row_wise: bool) -> list[CoreCoord]:
    """The cores as a list: range by range, and within each by rows or by columns."""
    parts = (part if row_wise else sorted(part) for part in _ranges(cores))
    return list(dict.fromkeys(core for part in parts for core in part))


def split_work(cores: Cores, units: int, *, row_wise: bool = True) -> dict[CoreCoord, range]:
    """Gives each core a run of `range(units)`. The first take the remainder, and idle ones are left out."""
    units = as_integer("units", units, 0, 1 << 32)
    workers = ordered(cores, row_wise=row_wise)
    if not workers:
        raise DeviceError("there are no cores to split the work over")
    share, rest = divmod(units, len(workers))
    starts = [n * share + min(n, rest) for n in range(len(workers) + 1)]
    return {core: range(starts[n], starts[n + 1]) for n, core in enumerate(workers[:units])}
