"""Removes the wires that Yosys makes up, one for each operator, by the passes of a compiler.

They are copy propagation, common subexpression elimination, width reduction and forward substitution.
Between the first and the last, each operator is a definition of its own, and every `assign` is wiring.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Set
from functools import cache, partial
from itertools import count

from ..syntax import (
    Assignment,
    Expression,
    Literal,
    Operation,
    Reference,
    Source,
    Statement,
    concatenation,
    cut,
    gives_one_bit,
    is_wiring,
    operation,
    parts,
    references,
    rewritten,
    substituted,
    targets,
)
from .widths import can_narrow, sized, stands_alone

LARGEST_FOLD = 16
"""An expression that names more signals than this keeps a wire of its own."""
_WIDEST_REPEATED_TEST = 16

Definitions = dict[str, Expression]
"""The value of each temporary that is one operator or one read of a memory, ahead of those that read it."""


def is_temporary(name: str) -> bool:
    return name[0] == "_" and bool(re.fullmatch(r"_\d+_", name))


def take_definitions(source: Source) -> Definitions:
    """Moves each operator out of the module's `assign`s, and gives equal ones a single temporary."""
    definitions = _separate_operators(source)
    _propagate_copies(source, definitions)
    definitions = _in_order(source, definitions)
    first: dict[tuple[Expression, int], str] = {}
    same: dict[str, str] = {}

    def merged(reference: Reference) -> Reference:
        return reference._replace(name=same[reference.name]) if reference.name in same else reference

    for name, value in definitions.items():
        if (other := first.setdefault((substituted(value, merged), source.widths[name]), name)) != name:
            same[name] = other
    source.change_reads(merged)
    return {name: value for (value, _), name in first.items()}


def _separate_operators(source: Source) -> Definitions:
    fresh = (name for number in count() if (name := f"_{number}_") not in source.widths)
    definitions: Definitions = {}
    wiring = []
    for target, value in source.assigns:
        if not is_wiring(value):
            name = next(fresh)
            is_one_bit = isinstance(value, Operation) and gives_one_bit(value.operator, value.operands)
            source.widths[name] = 1 if is_one_bit else target.width
            definitions[name] = value
            value = source.whole(name)
        low = 0
        for part in parts(target):
            if part.width:
                wiring.append(Assignment(part, cut(value, low, part.width)))
            low += part.width
    source.assigns = wiring
    return definitions


def _propagate_copies(source: Source, definitions: Definitions) -> None:
    """Puts the wiring that drives a temporary in its place."""
    copies: dict[str, list[tuple[int, Expression]]] = defaultdict(list)
    others = []
    for assignment in source.assigns:
        target, value = assignment
        if isinstance(target, Reference) and is_temporary(target.name):
            copies[target.name].append((target.low, value))
        else:
            others.append(assignment)

    @cache
    def resolved(reference: Reference) -> Expression:
        if reference.name not in copies:
            return reference
        pieces: list[Expression] = []
        for low, value in sorted(copies[reference.name], key=lambda copy: copy[0]):
            pieces += [Literal(0, low - sum(piece.width for piece in pieces)), value]
        return substituted(cut(concatenation(pieces), reference.low, reference.width), resolved)

    source.assigns = others
    source.change_reads(resolved)
    definitions.update({name: substituted(value, resolved) for name, value in definitions.items()})


def _in_order(source: Source, definitions: Definitions) -> Definitions:
    """A topological sort, depth first. A vector that feeds its own other bits goes back to being a wire."""
    ordered: Definitions = {}
    looped = {}
    for root in definitions:
        path = {} if root in ordered else {root: references(definitions[root])}
        while path:
            name = next(reversed(path))
            if (read := next(path[name], None)) is None:
                ordered[name] = definitions[name]
                del path[name]
            elif read.name in path:
                looped[read.name] = definitions[read.name]
            elif read.name in definitions and read.name not in ordered:
                path[read.name] = references(definitions[read.name])
    source.assigns += [Assignment(source.whole(name), value) for name, value in looped.items()]
    return {name: value for name, value in ordered.items() if name not in looped}


def narrow(source: Source, definitions: Definitions) -> Definitions:
    """Cuts each temporary down to the highest bit that is read, such as a sum to all but its carry."""
    needed: dict[str, int] = defaultdict(int)

    def note(value: Expression) -> None:
        for name, low, width, _ in references(value):
            needed[name] = max(needed[name], low + width)

    for value in source.reads():
        note(value)
    narrowed = []
    for name, value in reversed(definitions.items()):
        if needed[name]:
            if isinstance(value, Operation):
                if can_narrow(value):
                    source.widths[name] = needed[name]
                value = sized(value, source.widths[name])
            narrowed.append((name, value))
            note(value)
    return dict(reversed(narrowed))


def _is_brief(value: Expression) -> bool:
    """Whether it is a test such as `~full` or `state == 2'h1`, which says more than a name would."""
    if not isinstance(value, Operation) or value.width != 1:
        return False
    first, *others = value.operands
    is_plain = isinstance(first, Reference) and first.width <= _WIDEST_REPEATED_TEST
    return is_plain and all(isinstance(other, Literal) for other in others)


def _without_inversion(value: Expression) -> Expression:
    match value:
        case Operation("~", (Operation("==" | "!=" as operator, operands),)):
            return operation("!=" if operator == "==" else "==", *operands)
        case Operation("~", (Operation("|", (operand,)),)):
            return operation("==", operand, Literal(0, operand.width))
    return value


class _Folder:
    def __init__(self, source: Source, definitions: Definitions, named: Set[str]) -> None:
        self._source = source
        self._foldable: Definitions = {}
        self.definitions: Definitions = {}
        read = [each for value in (*source.reads(), *definitions.values()) for each in references(value)]
        uses = Counter(reference.name for reference in read)
        # Tools differ on the width of an array's index, so an address is always a wire.
        rows = [each.row for each in (*read, *(each for block in source.clocked for each in targets(block)))]
        addresses = {reference.name for row in rows if row is not None for reference in references(row)}
        for name, value in definitions.items():
            self.definitions[name] = value = _without_inversion(self._expression(value, frozenset()))
            is_once = (
                uses[name] == 1 and name not in named and sum(1 for _ in references(value)) <= LARGEST_FOLD
            )
            if isinstance(value, Operation) and name not in addresses and (is_once or _is_brief(value)):
                self._foldable[name] = value

    def _folded(self, avoided: Set[str], reference: Reference, *, is_whole_value: bool = False) -> Expression:
        value = self._foldable.get(reference.name)
        if value is None or reference.width != self._source.widths[reference.name]:
            return reference
        if stands_alone(value, reference.width) and not is_whole_value:
            return reference
        return reference if avoided and any(each.name in avoided for each in references(value)) else value

    def _expression(self, value: Expression, avoided: Set[str]) -> Expression:
        return substituted(value, partial(self._folded, avoided))

    def _assignment(self, statement: Assignment, avoided: Set[str]) -> Assignment:
        target, value = statement
        if isinstance(value, Reference) and value.width == target.width:
            return Assignment(target, self._folded(avoided, value, is_whole_value=True))
        return Assignment(target, self._expression(value, avoided))

    def _block(self, block: list[Statement], avoided: Set[str]) -> list[Statement]:
        assignment = partial(self._assignment, avoided=avoided)
        return rewritten(block, assignment, partial(self._expression, avoided=avoided))

    def fold_into_module(self) -> None:
        source = self._source
        none = frozenset[str]()
        source.assigns = [self._assignment(statement, none) for statement in source.assigns]
        source.clocked = [self._block(block, none) for block in source.clocked]
        # Inside an `always @*` block, its own targets have values that are not yet final.
        source.combinational = [
            self._block(block, {target.name for target in targets(block)}) for block in source.combinational
        ]
        for _, pins, _ in source.instances.values():
            pins.update({port: self._expression(pin, none) for port, pin in pins.items()})


def fold(source: Source, definitions: Definitions, named: Set[str]) -> None:
    """Writes each temporary that is read once where it is read. The rest, and the `named`, get `assign`s."""
    folder = _Folder(source, definitions, named)
    folder.fold_into_module()
    read = {reference.name for value in source.reads() for reference in references(value)}
    kept = []
    for name, value in reversed(folder.definitions.items()):
        if name in read or name in named:
            kept.append(Assignment(source.whole(name), value))
            read.update(reference.name for reference in references(value))
    source.assigns[:0] = reversed(kept)
