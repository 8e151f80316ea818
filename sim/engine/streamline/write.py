"""Writes the flat module: one block for the clock edge, and those that give the outputs."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ..emit import CLOCK, RESET
from .bits import TRUE, WORD, Bits, Node, constant, width_of, words
from .flatten import Netlist
from .schedule import Block, Schedule, Step, read_by
from .statements import Statements, Variables, sliced, when
from .updates import Load, Output, Store, Update, loads, stores, without_reset


def _in_order(steps: list[Step | Block]) -> Iterator[Step | Block]:
    for step in steps:
        yield step
        if isinstance(step, Block):
            yield from _in_order(step.steps)


class Writer:
    def __init__(self, netlist: Netlist, kept: list[str]) -> None:
        """State that neither an output nor one of the `kept` memories depends on is left out."""
        self._netlist, self._variables = netlist, Variables()
        self._outputs = [Output(TRUE, (bits,), port) for port, bits in netlist.outputs.items()]
        self._loads: dict[Node, list[Load]] = {}
        self._resets: dict[Node, list[tuple[int, Bits]]] = {}
        self._stores = {memory: stores(netlist, memory) for memory in kept}
        self._find_state()

    def _find_state(self) -> None:
        netlist = self._netlist
        pending: list[Step] = [*self._outputs, *(store for each in self._stores.values() for store in each)]
        seen = set()
        while pending:
            step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            pending += read_by(step)
            if isinstance(step, Node) and step.kind == "register":
                value, self._resets[step] = without_reset(netlist.next[step], netlist.inputs.get(RESET.name))
                self._loads[step] = loads(netlist.logic, step, value)
                pending += self._loads[step]
            elif isinstance(step, Node) and step.kind == "read" and step.name not in self._stores:
                self._stores[step.name] = stores(netlist, step.name)
                pending += self._stores[step.name]

    def text(self) -> str:
        top, memories = self._netlist.design.top, self._netlist.memories
        blocks = [*self._initial(), *self._edge(), *self._settle()]
        ports = [
            f"{'output reg' if port.output else 'input'} [{port.width - 1}:0] {port.name}"
            for port in top.ports
        ]
        storage = [f"reg [{width - 1}:0] {name};" for name, width in self._variables.widths.items()]
        storage += [
            f"reg [{memories[name].width - 1}:0] {name} [{memories[name].rows - 1}:0];"
            for name in self._stores
        ]
        return "\n".join(
            [f"module {top.name} (", ",\n".join(ports), ");", *storage, *blocks, "endmodule", ""]
        )

    def _set(self, register: Node, low: int, value: Bits) -> Iterator[str]:
        target = self._variables.target(register, low)
        for index, ((_, number, width),) in enumerate(words(value)):
            yield f"{target(index * WORD, width)} = {width}'h{number:x};"

    def _initial(self) -> Iterator[str]:
        """Verilator starts everything at 0."""
        yield "initial begin"
        for register, value in self._netlist.initial.items():
            if value and register in self._loads:
                yield from self._set(register, 0, constant(value, register.width))
        for name in self._stores:
            memory = self._netlist.memories[name]
            yield from (
                f"{name}[{row}] = {memory.width}'h{value:x};"
                for row, value in memory.initial.items()
                if value
            )
        yield "end"

    def _edge(self) -> Iterator[str]:
        """A register is written at once if nothing later reads it, or else at the end, from a copy."""
        if CLOCK not in self._netlist.design.top.ports:
            return
        # Later stages are declared later. Taking them first lets most registers be written at once.
        updates: list[Update] = [
            load for each in reversed(self._netlist.next) for load in self._loads.get(each, ())
        ]
        writes = [store for each in self._stores.values() for store in each]
        schedule = Schedule([*updates, *writes])
        statements = Statements(schedule, self._variables, "t")
        late = self._find_late(schedule)
        commits: dict[Bits, list[str]] = defaultdict(list)
        flags: list[str] = []

        def write(update: Update) -> Iterator[str]:
            if isinstance(update, Store):
                yield from statements.if_enabled(update.enable, self._store(statements, update))
                return
            assert isinstance(update, Load)
            register, low, width = update.target
            assert register
            target = self._variables.target(register, low)
            lines = []
            if update in late:
                copy = self._variables.target(register, low, "next")
                if update.enable not in commits and update.enable != TRUE:
                    flags.append(flag := f"load_{len(commits)}")
                    self._variables.widths[flag] = 1
                    yield f"{flag} = {statements.value(update.enable)};"
                spans = [(start, min(WORD, width - start)) for start in range(0, width, WORD)]
                commits[update.enable] += [f"{target(*span)} = {copy(*span)};" for span in spans]
                target = copy
            yield from statements.if_enabled(
                update.enable, [*lines, *statements.assign(target, update.operands[0])]
            )

        yield f"always @(posedge {CLOCK.name}) begin"
        yield from statements.lines(schedule.steps, write)
        for number, (enable, lines) in enumerate(commits.items()):
            yield from lines if enable == TRUE else when(f"load_{number}", lines)
        if resets := [
            line for each, parts in self._resets.items() for part in parts for line in self._set(each, *part)
        ]:
            yield from when(RESET.name, resets)
        yield "end"

    @staticmethod
    def _find_late(schedule: Schedule) -> set[Load]:
        late, read_later = set(), set()
        for step in reversed(list(_in_order(schedule.steps))):
            if isinstance(step, Block):
                read_later.add(step.condition[0].node)
                continue
            reads = set(schedule.reads(step))
            if isinstance(step, Load):
                register, _, width = step.target
                if register in read_later or (width > WORD and register in reads):
                    late.add(step)
            read_later |= reads
        return late

    def _store(self, statements: Statements, store: Store) -> Iterator[str]:
        size = self._netlist.memories[store.memory].width
        for index, low in enumerate(store.lows):
            enable, row, value = store.operands[3 * index : 3 * index + 3]
            name = f"{store.memory}[{statements.value(row)}]"
            yield from statements.if_enabled(
                enable,
                statements.assign(lambda at, width: sliced(name, size, low + at, width), value),  # noqa: B023
            )

    def _settle(self) -> Iterator[str]:
        """Outputs that depend on inputs have a block to themselves, as Verilator runs it more often."""
        memo: dict[Step, bool] = {}

        def follows_inputs(step: Step) -> bool:
            if step not in memo:
                is_input = isinstance(step, Node) and step.kind == "input"
                memo[step] = is_input or any(map(follows_inputs, read_by(step)))
            return memo[step]

        for prefix, wanted in (("o", False), ("c", True)):
            if outputs := [output for output in self._outputs if follows_inputs(output) == wanted]:
                schedule = Schedule(outputs)
                statements = Statements(schedule, self._variables, prefix)
                yield "always_comb begin"
                yield from statements.lines(schedule.steps, partial(self._output, statements))
                yield "end"

    @staticmethod
    def _output(statements: Statements, output: Update) -> Iterator[str]:
        assert isinstance(output, Output)
        (value,) = output.operands
        return statements.assign(partial(sliced, output.port, width_of(value)), value)
