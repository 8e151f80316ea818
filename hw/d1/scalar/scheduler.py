"""Shares the execution lanes and the issue slots among the threads."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, or_
from typing import NamedTuple

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from ...riscv.isa import Unit
from .ports import DISPATCH_WIDTH

_ASSUMED_TURN = 2
"""The next turn assumes that this one, the third, got all that it asked for. That shortens the chain."""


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


class _Turn(NamedTuple):
    """One step of the priority chain."""

    free: Value
    """The counts that the earlier turns have left."""
    grant: Value
    """A bit for each slot that issues."""


class Scheduler(wiring.Component):
    """A rotating-priority allocator: each thread in turn gets as much of its `ready` prefix as still fits.

    It is combinational. The requests are rotated into priority order, pass down a fixed chain of turns, and
    the grants are rotated back. Counts are thermometer codes, a field for each pool, so that a subtraction is
    a shift and "fits" is one AND.
    """

    units: list[list[enum.EnumView]]
    """By thread and slot, the `Unit` that an instruction needs."""
    ready: list[Signal]
    """For each thread, the slots that are free of hazards, as a thermometer code."""
    advance: Signal
    """Gives the first turn to the next thread, from the next cycle."""
    take: list[Signal]
    """For each thread, the slots that issue, as a thermometer code."""
    lanes: list[list[Signal]]
    """By thread and slot, the lane that an instruction issues to: one-hot, or 0."""
    round_ends: Signal
    """The last thread has the first turn."""

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        self._sizes = {**pools(config), "slots": config.issue_width}
        threads = config.threads
        width = config.thread_width
        super().__init__(
            {
                "units": In(Unit).array(threads, width),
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
        turns = self._allocate(m, requests, first_thread)
        for thread, request in enumerate(requests):
            free = Signal(self._counts, name=f"thread_{thread}_free")
            m.d.comb += [
                self.take[thread].eq(_of_thread([turn.grant for turn in turns], thread, first_thread)),
                free.eq(_of_thread([turn.free for turn in turns], thread, first_thread)),
            ]
            self._assign_lanes(m, thread, request, free)
        return m

    def _want(self, m: Module, thread: int, slot: int) -> data.View:
        """The one lane, and the one issue slot, that an instruction needs."""
        unit = self.units[thread][slot]
        want = Signal(self._counts, name=f"want_{thread}_{slot}")
        m.d.comb += [
            want.integer.eq(unit == Unit.ALU),
            want.control.eq((unit == Unit.BRANCH) | (unit == Unit.SYSTEM)),
            want[memory_pool(self._config, thread)].eq(unit == Unit.MEMORY),
            want.multicycle.eq((unit == Unit.MULTIPLY) | (unit == Unit.DIVIDE)),
            want.dispatch.eq(unit == Unit.CUSTOM),
            want.slots.eq(1),
        ]
        return want

    def _request(self, m: Module, thread: int) -> _Request:
        """Adds up a thread's window. This depends on no other thread, so it is outside the chain."""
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
        return _Request(wants, needs, eligible=self.ready[thread] & ~Cat(accumulate(overflows, or_)))

    def _allocate(self, m: Module, requests: list[_Request], first_thread: Value) -> list[_Turn]:
        """The priority chain. Each turn takes what fits from what the turn before has left."""
        width = self._config.thread_width
        turns = []
        free = self._counts(Const(-1, self._counts.size))
        for turn in range(len(requests)):
            needs = [Signal(self._counts, name=f"turn_{turn}_need_{slot}") for slot in range(width)]
            for slot, need in enumerate(needs):
                m.d.comb += need.eq(_of_turn([each.needs[slot] for each in requests], turn, first_thread))
            eligible = _of_turn([each.eligible for each in requests], turn, first_thread)
            fits = Cat(~(need.as_value() & ~free.as_value()).any() for need in needs)
            grant = Signal(width, name=f"turn_{turn}_grant")
            m.d.comb += grant.eq(fits & eligible)
            turns.append(_Turn(free.as_value(), grant))

            # The AND of thermometer codes is their minimum, which is what the longest prefix leaves.
            spent = eligible if turn == _ASSUMED_TURN else grant
            remainders = [Mux(spent[slot], self._subtract(free, needs[slot]), free) for slot in range(width)]
            free = Signal(self._counts, name=f"turn_{turn}_left")
            m.d.comb += free.eq(reduce(and_, remainders))
        return turns

    def _assign_lanes(self, m: Module, thread: int, request: _Request, free: data.View) -> None:
        """Gives each instruction that issues the next lane of its pool. `free` is as at the thread's turn."""
        for slot, want in enumerate(request.wants):
            left = self._counts(self._subtract(free, request.needs[slot - 1])) if slot else free
            lanes = []
            for pool, size in pools(self._config).items():
                # The count's top bit is one-hot. It is reversed, so that lanes fill from 0 in program order.
                top_bit = left[pool] & ~(left[pool] >> 1)
                lanes.append(Mux(want[pool][0], top_bit, 0)[:size][::-1])
            m.d.comb += self.lanes[thread][slot].eq(Mux(self.take[thread][slot], Cat(lanes), 0))

    def _subtract(self, free: data.View, need: data.View) -> Value:
        """`free` − `need` in each field, or 0 where that would be negative."""
        fields = []
        for pool, size in self._sizes.items():
            shifts = [Mux(need[pool][bit], free[pool] >> (bit + 1), free[pool]) for bit in range(size)]
            fields.append(reduce(and_, shifts)[:size])
        return Cat(fields)


def _of_turn(by_thread: Sequence[ValueLike], turn: int, first_thread: Value) -> Value:
    """The value of the thread that has `turn`."""
    threads = len(by_thread)
    return Array(by_thread[(turn + first) % threads] for first in range(threads))[first_thread]


def _of_thread(by_turn: Sequence[ValueLike], thread: int, first_thread: Value) -> Value:
    """The value of the turn that `thread` has."""
    threads = len(by_turn)
    return Array(by_turn[(thread - first) % threads] for first in range(threads))[first_thread]
