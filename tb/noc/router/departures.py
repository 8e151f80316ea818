"""Predicts which flit each output of a mesh router must send in each cycle.

It wraps the reference model of arbitration, `Schedule`, adding the link delays and the credits seen on the
ports. The `router` and `table_router` testbenches compare every departure with it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Generic, TypeVar

from ....hw.config import RouterConfig
from ....hw.noc.link.flit import CREDIT_BITS
from ....hw.noc.topology import Direction
from ....sim.golden.noc.arbitration import Schedule, read_port
from ...kit.bits import unpack
from ..links import Receiver

T = TypeVar("T")


class Departures(Generic[T]):
    """The expected departures from one router. It reads the returning credits from `receivers`.

    In each cycle call `step`, and then `arrive` for each flit that reached the switch.
    """

    def __init__(self, config: RouterConfig, receivers: Iterable[Receiver]) -> None:
        self._config, self._receivers = config, list(receivers)
        self._schedule: Schedule[T] = Schedule(
            [each.slots for each in self._receivers], partial(read_port, config)
        )
        self._due: defaultdict[int, dict[int, T]] = defaultdict(dict)
        self._credits: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        """By cycle: each output's flit, and the credits that then reach the switch."""

    def arrive(self, flit: T, birth: int, entry: Direction, channel: int, sides: Iterable[Direction]) -> None:
        self._schedule.arrive(flit, birth, (entry, channel), product(sides, [channel]))

    def step(self, cycle: int) -> dict[int, T]:
        """What is due in this cycle, by output."""
        for (side, _), flit in self._schedule.step().items():
            self._due[cycle + self._delay(side)][side] = flit
        for side, receiver in enumerate(self._receivers):
            if receiver.credit_monitor.transferred:
                counts = receiver.credit_monitor.beats[-1]["count"]
                self._credits[cycle + self._delay(side)].append((side, counts))
        for side, counts in self._credits.pop(cycle, ()):
            for channel, count in enumerate(unpack(counts, CREDIT_BITS, self._config.classes).tolist()):
                self._schedule.credit(side, channel, count)
        return self._due.pop(cycle, {})

    def _delay(self, side: int) -> int:
        return 0 if side == Direction.LOCAL else self._config.link_delay
