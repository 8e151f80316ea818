"""List scheduling: fills the cycles in which an instruction waits for its operands with later work.

The vectors of an unrolled loop are independent, so they come to overlap as far as the registers allow.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from .....hw.tensix.sfpu.isa import ADDRESS_BITS, Opcode
from .....hw.tensix.tiles import FACE, FACES
from .constants import load_cost
from .liveness import backwards, constants_in, demand, live_before, live_out
from .operations import Function, Kind, Operation, Value, needs_register
from .predication import SPLIT
from .selection import BARRIERS

_LATENCIES: dict[int, int] = {
    **dict.fromkeys((Opcode.SFPMAD, Opcode.SFPADD, Opcode.SFPMUL, Opcode.SFPADDI, Opcode.SFPMULI), 3),
    **{Opcode.SFPMUL24: 3, Opcode.SFPLUT: 4, Opcode.SFPLUTFP32: 4, Opcode.SFPCAST: 2},
}
"""Cycles until a result can be used, if more than 1. They are only hints, as the hardware interlocks."""
_WINDOW = 160
"""How many units ahead the scheduler looks."""
_TILE_ROWS = FACE * FACES


@dataclass(eq=False)
class _Unit:
    """What moves as one: an instruction, or a whole outermost `v_if`."""

    operations: list[Operation]
    demand: int
    """The most registers in use during it, in the present order."""
    peak: int
    """The most that it needs beyond those that are live before it."""
    inputs: set[Value]
    outputs: frozenset[Value]
    after: set["_Unit"] = field(default_factory=set)


def schedule(function: Function, registers: int) -> None:
    outs = live_out(function)
    for block in function.blocks:
        lives = dict(backwards(block.operations, outs[block]))
        fixed = {SPLIT} | {op.branch for op in block.operations if op.kind in BARRIERS and op.branch}
        staying = {op for op in block.operations if op.kind in BARRIERS or op.branch in fixed}
        ordered: list[Operation] = []
        for stays, group in groupby(block.operations, staying.__contains__):
            run = list(group)
            ordered += run if stays else _schedule_run(run, lives, registers)
        block.operations = ordered


def _schedule_run(
    run: list[Operation], lives: dict[Operation, frozenset[Value]], registers: int
) -> list[Operation]:
    units: list[_Unit] = []
    for branch, group in groupby(run, lambda operation: operation.branch):
        operations = list(group)
        if branch:
            units += _branch_units(operations, lives[operations[-1]], registers)
        else:
            units += (_unit([operation], lives[operation]) for operation in operations)
    _link(units)
    return _Scheduler(units, live_before(run[0], lives[run[0]]), lives[run[-1]], registers).run()


def _unit(operations: list[Operation], after: frozenset[Value]) -> _Unit:
    lives = list(backwards(operations, after))
    most = max(demand(operation, live) for operation, live in lives)
    made = {result for operation in operations for result in operation.results}
    inputs = {value for operation in operations for value in operation.inputs if needs_register(value)}
    return _Unit(operations, most, most - len(live_before(*lives[-1])), inputs - made, after & made)


def _branch_units(operations: list[Operation], after: frozenset[Value], registers: int) -> list[_Unit]:
    """Speculation: arithmetic that does not depend on the flags goes before the `v_if`, if there is room."""
    early: list[Operation] = []
    rest: list[Operation] = []
    masked: set[Value] = set()
    for operation in operations:
        if operation.kind is Kind.PURE and operation.old is None and masked.isdisjoint(operation.operands):
            early.append(operation)
        else:
            rest.append(operation)
            masked.update(operation.results)
    lives = dict(backwards(early + rest, after))
    if any(demand(operation, live) > registers for operation, live in lives.items()):
        return [_unit(operations, after)]
    return [*(_unit([operation], lives[operation]) for operation in early), _unit(rest, after)]


def _may_alias(a: Operation, b: Operation) -> bool:
    """An access whose row of its tile is known has that row, and its opcode, in its `word`."""
    if not (a.opcode and b.opcode):
        return True
    rows = _TILE_ROWS if a.addends or b.addends else 1 << ADDRESS_BITS
    return (a.word - b.word) % rows == 0


def _link(units: list[_Unit]) -> None:
    makers: dict[Value, _Unit] = {}
    accesses: list[tuple[Operation, _Unit]] = []
    for unit in units:
        unit.after = {makers[value] for value in unit.inputs if value in makers}
        own = [operation for operation in unit.operations if operation.kind in (Kind.LOAD, Kind.STORE)]
        for access in own:
            unit.after |= {
                u for op, u in accesses if Kind.STORE in (op.kind, access.kind) and _may_alias(op, access)
            }
        accesses += ((access, unit) for access in own)
        makers |= dict.fromkeys(unit.outputs, unit)


class _Scheduler:
    """Takes a later unit only if the rest, in their own order, would still have registers enough."""

    def __init__(
        self, units: list[_Unit], before: frozenset[Value], after: frozenset[Value], registers: int
    ) -> None:
        self._pending = units
        self._registers = registers
        self._live = len(before)
        self._uses = Counter([*after, *(value for unit in units for value in unit.inputs)])
        self._done: set[_Unit] = set()
        self._ready: dict[Value, int] = {}
        self._cycle = 0

    def run(self) -> list[Operation]:
        ordered: list[Operation] = []
        while self._pending:
            index = self._choose()
            unit = self._pending.pop(index)
            growth = self._growth(unit)
            for passed in self._pending[:index]:
                passed.demand += growth
            self._live += growth
            self._uses.subtract(unit.inputs)
            self._done.add(unit)
            self._cycle = self._play(unit, self._ready)[0]
            ordered += unit.operations
        return ordered

    def _growth(self, unit: _Unit) -> int:
        return len(unit.outputs) - sum(self._uses[value] == 1 for value in unit.inputs)

    def _play(self, unit: _Unit, ready: dict[Value, int]) -> tuple[int, int]:
        """The cycle after the unit, and the cycles in which it waits for earlier units."""
        cycle, waited = self._cycle, 0
        for operation in unit.operations:
            cycle += sum(map(load_cost, constants_in([operation])))
            earlier = max((self._ready.get(value, 0) for value in operation.inputs), default=0)
            waited += max(earlier - cycle, 0)
            cycle = max(cycle, earlier, *(ready.get(value, 0) for value in operation.inputs))
            ready |= dict.fromkeys(operation.results, cycle + _LATENCIES.get(operation.opcode, 1))
            cycle += 1
        return cycle, waited

    def _choose(self) -> int:
        best, least, busiest = 0, self._play(self._pending[0], {})[1], self._pending[0].demand
        for index, unit in enumerate(self._pending[1:_WINDOW], 1):
            if not least:
                break
            if unit.after <= self._done:
                fits = max(busiest + self._growth(unit), self._live + unit.peak) <= self._registers
                if fits and (wait := self._play(unit, {})[1]) < least:
                    best, least = index, wait
            busiest = max(busiest, unit.demand)
        return best
