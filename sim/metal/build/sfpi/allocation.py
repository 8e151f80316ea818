"""Register allocation, by Chaitin and Briggs's graph colouring. Nothing can be spilled."""

from collections import defaultdict

from .....hw.tensix.sfpu.isa import BACKDOOR, GENERAL_REGISTERS
from .liveness import live_after, live_before
from .operations import Function, Kind, Operation, SfpiError, Value, needs_register, variable


def _copy(beside: Operation, result: Value, operand: Value) -> Operation:
    return beside.beside(Kind.COPY, results=[result]).become(0, "d:c", operand, kind=Kind.COPY)


def insert_copies(function: Function) -> None:
    """Leaves SSA form. Each PHI, tie and fixed register gets a copy, which colouring then tries to remove."""
    lives = live_after(function)
    blocks = {block.name: block for block in function.blocks}
    for block in function.blocks:
        block.operations = [each for op in block.operations for each in _constrained(op, lives[op])]
    for phi in [operation for operation in function if operation.kind is Kind.PHI]:
        carrier = variable()
        for source, value in zip(phi.sources, phi.operands, strict=True):
            if source in blocks:
                operations = blocks[source].operations
                operations.insert(-1, _copy(operations[-1], carrier, value))
        phi.become(0, "d:c", carrier, kind=Kind.COPY).sources = ()


def _constrained(operation: Operation, live: frozenset[Value]) -> list[Operation]:
    if operation.kind in (Kind.READ, Kind.WRITE):
        is_masked = operation.old is not None
        return [operation.become(0, "d:c", *operation.operands, kind=Kind.WRITE if is_masked else Kind.COPY)]
    before: list[Operation] = []
    after: list[Operation] = []
    operands, results = operation.operands, operation.results
    if operation.old is not None:
        before.append(_copy(operation, results[0], operation.old))
        operands[:] = [results[0] if value == operation.old else value for value in operands]
        operation.old = results[0]
    elif operation.commutes and (operands[1] in live or isinstance(operands[1], int)):
        operands.reverse()
    for index, (place, value) in enumerate(zip(operation.operand_places, operands, strict=False)):
        if place.isdigit():
            operands[index] = int(place)
        elif place in operation.result_places:
            operands[index] = results[operation.result_places.index(place)]
        elif place in "dl" and isinstance(value, int) and value >= BACKDOOR:
            operands[index] = variable()
        if operands[index] != value:
            before.append(_copy(operation, operands[index], value))
    for index, place in enumerate(operation.result_places):
        if place.isdigit():
            after += (
                _copy(operation, value, int(place)) for value in results[index : index + 1] if value in live
            )
            results[index : index + 1] = [int(place)]
    return [*before, operation, *after]


class _Graph:
    """Which values cannot share a register. A register's own number is a node too."""

    def __init__(self, function: Function) -> None:
        # In the program's order, and not that of any set, so that each build gives the same code.
        self.neighbours: defaultdict[Value, set[Value]] = defaultdict(set)
        self.neighbours |= {value: set() for value in function.definitions()}
        self.copies: list[tuple[Value, Value]] = []
        self.merged: dict[Value, Value] = {}
        lives = live_after(function)
        for operation in function:
            others = lives[operation].union(operation.results)
            if operation.kind is Kind.COPY and needs_register(source := operation.operands[0]):
                self.copies.append((operation.results[0], source))
                others -= {source}
            for result in operation.results:
                self.neighbours[result] |= others - {result}
                for other in others - {result}:
                    self.neighbours[other].add(result)

    def node(self, value: Value) -> Value:
        while value in self.merged:
            value = self.merged[value]
        return value

    def coalesce(self, *, boldly: bool) -> None:
        """Unless bold, only where Briggs's test shows that the graph stays as easy to colour."""
        for pair in self.copies:
            kept, gone = sorted(map(self.node, pair), key=lambda value: isinstance(value, str))
            if kept == gone or isinstance(gone, int) or gone in self.neighbours[kept]:
                continue
            both = self.neighbours[kept] | self.neighbours[gone]
            if boldly or (isinstance(kept, str) and sum(map(self._is_crowded, both)) < GENERAL_REGISTERS):
                for other in self.neighbours.pop(gone):
                    self.neighbours[other].remove(gone)
                    self.neighbours[other].add(kept)
                self.neighbours[kept] = both
                self.merged[gone] = kept

    def _is_crowded(self, value: Value) -> bool:
        return isinstance(value, int) or len(self.neighbours[value]) >= GENERAL_REGISTERS

    def simplified(self) -> list[Value]:
        """The variables, each of which has few neighbours among those after it, if any has."""
        degrees: dict[Value, int] = {
            value: len(others) for value, others in self.neighbours.items() if isinstance(value, str)
        }
        ranks = {value: rank for rank, value in enumerate(degrees)}
        easy = [value for value, degree in degrees.items() if degree < GENERAL_REGISTERS]
        order: list[Value] = []
        while degrees:
            value = easy.pop() if easy else min(degrees, key=degrees.__getitem__)
            del degrees[value]
            order.append(value)
            for other in sorted((n for n in self.neighbours[value] if n in degrees), key=ranks.__getitem__):
                degrees[other] -= 1
                if degrees[other] == GENERAL_REGISTERS - 1:
                    easy.append(other)
        return order


def colour(function: Function, *, boldly: bool) -> dict[Value, int]:
    """The register of each variable."""
    graph = _Graph(function)
    graph.coalesce(boldly=boldly)
    partners: defaultdict[Value, list[Value]] = defaultdict(list)
    for a, b in graph.copies:
        partners[graph.node(a)].append(graph.node(b))
        partners[graph.node(b)].append(graph.node(a))
    colours: dict[Value, int] = {number: number for number in range(GENERAL_REGISTERS)}
    for value in reversed(graph.simplified()):
        taken = {colours.get(other) for other in graph.neighbours[value]}
        wanted = [
            *(colours[other] for other in partners[value] if other in colours),
            *range(GENERAL_REGISTERS),
        ]
        if (free := next((number for number in wanted if number not in taken), None)) is None:
            raise _exhausted(function, graph, value)
        colours[value] = free
    return colours | {value: colours[graph.node(value)] for value in graph.merged}


def _exhausted(function: Function, graph: _Graph, value: Value) -> SfpiError:
    lives = live_after(function)
    counts = {op: max(len(lives[op].union(op.results)), len(live_before(op, lives[op]))) for op in function}
    if crowded := next((op for op, count in counts.items() if count > GENERAL_REGISTERS and op.debug), None):
        cause = f"{counts[crowded]} vectors are live here, counting constants and intermediate results"
    else:
        crowded = next(op for op in function if value in map(graph.node, op.results))
        cause = "the vectors that are live here cannot all keep clear of the registers that instructions fix"
    return SfpiError(f"out of vector registers: {cause}, and there are {GENERAL_REGISTERS}", crowded.debug)
