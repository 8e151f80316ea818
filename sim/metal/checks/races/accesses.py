"""One use of a range of memory, by a processor, the tile engine or one end of a transfer."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...machine.calls import Events
from .clocks import Moment, Queue, Thread, Ticket


class Kind(Enum):
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    """A processor's own, or one that comes over the NoC."""
    UNPACK = auto()
    PACK = auto()
    READ_SOURCE = auto()
    READ_TARGET = auto()
    WRITE_SOURCE = auto()
    WRITE_TARGET = auto()


READS = (Kind.LOAD, Kind.UNPACK, Kind.READ_SOURCE, Kind.WRITE_SOURCE)


class Transfer(NamedTuple):
    """What decides which waits cover a transfer."""

    noc: int
    id: int
    """Its transaction id."""
    posted: bool
    multicast: bool
    own_channel: bool = False
    """Whether it has another virtual channel than the default."""


@dataclass(slots=True, eq=False)
class Access:
    """The bytes from `start` to `end`, as the instruction at `pc` uses them, from `moment` on."""

    kind: Kind
    moment: Moment
    pc: int
    start: int
    end: int
    value: int | None = None
    """The one word that it stores or sends, or that an atomic adds, if that is known."""
    transfer: Transfer | None = None
    tickets: tuple[Ticket, ...] = ()
    """A transfer's. It has finished once any of them has."""
    proves: tuple[Ticket, ...] = ()
    """What must have finished, for a thread that sees what this wrote."""
    route: Queue | None = None
    """Writes and atomics that share one arrive in order."""
    origin: tuple[object, int] | None = None
    """For a copy, the memory that it is from and its distance. Two with the same one bring the same bytes."""
    merged: Events | None = None
    """The beats of the loads or stores that this stands for, by address."""
    modifies: bool = False
    """Whether it is a store to a flag that has just been loaded, with no test of the value between."""

    @property
    def thread(self) -> Thread:
        return self.moment.thread

    @property
    def noun(self) -> str:
        """What messages call it."""
        if self.kind is not Kind.ATOMIC and self.transfer and self.transfer.multicast:
            return "multicast"
        return self.kind.name.lower().partition("_")[0]

    def has_finished(self, observer: Thread) -> bool:
        """Whether `observer` can be sure of that, whatever the timing."""
        if not self.tickets:
            return observer.follows(self.moment)
        return any(queue.has_finished(number, observer) for queue, number in self.tickets)

    def pc_at(self, address: int) -> int:
        """The instruction that uses one of its bytes."""
        if self.merged is None:
            return self.pc
        return int(self.merged["pc"][max(self.merged["address"].searchsorted(address, "right") - 1, 0)])
