"""Finds a half of Dst that a compute kernel still holds when it returns."""

from enum import Enum

import numpy as np

from ....hw.tensix.isa import Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ..diagnosis.mistakes import Mistake, Rule
from ..machine.calls import Call, Events, as_calls, has_op
from ..machine.history import Batch, CoreHistory


class _Side:
    """The math or the pack processor, which each take a half, work on it, and give it up."""

    def __init__(self, take: Enum, work: tuple[Enum, ...], give: Enum) -> None:
        self._take = take
        self._work = work
        self._give = give
        self.holds = False
        self.given = 0
        self.taken_at: Call | None = None
        self.given_at: Call | None = None

    def feed(self, events: Events) -> None:
        """Work implies a take, and giving up what is not held does nothing."""
        events = events[has_op(events, self._take, *self._work, self._give)]
        if not len(events):
            return
        gives = has_op(events, self._give)
        self.given += int((gives[1:] & ~gives[:-1]).sum()) + int(gives[0] and self.holds)
        takes = ~gives & np.concatenate([[not self.holds], gives[:-1]])
        self.holds = not gives[-1]
        self.taken_at = next(iter(as_calls(events[takes][-1:])), self.taken_at)
        self.given_at = next(iter(as_calls(events[gives][-1:])), self.given_at)


class DstChecker:
    """Follows one core's compute kernel."""

    def __init__(self, history: CoreHistory) -> None:
        self._history = history
        self._math = _Side(MathOp.ACQUIRE, (MathOp.TILES, MathOp.MATRIX), MathOp.COMMIT)
        self._pack = _Side(DrainOp.WAIT, (DrainOp.TILES, DrainOp.SEND), DrainOp.RELEASE)

    def feed(self, batch: Batch) -> None:
        for processor, side in ((Processor.MATH, self._math), (Processor.PACK, self._pack)):
            if processor in batch.events:
                side.feed(batch.events[processor])

    def at_exit(self) -> Mistake | None:
        math, pack = self._math, self._pack
        if pack.holds and pack.taken_at:
            return self._held(Processor.PACK, pack.taken_at, "waits for", "tile_regs_release()")
        if math.given > pack.given and math.given_at and not pack.holds:
            return self._held(
                Processor.MATH, math.given_at, "commits", "tile_regs_wait() and tile_regs_release()"
            )
        if math.holds and math.taken_at:
            remedy = "tile_regs_commit(), tile_regs_wait() and tile_regs_release()"
            return self._held(Processor.MATH, math.taken_at, "acquires", remedy)
        return None

    def _held(self, processor: Processor, call: Call, action: str, remedy: str) -> Mistake:
        kernel = self._history.kernel(processor)
        text = (
            f"{action} a half of Dst that is still held at the end of {kernel}. On a card the next round, or "
            f"the next kernel's start-up, waits for that half forever: call {remedy}"
        )
        return Mistake(Rule.DST_HELD_AT_EXIT, self._history, processor, call.pc, call.cycle, text)
