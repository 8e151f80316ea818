"""The model of the performance counters, which account for every issue slot."""

from collections import Counter, deque
from collections.abc import Collection

from .....hw.d1.scalar.ports import COUNTERS, Stall
from ....kit.turns import Turns
from ..wires import Wires
from .retire import Retirement

LATENCY = 4
"""From the cycle in which a slot issues, or fails to, until its counter shows that."""


def counter_of(stall: Stall) -> str:
    return f"lost_{stall.name.lower()}"


class Counters:
    """Plays the scoreboards' stalls, and the scheduler's rounds."""

    def __init__(self, wires: Wires) -> None:
        self._wires = wires
        self._turns = Turns()
        self._totals = Counter(dict.fromkeys(COUNTERS.members, 0))
        self._charges: deque[Counter[str]] = deque(Counter() for _ in range(LATENCY))
        self._flushed: Collection[int] = ()
        self._issued = 0

    def cycle(self, retirement: Retirement, issued: int, missing: Collection[int]) -> bool:
        """`missing` are the threads that wait for the instruction cache. Returns whether this is idle."""
        wires = self._wires
        self._totals.update(self._charges.popleft())
        wires.expect("counters_", **self._totals)
        idle = not any(charge["cycles"] for charge in self._charges)
        self._charges[-1][counter_of(Stall.MISPREDICT)] += self._issued - sum(retirement.commits)
        self._issued = issued

        stalls = [
            wires.random.choice((*Stall, Stall.FETCH, Stall.FETCH)) for _ in range(wires.config.threads)
        ]
        for thread, stall in enumerate(stalls):
            wires.drive(f"core_issue_scoreboard_{thread}__", stall=stall)
        sampled = self._turns.grant(
            retirement.running, hold=not wires.word("core_issue_scheduler__round_ends")
        )
        charge: Counter[str] = Counter()
        if sampled is not None:
            stall = stalls[sampled]
            if stall == Stall.FETCH and sampled in missing:
                stall = Stall.ICACHE
            elif stall == Stall.FETCH and sampled in (*retirement.flushed, *self._flushed):
                stall = Stall.MISPREDICT
            charge.update({"cycles": 1, counter_of(stall): wires.config.issue_width - issued})
        self._charges.append(charge)
        self._flushed = retirement.flushed
        return idle
