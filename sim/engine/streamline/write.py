"""Writes the flat module: its declarations, initial values, one clocked block and the output logic."""

from collections.abc import Iterator
from functools import partial

from ...verilog.emit import CLOCK, RESET
from .bits import TRUE, WORD, Bits, Node, constant, width_of, words
from .edge import Edge
from .flatten import Netlist
from .schedule import Schedule, Step, read_by
from .statements import Statements, Variables, sliced, when
from .updates import Load, Output, Update, loads, stores, without_reset


class Writer:
    def __init__(self, netlist: Netlist, kept: list[str]) -> None:
        """State that neither an output nor one of the `kept` memories depends on is left out."""
        self._netlist = netlist
        self._variables = Variables()
        self._outputs = [Output(TRUE, (bits,), port) for port, bits in netlist.outputs.items()]
        self._loads: dict[Node, list[Load]] = {}
        self._resets: dict[Node, list[tuple[int, Bits]]] = {}
        self._stores = {memory: stores(netlist, memory) for memory in kept}
        self._find_live_state()

    def _find_live_state(self) -> None:
        """Dead code elimination: walks back from the outputs and the kept memories."""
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
        top = self._netlist.design.top
        memories = self._netlist.memories
        blocks = [*self._initial(), *self._edge(), *self._output_blocks()]
        ports = [
            f"{'output reg' if port.output else 'input'} [{port.width - 1}:0] {port.name}"
            for port in top.ports
        ]
        storage = [f"reg [{width - 1}:0] {name};" for name, width in self._variables.widths.items()]
        storage += [
            f"reg [{memories[name].width - 1}:0] {name} [{memories[name].rows - 1}:0];"
            for name in self._stores
        ]
        header = [f"module {top.name} (", ",\n".join(ports), ");"]
        return "\n".join([*header, *storage, *blocks, "endmodule", ""])

    def _set(self, register: Node, low: int, value: Bits) -> Iterator[str]:
        target = self._variables.target(register, low)
        for index, ((_, number, width),) in enumerate(words(value)):
            yield f"{target(index * WORD, width)} = {width}'h{number:x};"

    def _initial(self) -> Iterator[str]:
        """Writes the initial values that are not 0, as Verilator starts everything at 0."""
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
        if CLOCK not in self._netlist.design.top.ports:
            return
        # Later stages are declared later. Taking them first lets most registers be written at once.
        registers = [load for each in reversed(self._netlist.next) for load in self._loads.get(each, ())]
        memories = [store for each in self._stores.values() for store in each]
        resets: list[str] = []
        for register, constants in self._resets.items():
            for low, value in constants:
                resets += self._set(register, low, value)
        yield f"always @(posedge {CLOCK.name}) begin"
        yield from Edge([*registers, *memories], self._variables).lines()
        if resets:  # Last, so that reset overrides the loads above.
            yield from when(RESET.name, resets)
        yield "end"

    def _output_blocks(self) -> Iterator[str]:
        """Outputs that depend on inputs have a block to themselves, as Verilator runs it more often."""
        memo: dict[Step, bool] = {}

        def follows_inputs(step: Step) -> bool:
            if step not in memo:
                is_input = isinstance(step, Node) and step.kind == "input"
                memo[step] = is_input or any(map(follows_inputs, read_by(step)))
            return memo[step]

        for prefix, wanted in (("o", False), ("c", True)):
            outputs = [output for output in self._outputs if follows_inputs(output) == wanted]
            if outputs:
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
