"""Names a vector function that a card would run without what its init loads."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from ....hw.tensix.grid.floorplan import Place
from ....hw.tensix.isa import Control, Processor
from ....hw.tensix.math.ports import MathOp
from ..build.notes import Note
from ..build.setups import Routine
from ..build.tags import Tag
from ..build.vector_setups import SETUPS, Setup, State
from ..diagnosis.mistakes import Mistake, Rule
from ..diagnosis.warnings import WarningLog
from ..machine.calls import has_op
from ..machine.history import Batch, CoreHistory, called
from .engine.routines import read_setup


class _Step(NamedTuple):
    """One run of a vector function."""

    setup: Setup
    pc: int
    cycle: int


class _Unit:
    """The state that one core's vector unit would have on a card."""

    def __init__(self) -> None:
        self.values: dict[State, str | int | None] = {State.NO_STEP: 0}
        self.writers: dict[State, int] = {}
        """The PC that last changed each part."""
        self.inits: dict[tuple[State, str | int], int] = {}
        """The PC of the last init that gave a part a value."""
        self.last_init: int | None = None

    def init(self, setup: Setup, pc: int) -> None:
        loads = {**setup.also, **setup.needs}
        # Constants and macros are loaded through the registers that hold a table.
        if loads.keys() - {State.STEP, State.REPLAY}:
            self.spoil(State.TABLE, pc)
        self.values[State.NO_STEP] = 0
        self.last_init = pc
        for part, value in loads.items():
            self.values[part] = value
            self.writers[part] = self.inits[part, value] = pc

    def lacks(self, setup: Setup) -> State | None:
        """The first part that does not hold what the function needs."""
        needs = setup.needs if State.NO_STEP in setup.spoils else {**setup.needs, State.NO_STEP: 0}
        return next((part for part, value in needs.items() if self.values.get(part) != value), None)

    def run(self, setup: Setup, pc: int) -> None:
        for part in setup.spoils:
            self.spoil(part, pc)
        if State.TABLE not in setup.needs:
            self.spoil(State.TABLE, pc)

    def spoil(self, part: State, pc: int) -> None:
        if self.values.get(part) is not None:
            self.values[part] = None
            self.writers[part] = pc


class VectorInitChecker:
    """Follows the inits and the vector functions of each math processor."""

    def __init__(self, warnings: WarningLog) -> None:
        self._warnings = warnings
        self._units: defaultdict[Place, _Unit] = defaultdict(_Unit)
        self._reported: set[tuple[Place, int]] = set()

    def feed(self, history: CoreHistory, batch: Batch) -> None:
        binary = history.binaries.get(Processor.MATH)
        if not binary or not (tags := binary.tags[Tag.VECTOR]):
            return
        unit = self._units[history.core]
        setups = SETUPS[binary.kernel.release]
        events = batch.events[Processor.MATH]
        is_init = has_op(events, Control.NOTE) & np.isin(events["a"] & 0xFF, (Note.VECTOR_INIT, Note.SETUP))
        is_function = has_op(events, MathOp.TILES) & np.isin(events["pc"], list(tags))
        for cycle, pc, a in events[is_init | is_function][["cycle", "pc", "a"]].tolist():
            if pc in tags:
                self._run(history, unit, _Step(setups[tags[pc]], pc, cycle))
            elif a & 0xFF == Note.VECTOR_INIT:
                unit.init(setups[a >> 8], pc)
            else:
                for part in _taken_by_matrix_init(a >> 8):
                    unit.spoil(part, pc)

    def _run(self, history: CoreHistory, unit: _Unit, step: _Step) -> None:
        if (part := unit.lacks(step.setup)) and (history.core, step.pc) not in self._reported:
            self._reported.add((history.core, step.pc))
            self._warnings.report(_mistake(history, unit, step, part))
        unit.run(step.setup, step.pc)


@cache
def _taken_by_matrix_init(detail: int) -> tuple[State, ...]:
    """The two units share the replay buffer and the address modifiers."""
    setup = read_setup(detail)
    if setup.routine == Routine.BLOCK_MAX:
        return State.REPLAY, State.STEP
    return (State.UPPER_REPLAY,) if setup.is_recorded else ()


def _mistake(history: CoreHistory, unit: _Unit, step: _Step, part: State) -> Mistake:
    binary = history.binaries[Processor.MATH]

    def at(pc: int) -> str:
        return f"{called(binary, pc, 'a vector function')} at {history.where(Processor.MATH, pc)}"

    name = called(binary, step.pc, "a vector function")
    init = f"{name}_init{step.setup.arguments}()" if step.setup.needs else "its init"
    own = unit.inits.get((part, step.setup.needs.get(part, 0)))
    if part is State.NO_STEP:
        rule = Rule.STALE_VECTOR_INIT
        cause = f"with no init since {at(unit.writers[part])} changed"
    elif own is not None:
        rule, cause = (
            Rule.STALE_VECTOR_INIT,
            f"after {at(unit.writers[part])} overwrote what {at(own)} put in",
        )
    elif part in unit.writers:
        rule = Rule.WRONG_VECTOR_INIT
        cause = f"without its init, on what {at(unit.writers[part])} left in"
    elif unit.last_init is not None:
        rule = Rule.WRONG_VECTOR_INIT
        cause = f"without its init, after {at(unit.last_init)}, which does not load"
    else:
        rule = Rule.NO_VECTOR_INIT
        cause = "without its init, on whatever an earlier program left in"
    is_address = part in (State.STEP, State.NO_STEP)
    effect = "work on the wrong rows of Dst" if is_address else "give wrong values"
    text = f"runs {name} {cause} the vector unit's {part.value}. A card would {effect}: call {init} before it"
    return Mistake(rule, history, Processor.MATH, step.pc, step.cycle, text)
