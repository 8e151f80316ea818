"""Inlines a design's hierarchy into one dataflow graph.

Signals are evaluated on demand, backwards from the outputs and the clocked blocks. Procedural code is
executed symbolically, and each `if` or `case` becomes multiplexers (if-conversion). Many instances of one
module, side by side, are evaluated once, as the lanes of vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from ...verilog.emit import CLOCK, Design, Module
from ...verilog.parse import UnsupportedError, parse
from ...verilog.syntax import (
    Assignment,
    Case,
    Expression,
    If,
    Literal,
    Operation,
    Reference,
    Source,
    Statement,
    parts,
    references,
    targets,
)
from .bits import TRUE, Bits, Node, cat, constant, cut, nodes_in, replace, resize, value_of, whole, width_of
from .lanes import LaneLogic, LanePorts, are_lanes, find_vectors
from .logic import Logic
from .operators import arms_by_index, evaluate, matches

Pins = dict[str, Expression]
_CLOCK = Reference(CLOCK.name, 0, 1)


class Write(NamedTuple):
    """One write port of a memory: if `enable`, `value` goes into `row` from bit `low`."""

    enable: Bits
    row: Bits
    low: int
    value: Bits


class _Driver(NamedTuple):
    """What drives `width` bits of a signal from bit `low`."""

    low: int
    width: int
    fetch: Callable[[int, int], Bits]
    """Takes an offset within those bits, and a count."""


@dataclass
class Memory:
    rows: int
    width: int
    owner: int
    initial: dict[int, int] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)


def _references(target: Expression) -> list[Reference]:
    return [part for part in parts(target) if isinstance(part, Reference)]


def _by_node(register: Bits, value: Bits) -> Iterator[tuple[Node, Bits]]:
    """Each of the nodes that make up a register, with its part of `value`."""
    low = 0
    for node in nodes_in(register):
        yield node, cut(value, low, node.width)
        low += node.width


class Netlist:
    """The flat design: its inputs, outputs and memories, and each register's initial and next value."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.sources = {name: parse(module.text) for name, module in design.modules.items()}
        self.kept_apart: set[str] = set()
        """The modules that cannot be lanes, as one instance's input depends on another's output."""
        self.open_lanes: list[str] = []
        """Those whose lanes' outputs are being evaluated."""
        while True:
            try:
                self._flatten()
                return
            except UnsupportedError:
                if not self.open_lanes:
                    raise
                self.kept_apart.add(self.open_lanes[-1])
                self.open_lanes.clear()

    def _flatten(self) -> None:
        design = self.design
        self.interned: dict[object, Bits] = {}
        self.lane_nodes: list[Node] = []
        self.memories: dict[str, Memory] = {}
        self.initial: dict[Node, int] = {}
        self.next: dict[Node, Bits] = {}
        self.scopes: list[_Scope] = []
        self.inputs = {
            port.name: whole(Node("input", port.width, name=port.name))
            for port in design.top.ports
            if not port.output
        }
        top = _Scope(self, design.top, (), in_lanes=False)
        for name, bits in self.inputs.items():
            top.drive(Reference(name, 0, width_of(bits)), partial(cut, bits))
        self.outputs = {
            port.name: top.get(port.name, 0, port.width) for port in design.top.ports if port.output
        }
        for scope in self.scopes:
            scope.clock()
        find_vectors(self.lane_nodes, self.next)

    def logic_of(self, node: Node) -> Logic:
        return self.scopes[node.owner].logic

    def combinational_paths(self) -> dict[str, list[str]]:
        """For each output, the inputs that reach it with no register between."""
        fan_in: dict[Node, frozenset[str]] = {}  # Not `cache`: Python 3.12 limits recursion through C.

        def inputs_of(operands: tuple[Bits, ...]) -> frozenset[str]:
            found: frozenset[str] = frozenset()
            for node in nodes_in(*operands):
                if node not in fan_in:
                    is_input = node.kind == "input"
                    fan_in[node] = frozenset([node.name]) if is_input else inputs_of(node.operands)
                found |= fan_in[node]
            return found

        return {port: sorted(inputs_of((bits,))) for port, bits in self.outputs.items()}


class _Scope:
    """One instance, or the lanes of several. A signal's bits are worked out when they are first asked for."""

    def __init__(self, netlist: Netlist, module: Module, path: tuple[str, ...], *, in_lanes: bool) -> None:
        self._netlist = netlist
        shared = netlist.interned, len(netlist.scopes)
        self.logic = LaneLogic(*shared, netlist.lane_nodes) if in_lanes else Logic(*shared)
        self.path = path
        self._source: Source = netlist.sources[module.name]
        self._drivers: dict[str, list[_Driver]] = defaultdict(list)
        self._registers: dict[str, Bits] = {}
        self._started: set[int] = set()
        self._values: dict[int, Bits | None] = {}
        self._settled = cache(self._settle)
        netlist.scopes.append(self)
        self._declare_state()
        for target, value in self._source.assigns:
            self.drive(target, partial(self._wired, value, target.width))
        for index, block in enumerate(self._source.combinational):
            for name, low, width, _ in dict.fromkeys(targets(block)):
                self._drivers[name].append(_Driver(low, width, partial(self._assigned, index, name, low)))
        siblings: dict[str, dict[str, Pins]] = defaultdict(dict)
        for name, (_, pins, _) in self._source.instances.items():
            if pins.get(CLOCK.name, _CLOCK) != _CLOCK:
                raise UnsupportedError("a second clock")
            siblings[module.children[name]][name] = pins
        for kind, instances in siblings.items():
            child = netlist.design.modules[kind]
            may_join = not in_lanes and kind not in netlist.kept_apart
            if may_join and are_lanes(netlist.design, netlist.sources, child, list(instances.values())):
                self._instantiate_lanes(child, instances)
            else:
                for name, pins in instances.items():
                    self._instantiate(child, name, pins)

    def _memory_name(self, name: str) -> str:
        return ".".join((*self.path, name))

    def _declare_state(self) -> None:
        source = self._source
        netlist = self._netlist
        initial = {}
        for name, rows in source.rows.items():
            netlist.memories[self._memory_name(name)] = Memory(rows, source.widths[name], self.logic.owner)
        for statement in source.initial:
            match statement:
                case Assignment(Reference(name, row=None), Literal(value)):
                    initial[name] = value
                case Assignment(Reference(name, low, row=Literal(row)), Literal(value)):
                    contents = netlist.memories[self._memory_name(name)].initial
                    contents[row] = contents.get(row, 0) | value << low
                case _:
                    raise UnsupportedError("an initial value that is not a number")
        clocked_targets = [each.name for block in source.clocked for each in targets(block)]
        for name in dict.fromkeys(clocked_targets):
            if name not in source.rows:
                self._registers[name] = self.logic.register(name, source.widths[name])
                self.drive(source.whole(name), partial(cut, self._registers[name]))
                value = constant(initial.get(name, 0), source.widths[name])
                netlist.initial |= {
                    node: part[0].low for node, part in _by_node(self._registers[name], value)
                }

    def _instantiate(self, module: Module, name: str, pins: Pins) -> None:
        """Makes the scope of the child instance `name`, and connects its ports."""
        child = _Scope(self._netlist, module, (*self.path, name), in_lanes=isinstance(self.logic, LaneLogic))
        for port in module.ports:
            if port.output and port.name in pins:
                self.drive(pins[port.name], partial(child.get, port.name))
            elif port.name in pins:
                fetch = partial(self._wired, pins[port.name], port.width)
                child.drive(Reference(port.name, 0, port.width), fetch)

    def _instantiate_lanes(self, module: Module, instances: dict[str, Pins]) -> None:
        """Makes one scope for all the `instances`."""
        child = _Scope(self._netlist, module, (*self.path, next(iter(instances))), in_lanes=True)
        assert isinstance(child.logic, LaneLogic)
        ports = LanePorts(child.logic, len(instances), module.name, self._netlist.open_lanes)
        for port in module.ports:
            pins = [each.get(port.name) for each in instances.values()]
            if port.output:
                for pin, fetch in zip(
                    pins, ports.outputs(partial(child.get, port.name), port.width), strict=True
                ):
                    if pin is not None:
                        self.drive(pin, fetch)
            else:
                wires = [partial(self._wired, pin or Literal(0, port.width), port.width) for pin in pins]
                child.drive(Reference(port.name, 0, port.width), partial(ports.input, wires, port.width))

    def drive(self, target: Expression, fetch: Callable[[int, int], Bits]) -> None:
        """Records `fetch` as the driver of `target`, which may be a concatenation."""
        offset = 0
        for name, low, width, _ in _references(target):
            self._drivers[name].append(
                _Driver(low, width, lambda at, count, offset=offset: fetch(offset + at, count))
            )
            offset += width

    def get(self, name: str, low: int, width: int) -> Bits:
        """Evaluates some bits of a signal. Undriven bits are 0."""
        bits = constant(0, width)
        for start, size, fetch in self._drivers[name]:
            first = max(low, start)
            end = min(low + width, start + size)
            if first < end:
                part = fetch(first - start, end - first)
                if end - first == width:
                    return part
                bits = replace(bits, first - low, part)
        return bits

    def _wired(self, value: Expression, size: int, low: int, width: int) -> Bits:
        """Some bits of `value`, which is assigned to `size` bits.

        Of a concatenation it follows only the parts asked for, as one field may depend on another.
        """
        if isinstance(value, Operation) and value.operator != "{":
            return cut(self._once(value, size), low, width)
        pieces = []
        for part in parts(value):
            first = max(low, 0)
            count = min(low + width, part.width) - first
            if count > 0 and isinstance(part, Reference) and part.row is None:
                pieces.append(self.get(part.name, part.low + first, count))
            elif count > 0:
                pieces.append(cut(self._once(part, part.width), first, count))
            low -= part.width
        return resize(cat(pieces), width)

    def _once(self, value: Expression, width: int) -> Bits:
        """`_value`, memoised. A second entry before the first has ended means a loop."""
        if id(value) not in self._values:
            self._values[id(value)] = None
            self._values[id(value)] = self._value(value, width)
        if (bits := self._values[id(value)]) is None:
            raise UnsupportedError(f"what reads {next(references(value)).name} depends on itself")
        return bits

    def _assigned(self, index: int, name: str, start: int, low: int, width: int) -> Bits:
        return cut(self._settled(index)[name], start + low, width)

    def _settle(self, index: int) -> dict[str, Bits]:
        """Evaluates a combinational block. It is memoised, so a second entry means a loop."""
        block = self._source.combinational[index]
        if index in self._started:
            raise UnsupportedError(f"{next(targets(block)).name} depends on itself")
        self._started.add(index)
        return self._run(
            block, {each.name: constant(0, self._source.widths[each.name]) for each in targets(block)}
        )

    def clock(self) -> None:
        """Executes the clocked blocks, to find each register's next value and the memories' writes."""
        state = dict(self._registers)
        for block in self._source.clocked:
            state |= self._run(
                block, {each.name: state[each.name] for each in targets(block) if not each.row}, TRUE
            )
        for name, bits in self._registers.items():
            self._netlist.next.update(_by_node(bits, state[name]))

    def _run(
        self, statements: list[Statement], state: dict[str, Bits], enable: Bits = TRUE
    ) -> dict[str, Bits]:
        """What the statements leave in their targets. `enable` is the condition for writing to a memory."""
        state = dict(state)
        logic = self.logic
        for statement in statements:
            if isinstance(statement, Assignment):
                self._assign(statement, state, enable)
                continue
            outcomes = []
            rest = enable
            for condition, body in self._branches(statement):
                outcomes.append((condition, self._run(body, state, logic.bitwise("&", rest, condition))))
                rest = logic.bitwise("&", rest, logic.invert(condition))
            state = self._merge(statement, outcomes, self._run(statement.otherwise or [], state, rest))
        return state

    def _merge(
        self, choice: If | Case, outcomes: list[tuple[Bits, dict[str, Bits]]], otherwise: dict[str, Bits]
    ) -> dict[str, Bits]:
        """The state after `choice`, from each branch's condition and the state that the branch leaves."""
        arms = arms_by_index(choice) if isinstance(choice, Case) else []
        states = [*(taken for _, taken in outcomes), otherwise]
        merged = {}
        for name, bits in otherwise.items():
            if isinstance(choice, Case) and arms:
                selected = self.logic.select(
                    self._value(choice.selector), [states[arm][name] for arm in arms]
                )
                if selected:
                    merged[name] = selected
                    continue
            merged[name] = bits
            # The first branch has priority, so its multiplexer is the outermost.
            for condition, taken in reversed(outcomes):
                merged[name] = self.logic.mux(condition, taken[name], merged[name])
        return merged

    def _branches(self, choice: If | Case) -> list[tuple[Bits, list[Statement]]]:
        if isinstance(choice, If):
            return [(self.logic.any(self._value(choice.condition)), choice.then)]
        selector = self._value(choice.selector)
        return [(matches(self.logic, selector, patterns), body) for patterns, body in choice.arms]

    def _assign(self, assignment: Assignment, state: dict[str, Bits], enable: Bits) -> None:
        value = self._value(assignment.value, assignment.target.width)
        offset = 0
        for name, low, width, row in _references(assignment.target):
            part = cut(value, offset, width)
            offset += width
            if row is None:
                state[name] = replace(state[name], low, part)
            elif value_of(enable) != 0:
                write = Write(enable, self._value(row), low, part)
                self._netlist.memories[self._memory_name(name)].writes.append(write)

    def _value(self, expression: Expression, width: int = 0) -> Bits:
        """Evaluates an expression at `width`, or at its self-determined width if that is 0."""
        if isinstance(expression, Operation):
            operands = [self._value(operand) for operand in expression.operands]
            bits = evaluate(self.logic, expression, operands, width)
        elif isinstance(expression, Literal):
            bits = constant(expression.value, expression.width)
        elif expression.row is None:
            bits = self.get(expression.name, expression.low, expression.width)
        else:
            name = self._memory_name(expression.name)
            size = self._source.widths[expression.name]
            bits = cut(
                self.logic.read(name, size, self._value(expression.row)), expression.low, expression.width
            )
        return resize(bits, width) if width else bits
