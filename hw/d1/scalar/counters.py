"""Accounts for every issue slot of every cycle."""

from typing import Any

from amaranth import Array, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...config import ScalarConfig
from .issue import lane_pools
from .ports import COUNTERS, Stall

REFILL_CYCLES = 2
"""From a flush until the first new instruction can issue."""


class Counters(wiring.Component):
    """Charges each cycle's empty slots to one running thread's stall, taking the threads in turn.

    A thread keeps the turn for a whole round of the scheduler, and so is seen at every priority. Retired
    instructions and lost slots add up to `issue_width` × `cycles`. `issued` and `stalls` describe the cycle
    before, and `commit` says what became of its instructions.
    """

    running: Signal
    flush: Signal
    missing: Signal
    round_ends: Signal
    stalls: Any
    issued: Signal
    commit: Signal
    counters: data.View
    idle: Signal

    def __init__(self, config: ScalarConfig) -> None:
        self._width = config.issue_width
        lanes = len(lane_pools(config))
        super().__init__(
            {
                **dict.fromkeys(("running", "flush", "missing"), In(config.threads)),
                "round_ends": In(1),
                "stalls": In(Stall).array(config.threads),
                "issued": In(lanes),
                "commit": In(lanes),
                "counters": Out(COUNTERS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.turn = turn = RoundRobin(len(self.running))
        m.d.comb += [turn.requests.eq(self.running), turn.hold.eq(~self.round_ends)]
        flushed = [Signal.like(self.flush, name=f"flushed_{age}") for age in range(REFILL_CYCLES)]
        m.d.sync += [
            later.eq(earlier) for earlier, later in zip((self.flush, *flushed), flushed, strict=False)
        ]

        # In step with execute.
        ran = Signal()
        thread = Signal.like(turn.winner)
        why_empty = Signal(Stall)
        refilling = sum((marks & turn.grant).any() for marks in flushed)
        missing = (self.missing & turn.grant).any()
        m.d.sync += [
            ran.eq(self.running.any()),
            thread.eq(turn.winner),
            why_empty.eq(Mux(missing, Stall.ICACHE, Mux(refilling, Stall.MISPREDICT, Stall.FETCH))),
        ]

        # A cycle after execute, as commits are known late.
        counting = Signal()
        reason = Signal(Stall)
        stall = Signal(Stall)
        issued = Signal.like(self.issued)
        squashed = Signal.like(self.issued)
        m.d.comb += stall.eq(Array(self.stalls)[thread])
        m.d.sync += [counting.eq(ran), reason.eq(Mux(stall == Stall.FETCH, why_empty, stall))]
        m.d.sync += [issued.eq(self.issued), squashed.eq(self.issued & ~self.commit)]
        empty = Signal(range(self._width + 1))
        wasted = Signal(range(self._width + 1))
        m.d.comb += [
            empty.eq(self._width - sum(issued)),
            wasted.eq(sum(squashed)),
            self.idle.eq(~ran & ~counting),
        ]
        with m.If(counting):
            m.d.sync += self.counters.cycles.eq(self.counters.cycles + 1)
            for kind in Stall:
                counter = self.counters[f"lost_{kind.name.lower()}"]
                lost = Mux(reason == kind, empty, 0) + (wasted if kind == Stall.MISPREDICT else 0)
                m.d.sync += counter.eq(counter + lost)
        return m
