"""Performance counters that account for every issue slot of every cycle."""

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...common.arbiter import RoundRobin
from ...config import ScalarConfig
from .ports import COUNTERS, Stall
from .scheduler import lane_pools

_SEGMENT_BITS = 16


def count_up(m: Module, counter: Value, amount: Value | int, *, name: str) -> None:
    """Adds a small `amount` to a wide register, with no carry chain longer than a segment.

    The upper segments hold still for thousands of additions, so a register can say that they are all ones.
    """
    low = counter[:_SEGMENT_BITS]
    total = Signal(_SEGMENT_BITS + 1, name=f"{name}_low")
    m.d.comb += total.eq(low + amount)
    m.d.sync += low.eq(total)
    carries = total[-1]
    for start in range(_SEGMENT_BITS, len(counter), _SEGMENT_BITS):
        segment = counter[start : start + _SEGMENT_BITS]
        is_full = Signal(name=f"{name}_full_from_{start}")
        m.d.sync += is_full.eq(segment.all())
        with m.If(carries):
            m.d.sync += segment.eq(segment + 1)
        carries = carries & is_full


class Counters(wiring.Component):
    """Top-down slot accounting: retired instructions and lost slots add up to `issue_width` × `cycles`.

    Each cycle's empty slots are charged to the stall of one running thread, sampled round robin. The counts
    are updated two cycles after execute.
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
    committed: Signal
    """Those of the last cycle's `issued` that retired. The rest were squashed, or faulted."""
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
                "committed": In(lanes),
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

        # These are a cycle after execute, as `committed` is.
        retiring = Signal()
        retiring_stall = Signal(Stall)
        issued = Signal.like(self.issued)
        m.d.sync += [
            retiring.eq(ran),
            # Issue only knows that its queue ran dry, and reports that as `FETCH`.
            retiring_stall.eq(Mux(stall == Stall.FETCH, front_end_stall, stall)),
            issued.eq(self.issued),
        ]

        # And these are what to add.
        counting = Signal()
        reason = Signal(Stall)
        empty_slots = Signal(range(self._width + 1))
        squashed_slots = Signal(range(self._width + 1))
        m.d.sync += [
            counting.eq(retiring),
            reason.eq(retiring_stall),
            empty_slots.eq(self._width - sum(issued)),
            squashed_slots.eq(sum(issued & ~self.committed)),
        ]
        m.d.comb += self.idle.eq(~ran & ~retiring & ~counting)
        with m.If(counting):
            count_up(m, self.counters.cycles, 1, name="cycles")
            for kind in Stall:
                name = f"lost_{kind.name.lower()}"
                if kind == Stall.MISPREDICT:
                    count_up(
                        m,
                        self.counters[name],
                        Mux(reason == kind, empty_slots, 0) + squashed_slots,
                        name=name,
                    )
                else:
                    with m.If(reason == kind):
                        count_up(m, self.counters[name], empty_slots, name=name)
        return m

    def _front_end_stall(self, m: Module, sampled: Value) -> Value:
        """The `Stall` to blame if the thread that `sampled` marks has nothing to issue."""
        flushed = Signal.like(self.flush, name="flushed")
        m.d.sync += flushed.eq(self.flush)
        refilling = ((self.flush | flushed) & sampled).any()
        missed = (self.icache_miss & sampled).any()
        return Mux(missed, Stall.ICACHE, Mux(refilling, Stall.MISPREDICT, Stall.FETCH))
