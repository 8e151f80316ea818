"""Writes what happens at a clock edge, with blocking assignments, which Verilator need not copy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .bits import TRUE, WORD, Bits
from .schedule import Block, Schedule, Step
from .statements import Statements, Target, Variables, sliced, when
from .updates import Load, Store, Update


def _in_order(steps: list[Step | Block]) -> Iterator[Step | Block]:
    for step in steps:
        yield step
        if isinstance(step, Block):
            yield from _in_order(step.steps)


class Edge:
    """A register is written at once if nothing later reads it, or else at the end, from a copy."""

    def __init__(self, updates: Sequence[Load | Store], variables: Variables) -> None:
        self._schedule, self._variables = Schedule(updates), variables
        self._statements = Statements(self._schedule, variables, "t")
        self._late = self._find_late()
        self._commits: dict[Bits, list[str]] = defaultdict(list)
        self._flags: dict[Bits, str] = {}

    def _find_late(self) -> set[Load]:
        late, read_later = set(), set()
        for step in reversed(list(_in_order(self._schedule.steps))):
            if isinstance(step, Block):
                read_later.add(step.condition[0].node)
                continue
            reads = set(self._schedule.reads(step))
            if isinstance(step, Load):
                # A wide register is written a word at a time, so even its own statement reads it later.
                register = step.register
                if register in read_later or (step.width > WORD and register in reads):
                    late.add(step)
            read_later |= reads
        return late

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
            if update in self._late:
                yield from self._remember(update.enable)
                target = self._defer(update, target)
            lines = self._statements.assign(target, *update.operands)
        yield from self._statements.if_enabled(update.enable, lines)

    def _remember(self, enable: Bits) -> Iterator[str]:
        """What the enable depends on may have changed by the end."""
        if enable != TRUE and enable not in self._flags:
            flag = self._flags[enable] = self._variables.declare(f"load_{len(self._flags)}", 1)
            yield f"{flag} = {self._statements.value(enable)};"

    def _defer(self, load: Load, register: Target) -> Target:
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
