"""Shares the units and the issue slots among the threads."""

from functools import reduce
from itertools import accumulate
from operator import and_, or_
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import ScalarConfig
from ...riscv.isa import Unit
from .ports import DISPATCH_WIDTH


def pools(config: ScalarConfig) -> dict[str, int]:
    """The lanes of each kind that instructions issue to, in the order of the `retire` streams."""
    memory = {f"memory_{port}": 1 for port in range(config.memory_ports)}
    return {"integer": config.integer_units, "control": 1, **memory, "slow": 1, "dispatch": DISPATCH_WIDTH}


class Scheduler(wiring.Component):
    """Gives each thread in turn as much of its `ready` prefix as still fits. Combinational.

    The first turn rotates in each cycle of `advance`, and `round_ends` in the last. `lanes` says, by thread
    and place, which lane each instruction goes to, one-hot. `take` is high from a thread's lowest place up.

    Counts are kept as thermometer codes, a field for each pool, so that "fits" is one AND.
    """

    units: Any
    ready: Any
    advance: Signal
    take: Any
    lanes: Any
    round_ends: Signal

    def __init__(self, config: ScalarConfig) -> None:
        self._config = config
        self._sizes = {**pools(config), "slots": config.issue_width}
        threads, width = config.threads, config.thread_width
        super().__init__(
            {
                "units": In(Unit).array(threads, width),
                "ready": In(width).array(threads),
                "advance": In(1),
                "take": Out(width).array(threads),
                "lanes": Out(sum(pools(config).values())).array(threads, width),
                "round_ends": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        threads, width = self._config.threads, self._config.thread_width
        counts = data.StructLayout(self._sizes)
        first = Signal(range(max(threads, 2)))
        m.d.comb += self.round_ends.eq(first == threads - 1)
        with m.If(self.advance):
            m.d.sync += first.eq(Mux(self.round_ends, 0, first + 1))

        def rotated(values: list[Any], by: int, sign: int = 1) -> Value:
            return Array(values[(by + sign * start) % threads] for start in range(threads))[first]

        wants = [
            [self._want(m, counts, thread, place) for place in range(width)] for thread in range(threads)
        ]
        needs, possible = zip(
            *(self._totals(m, counts, thread, row) for thread, row in enumerate(wants)), strict=True
        )

        free: Any = counts(Const(-1, counts.size))
        grants, frees = [], []
        for turn in range(threads):
            need = [Signal(counts, name=f"turn_{turn}_need_{place}") for place in range(width)]
            m.d.comb += [
                need[place].eq(rotated([row[place] for row in needs], turn)) for place in range(width)
            ]
            grant, left = Signal(width, name=f"turn_{turn}_grant"), Signal(counts, name=f"turn_{turn}_left")
            fits = Cat(~(total.as_value() & ~free.as_value()).any() for total in need)
            asked = rotated(list(possible), turn)
            m.d.comb += grant.eq(fits & asked)
            # The fourth turn assumes that the third got all it asked for, which shortens the chain.
            spent = asked if turn == 2 else grant
            after = (Mux(won, self._minus(free, total), free) for won, total in zip(spent, need, strict=True))
            m.d.comb += left.eq(reduce(and_, after))
            grants.append(grant)
            frees.append(free.as_value())
            free = left

        for thread in range(threads):
            at_turn = Signal(counts, name=f"thread_{thread}_free")
            m.d.comb += [
                self.take[thread].eq(rotated(grants, thread, -1)),
                at_turn.eq(rotated(frees, thread, -1)),
            ]
            for place in range(width):
                before = counts(self._minus(at_turn, needs[thread][place - 1])) if place else at_turn
                # The highest lane that is still free, reversed so that lanes fill from 0 in program order.
                lanes = Cat(
                    Mux(wants[thread][place][pool][0], before[pool] & ~(before[pool] >> 1), 0)[
                        : self._sizes[pool]
                    ][::-1]
                    for pool in pools(self._config)
                )
                m.d.comb += self.lanes[thread][place].eq(Mux(self.take[thread][place], lanes, 0))
        return m

    def _want(self, m: Module, counts: data.StructLayout, thread: int, place: int) -> Any:
        """The one lane, and the one slot, that an instruction needs."""
        unit, want = self.units[thread][place], Signal(counts, name=f"want_{thread}_{place}")
        m.d.comb += [
            want.integer.eq(unit == Unit.ALU),
            want.control.eq((unit == Unit.BRANCH) | (unit == Unit.SYSTEM)),
            want[f"memory_{thread % self._config.memory_ports}"].eq(unit == Unit.MEMORY),
            want.slow.eq((unit == Unit.MULTIPLY) | (unit == Unit.DIVIDE)),
            want.dispatch.eq(unit == Unit.CUSTOM),
            want.slots.eq(1),
        ]
        return want

    def _totals(
        self, m: Module, counts: data.StructLayout, thread: int, wants: list[Any]
    ) -> tuple[list[Any], Value]:
        """What each prefix of a window needs, and which prefixes are ready and within the pools' sizes."""
        totals, overflows = [], []
        total: Any = counts(Const(0, counts.size))
        for place, want in enumerate(wants):
            overflows.append(Cat(want[pool][0] & total[pool][-1] for pool in self._sizes).any())
            more = Signal(counts, name=f"need_{thread}_{place}")
            m.d.comb += [
                more[pool].eq(Mux(want[pool][0], total[pool] << 1 | 1, total[pool])) for pool in self._sizes
            ]
            totals.append(total := more)
        return totals, self.ready[thread] & ~Cat(accumulate(overflows, or_))

    def _minus(self, free: Any, need: Any) -> Value:
        fields = []
        for pool, size in self._sizes.items():
            steps = (
                Mux(need[pool][count - 1], free[pool] >> count, free[pool]) for count in range(1, size + 1)
            )
            fields.append(reduce(and_, steps)[:size])
        return Cat(fields)
