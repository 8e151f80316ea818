"""The end-of-traffic checker of the `router` testbench: credits, read ports, counters and `idle`.

`bench.py` records in a `History` when each flit arrived and left. Once the router is empty, `History.audit`
derives from that record what those outputs should have been, to the cycle.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....hw.config import RouterConfig
from ....hw.noc.topology import Direction
from ....sim.golden.noc.arbitration import read_port
from ..flits import counters

LOCAL, EAST, WEST, SOUTH, NORTH = Direction


@dataclass(eq=False)
class Visit:
    """One flit's stay in the router."""

    entry: Direction
    channel: int
    birth: int
    arrived: int
    left: dict[Direction, int] = field(default_factory=dict)
    """The cycle in which each branch left the buffer, before any link delay."""

    @property
    def freed(self) -> int:
        """The cycle in which the flit's last branch left, which frees its buffer slot."""
        return max(self.left.values(), default=self.arrived)


def left_promptly(config: RouterConfig, visit: Visit, but: Direction | None = None) -> bool:
    """Whether a flit left without waiting, from the cycle after it came, a branch a cycle on each read port.

    A branch is the copy of a multicast flit for one output. The branch to `but` is ignored.
    """
    waits: dict[int, list[int]] = defaultdict(list)
    for side in visit.left.keys() - {but}:
        waits[read_port(config, visit.entry, side)].append(visit.left[side] - visit.arrived)
    return all(sorted(cycles) == list(range(1, len(cycles) + 1)) for cycles in waits.values())


class History:
    """What crossed a router's ports since its reset."""

    def __init__(self, config: RouterConfig) -> None:
        self.visits: list[Visit] = []
        self.idle: dict[int, bool] = {}
        self.credits_in: list[tuple[Direction, int]] = []
        self.credits_out: Counter[tuple[Direction, int, int]] = Counter()
        self._config = config
        self._waiting: dict[object, deque[Visit]] = defaultdict(deque)
        self._flits, self._stalls = [0] * len(Direction), [0] * len(Direction)

    def delay(self, side: Direction) -> int:
        return 0 if side == LOCAL else self._config.link_delay

    def arrive(self, visit: Visit, sides: Sequence[Direction]) -> None:
        self.visits.append(visit)
        for side in sides:
            self._waiting[side, (visit.entry, visit.channel)].append(visit)

    def depart(self, side: Direction, flow: object, cycle: int) -> Visit:
        visit = self._waiting[side, flow].popleft()
        visit.left[side] = cycle - self.delay(side)
        return visit

    def audit(self, flits: int, stalls: int) -> list[Visit]:
        """Checks an emptied router, given its counters, and hands over the visits."""
        self._check_credits()
        self._check_read_ports()
        self._check_counters(counters(flits), counters(stalls))
        self._check_idle()
        visits, self.visits = self.visits, []
        self.idle, self.credits_in, self.credits_out = {}, [], Counter()
        return visits

    def _check_credits(self) -> None:
        due = Counter((visit.entry, visit.channel, visit.freed + 1) for visit in self.visits)
        assert due == self.credits_out, (
            f"credits as (port, class, cycle): missing {list(due - self.credits_out)[:4]}, "
            f"and not due {list(self.credits_out - due)[:4]}"
        )

    def _check_read_ports(self) -> None:
        reads = Counter(
            (visit.entry, read_port(self._config, visit.entry, side), cycle)
            for visit in self.visits
            for side, cycle in visit.left.items()
        )
        for (entry, port, cycle), count in reads.items():
            assert count == 1, f"read port {port} of {entry.label} moved {count} flits in cycle {cycle}"

    def _check_counters(self, flits: list[int], stalls: list[int]) -> None:
        for side in Direction:
            stays = [(visit.arrived, visit.left[side]) for visit in self.visits if side in visit.left]
            waiting = {cycle for arrived, left in stays for cycle in range(arrived + 1, left)}
            self._flits[side] += len(stays)
            self._stalls[side] += len(waiting - {left for _, left in stays})
        assert flits == self._flits, f"flits is {flits}, not {self._flits}"
        assert stalls == self._stalls, f"stalls is {stalls}, not {self._stalls}"

    def _check_idle(self) -> None:
        spans = [(cycle, cycle + self.delay(side)) for side, cycle in self.credits_in]
        for visit in self.visits:
            ends = [cycle + self.delay(side) for side, cycle in visit.left.items()]
            spans.append((visit.arrived, max([visit.freed + 1, *ends])))
        busy = {cycle for before, last in spans for cycle in range(before + 1, last + 1)}
        for cycle, idle in self.idle.items():
            assert idle != (cycle in busy), f"idle should not have been {idle:d} in cycle {cycle}"
