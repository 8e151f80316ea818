"""Generates the body of the clocked block.

It uses blocking assignments, since a non-blocking one can cost Verilator a shadow copy of the register.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .bits import TRUE, WORD, Bits
from .schedule import Block, Schedule, Step
from .statements import Statements, Target, Variables, sliced, when
from .updates import Load, Store, Update


def _in_order(steps: list[Step | Block]) -> Iterator[Step | Block]:
    """Every step and block in program order, nested ones included."""
    for step in steps:
        yield step
        if isinstance(step, Block):
            yield from _in_order(step.steps)


class Edge:
    """Keeps the meaning of non-blocking assignment while updating most registers in place.

    A register that a later statement reads has a write-after-read hazard. Its new value goes to a shadow
    variable, which is committed at the end of the block.
    """

    def __init__(self, updates: Sequence[Load | Store], variables: Variables) -> None:
        self._schedule = Schedule(updates)
        self._variables = variables
        self._statements = Statements(self._schedule, variables, "t")
        self._deferred = self._find_hazards()
        self._commits: dict[Bits, list[str]] = defaultdict(list)
        self._flags: dict[Bits, str] = {}

    def _find_hazards(self) -> set[Load]:
        """The loads whose register is read after them, found by one backward pass."""
        hazards = set()
        read_later = set()
        for step in reversed(list(_in_order(self._schedule.steps))):
            if isinstance(step, Block):
                read_later.add(step.condition[0].node)
                continue
            reads = set(self._schedule.reads(step))
            if isinstance(step, Load):
                # A wide register is written a word at a time, so even its own statement reads it later.
                register = step.register
                if register in read_later or (step.width > WORD and register in reads):
                    hazards.add(step)
            read_later |= reads
        return hazards

    def lines(self) -> Iterator[str]:
        yield from self._statements.lines(self._schedule.steps, self._update)
        for enable, lines in self._commits.items():
            yield from lines if enable == TRUE else when(self._flags[enable], lines)

    def _update(self, update: Update) -> Iterator[str]:
        if isinstance(update, Store):
            lines = self._store(update)
        else:
            assert isinstance(update, Load)
            target = self._variables.target(update.register, update.low)
            if update in self._deferred:
                yield from self._save_enable(update.enable)
                target = self._defer(update, target)
            lines = self._statements.assign(target, *update.operands)
        yield from self._statements.if_enabled(update.enable, lines)

    def _save_enable(self, enable: Bits) -> Iterator[str]:
        """Saves the enable in a flag, as the registers behind it may change before the commit."""
        if enable != TRUE and enable not in self._flags:
            flag = self._flags[enable] = self._variables.declare(f"load_{len(self._flags)}", 1)
            yield f"{flag} = {self._statements.value(enable)};"

    def _defer(self, load: Load, register: Target) -> Target:
        """Queues the commit to `register`, and returns the shadow variable to write instead."""
        copy = self._variables.target(load.register, load.low, "next")
        spans = [(low, min(WORD, load.width - low)) for low in range(0, load.width, WORD)]
        self._commits[load.enable] += [f"{register(*span)} = {copy(*span)};" for span in spans]
        return copy

    def _store(self, store: Store) -> Iterator[str]:
        statements = self._statements
        for write in store.writes:
            row = f"{store.memory}[{statements.value(write.row)}]"

            def target(low: int, width: int, row: str = row, offset: int = write.low) -> str:
                return sliced(row, store.width, offset + low, width)

            yield from statements.if_enabled(write.enable, statements.assign(target, write.value))
