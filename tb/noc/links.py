"""Bus functional models of the two ends of a link with credit-based flow control.

`Sender` drives a block's input link, and `Receiver` terminates an output link. Both assert that the block
obeys the credit protocol. The mesh, D1 and Tensix testbenches all use them.
A class is a virtual channel, which a flit names in its field `channel`. Where `slots` is a number, each class
has that many, and none is shared.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any

from ...hw.config import Slots
from ...hw.noc.link.flit import CREDIT_BITS
from ...hw.noc.router.top import input_slots, output_slots
from ...hw.noc.topology import Direction
from ...sim.golden.noc.credits import has_credit
from ..kit import Beat, Rig

MOST_CREDITS = (1 << CREDIT_BITS) - 1
"""In one class in one cycle."""


class Sender:
    """Sends flits into the streams `<link>_flit` and `<link>_credit`, in order within each class.

    It rests in a fraction `idle` of the cycles. Otherwise it sends the flit that has been queued longest
    among those with a credit, and a credit can be spent in the cycle after it comes.
    """

    def __init__(
        self, rig: Rig[Any], link: str, *, classes: int, slots: Slots | int, idle: float = 0.2
    ) -> None:
        self.link, self.idle = link, idle
        self.monitor = rig.monitor(f"{link}_flit")
        self.credit_monitor = rig.monitor(f"{link}_credit")
        self.slots = slots if isinstance(slots, Slots) else Slots(slots)
        self.spent = [0] * classes
        """Credits that have not come back, by class."""
        self._serial = 0
        self._queues: list[deque[tuple[int, Mapping[str, int]]]] = [deque() for _ in range(classes)]
        self._source = rig.source(f"{link}_flit", idle=0)
        self._random = rig.new_random()
        self.credit_monitor.on_beat(self._take_credits)
        rig.each_cycle(self._offer)

    @property
    def pending(self) -> int:
        """Flits that have not yet crossed the link."""
        return sum(map(len, self._queues)) + self._source.pending

    @property
    def settled(self) -> bool:
        """Everything has been sent, and every credit is back."""
        return not self.pending and not any(self.spent)

    @property
    def returned(self) -> list[int]:
        """The class of each credit that came in the last cycle."""
        word = self.credit_monitor.beats[-1]["count"] if self.credit_monitor.transferred else 0
        counts = (word >> (channel * CREDIT_BITS) & MOST_CREDITS for channel in range(len(self.spent)))
        return [channel for channel, count in enumerate(counts) for _ in range(count)]

    def has_credit(self, channel: int) -> bool:
        return has_credit(self.slots, dict(enumerate(self.spent)), channel)

    def queued(self, channel: int) -> int:
        """Flits of a class that still wait for their turn or a credit."""
        return len(self._queues[channel])

    def send(self, flit: Mapping[str, int]) -> None:
        self._queues[flit.get("channel", 0)].append((self._serial, flit))
        self._serial += 1
        if not self.idle:
            self._offer()

    def send_without_credit(self, flit: Mapping[str, int]) -> None:
        """Breaks the rule, to provoke an overflow."""
        self._source.send(flit)

    def reset(self) -> None:
        """Restores the credits and drops the queued flits. Call it with `Rig.reset`."""
        self.spent = [0] * len(self.spent)
        for queue in self._queues:
            queue.clear()

    def _offer(self) -> None:
        ready = [channel for channel, queue in enumerate(self._queues) if queue and self.has_credit(channel)]
        if ready and not self._source.pending and self._random.random() >= self.idle:
            channel = min(ready, key=lambda channel: self._queues[channel][0][0])
            self.spent[channel] += 1
            self._source.send(self._queues[channel].popleft()[1])

    def _take_credits(self, beat: Beat) -> None:
        assert beat["count"], f"{self.link} returned an empty credit"
        for channel in self.returned:
            self.spent[channel] -= 1
            assert self.spent[channel] >= 0, (
                f"{self.link} returned a credit that it did not owe in class {channel}"
            )


class Receiver:
    """Takes flits from `<link>_flit`, and pushes back by withholding credits on `<link>_credit`.

    A class returns none in a fraction `stall` of the cycles, or while it is in `blocked`. Otherwise a
    flit's credit goes back in the next cycle, and a backlog in bursts of random size.
    """

    def __init__(
        self, rig: Rig[Any], link: str, *, classes: int, slots: Slots | int, stall: float = 0.2
    ) -> None:
        self.link, self.stall = link, stall
        self.blocked: set[int] = set()
        self.monitor = rig.monitor(f"{link}_flit")
        self.credit_monitor = rig.monitor(f"{link}_credit")
        self.held = [0] * classes
        """Flits whose credits have not been returned, by class."""
        self.slots = slots if isinstance(slots, Slots) else Slots(slots)
        self._returning = [0] * classes
        self._source = rig.source(f"{link}_credit", idle=0)
        self._random = rig.new_random()
        self.monitor.on_beat(self._take_flit)
        rig.each_cycle(self._return_credits)

    @property
    def settled(self) -> bool:
        return not any(self.held)

    def has_room(self, channel: int) -> bool:
        return has_credit(self.slots, dict(enumerate(self.held)), channel)

    def release(self, channel: int, count: int = 1) -> None:
        """Returns credits of a blocked class in the coming cycle. Call it at most once a cycle."""
        assert not self._source.pending and count <= min(self.held[channel], MOST_CREDITS)
        self._returning[channel] = count
        self._source.send({"count": count << (channel * CREDIT_BITS)})

    def reset(self) -> None:
        """Forgets the credits that are owed. Call it with `Rig.reset`."""
        self.held, self._returning = [0] * len(self.held), [0] * len(self.held)

    def _take_flit(self, flit: Beat) -> None:
        channel = flit.get("channel", 0)
        assert self.has_room(channel), f"{self.link} sent a class {channel} flit without a credit"
        self.held[channel] += 1

    def _return_credits(self) -> None:
        word = 0
        for channel, returned in enumerate(self._returning):
            held = self.held[channel] = self.held[channel] - returned
            willing = held and channel not in self.blocked and self._random.random() >= self.stall
            self._returning[channel] = self._random.randint(1, min(held, MOST_CREDITS)) if willing else 0
            word |= self._returning[channel] << (channel * CREDIT_BITS)
        if word:
            self._source.send({"count": word})


def router_sender(rig: Rig[Any], link: str, side: Direction, *, idle: float = 0.2) -> Sender:
    """A `Sender` on `link`, which is a mesh router's input from `side`."""
    return Sender(rig, link, classes=rig.config.classes, slots=input_slots(rig.config, side), idle=idle)


def router_receiver(rig: Rig[Any], link: str, side: Direction, *, stall: float = 0.2) -> Receiver:
    """A `Receiver` on `link`, which is a mesh router's output to `side`."""
    return Receiver(rig, link, classes=rig.config.classes, slots=output_slots(rig.config, side), stall=stall)
