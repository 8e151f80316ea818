"""Shares the execution lanes and the issue slots among the threads."""

from functools import reduce
from itertools import accumulate
from operator import and_, or_
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from .pipeline import NEEDS
from .ports import DISPATCH_WIDTH


def pools(config: ScalarConfig) -> dict[str, int]:
    """The size of each pool of interchangeable lanes, in the order of the `retire` streams."""
    return {
        "integer": config.integer_units,
        "control": 1,
        **{f"memory_{port}": 1 for port in range(config.memory_ports)},
        "multicycle": 1,
        "dispatch": DISPATCH_WIDTH,
    }


def lane_pools(config: ScalarConfig) -> list[str]:
    """The pool of each lane."""
    return [pool for pool, size in pools(config).items() for _ in range(size)]


def memory_pool(config: ScalarConfig, thread: int) -> str:
    """A thread always uses the same address unit, which keeps its accesses in order."""
    return f"memory_{thread % config.memory_ports}"


def may_use(config: ScalarConfig, thread: int, pool: str) -> bool:
    """Whether `thread` can issue to the lanes of `pool`."""
    return not pool.startswith("memory") or pool == memory_pool(config, thread)


class _Request(NamedTuple):
    """What one thread asks for. The views have a count for each pool, and one for the issue slots."""

    wants: list[data.View]
    """For each slot of its window, what that instruction needs."""
    needs: list[data.View]
    """For each slot, what the window needs up to and including it: the prefix sums of `wants`."""
    eligible: Value
    """A bit for each prefix that is ready, and that would fit if the thread were alone."""


class Scheduler(wiring.Component):
    """A rotating-priority allocator: each thread gets as much of its `ready` prefix as still fits.

    It is combinational. A thread leaves room for all that the threads ahead of it ask for, whether or not
    they get it, so no thread's choice waits for another's. Counts are thermometer codes, a field for each
    pool, so that a subtraction is a shift and "fits" is one AND.
    """

    needs: list[list[data.View]]
    """By thread and slot, an instruction's `NEEDS`."""
    ready: list[Signal]
    """For each thread, the slots that are free of hazards, as a thermometer code."""
    advance: Signal
    """Gives the first turn to the next thread, from the next cycle."""
    take: list[Signal]
    """For each thread, the slots that issue, as a thermometer code."""
    lanes: list[list[Signal]]
    """By thread and slot, the lane that is kept for an instruction: one-hot, or 0. It is known before `take`,
    which says whether the instruction issues to it."""
    round_ends: Signal
    """The last thread has the first turn."""

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        self._sizes = {**pools(config), "slots": config.issue_width}
        threads = config.threads
        width = config.thread_width
        super().__init__(
            {
                "needs": In(NEEDS).array(threads, width),
                "ready": In(width).array(threads),
                "advance": In(1),
                "take": Out(width).array(threads),
                "lanes": Out(len(lane_pools(config))).array(threads, width),
                "round_ends": Out(1),
            }
        )

    @property
    def _counts(self) -> data.StructLayout:
        return data.StructLayout(self._sizes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        threads = self._config.threads
        first_thread = Signal(range(max(threads, 2)))
        m.d.comb += self.round_ends.eq(first_thread == threads - 1)
        with m.If(self.advance):
            m.d.sync += first_thread.eq(Mux(self.round_ends, 0, first_thread + 1))

        requests = [self._request(m, thread) for thread in range(threads)]
        totals = [Signal(self._counts, name=f"thread_{thread}_total") for thread in range(threads)]
        for request, total in zip(requests, totals, strict=True):
            # The OR of thermometer codes is their maximum, which is what the longest prefix needs.
            prefixes = zip(request.eligible, request.needs, strict=True)
            m.d.comb += total.eq(reduce(or_, (Mux(eligible, need, 0) for eligible, need in prefixes)))

        for thread, request in enumerate(requests):
            free = self._counts(Const(-1, self._counts.size))
            for other in (other for other in range(threads) if other != thread):
                firsts = (n for n in range(threads) if (other - n) % threads < (thread - n) % threads)
                ahead = Signal(self._counts, name=f"thread_{other}_ahead_of_{thread}")
                left = Signal(self._counts, name=f"thread_{other}_leaves_{thread}")
                m.d.comb += [
                    ahead.eq(Mux(first_thread.matches(*firsts), totals[other], 0)),
                    left.eq(self._subtract(free, ahead)),
                ]
                free = left
            fits = Cat(~(need.as_value() & ~free.as_value()).any() for need in request.needs)
            m.d.comb += self.take[thread].eq(request.eligible & fits)
            self._assign_lanes(m, thread, request, free)
        return m

    def _want(self, m: Module, thread: int, slot: int) -> data.View:
        """The one lane, and the one issue slot, that an instruction needs."""
        needs = self.needs[thread][slot]
        want = Signal(self._counts, name=f"want_{thread}_{slot}")
        m.d.comb += [
            want.integer.eq(needs.integer),
            want.control.eq(needs.control),
            want[memory_pool(self._config, thread)].eq(needs.memory),
            want.multicycle.eq(needs.multiply | needs.divide),
            want.dispatch.eq(needs.dispatch),
            want.slots.eq(1),
        ]
        return want

    def _request(self, m: Module, thread: int) -> _Request:
        """Adds up a thread's window. This depends on no other thread."""
        wants = [self._want(m, thread, slot) for slot in range(self._config.thread_width)]
        needs = []
        overflows = []
        total = self._counts(Const(0, self._counts.size))
        for slot, want in enumerate(wants):
            # A count whose top bit is set already fills its pool.
            overflows.append(Cat(want[pool][0] & total[pool][-1] for pool in self._sizes).any())
            need = Signal(self._counts, name=f"need_{thread}_{slot}")
            for pool in self._sizes:
                incremented = (total[pool] << 1) | 1
                m.d.comb += need[pool].eq(Mux(want[pool][0], incremented, total[pool]))
            needs.append(need)
            total = need
        eligible = Signal(len(wants), name=f"thread_{thread}_eligible")
        m.d.comb += eligible.eq(self.ready[thread] & ~Cat(accumulate(overflows, or_)))
        return _Request(wants, needs, eligible)

    def _assign_lanes(self, m: Module, thread: int, request: _Request, free: data.View) -> None:
        """Gives each eligible instruction the next lane of its pool, of those that are `free`."""
        for slot, want in enumerate(request.wants):
            left = self._counts(self._subtract(free, request.needs[slot - 1])) if slot else free
            lanes = []
            for pool, size in pools(self._config).items():
                # The count's top bit is one-hot. It is reversed, so that lanes fill from 0 in program order.
                top_bit = left[pool] & ~(left[pool] >> 1)
                lanes.append(Mux(want[pool][0], top_bit, 0)[:size][::-1])
            m.d.comb += self.lanes[thread][slot].eq(Mux(request.eligible[slot], Cat(lanes), 0))

    def _subtract(self, free: data.View, need: data.View) -> Value:
        """`free` − `need` in each field, or 0 where that would be negative."""
        fields = []
        for pool, size in self._sizes.items():
            shifts = [Mux(need[pool][bit], free[pool] >> (bit + 1), free[pool]) for bit in range(size)]
            fields.append(reduce(and_, shifts)[:size])
        return Cat(fields)
