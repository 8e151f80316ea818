"""Replays every core's calls and accesses in one order, which is that of their cycles."""

from collections.abc import Callable, Sequence
from enum import Enum
from itertools import repeat
from operator import itemgetter
from typing import Any

from .....hw.tensix.isa import DATA_MOVERS, Control, Processor
from .....hw.tensix.math.ports import DrainOp
from .....hw.tensix.noc_ports import ATOMICS, BARRIERS, SEMAPHORE_WAITS
from ...build.notes import Note
from ...build.plan import CorePlan
from ...diagnosis.waits import Wait
from ...diagnosis.warnings import WarningLog
from ...machine.calls import BufferOp, Call, Events, NocOp, TileOp, as_calls, end_cycles, has_op, op_table
from ...machine.history import Batch, CoreHistory
from .clocks import Thread
from .leftovers import pages_left
from .network import Network
from .noc import Mover
from .ownership import Owner
from .reports import Reporter
from .scalar import ScalarAccesses
from .strays import stray_signals

_WAITS = (
    *SEMAPHORE_WAITS,
    BufferOp.RESERVE,
    BufferOp.RESERVABLE,
    BufferOp.WAIT,
    BufferOp.AVAILABLE,
    DrainOp.WAIT,
)
"""Within a cycle these come last, after whatever has ended them."""

_Step = tuple[int, Thread, Callable[[Any], None], Any]
"""Twice its cycle, plus 1 for a wait; its thread; the method that replays it, and that method's argument."""


class _Player:
    """Turns one processor's part of a batch into steps."""

    def __init__(
        self, thread: Thread, network: Network, reporter: Reporter, feeders: Sequence[Thread]
    ) -> None:
        """`feeders` are the threads whose work reaches this one through Dst."""
        self.thread = thread
        self._feeders = feeders
        own = network.l1(thread.history.core)
        self._scalar = ScalarAccesses(thread, own, reporter)
        owner = Owner(thread, own, reporter)
        self.mover = mover = (
            Mover(thread, own, network, reporter) if thread.processor in DATA_MOVERS else None
        )
        self._replays: dict[Enum, Callable[[Call], None]] = {
            **dict.fromkeys((BufferOp.RESERVE, BufferOp.RESERVABLE), owner.reserve),
            **dict.fromkeys((BufferOp.WAIT, BufferOp.AVAILABLE), owner.wait),
            **dict.fromkeys((BufferOp.SET_WRITE_POINTER, BufferOp.SET_READ_POINTER), owner.assign),
            **dict.fromkeys((TileOp.UNPACK_A, TileOp.UNPACK_B), owner.unpack),
            BufferOp.PUSH: owner.push,
            BufferOp.POP: owner.pop,
            TileOp.PACK_WRITE: owner.pack,
            DrainOp.WAIT: self._take_dst,
        }
        if mover:
            self._replays |= {
                **dict.fromkeys(ATOMICS, mover.update),
                **dict.fromkeys(BARRIERS, mover.barrier),
                **dict.fromkeys(SEMAPHORE_WAITS, mover.await_semaphore),
                NocOp.READ: mover.read,
                NocOp.WRITE: mover.write,
                NocOp.SEMAPHORE_SET: mover.set_semaphore,
                Control.NOTE: mover.set_transaction,
            }
        self._replay_table = op_table(self._replays)

    def steps(self, events: Events, accesses: Events) -> list[_Step]:
        thread = self.thread
        other_notes = has_op(events, Control.NOTE) & (events["a"] & 0xFF != Note.TRANSACTION)
        events = events[has_op(events, *self._replays) & ~other_notes]
        times = 2 * end_cycles(events) + has_op(events, *_WAITS)
        replays = self._replay_table[events["group"], events["function"]]
        steps: list[_Step] = list(zip(times.tolist(), repeat(thread), replays, as_calls(events)))
        if len(accesses):
            others, polls = self._scalar.steps(accesses, events)
            steps += [(2 * cycle, thread, replay, argument) for cycle, replay, argument in others]
            steps += [(2 * cycle + 1, thread, replay, argument) for cycle, replay, argument in polls]
        return steps

    def _take_dst(self, _: Call) -> None:
        """The events do not say which tiles went into a half of Dst, so all unpacked so far count."""
        for feeder in self._feeders:
            self.thread.acquire(feeder.release())


class RaceChecker:
    """Names every access that the program's own waits do not order with a conflicting one."""

    def __init__(
        self, plans: Sequence[CorePlan], histories: Sequence[CoreHistory], warnings: WarningLog
    ) -> None:
        """`plans` include those of cores that have semaphores or buffers, but no kernel."""
        self._histories = histories
        self._warnings = warnings
        reporter = Reporter(warnings)
        self._network = Network(histories[0].machine, plans, reporter)
        places = [(history, processor) for history in histories for processor in history.binaries]
        threads = {
            (history.core, processor): Thread(history, processor, index, len(places))
            for index, (history, processor) in enumerate(places)
        }
        self._players: dict[Any, _Player] = {}
        for (core, processor), thread in threads.items():
            feeders = (Processor.UNPACK, Processor.MATH) if processor is Processor.PACK else ()
            self._players[core, processor] = _Player(
                thread, self._network, reporter, [threads[core, each] for each in feeders]
            )

    def feed(self, batches: Sequence[tuple[CoreHistory, Batch]]) -> None:
        steps: list[_Step] = []
        for history, batch in batches:
            for processor, events in batch.events.items():
                if len(events) or len(batch.accesses[processor]):
                    steps += self._players[history.core, processor].steps(events, batch.accesses[processor])
        steps.sort(key=itemgetter(0))
        for time, thread, replay, argument in steps:
            thread.cycle = time // 2
            replay(argument)

    def stray_signal(self, waits: Sequence[Wait]) -> str | None:
        """A hint for a deadlock's report."""
        return next(stray_signals(self._network, waits), None)

    def finish(self, cycle: int, *, completed: bool) -> None:
        """`completed` says that every kernel has returned."""
        if completed:
            for player in self._players.values():
                if player.mover:
                    player.mover.finish()
            for mistake, index in pages_left(self._histories, self._network, cycle):
                self._warnings.report(mistake, index)
        self._network.keep_written()
