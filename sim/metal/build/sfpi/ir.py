"""Reads the little of LLVM's textual IR that the passes need: blocks, placeholders and source lines."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from .operations import Block, Function, Kind, NotInlinedError, Operation

MARK = "# sfpi "
"""Starts a placeholder's name, in the text of its `asm` statement."""

_NAME = r'(?:[-\w.$]+|"[^"]*")'
_DEFINE = re.compile(rf"define [^@]*(@{_NAME})\(")
_CALL = re.compile(rf"\s*(?:%\S+ = )?(?:\w*tail )?call [^@\"]*?(asm |[@%]{_NAME}\()")
_PLACEHOLDER = re.compile(rf'{MARK}(\w+) ?(\w*):?(\w*)", "[^"]*"\((.*)\)(?: #\d+)?(?:,|$)')
_ARGUMENT = re.compile(r"i32 ((?:[^,(]|\(.*\))+)")
_RESULT = re.compile(r"\s*(%\S+) = (\w+)")
_LOCAL = re.compile(r"%[-\w.]+")
_INCOMING = re.compile(r"\[ ([^,]+), (%[-\w.]+) \]")
_CHOICE = re.compile(r"select i1 ([^,]+), i32 ([^,]+), i32 ([^,]+)")
_LABEL = re.compile(r"([-\w.]+):")
_TERMINATORS = ("br ", "switch ", "ret ", "unreachable", "indirectbr ")
_DEBUG = re.compile(r"!dbg (!\d+)")
_ENTRIES = ("@__run", "@kernel_main")
_UNDEFINED = ("undef", "poison")
_ESCAPES = (
    "a vector lives only in a register: it cannot be kept in memory, as an element of an array is until its "
    "loop is unrolled, nor be passed to a function that cannot be inlined"
)


class Body(NamedTuple):
    """The lines of a function, from its `define` to its closing brace."""

    name: str
    lines: range


class Module:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")

    @cached_property
    def vector_functions(self) -> dict[str, Body]:
        """Those that have placeholders, or call one that does."""
        bodies = {body.name: body for body in self._bodies()}
        callers = nx.DiGraph()
        callers.add_node(MARK)
        for body in bodies.values():
            for number in body.lines:
                if MARK in (line := self.lines[number]):
                    callers.add_edge(MARK, body.name)
                elif call := _CALL.match(line):
                    callers.add_edge(call[1][:-1], body.name)
        found = nx.descendants(callers, MARK)
        return {name: body for name, body in bodies.items() if name in found}

    def _bodies(self) -> Iterator[Body]:
        for number, line in enumerate(self.lines):
            if define := _DEFINE.match(line):
                yield Body(define[1], range(number, self.lines.index("}", number)))

    def read(self, body: Body) -> tuple[Function, set[int]]:
        """The function's operations, and the lines that they replace."""
        reader = _Reader(self, body)
        return reader.function(), reader.replaced

    def inlined(self) -> str:
        """The text, with every function that uses the vector unit marked to be inlined."""
        lines = list(self.lines)
        groups = dict(re.findall(r"^attributes (#\d+) = \{(.*)\}", "\n".join(lines), re.MULTILINE))
        for name, body in self.vector_functions.items():
            line = lines[body.lines.start]
            if name not in _ENTRIES and (group := re.search(r"(?<= )#\d+", line)):
                attributes = re.sub(r"\b(noinline|optnone|alwaysinline)\b", "", groups[group[0]])
                line = line.replace(group[0], f"alwaysinline {attributes}", 1)
                # An external function would outlast its last call.
                lines[body.lines.start] = line.replace("define dso_local", "define linkonce_odr dso_local")
        return "\n".join(lines)

    def places(self, debug: str) -> Iterator[str]:
        """FILE:LINE:COLUMN of an operation, and then of each call that it was inlined through."""
        nodes = dict(line.split(" = ", 1) for line in self.lines if re.match(r"!\d", line))

        def field(node: str, name: str) -> str:
            found = re.search(rf'\b{name}: ("[^"]*"|[^,)]+)', nodes.get(node, ""))
            return found[1].strip('"') if found else ""

        while debug:
            escaped = field(field(field(debug, "scope"), "file"), "filename").encode()
            file = re.sub(rb"\\([0-9A-F]{2})", lambda byte: bytes.fromhex(byte[1].decode()), escaped)
            yield f"{file.decode(errors='replace')}:{field(debug, 'line')}:{field(debug, 'column') or 1}"
            debug = field(debug, "inlinedAt")


class _Reader:
    def __init__(self, module: Module, body: Body) -> None:
        self._module = module
        self._lines = {n: line for n in body.lines[1:] if (line := module.lines[n].strip())[:1] not in "#"}
        self._vectors = self._find_vectors()
        self.replaced: set[int] = set()

    def _find_vectors(self) -> set[str]:
        """The placeholders' results, and whatever only passes those on."""
        flow = nx.DiGraph()
        flow.add_node(MARK)
        for line in self._lines.values():
            if not (result := _RESULT.match(line)):
                continue
            if MARK in line:
                flow.add_edge(MARK, result[1])
            elif result[2] in ("phi", "select", "freeze"):
                flow.add_edges_from((name, result[1]) for name in _LOCAL.findall(line, result.end()))
        return nx.descendants(flow, MARK)

    def function(self) -> Function:
        block = entry = Block("")
        blocks = {"": entry}
        scalars: dict[str, tuple[Block, int]] = {}
        graph = nx.DiGraph()
        graph.add_node("")
        for number, line in self._lines.items():
            if label := _LABEL.match(line):
                block = blocks[f"%{label[1]}"] = Block(f"%{label[1]}")
                continue
            graph.add_edges_from((block.name, name) for name in re.findall(r"label (%[-\w.]+)", line))
            if operation := self._operation(number, line):
                block.operations.append(operation)
            if (result := _RESULT.match(line)) and result[1] not in self._vectors:
                scalars[result[1]] = block, number
        order = [blocks[name] for name in nx.dfs_postorder_nodes(graph, "")][::-1]
        for block in order:
            block.successors = [blocks[name] for name in graph[block.name]]
            # The entry block has a number, but no label.
            for operation in block.operations:
                operation.sources = tuple(name if name in blocks else "" for name in operation.sources)
        return Function(order, scalars)

    def _operation(self, number: int, line: str) -> Operation | None:
        debug = found[1] if (found := _DEBUG.search(line)) else ""
        result = _RESULT.match(line)
        if MARK in line or (result and result[1] in self._vectors):
            operation = Operation(Kind.PHI, number, debug, results=[result[1]] if result else [])
            (_read_placeholder if MARK in line else _read_choice)(operation, line)
            if not self._vectors.issuperset(name for name in operation.operands if name not in _UNDEFINED):
                raise NotInlinedError(_ESCAPES, debug)
            self.replaced.add(number)
            return operation
        if not self._vectors.isdisjoint(_LOCAL.findall(line)):
            raise NotInlinedError(_ESCAPES, debug)
        if line.startswith(_TERMINATORS):
            return Operation(Kind.EXIT, number, debug)
        if (call := _CALL.match(line)) and not call[1].startswith("@llvm."):
            may_use_unit = call[1][0] == "%" or call[1][:-1] in self._module.vector_functions
            return Operation(Kind.CALL if may_use_unit else Kind.FENCE, number, debug)
        return None


def _read_placeholder(operation: Operation, line: str) -> None:
    """Its arguments are two scalars, whose sum is the word, and then the vectors."""
    found = _PLACEHOLDER.search(line)
    assert found, line
    operation.kind = Kind(found[1])
    operation.result_places, operation.operand_places = found[2], found[3]
    first, second, *vectors = _ARGUMENT.findall(found[4])
    operation.operands = list(vectors)
    for scalar in (first, second):
        if re.fullmatch(r"-?\d+", scalar):
            operation.word = (operation.word + int(scalar)) % 2**32
        elif scalar not in _UNDEFINED:
            operation.addends += (scalar,)


def _read_choice(operation: Operation, line: str) -> None:
    if choice := _CHOICE.search(line):
        operation.become(0, "d:cc", choice[2], choice[3], kind=Kind.SELECT)
        operation.addends = (choice[1],)
    elif incoming := [pair for pair in _INCOMING.findall(line) if pair[0] not in _UNDEFINED]:
        operation.operands = [value for value, _ in incoming]
        operation.sources = tuple(source for _, source in incoming)
    else:  # A freeze.
        operation.become(0, "d:c", _LOCAL.findall(line)[1], kind=Kind.COPY)
