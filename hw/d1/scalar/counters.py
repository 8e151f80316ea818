"""Performance counters that account for every issue slot of every cycle."""

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...config import ScalarConfig
from .ports import COUNTERS, Stall
from .scheduler import lane_pools

REFILL_CYCLES = 2
"""From a flush until the first new instruction can issue."""


class Counters(wiring.Component):
    """Top-down slot accounting: retired instructions and lost slots add up to `issue_width` × `cycles`.

    Each cycle's empty slots are charged to the stall of one running thread, sampled round robin. The counts
    are updated in the cycle after execute.
    """

    running: Signal
    """A bit for each thread that runs."""
    flush: Signal
    """A bit for each thread whose pipeline is flushed."""
    icache_miss: Signal
    """A bit for each thread that waits for a refill."""
    round_ends: Signal
    """The scheduler's rotating priority is at its last thread."""
    stalls: list[enum.EnumView]
    """For each thread, the `Stall` that ended its issue in the cycle before."""
    issued: Signal
    """A bit for each lane that was issued to in the cycle before."""
    commit: Signal
    """Those of `issued` that retire. The rest are squashed, or fault."""
    counters: data.View
    """The `COUNTERS`."""
    idle: Signal
    """Nothing is left to count."""

    def __init__(self, config: ScalarConfig) -> None:
        self._width = config.issue_width
        lanes = len(lane_pools(config))
        super().__init__(
            {
                "running": In(config.threads),
                "flush": In(config.threads),
                "icache_miss": In(config.threads),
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
        m.submodules.arbiter = arbiter = RoundRobin(len(self.running))
        m.d.comb += [
            arbiter.requests.eq(self.running),
            # A thread is sampled for a whole round of the scheduler, and so is seen at every priority.
            arbiter.hold.eq(~self.round_ends),
        ]

        # These registers are in step with execute.
        ran = Signal()
        sampled_thread = Signal.like(arbiter.winner)
        front_end_stall = Signal(Stall)
        m.d.sync += [
            ran.eq(self.running.any()),
            sampled_thread.eq(arbiter.winner),
            front_end_stall.eq(self._front_end_stall(m, arbiter.grant)),
        ]
        stall = Signal(Stall)
        m.d.comb += stall.eq(Array(self.stalls)[sampled_thread])

        # These are a cycle after execute, as commits are known late.
        counting = Signal()
        reason = Signal(Stall)
        issued = Signal.like(self.issued)
        squashed = Signal.like(self.issued)
        m.d.sync += [
            counting.eq(ran),
            # Issue only knows that its queue ran dry, and reports that as `FETCH`.
            reason.eq(Mux(stall == Stall.FETCH, front_end_stall, stall)),
            issued.eq(self.issued),
            squashed.eq(self.issued & ~self.commit),
        ]

        empty_slots = Signal(range(self._width + 1))
        squashed_slots = Signal(range(self._width + 1))
        m.d.comb += [
            empty_slots.eq(self._width - sum(issued)),
            squashed_slots.eq(sum(squashed)),
            self.idle.eq(~ran & ~counting),
        ]
        with m.If(counting):
            m.d.sync += self.counters.cycles.eq(self.counters.cycles + 1)
            for kind in Stall:
                counter = self.counters[f"lost_{kind.name.lower()}"]
                lost = Mux(reason == kind, empty_slots, 0)
                wasted = squashed_slots if kind == Stall.MISPREDICT else 0
                m.d.sync += counter.eq(counter + (lost + wasted))
        return m

    def _front_end_stall(self, m: Module, sampled: Value) -> Value:
        """The `Stall` to blame if the thread that `sampled` marks has nothing to issue."""
        flushes = [Signal.like(self.flush, name=f"flushed_{age}") for age in range(REFILL_CYCLES)]
        for earlier, later in zip((self.flush, *flushes), flushes, strict=False):
            m.d.sync += later.eq(earlier)
        refilling = sum((flushed & sampled).any() for flushed in flushes)
        missed = (self.icache_miss & sampled).any()
        return Mux(missed, Stall.ICACHE, Mux(refilling, Stall.MISPREDICT, Stall.FETCH))
