"""A cycle-exact model of a router's arbitration, by the rules in docs/blocks/router.md.

Each output channel picks the input whose flit was oldest in the cycle before, with round-robin among equals.
Each output then picks a channel that has a credit, and each read port of an input buffer picks an output,
both by round-robin.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ....hw.config import RouterConfig, Slots
from ....hw.noc.link.flit import TIME_BITS
from ....hw.noc.topology import Direction
from .credits import has_credit

T = TypeVar("T")
PortChannel = tuple[int, int]
"""A port and a channel."""
Requester = TypeVar("Requester", int, PortChannel)


def read_port(config: RouterConfig, entry: int, side: int) -> int:
    """Which read port of the input `entry` serves the output `side`, in a mesh's router.

    Port 0 serves flits that go straight on, or from the node to east or west. The last port serves the rest.
    """
    across = (Direction.EAST, Direction.WEST)
    straight = side in across if entry == Direction.LOCAL else side == Direction(entry).opposite
    return 0 if straight else config.read_ports - 1


def _is_earlier(birth: int, other: int) -> bool:
    """Compares two timestamps that wrap round (serial number arithmetic)."""
    return (birth - other) % (1 << TIME_BITS) >= 1 << TIME_BITS - 1


class _RoundRobin:
    """A round-robin arbiter: it grants the next requester after the last one that was served."""

    def __init__(self) -> None:
        self._last: tuple[Any, ...] = ()
        """Who was chosen, and whether it was served."""

    def choose(self, requesters: Collection[Requester]) -> Requester:
        return min(requesters, key=lambda requester: ((requester, False) < self._last, requester))

    def move(self, chosen: Any, *, served: bool) -> None:
        """Advances the pointer. A requester that was chosen but not served keeps its priority."""
        self._last = (chosen, served)


class _Waiting(NamedTuple, Generic[T]):
    birth: int
    flit: T


class Schedule(Generic[T]):
    """Predicts the flit that each output of one router sends in each cycle.

    In each cycle call `step`, and then `arrive` and `credit` for what came in that cycle.

    `slots` has the buffer beyond each output. `read_port` tells which one joins an input to an output.
    """

    def __init__(self, slots: Sequence[Slots], read_port: Callable[[int, int], int]) -> None:
        self._slots = slots
        self._read_port = read_port
        self._queues: dict[PortChannel, dict[PortChannel, deque[_Waiting[T]]]] = defaultdict(dict)
        """For each way out that has any, the flits from each way in."""
        self._oldest: dict[PortChannel, list[PortChannel]] = {}
        self._credits_used: list[Counter[int]] = [Counter() for _ in slots]
        self._arbiters: dict[object, _RoundRobin] = defaultdict(_RoundRobin)

    def arrive(self, flit: T, birth: int, entry: PortChannel, exits: Iterable[PortChannel]) -> None:
        for way in exits:
            self._queues[way].setdefault(entry, deque()).append(_Waiting(birth, flit))

    def credit(self, side: int, channel: int, count: int) -> None:
        self._credits_used[side][channel] -= count

    def step(self) -> dict[PortChannel, T]:
        """Arbitrates for one cycle. Returns the flits that leave their buffers, by output and channel."""
        arbiters = self._arbiters
        # Each output channel chooses an input.
        entries = {
            way: arbiters[way].choose(queues.keys() & self._oldest.get(way, ()) or queues)
            for way, queues in self._queues.items()
        }
        self._compare_ages()
        # Each output chooses among its channels that have a credit.
        credited: dict[int, list[int]] = defaultdict(list)
        for side, channel in entries:
            if has_credit(self._slots[side], self._credits_used[side], channel):
                credited[side].append(channel)
        offered = [(side, arbiters[side].choose(channels)) for side, channels in credited.items()]
        offers: dict[tuple[str, int, int], dict[int, PortChannel]] = defaultdict(dict)
        for way in offered:
            side = way[0]
            entry = entries[way][0]
            offers["read", entry, self._read_port(entry, side)][side] = way

        # Each read port serves one of the outputs that want it.
        taken = {}
        for port, ways in offers.items():
            side = arbiters[port].choose(ways)
            arbiters[port].move(side, served=True)
            taken[ways[side]] = self._take(entries[ways[side]], ways[side])
        for side, channel in offered:
            arbiters[side].move(channel, served=(side, channel) in taken)
        for way, entry in entries.items():
            arbiters[way].move(entry, served=way in taken)
        return taken

    def _take(self, entry: PortChannel, way: PortChannel) -> T:
        queues = self._queues[way]
        self._credits_used[way[0]][way[1]] += 1
        flit = queues[entry].popleft().flit
        if not queues[entry]:
            del queues[entry]
        if not queues:
            del self._queues[way]
        return flit

    def _compare_ages(self) -> None:
        """Finds each output channel's oldest flits, for the next cycle's arbitration.

        It runs before this cycle's departures and arrivals, so an input keeps its rank for a cycle after its
        flit has left, and a flit's own age counts from its second cycle at the head of its queue.
        """
        self._oldest = {}
        for way, queues in self._queues.items():
            births = sorted((entry, queue[0].birth) for entry, queue in queues.items())
            beaten = {
                first if not _is_earlier(a, b) else second
                for n, (first, a) in enumerate(births)
                for second, b in births[n + 1 :]
                if a != b
            }
            self._oldest[way] = [entry for entry in queues if entry not in beaten]
