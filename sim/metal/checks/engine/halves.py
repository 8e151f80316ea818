"""Follows each half of Dst from the math processor to the packer, and finds a long init that loses one."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from .....hw.tensix.isa import Processor
from ...build.setups import Routine, Startup
from ...diagnosis.mistakes import Rule
from ...machine.history import CoreHistory
from .routines import Setup
from .units import Finding

_REDUCTIONS = (Routine.REDUCE, Routine.BLOCK_MAX)
_REMEDY = "Call it before tile_regs_acquire(), or use a reconfig and the operation's short init"


@dataclass
class Half:
    """What was computed between an acquire and its commit."""

    side: int = 0
    """Which of its two halves a card would commit."""
    written_at: int | None = None
    """The pc of the first operation."""
    written: set[int] = field(default_factory=set)
    reduced: set[int] = field(default_factory=set)
    """The tiles that may hold a reduction's result, or something that a vector function made from one."""

    def is_unreduced(self, tile: int) -> bool:
        return not self.reduced or (tile in self.written and tile not in self.reduced)


class Halves:
    """On a card each processor counts the halves by itself, and any start-up takes its count back to 0."""

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        options = history.binaries[Processor.MATH].kernel.compute
        self._sides = 1 if options and options.dst_full_sync_en else 2
        self._math_side = 0
        self._pack_side = 0
        self._open: Half | None = None
        self._committed: deque[Half] = deque()
        self._is_draining = False
        self._long_init: int | None = None
        """The pc of the packer's last start-up, if that was a long init."""

    @property
    def draining(self) -> Half | None:
        return self._committed[0] if self._committed else None

    def acquire(self) -> Half:
        self._open = self._open or Half()
        return self._open

    def compute(self, pc: int, needed: Setup | None, tiles: tuple[int, ...]) -> None:
        """A vector function needs no setup."""
        half = self.acquire()
        if half.written_at is None:
            half.written_at = pc
        half.written.update(tiles)
        if needed.routine in _REDUCTIONS if needed else half.reduced:
            half.reduced.update(tiles)

    def commit(self) -> None:
        if self._open:
            self._open.side = self._math_side
            self._committed.append(self._open)
            self._math_side = (self._math_side + 1) % self._sides
        self._open = None

    def wait(self) -> None:
        self._is_draining = True

    def release(self) -> None:
        if self._is_draining and self._committed:
            self._committed.popleft()
            self._pack_side = (self._pack_side + 1) % self._sides
        self._is_draining = False

    def start_up(self, processor: Processor, pc: int, setup: Setup) -> Iterator[Finding]:
        is_long_init = setup.startup is Startup.FULL_INIT
        # v0.67's pack_untilize inits configure the packer, but leave its count alone.
        if processor is Processor.PACK and setup.routine is not Routine.PACK_ROWS:
            self._pack_side = 0
            self._long_init = pc if is_long_init else None
        elif processor is Processor.MATH:
            if is_long_init and self._math_side and self._open and self._open.written_at is not None:
                where = self._history.where(processor, self._open.written_at)
                yield Finding(
                    Rule.LATE_STARTUP,
                    f"calls a long init while the second half of Dst holds the result of {where}: a card "
                    f"would go on in the first half, without that result. {_REMEDY}",
                )
            self._math_side = 0

    def send(self) -> Iterator[Finding]:
        self.wait()
        if self._long_init is not None and self.draining and self.draining.side != self._pack_side:
            where = self._history.where(Processor.PACK, self._long_init)
            yield Finding(
                Rule.LATE_STARTUP,
                f"packs after the long init at {where} came between a commit and its release: a card would "
                f"pack the other half of Dst than was computed. {_REMEDY}",
                cause=f"halves after {where}",
            )
