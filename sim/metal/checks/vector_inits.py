"""Names a vector function that a card would run without what its init loads."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.math.ports import DrainOp, MathOp
from ..build.image import Binary
from ..build.notes import Note
from ..build.setups import Routine
from ..build.tags import Tag
from ..build.vector_setups import SETUPS, Setup, State
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.calls import has_op
from ..machine.history import Batch, CoreHistory, called
from .engine.routines import read_setup

_STARTS = {Processor.MATH: MathOp.TILES, Processor.PACK: DrainOp.TILES}
"""The processors that reach the vector unit, and the call with which each starts a function."""
_PRIVATE = (State.REPLAY, State.UPPER_REPLAY, State.STEP, State.NO_STEP)
"""Each processor has its own of these."""


class _Call(NamedTuple):
    """One run of an init or a function."""

    cycle: int
    processor: Processor
    pc: int


@dataclass
class _Part:
    value: str | int | None = None
    writer: _Call | None = None
    """What last changed it."""
    inits: dict[str | int, _Call] = field(default_factory=dict)
    """The last init that gave it each value."""


class _Unit:
    """The state that one core's vector unit would have on a card."""

    def __init__(self) -> None:
        self._parts: defaultdict[tuple[State, Processor | None], _Part] = defaultdict(_Part)
        self.last_init: _Call | None = None
        for processor in _STARTS:
            self._parts[State.NO_STEP, processor].value = 0

    def part(self, state: State, call: _Call) -> _Part:
        return self._parts[state, call.processor if state in _PRIVATE else None]

    def init(self, setup: Setup, call: _Call) -> None:
        loads = {**setup.also, **setup.needs}
        # Constants and macros are loaded through the registers that hold a table.
        if loads.keys() - {State.STEP, State.REPLAY}:
            self.spoil(State.TABLE, call)
        self.part(State.NO_STEP, call).value = 0
        self.last_init = call
        for state, value in loads.items():
            part = self.part(state, call)
            part.value = value
            part.writer = part.inits[value] = call

    def lacks(self, setup: Setup, call: _Call) -> State | None:
        """The first part that does not hold what the function needs."""
        needs = setup.needs if State.NO_STEP in setup.spoils else {**setup.needs, State.NO_STEP: 0}
        return next((state for state, value in needs.items() if self.part(state, call).value != value), None)

    def run(self, setup: Setup, call: _Call) -> None:
        for state in setup.spoils:
            self.spoil(state, call)
        if State.TABLE not in setup.needs:
            self.spoil(State.TABLE, call)

    def spoil(self, state: State, call: _Call) -> None:
        if (part := self.part(state, call)).value is not None:
            part.value = None
            part.writer = call


class VectorInitChecker:
    """Follows the inits and the vector functions of each core's math and pack processors."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._units: defaultdict[Place, _Unit] = defaultdict(_Unit)
        self._reported: set[tuple[Place, Processor, int]] = set()

    def feed(self, history: CoreHistory, batch: Batch) -> None:
        binaries = {each: history.binaries[each] for each in _STARTS if each in history.binaries}
        if not any(binary.tags[Tag.VECTOR] for binary in binaries.values()):
            return
        unit = self._units[history.core]
        calls = (each for processor, binary in binaries.items() for each in _calls(processor, binary, batch))
        for call, operand in sorted(calls):
            binary = binaries[call.processor]
            setups, tags = SETUPS[binary.kernel.release], binary.tags[Tag.VECTOR]
            if call.pc in tags:
                self._run(history, unit, setups[tags[call.pc]], call)
            elif operand & 0xFF == Note.VECTOR_INIT:
                unit.init(setups[operand >> 8], call)
            elif call.processor == Processor.MATH:
                for state in _taken_by_matrix_init(operand >> 8):
                    unit.spoil(state, call)

    def _run(self, history: CoreHistory, unit: _Unit, setup: Setup, call: _Call) -> None:
        place = history.core, call.processor, call.pc
        if (state := unit.lacks(setup, call)) and place not in self._reported:
            self._reported.add(place)
            self._warnings.report(_mistake(history, unit, setup, call, state))
        unit.run(setup, call)


def _calls(processor: Processor, binary: Binary, batch: Batch) -> list[tuple[_Call, int]]:
    """The processor's inits and functions, each with its first operand."""
    events = batch.events[processor]
    is_init = has_op(events, Control.NOTE) & np.isin(events["a"] & 0xFF, (Note.VECTOR_INIT, Note.SETUP))
    is_function = has_op(events, _STARTS[processor]) & np.isin(events["pc"], list(binary.tags[Tag.VECTOR]))
    chosen = events[is_init | is_function][["cycle", "pc", "a"]].tolist()
    return [(_Call(cycle, processor, pc), operand) for cycle, pc, operand in chosen]


@cache
def _taken_by_matrix_init(detail: int) -> tuple[State, ...]:
    """The two units share the replay buffer and the address modifiers."""
    setup = read_setup(detail)
    if setup.routine == Routine.BLOCK_MAX:
        return State.REPLAY, State.STEP
    return (State.UPPER_REPLAY,) if setup.is_recorded else ()


def _mistake(history: CoreHistory, unit: _Unit, setup: Setup, call: _Call, state: State) -> Mistake:
    def name_of(each: _Call) -> str:
        return called(history.binaries[each.processor], each.pc, "a vector function")

    def at(each: _Call) -> str:
        return f"{name_of(each)} at {history.where(each.processor, each.pc)}"

    name, part = name_of(call), unit.part(state, call)
    stem = name.removesuffix("_pack")
    init = f"{stem}_init{name.removeprefix(stem)}{setup.arguments}()" if setup.needs else "its init"
    own = part.inits.get(setup.needs.get(state, 0))
    if part.writer and state is State.NO_STEP:
        rule = Rule.STALE_VECTOR_INIT
        cause = f"with no init since {at(part.writer)} changed"
    elif part.writer and own:
        rule = Rule.STALE_VECTOR_INIT
        cause = f"after {at(part.writer)} overwrote what {at(own)} put in"
    elif part.writer:
        rule = Rule.WRONG_VECTOR_INIT
        cause = f"without its init, on what {at(part.writer)} left in"
    elif unit.last_init:
        rule = Rule.WRONG_VECTOR_INIT
        cause = f"without its init, after {at(unit.last_init)}, which does not load"
    else:
        rule = Rule.NO_VECTOR_INIT
        cause = "without its init, on whatever an earlier program left in"
    is_address = state in (State.STEP, State.NO_STEP)
    effect = "work on the wrong rows of Dst" if is_address else "give wrong values"
    text = (
        f"runs {name} {cause} the vector unit's {state.value}. A card would {effect}: call {init} before it"
    )
    return Mistake(rule, history, call.processor, call.pc, call.cycle, text)
