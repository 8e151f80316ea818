"""Gives constants registers: for a whole launch where some are spare, and otherwise just before each use."""

from collections import Counter, defaultdict

from .....hw.tensix.sfpu.isa import LOAD_IMMEDIATE, Opcode
from .liveness import constants_in, demand, hands_over, live_after
from .operations import Block, Constant, Function, Kind, Operation, Value, encode, signed, variable
from .selection import BARRIERS, load_constant

_AS_BF16, _AS_FP16, _AS_UNSIGNED, _AS_SIGNED, _AS_LOW_HALF = 0, 1, 2, 4, 10
"""The modes of SFPLOADI."""
_LOOP_WEIGHT = 8


def _load(mod: int, half: int) -> int:
    return encode(Opcode.SFPLOADI) | mod << LOAD_IMMEDIATE["mod"].offset | half % 2**16


LOAD_HIGH_HALF = _load(_AS_BF16, 0)
LOAD_LOW_HALF = _load(_AS_LOW_HALF, 0)


def loads_of(bits: int) -> list[int]:
    """The one or two instructions that load a word."""
    exponent = (bits >> 23 & 0xFF) - 112
    if bits % 2**16 == 0:
        return [_load(_AS_BF16, bits >> 16)]
    if -(2**15) <= signed(bits) < 2**16:
        return [_load(_AS_SIGNED if signed(bits) < 0 else _AS_UNSIGNED, bits)]
    if bits % 2**13 == 0 and 0 < exponent < 31:
        return [_load(_AS_FP16, bits >> 31 << 15 | exponent << 10 | bits >> 13 & 0x3FF)]
    return [_load(_AS_BF16, bits >> 16), _load(_AS_LOW_HALF, bits)]


def load_cost(constant: Constant) -> int:
    return len(loads_of(constant.bits)) if isinstance(constant.bits, int) else 2


def _launches(function: Function) -> dict[Operation, list[tuple[Block, Operation]]]:
    """Each LAUNCH, with the operations that it always reaches with no other user of the registers between."""

    def step(launch: Operation | None, operation: Operation) -> Operation | None:
        if operation.kind is Kind.LAUNCH and not operation.branch:
            return operation
        return None if hands_over(operation) or operation.kind is Kind.FENCE else launch

    entries: dict[Block, Operation | None] = {function.blocks[0]: None}
    pending = [function.blocks[0]]
    while pending:
        block = pending.pop()
        launch = entries[block]
        for operation in block.operations:
            launch = step(launch, operation)
        for successor in block.successors:
            if successor not in entries or entries[successor] not in (None, launch):
                entries[successor] = None if successor in entries else launch
                pending.append(successor)
    reached = defaultdict(list)
    for block in function.blocks:
        launch = entries[block]
        for operation in block.operations:
            if launch := step(launch, operation):
                reached[launch].append((block, operation))
    return reached


def hoist(function: Function, registers: int) -> None:
    """Loads the constants that save most at the start of each launch, while `registers` are enough."""
    lives = live_after(function)
    for launch, reached in _launches(function).items():
        home = reached[0][0]
        blocks = {block for block, _ in reached}
        start = home.operations.index(launch) + 1
        next_barrier = next(op.line for op in home.operations[start:] if op.kind in BARRIERS)
        demands = {operation: demand(operation, lives[operation]) for _, operation in reached}
        savings: Counter[Constant] = Counter()
        for block, operation in reached:
            for constant in sorted(constants_in([operation]), key=str):
                savings[constant] += load_cost(constant) * (1 if block is home else _LOOP_WEIGHT)
        for constant, saving in savings.most_common():
            block, line = function.scalars.get(str(constant.bits), (None, 0))
            is_known = block not in blocks or (block is home and line < next_barrier)
            grown = {op: count + (not _borrows(op, constant)) for op, count in demands.items()}
            if saving > load_cost(constant) and is_known and max(grown.values()) <= registers:
                demands = grown
                load = load_constant(launch.beside(Kind.CONSTANT, results=[variable()]), constant)
                load.line = max(load.line, line + 1 if block is home else 0)
                home.operations.insert(start, load)
                for operation in demands:
                    operation.operands = [load.results[0] if v == constant else v for v in operation.operands]


def _borrows(operation: Operation, constant: Constant) -> bool:
    """Whether an operation reads a constant, and leaves its register as it was."""
    places = zip(operation.operand_places, operation.operands, strict=False)
    return any(value == constant and place not in operation.result_places for place, value in places)


def rematerialise(function: Function) -> None:
    """Loads each remaining constant where it is used."""
    for block in function.blocks:
        operations: list[Operation] = []
        for operation in block.operations:
            constants = constants_in([operation])
            if constants and operation.kind is Kind.PURE and operation.word == encode(Opcode.SFPMOV):
                load_constant(operation, constants.pop())
            loaded: dict[Value, Value] = {constant: variable() for constant in sorted(constants, key=str)}
            for constant, value in loaded.items():
                operations.append(load_constant(operation.beside(Kind.CONSTANT, results=[value]), constant))
            operation.operands = [loaded.get(value, value) for value in operation.operands]
            operations.append(operation)
        block.operations = operations
