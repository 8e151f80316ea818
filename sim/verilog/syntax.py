"""The syntax tree of the subset of Verilog that Dojix emits, and ways to build and walk it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
SHIFTS = ("<<", ">>", ">>>")
WAKE = "_wake_"
"""A constant that every `always @*` block reads, so that the block runs at time zero."""


class Literal(NamedTuple):
    value: int
    width: int
    wildcards: int = 0
    """The bits that are `?`, in a pattern of a `casez`."""


class Reference(NamedTuple):
    name: str
    low: int
    width: int
    row: "Expression | None" = None
    """The address, if it names a memory."""


class Operation(NamedTuple):
    operator: str
    """Verilog's, with `{` for a concatenation, whose lowest part is first."""
    operands: "tuple[Expression, ...]"
    width: int
    """Its self-determined width: what it has where nothing around it is wider."""


Expression = Literal | Reference | Operation


class Assignment(NamedTuple):
    target: Expression
    value: Expression


class If(NamedTuple):
    condition: Expression
    then: "list[Statement]"
    otherwise: "list[Statement]"


class Case(NamedTuple):
    """A `casez`."""

    selector: Expression
    arms: "list[tuple[list[Literal], list[Statement]]]"
    otherwise: "list[Statement] | None"


Statement = Assignment | If | Case


class Instance(NamedTuple):
    module: str
    pins: dict[str, Expression]
    outputs: frozenset[str] = frozenset()
    """The pins that it drives. The text does not say, so the parser leaves this empty."""


@dataclass
class Source:
    """One module. `widths` has every signal, and `rows` the depth of every memory."""

    widths: dict[str, int] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    initial: list[Assignment] = field(default_factory=list)
    assigns: list[Assignment] = field(default_factory=list)
    combinational: list[list[Statement]] = field(default_factory=list)
    """The `always @*` blocks."""
    clocked: list[list[Statement]] = field(default_factory=list)
    instances: dict[str, Instance] = field(default_factory=dict)

    def whole(self, name: str) -> Reference:
        return Reference(name, 0, self.widths[name])

    def reads(self) -> Iterator[Expression]:
        """Every expression that the module evaluates."""
        for block in (self.assigns, *self.combinational, *self.clocked):
            yield from reads(block)
        for _, pins, outputs in self.instances.values():
            yield from (pin for port, pin in pins.items() if port not in outputs)

    def change_reads(self, change: Callable[[Reference], Expression]) -> None:
        """Replaces each reference that is read, and none that is driven."""

        def expression(value: Expression) -> Expression:
            return substituted(value, change)

        def assignment(statement: Assignment) -> Assignment:
            target = statement.target
            if isinstance(target, Reference) and target.row is not None:
                target = target._replace(row=expression(target.row))
            return Assignment(target, expression(statement.value))

        self.assigns = list(map(assignment, self.assigns))
        self.combinational = [rewritten(block, assignment, expression) for block in self.combinational]
        self.clocked = [rewritten(block, assignment, expression) for block in self.clocked]
        for _, pins, outputs in self.instances.values():
            pins.update({port: expression(pin) for port, pin in pins.items() if port not in outputs})


def gives_one_bit(operator: str, operands: Sequence[Expression]) -> bool:
    """Whether it is a comparison, a reduction or `&&`, whose operands take no width from outside."""
    return operator in COMPARISONS or operator == "&&" or (len(operands) == 1 and operator in "!&|^")


def operation(operator: str, *operands: Expression) -> Operation:
    """Gives it the width that Verilog does (IEEE 1364-2005, 5.4.1)."""
    if operator == "{":
        width = sum(operand.width for operand in operands)
    elif gives_one_bit(operator, operands):
        width = 1
    elif operator in SHIFTS:
        width = operands[0].width
    else:
        width = max(operand.width for operand in operands[operator == "?" :])
    return Operation(operator, operands, width)


def is_operation(expression: Expression, *operators: str) -> bool:
    return isinstance(expression, Operation) and expression.operator in operators


def parts(expression: Expression) -> Sequence[Expression]:
    """A concatenation's parts, lowest first. Anything else is its own one part."""
    if isinstance(expression, Operation) and expression.operator == "{":
        return expression.operands
    return (expression,)


def is_wiring(expression: Expression) -> bool:
    """Whether it only slices and concatenates signals and constants."""
    return all(
        isinstance(part, Literal) or (isinstance(part, Reference) and part.row is None)
        for part in parts(expression)
    )


def _joined(below: Expression, above: Expression) -> Expression | None:
    """Two parts of a concatenation as one, if they are constants or neighbours in a signal."""
    width = below.width + above.width
    if isinstance(below, Literal) and isinstance(above, Literal):
        return Literal(below.value | above.value << below.width, width)
    if isinstance(below, Reference) and isinstance(above, Reference):
        follows = above.name == below.name and above.low == below.low + below.width and above.row == below.row
        return below._replace(width=width) if follows else None
    return None


def concatenation(pieces: Iterable[Expression]) -> Expression:
    """Of `pieces`, lowest first, in as few parts as may be."""
    merged: list[Expression] = []
    for piece in pieces:
        for part in parts(piece):
            if merged and (both := _joined(merged[-1], part)):
                merged[-1] = both
            elif part.width:
                merged.append(part)
    return merged[0] if len(merged) == 1 else operation("{", *merged)


def cut(wiring: Expression, low: int, width: int) -> Expression:
    """`width` bits of some wiring, from bit `low`. Those past its end are 0."""
    if low == 0 and width == wiring.width:
        return wiring
    pieces: list[Expression] = []
    for part in (*parts(wiring), Literal(0, low + width)):
        first = max(low, 0)
        count = min(low + width, part.width) - first
        if count > 0 and isinstance(part, Literal):
            pieces.append(Literal(part.value >> first & (1 << count) - 1, count))
        elif count > 0:
            assert isinstance(part, Reference), "Verilog cannot slice an operation"
            pieces.append(part._replace(low=part.low + first, width=count))
        low -= part.width
    return concatenation(pieces)


def references(expression: Expression) -> Iterator[Reference]:
    """Each place that names a signal or a memory. A replication's operand counts once."""
    if isinstance(expression, Reference):
        yield expression
        if expression.row is not None:
            yield from references(expression.row)
    elif isinstance(expression, Operation):
        previous = None
        for operand in expression.operands:
            if expression.operator != "{" or operand != previous:
                yield from references(operand)
            previous = operand


def substituted(expression: Expression, change: Callable[[Reference], Expression]) -> Expression:
    """With each reference changed, to something of the same width."""
    if isinstance(expression, Literal):
        return expression
    if isinstance(expression, Reference):
        row = expression.row
        return change(expression if row is None else expression._replace(row=substituted(row, change)))
    operands = tuple(substituted(operand, change) for operand in expression.operands)
    if operands == expression.operands:
        return expression
    return concatenation(operands) if expression.operator == "{" else expression._replace(operands=operands)


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, nested ones included."""
    for statement in statements:
        yield statement
        if isinstance(statement, If):
            yield from walk((*statement.then, *statement.otherwise))
        elif isinstance(statement, Case):
            for _, body in statement.arms:
                yield from walk(body)
            yield from walk(statement.otherwise or ())


def targets(statements: Iterable[Statement]) -> Iterator[Reference]:
    """What the statements assign to."""
    for statement in walk(statements):
        if isinstance(statement, Assignment):
            yield from (part for part in parts(statement.target) if isinstance(part, Reference))


def reads(statements: Iterable[Statement]) -> Iterator[Expression]:
    """Every expression that the statements evaluate."""
    for statement in walk(statements):
        if isinstance(statement, Assignment):
            yield statement.value
            if isinstance(statement.target, Reference) and statement.target.row is not None:
                yield statement.target.row
        else:
            yield statement.condition if isinstance(statement, If) else statement.selector


def rewritten(
    statements: Iterable[Statement],
    assignment: Callable[[Assignment], Assignment],
    test: Callable[[Expression], Expression],
) -> list[Statement]:
    """With each assignment changed, and each condition or selector."""

    def one(statement: Statement) -> Statement:
        if isinstance(statement, Assignment):
            return assignment(statement)
        if isinstance(statement, If):
            return If(test(statement.condition), many(statement.then), many(statement.otherwise))
        selector = test(statement.selector)
        arms = [(patterns, many(body)) for patterns, body in statement.arms]
        return Case(selector, arms, statement.otherwise and many(statement.otherwise))

    def many(body: Iterable[Statement]) -> list[Statement]:
        return [one(statement) for statement in body]

    return many(statements)
