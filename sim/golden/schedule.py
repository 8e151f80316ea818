"""Which flits a mesh router sends in each cycle, by the rules of arbitration in docs/blocks/router.md."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Generic, NamedTuple, TypeVar

from ...hw.config import RouterConfig
from ...hw.noc.flit import TIME_BITS
from ...hw.noc.topology import Direction

T = TypeVar("T")


def read_port(config: RouterConfig, entry: Direction, side: Direction) -> int:
    straight = (
        side in (Direction.EAST, Direction.WEST) if entry == Direction.LOCAL else side == entry.opposite
    )
    return 0 if straight else config.read_ports - 1


def _is_earlier(birth: int, other: int) -> bool:
    return (birth - other) % (1 << TIME_BITS) >= 1 << TIME_BITS - 1


class _Rotation:
    """Chooses the first asker from `start` on, going round."""

    def __init__(self) -> None:
        self._start = 0

    def choose(self, asking: Collection[int]) -> int:
        return min(asking, key=lambda asker: (asker < self._start, asker))

    def move(self, chosen: int, *, served: bool) -> None:
        """One that was chosen but not served keeps its turn."""
        self._start = chosen + served


class _Waiting(NamedTuple, Generic[T]):
    birth: int
    flit: T


class Schedule(Generic[T]):
    """In each cycle call `step`, and then `arrive` and `credit` for what came in that cycle."""

    def __init__(self, config: RouterConfig) -> None:
        self._config = config
        self._queues: dict[tuple[Direction, int], dict[Direction, deque[_Waiting[T]]]] = defaultdict(dict)
        """For each output and class that has any, the flits from each input."""
        self._eldest: dict[tuple[Direction, int], list[Direction]] = {}
        self._spent: dict[tuple[Direction, int], int] = defaultdict(int)
        self._rotations: dict[object, _Rotation] = defaultdict(_Rotation)

    def arrive(self, flit: T, entry: Direction, channel: int, birth: int, sides: Iterable[Direction]) -> None:
        for side in sides:
            self._queues[side, channel].setdefault(entry, deque()).append(_Waiting(birth, flit))

    def credit(self, side: Direction, channel: int, count: int) -> None:
        self._spent[side, channel] -= count

    def step(self) -> dict[Direction, T]:
        """The flit that each output takes from its buffer."""
        rotations = self._rotations
        entries = {
            way: Direction(rotations[way].choose(self._eldest.get(way) or queues))
            for way, queues in self._queues.items()
        }
        classes: dict[Direction, list[int]] = defaultdict(list)
        for side, channel in entries:
            if self._spent[side, channel] < self._config.slots:
                classes[side].append(channel)
        offered = {side: rotations[side].choose(channels) for side, channels in classes.items()}
        offers: dict[tuple[str, Direction, int], list[int]] = defaultdict(list)
        for side, channel in offered.items():
            entry = entries[side, channel]
            offers["read", entry, read_port(self._config, entry, side)].append(side)

        taken = {}
        for port, sides in offers.items():
            side = Direction(rotations[port].choose(sides))
            rotations[port].move(side, served=True)
            taken[side] = self._take(port[1], side, offered[side])
        for side, channel in offered.items():
            rotations[side].move(channel, served=side in taken)
        for (side, channel), entry in entries.items():
            rotations[side, channel].move(entry, served=side in taken and offered[side] == channel)
        self._compare_births()
        return taken

    def _take(self, entry: Direction, side: Direction, channel: int) -> T:
        queues = self._queues[side, channel]
        self._spent[side, channel] += 1
        flit = queues[entry].popleft().flit
        if not queues[entry]:
            del queues[entry]
        if not queues:
            del self._queues[side, channel]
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
