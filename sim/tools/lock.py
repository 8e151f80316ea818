"""A lock that a forked child never waits on for ever."""

import os
from threading import RLock
from weakref import WeakSet

from .errors import UsageError


class ForkSafeLock:
    """A re-entrant lock that raises an error, and does not deadlock, if it was held across a fork.

    A fork copies only its own thread, so in the child, another thread's work on `subject` stays half done.
    """

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._lock = RLock()
        self._abandoned = False
        _LOCKS.add(self)

    def __enter__(self) -> None:
        if self._abandoned:
            raise UsageError(
                f"another thread was using {self._subject} when this process was forked: "
                'fork while it is at rest, or start processes by the "spawn" method'
            )
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A copy of what it guards has a lock of its own."""
        return ForkSafeLock, (self._subject,)

    def after_fork(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._abandoned = True


def _after_fork() -> None:
    for lock in _LOCKS:
        lock.after_fork()


_LOCKS: WeakSet[ForkSafeLock] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
