"""Which flits a router sends in each cycle, by the rules of arbitration in docs/blocks/router.md."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ....hw.config import RouterConfig
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.topology import Direction

T = TypeVar("T")
Way = tuple[int, int]
"""A port and a channel."""
Asker = TypeVar("Asker", int, Way)


def read_port(config: RouterConfig, entry: int, side: int) -> int:
    """In a mesh's router."""
    across = (Direction.EAST, Direction.WEST)
    straight = side in across if entry == Direction.LOCAL else side == Direction(entry).opposite
    return 0 if straight else config.read_ports - 1


def _is_earlier(birth: int, other: int) -> bool:
    return (birth - other) % (1 << TIME_BITS) >= 1 << TIME_BITS - 1


class _Rotation:
    """Chooses the first asker that is not behind the last one, going round."""

    def __init__(self) -> None:
        self._last: tuple[Any, ...] = ()
        """Who was chosen, and whether it was served."""

    def choose(self, asking: Collection[Asker]) -> Asker:
        return min(asking, key=lambda asker: ((asker, False) < self._last, asker))

    def move(self, chosen: Any, *, served: bool) -> None:
        """One that was chosen but not served keeps its turn."""
        self._last = (chosen, served)


class _Waiting(NamedTuple, Generic[T]):
    birth: int
    flit: T


class Schedule(Generic[T]):
    """In each cycle call `step`, and then `arrive` and `credit` for what came in that cycle.

    `slots` has each output's credits a channel. `read_port` tells which one joins an input to an output.
    """

    def __init__(self, slots: Sequence[int], read_port: Callable[[int, int], int]) -> None:
        self._slots, self._read_port = slots, read_port
        self._queues: dict[Way, dict[Way, deque[_Waiting[T]]]] = defaultdict(dict)
        """For each way out that has any, the flits from each way in."""
        self._eldest: dict[Way, list[Way]] = {}
        self._spent: dict[Way, int] = defaultdict(int)
        self._rotations: dict[object, _Rotation] = defaultdict(_Rotation)

    def arrive(self, flit: T, birth: int, entry: Way, exits: Iterable[Way]) -> None:
        for way in exits:
            self._queues[way].setdefault(entry, deque()).append(_Waiting(birth, flit))

    def credit(self, side: int, channel: int, count: int) -> None:
        self._spent[side, channel] -= count

    def step(self) -> dict[Way, T]:
        """The flit that each output takes from its buffer, by its way out."""
        rotations = self._rotations
        entries = {
            way: rotations[way].choose(self._eldest.get(way) or queues)
            for way, queues in self._queues.items()
        }
        credited: dict[int, list[int]] = defaultdict(list)
        for side, channel in entries:
            if self._spent[side, channel] < self._slots[side]:
                credited[side].append(channel)
        offered = [(side, rotations[side].choose(channels)) for side, channels in credited.items()]
        offers: dict[tuple[str, int, int], dict[int, Way]] = defaultdict(dict)
        for way in offered:
            side, entry = way[0], entries[way][0]
            offers["read", entry, self._read_port(entry, side)][side] = way

        taken = {}
        for port, ways in offers.items():
            side = rotations[port].choose(ways)
            rotations[port].move(side, served=True)
            taken[ways[side]] = self._take(entries[ways[side]], ways[side])
        for side, channel in offered:
            rotations[side].move(channel, served=(side, channel) in taken)
        for way, entry in entries.items():
            rotations[way].move(entry, served=way in taken)
        self._compare_births()
        return taken

    def _take(self, entry: Way, way: Way) -> T:
        queues = self._queues[way]
        self._spent[way] += 1
        flit = queues[entry].popleft().flit
        if not queues[entry]:
            del queues[entry]
        if not queues:
            del self._queues[way]
        return flit

    def _compare_births(self) -> None:
        """Before this cycle's arrivals, whose age counts only from their second cycle."""
        self._eldest = {}
        for way, queues in self._queues.items():
            births = sorted((entry, queue[0].birth) for entry, queue in queues.items())
            beaten = {
                first if not _is_earlier(a, b) else second
                for n, (first, a) in enumerate(births)
                for second, b in births[n + 1 :]
                if a != b
            }
            self._eldest[way] = [entry for entry in queues if entry not in beaten]
