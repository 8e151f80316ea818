"""A processor's own loads, stores and atomics on L1.

There can be one in every few cycles, so neighbours that no wait or signal separates are merged beforehand.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...build.memory_map import ARGUMENTS_BASE, MAILBOXES, SCRATCH_BASE, USER_BASE, ZEROS_BASE
from ...machine.calls import Events, end_cycles
from ..loops import is_spin_loop, is_test_and_set, straight_code
from .accesses import Access, Kind
from .clocks import Moment, Thread
from .flags import WORD_BYTES
from .memory import L1
from .reports import Reporter

Step = tuple[int, Callable[[Any], None], Any]
"""The cycle of something that happened, the method that replays it, and that method's argument."""


class ScalarAccesses:
    """Prepares and replays one processor's."""

    def __init__(self, thread: Thread, own: L1, reporter: Reporter) -> None:
        self._thread = thread
        self._own = own
        self._reporter = reporter
        self._executable = thread.history.binaries[thread.processor].executable
        self._polls: dict[int, bool] = {}
        """For each load instruction, whether it is that of a polling loop."""

    def steps(self, beats: Events, calls: Events) -> tuple[list[Step], list[Step]]:
        """A batch's accesses other than polls, and its polls. `calls` are the events that order them."""
        address = beats["address"]
        signals = ((address >= SCRATCH_BASE) & (address < ZEROS_BASE)) | (
            (address >= MAILBOXES) & (address < ARGUMENTS_BASE)
        )
        kept = signals | (address >= USER_BASE)  # The rest are arguments and constants.
        if not kept.any():
            return [], []
        beats = beats[kept]
        between_calls = np.searchsorted(end_cycles(calls), end_cycles(beats))
        repeats = self._repeats(beats, between_calls)
        on_flag = signals[kept] | self._on_flags(beats, repeats)
        polls: list[Step] = []
        others: list[Step] = []
        fields = ["cycle", "pc", "address", "size", "read", "write", "data"]
        for cycle, *beat in beats[on_flag & ~repeats][fields].tolist():
            (others if beat[4] else polls).append((cycle, self._use_flag, beat))
        segments = between_calls + np.cumsum(on_flag)
        others += self._runs(beats[~on_flag], segments[~on_flag])
        return others, polls

    def _repeats(self, beats: Events, segments: NDArray[np.intp]) -> NDArray[np.bool_]:
        """The loads that are the same as the access before them, and found the same."""
        same = (beats["write"][1:] == 0) & (segments[1:] == segments[:-1])
        for field in ("pc", "address", "data"):
            same &= beats[field][1:] == beats[field][:-1]
        return np.concatenate([[False], same])

    def _on_flags(self, beats: Events, repeats: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A word is a flag if it is waited on, polled, or updated atomically."""
        loads = np.unique(beats["pc"][beats["write"] == 0]).tolist()
        self._polls |= {pc: is_spin_loop(self._executable, pc) for pc in loads if pc not in self._polls}
        self._polls |= dict.fromkeys(np.unique(beats["pc"][repeats]).tolist(), True)
        used = np.isin(beats["pc"], [pc for pc in loads if self._polls[pc]])
        used |= (beats["read"] & beats["write"]).astype(bool)
        words = beats["address"].astype(np.int64) & -WORD_BYTES
        return np.isin(words, [*self._own.flags, *np.unique(words[used]).tolist()])

    def _runs(self, beats: Events, segments: NDArray[np.intp]) -> Iterator[Step]:
        """Merges accesses of one sort that touch. Each run counts from the cycle of its first access."""
        if not len(beats):
            return
        # Only a processor's first use of a word can find it unwritten, and runs do not keep their order. So a
        # store to a word that was first loaded does not join an earlier run.
        _, first_uses, words = np.unique(
            beats["address"] // WORD_BYTES, return_index=True, return_inverse=True
        )
        is_first = first_uses[words] == np.arange(len(beats))
        first_loaded = beats["write"][first_uses][words] == 0
        replays = (self._load, self._first_load, self._store, self._store)
        sorts = np.where(beats["write"], 2 + first_loaded, is_first) + len(replays) * segments
        order = np.lexsort((beats["address"], sorts))
        beats, sorts = beats[order], sorts[order]
        starts = beats["address"].astype(np.int64)
        ends = starts + beats["size"].astype(np.int64)
        firsts = np.flatnonzero(
            np.concatenate([[True], (sorts[1:] != sorts[:-1]) | (starts[1:] > ends[:-1])])
        )
        for cycle, sort, start, end, first, last in zip(
            np.minimum.reduceat(end_cycles(beats), firsts).tolist(),
            sorts[firsts].tolist(),
            starts[firsts].tolist(),
            np.maximum.reduceat(ends, firsts).tolist(),
            firsts.tolist(),
            [*firsts[1:].tolist(), len(beats)],
            strict=True,
        ):
            yield cycle, replays[sort % len(replays)], (start, end, beats[first:last])

    def _access(self, kind: Kind, start: int, end: int, beats: Events) -> Access:
        thread = self._thread
        return Access(kind, Moment(thread, thread.epoch, thread.clock), 0, start, end, merged=beats)

    def _load(self, run: tuple[int, int, Events]) -> None:
        self._own.read_own(self._access(Kind.LOAD, *run))

    def _first_load(self, run: tuple[int, int, Events]) -> None:
        self._own.read_own(access := self._access(Kind.LOAD, *run))
        if (address := self._own.written.first_unwritten(access.start, access.end)) is not None:
            self._reporter.unwritten(self._own, access, address)

    def _store(self, run: tuple[int, int, Events]) -> None:
        self._own.write(access := self._access(Kind.STORE, *run))
        self._own.written.mark(access.start, access.end)

    def _use_flag(self, beat: list[int]) -> None:
        pc, address, size, read, write, data = beat
        own = self._own
        flag = own.flag(address & -WORD_BYTES)
        value = data if size == WORD_BYTES else None
        if read and not write and not self._polls.get(pc):
            own.note_load(self._thread, address, straight_code(self._executable, pc))
        if read:
            flag.wait(self._thread, None if write else value)
            self._reporter.note_signal(self._thread, flag.cause)
        if read and write:
            atomic = Access(Kind.ATOMIC, self._thread.release(), pc, address, address + size)
            own.update(atomic, takes_lock=is_test_and_set(self._executable, pc))
        elif write:
            own.set_flag(Access(Kind.STORE, self._thread.release(), pc, address, address + size, value))
