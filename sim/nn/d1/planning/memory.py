"""Hands out SRAM, and remembers who last used each line of it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .....hw.config import LINE_BYTES
from ....runtime.sizes import round_up
from ..tasks import Task


class OutOfMemoryError(Exception):
    """The tiles do not fit. Smaller ones may."""


@dataclass(eq=False)
class Buffer:
    arena: "Arena"
    span: range
    earlier: set[Task]
    """The tasks that used its lines before it had them. Whatever writes it must wait for those."""
    users: set[Task] = field(default_factory=set)

    @property
    def address(self) -> int:
        return self.span.start

    def free(self) -> None:
        self.arena.release(self)


class Arena:
    """Part of one node's SRAM.

    A ring goes on from where it last allocated, by next fit, so that a line is reused as late as possible,
    and its new writer seldom has to wait. Otherwise it is first fit, which leaves the largest gaps.
    """

    def __init__(self, node: int, span: range, *, is_ring: bool) -> None:
        self.node = node
        self._span = span
        self._is_ring = is_ring
        self._next = span.start
        self._taken: list[Buffer] = []
        self._buffers: list[Buffer] = []
        self._owners = np.full(len(span) // LINE_BYTES, -1, np.int32)
        """For each line, the number in `_buffers` of the last one to have it."""

    def find(self, size: int, *others: "Arena") -> int | None:
        """Where that many bytes would go, if they fit here, and at the same address in the `others`."""
        size = round_up(size)
        taken = sorted(
            (each.span for arena in (self, *others) for each in arena._taken), key=lambda span: span.start
        )
        for start in (self._next, self._span.start):
            for span in taken:
                if span.start >= start + size:
                    break
                start = max(start, span.stop)
            if start + size <= self._span.stop:
                return start
        return None

    def take(self, size: int, start: int | None = None) -> Buffer:
        """`start` is one that `find` has given."""
        if start is None and (start := self.find(size)) is None:
            raise OutOfMemoryError
        span = range(start, start + round_up(size))
        first = (start - self._span.start) // LINE_BYTES
        owners = self._owners[first : first + len(span) // LINE_BYTES]
        previous = [self._buffers[number] for number in set(owners.tolist()) if number >= 0]
        buffer = Buffer(self, span, {task for each in previous for task in each.users or each.earlier})
        owners[:] = len(self._buffers)
        self._buffers.append(buffer)
        self._taken.append(buffer)
        if self._is_ring:
            self._next = span.stop
        return buffer

    def release(self, buffer: Buffer) -> None:
        self._taken.remove(buffer)

    def close(self) -> None:
        """Lets go of its buffers, which refer back to it, and through their tasks to the plan's constants."""
        self._taken, self._buffers = [], []


class Scope:
    """The buffers that are taken through it are freed at the end of its `with`."""

    def __init__(self) -> None:
        self._buffers: list[Buffer] = []

    def take(self, arena: Arena, size: int) -> Buffer:
        self._buffers.append(arena.take(size))
        return self._buffers[-1]

    def take_together(self, arenas: list[Arena], size: int) -> list[Buffer] | None:
        """A buffer in each, at one address, if there is such an address."""
        if (start := arenas[0].find(size, *arenas[1:])) is None:
            return None
        self._buffers += [arena.take(size, start) for arena in arenas]
        return self._buffers[-len(arenas) :]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for buffer in self._buffers:
            buffer.free()
