"""Words by which kernels signal: semaphores, mailboxes, and any word that is polled or updated atomically."""

from collections import deque

from .accesses import Access, Kind
from .clocks import Moment, Queue, Thread

WORD_BYTES = 4
_WORD = 1 << 32
_MOST_PENDING = 4096


def _value_after(signal: Access, value: int | None) -> int | None:
    if signal.kind is not Kind.ATOMIC:
        return signal.value
    return None if value is None or signal.value is None else (value + signal.value) % _WORD


def _decrement(signal: Access) -> int:
    """What an atomic that adds a negative number takes away, or else 0."""
    is_negative = signal.kind is Kind.ATOMIC and signal.value is not None and signal.value >= _WORD // 2
    return _WORD - (signal.value or 0) if is_negative else 0


def _fails(value: int | None, wanted: int | None, or_more: bool) -> bool:
    """Whether a value is known not to end a wait."""
    return value is not None and wanted is not None and (value < wanted if or_more else value != wanted)


class Flag:
    """The signals sent to one word, in their order of issue.

    A wait is credited with only as many as it needs, however many have in fact arrived. Where the word's
    value is not known, it is credited with them all.
    """

    def __init__(self, value: int | None) -> None:
        self.latest = value
        """Its value once every signal has arrived."""
        self._value = value
        """Its value without the pending signals."""
        self._pending: deque[Access] = deque()
        self._moment: Moment | None = None
        """The past of the signals that make up `_value`."""
        self._proven: dict[Queue, int] = {}
        """The transfers that those signals were ordered behind."""
        self.cause: Access | None = None
        """The last of those signals."""
        self._watchers: dict[Thread, tuple[Access, bool]] = {}
        """Each thread's last wait, and whether a greater value would have done."""
        self._decrements: list[Access] = []
        """Those among the pending signals."""

    @property
    def unheeded(self) -> Access | None:
        """The last signal, if no wait has ever taken one."""
        return self._pending[-1] if self._pending and not (self.cause or self._watchers) else None

    @property
    def last(self) -> Access | None:
        """The last signal of all."""
        return self._pending[-1] if self._pending else self.cause

    def unseen(self, thread: Thread) -> Access | None:
        """A signal that `thread` cannot be sure has arrived."""
        signals = (*self._pending, self.cause)
        return next((each for each in signals if each and not each.has_finished(thread)), None)

    def signal(self, access: Access) -> list[Access]:
        """Gives the waits that this could have come before, and so spoiled."""
        self.latest = _value_after(access, self.latest)
        self._pending.append(access)
        if _decrement(access):
            self._decrements.append(access)
        if len(self._pending) > _MOST_PENDING:
            self._deliver()
        return [
            wait
            for wait, or_more in self._watchers.values()
            if not access.thread.follows(wait.moment) and _fails(self.latest, wait.value, or_more)
        ]

    def watch(self, wait: Access, *, or_more: bool) -> Access | None:
        """Notes a wait that has ended. Gives a signal that is on its way, and could have spoiled it."""
        self._watchers[wait.thread] = wait, or_more
        return self._pending[-1] if self._pending and _fails(self.latest, wait.value, or_more) else None

    def wait(self, thread: Thread, wanted: int | None, *, or_more: bool = False) -> None:
        """Gives `thread` the past of the signals without which the word could not have been as `wanted`."""
        pending = self._pending
        resets = (
            n
            for n, each in enumerate(pending, 1)
            if each.kind is not Kind.ATOMIC and each.has_finished(thread)
        )
        for _ in range(max(resets, default=0)):
            self._deliver()
        for signal in [each for each in self._decrements if each.has_finished(thread)]:
            self._deliver_early(signal)
        while pending and (None in (self._value, wanted) or _fails(self._value, wanted, or_more)):
            self._deliver()
        if self._moment:
            thread.acquire(self._moment)
        for queue, number in self._proven.items():
            queue.finish(number, thread)

    def _deliver_early(self, decrement: Access) -> None:
        """One that is known to have arrived counts, and needs only the signals that it took away."""
        pending = self._pending
        while decrement in self._decrements and (self._value or 0) < _decrement(decrement):
            self._deliver()
        if decrement in self._decrements:
            pending.remove(decrement)
            pending.appendleft(decrement)
            self._deliver()

    def _deliver(self) -> None:
        self.cause = signal = self._pending.popleft()
        if _decrement(signal):
            self._decrements.remove(signal)
        self._value = _value_after(signal, self._value)
        if signal.kind is not Kind.ATOMIC and signal.value is not None:
            self._moment = None
            self._proven = {}
        self._moment = signal.moment.after(self._moment)
        self._proven.update(signal.proves)
