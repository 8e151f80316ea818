"""Vector clocks, which say what each processor is sure has already happened.

Only processors have a component. A transfer has a place in some queues instead, and has finished for whoever
is sure of a moment at which a processor had waited for that place.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .....hw.tensix.isa import Processor
from ...machine.history import CoreHistory

Clock = NDArray[np.int64]
"""For each thread, the last of its epochs that is in the past. A clock is replaced, and never changed."""
_REMEMBERED_WAITS = 8192


class Thread:
    """One processor of one core. Its `epoch` advances each time that it lets others see its past."""

    __slots__ = ("clock", "cycle", "epoch", "history", "index", "processor")

    def __init__(self, history: CoreHistory, processor: Processor, index: int, threads: int) -> None:
        self.history = history
        self.processor = processor
        self.index = index
        self.clock: Clock = np.zeros(threads, np.int64)
        self.epoch = 1
        self.cycle = 0

    def release(self) -> "Moment":
        """Its past so far, for another thread to `acquire`."""
        self.epoch += 1
        return Moment(self, self.epoch - 1, self.clock)

    def follows(self, moment: "Moment") -> bool:
        return moment.thread is self or self.clock.item(moment.thread.index) >= moment.epoch

    def acquire(self, moment: "Moment") -> None:
        """Makes a moment, and all before it, part of this thread's past."""
        if moment.clock is not self.clock or moment.thread is not self:
            self.clock = _joined(self.clock, moment)

    def where(self, pc: int) -> str:
        return self.history.where(self.processor, pc)


@dataclass(slots=True, eq=False)
class Moment:
    """A point in a thread's run, and what the thread was sure of then."""

    thread: Thread
    epoch: int
    clock: Clock

    def after(self, earlier: "Moment | None") -> "Moment":
        """The same moment, for those who cannot see it without also having seen `earlier`."""
        if earlier is None or (earlier.thread is self.thread and earlier.clock is self.clock):
            return self
        return Moment(self.thread, self.epoch, _joined(self.clock, earlier))


def _joined(clock: Clock, moment: Moment) -> Clock:
    joined = np.maximum(clock, moment.clock)
    if joined.item(moment.thread.index) < moment.epoch:
        joined[moment.thread.index] = moment.epoch
    return joined


class Queue:
    """Numbered operations, of which a wait for one is also a wait for all before it."""

    __slots__ = ("_forgotten", "_waits", "issued")

    def __init__(self) -> None:
        self.issued = 0
        self._waits: dict[Thread, tuple[list[int], list[int]]] = {}
        """For each thread, the rising numbers that it has waited for, and the epoch of each wait."""
        self._forgotten = 0
        """Operations up to this one are so old that they count as finished for all."""

    def issue(self) -> "Ticket":
        self.issued += 1
        return self, self.issued

    def finish(self, number: int, thread: Thread) -> None:
        """Notes that `thread` has just waited for that operation."""
        numbers, epochs = self._waits.setdefault(thread, ([], []))
        if numbers and numbers[-1] >= number:
            return
        numbers.append(number)
        epochs.append(thread.epoch)
        if len(numbers) > 2 * _REMEMBERED_WAITS:
            self._forgotten = max(self._forgotten, numbers[_REMEMBERED_WAITS - 1])
            del numbers[:_REMEMBERED_WAITS], epochs[:_REMEMBERED_WAITS]

    def has_finished(self, number: int, observer: Thread) -> bool:
        for thread, (numbers, epochs) in self._waits.items():
            if numbers[-1] >= number and (
                thread is observer or observer.clock[thread.index] >= epochs[bisect_left(numbers, number)]
            ):
                return True
        return number <= self._forgotten


Ticket = tuple[Queue, int]
"""An operation's place in a queue."""
