"""Turns `v_if` and its conditions into instructions on the lanes' flags, and assignments into merges.

Outside any `v_if`, the flags' stack is empty and every lane is enabled. So the outermost needs no push.
"""

from itertools import count

from .....hw.tensix.sfpu.isa import FLAG_STACK_DEPTH, Opcode, Register
from .operations import (
    Block,
    Function,
    Kind,
    NotInlinedError,
    Operation,
    SfpiError,
    Value,
    encode,
    variable,
)

SPLIT = -1
"""The `branch` of a `v_if` that was opened in an earlier block."""

_PUSH = encode(Opcode.SFPPUSHC)
_REPLACE_TOP = encode(Opcode.SFPPUSHC, 1)
_POP = encode(Opcode.SFPPOPC)
_COMPLEMENT = encode(Opcode.SFPCOMPC)
_ENABLE_ALL = encode(Opcode.SFPENCC, 10, 3)
_IS_NOT_ZERO = encode(Opcode.SFPSETCC, 2)
_IS_ZERO = encode(Opcode.SFPSETCC, 6)
_IS_GREATER = encode(Opcode.SFPGT, 1)
_IS_NOT_GREATER = encode(Opcode.SFPLE, 1)
_CONDITIONS = (Kind.GREATER, Kind.EQUAL, Kind.AND, Kind.NOT)
_numbers = count(1)

Levels = tuple[bool, ...]
"""For each open level, whether it is a `v_elseif`'s, which ends along with the one before."""


def predicate(function: Function) -> None:
    definitions = function.definitions()
    entries: dict[Block, Levels] = {function.blocks[0]: ()}
    homes: dict[Value, int] = {}
    same: dict[Value, Value] = {}
    for block in function.blocks:
        walk = _Walk(entries[block], definitions, homes, same)
        for operation in block.operations:
            walk.visit(operation)
        block.operations = walk.operations
        for successor in block.successors:
            entries.setdefault(successor, walk.levels)
    function.replace(same)
    for operation in function:
        if any(value in definitions and definitions[value].kind in _CONDITIONS for value in operation.inputs):
            raise SfpiError("a vBool cannot be chosen at run time: test it where it is made", operation.debug)


class _Walk:
    """Follows one block. A value's *home* is the region whose lanes are all that it has."""

    def __init__(
        self,
        levels: Levels,
        definitions: dict[Value, Operation],
        homes: dict[Value, int],
        same: dict[Value, Value],
    ) -> None:
        self.levels = levels
        self.operations: list[Operation] = []
        self._definitions = definitions
        self._homes = homes
        self._same = same
        self._branch = SPLIT if levels else 0
        self._regions = [next(_numbers) for _ in range(len(levels) + 1)]
        self._is_fresh = False
        """Whether the flags still equal the top of their stack."""

    def visit(self, operation: Operation) -> None:
        self._at = operation
        operation.branch, operation.region = self._branch, self._regions[-1]
        match operation.kind:
            case Kind.IF | Kind.CHAIN:
                self._open(is_chained=operation.kind is Kind.CHAIN)
            case Kind.TEST:
                self._narrow(operation.operands[0], holds=True)
                self._regions[-1] = next(_numbers)
            case Kind.ELSE:
                self._flags(_COMPLEMENT)
                self._regions[-1] = next(_numbers)
            case Kind.END:
                self._close()
            case Kind.ASSIGN:
                self._assign(operation)
            case Kind.CALL if self.levels:
                raise NotInlinedError(
                    "a function that is called inside a v_if must be inlined", operation.debug
                )
            case kind if kind not in _CONDITIONS:
                if kind not in (Kind.PHI, Kind.SELECT, Kind.COPY, Kind.READ):
                    self._homes |= dict.fromkeys(operation.results, operation.region)
                self.operations.append(operation)

    def _flags(self, word: int, places: str = ":", *operands: Value) -> None:
        self._at.branch = self._branch
        self.operations.append(self._at.beside(Kind.FLAGS).become(word, places, *operands, kind=Kind.FLAGS))
        self._is_fresh = word == _PUSH

    def _push(self) -> None:
        if len(self.levels) > FLAG_STACK_DEPTH:
            message = f"conditions nest deeper here than the {FLAG_STACK_DEPTH} levels of the lanes' flags"
            raise SfpiError(message, self._at.debug)
        self._flags(_PUSH)

    def _open(self, *, is_chained: bool) -> None:
        if self.levels:
            self._push()
        else:
            self._branch = next(_numbers)
            self._is_fresh = True
        self.levels += (is_chained,)
        self._regions.append(self._regions[-1])

    def _close(self) -> None:
        is_chained = True
        while is_chained:
            is_chained, self.levels = self.levels[-1], self.levels[:-1]
            self._regions.pop()
            self._flags(_POP if self.levels else _ENABLE_ALL)
        if not self.levels:
            self._branch = 0

    def _resolved(self, value: Value) -> Value:
        while value in self._same:
            value = self._same[value]
        return value

    def _definition(self, value: Value) -> Operation:
        return self._definitions.get(self._resolved(value)) or self._at.beside(Kind.UNDEFINED)

    def _assign(self, operation: Operation) -> None:
        old, new = map(self._resolved, operation.operands)
        has_other_lanes = self.levels and self._homes.get(old) != operation.region
        if has_other_lanes and self._definition(old).kind is not Kind.UNDEFINED:
            operation.become(encode(Opcode.SFPMOV), "d:c", new).old = old
            self.operations.append(operation)
        else:
            self._same[operation.results[0]] = new

    def _narrow(self, value: Value, *, holds: bool) -> None:
        """Leaves enabled only the lanes in which a condition holds, or does not."""
        condition = self._definition(value)
        match condition.kind, condition.operands:
            case Kind.NOT, [inner]:
                self._narrow(inner, holds=not holds)
            case Kind.AND, [first, second] if holds:
                self._narrow(first, holds=True)
                self._narrow(second, holds=True)
            case Kind.AND, _:
                self._narrow_to_complement(value)
            case Kind.GREATER, [a, b]:
                self._flags(_IS_GREATER if holds else _IS_NOT_GREATER, ":dc", a, b)
            case Kind.EQUAL, [a, b]:
                self._compare_bits(a, b, are_equal=holds)
            case _:
                raise SfpiError(
                    "a vBool cannot be chosen at run time: test it where it is made", self._at.debug
                )

    def _narrow_to_complement(self, value: Value) -> None:
        """A complement is taken within the top of the stack, which must therefore equal the flags."""
        needs_level = not self._is_fresh
        if needs_level:
            self._push()
            self.levels += (False,)
        self._narrow(value, holds=True)
        self._flags(_COMPLEMENT)
        if needs_level:
            self.levels = self.levels[:-1]
            self._flags(_REPLACE_TOP)
            self._flags(_POP)

    def _compare_bits(self, a: Value, b: Value, *, are_equal: bool) -> None:
        other = self._definition(b)
        is_constant = other.kind is Kind.CONSTANT and not other.addends and other.word == 0
        if is_constant or (other.kind is Kind.READ and other.word == Register.ZERO):
            self._flags(_IS_ZERO if are_equal else _IS_NOT_ZERO, ":c", a)
        elif are_equal:
            self._flags(_IS_NOT_GREATER, ":dc", a, b)
            self._flags(_IS_NOT_GREATER, ":dc", b, a)
        else:
            difference = self._at.beside(Kind.XOR, results=[variable()], operands=[a, b])
            difference.branch = self._branch
            self.operations.append(difference)
            self._flags(_IS_NOT_ZERO, ":c", difference.results[0])
