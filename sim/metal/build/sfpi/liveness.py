"""Which values are live where, and how many registers each operation therefore needs."""

from collections.abc import Iterable, Iterator, Sequence

from .....hw.tensix.sfpu.isa import VECTOR_OPCODES, Opcode
from .operations import Block, Constant, Function, Kind, Operation, Value, needs_register

_NAME_REGISTERS = {*VECTOR_OPCODES, Opcode.REPLAY} - {Opcode.SFPNOP}


def hands_over(operation: Operation) -> bool:
    """Whether the registers pass here to or from code that names them by number."""
    if operation.kind is Kind.RAW:
        return bool(operation.addends) or operation.opcode in _NAME_REGISTERS
    return operation.kind in (Kind.LAUNCH, Kind.CALL)


def live_before(operation: Operation, after: frozenset[Value]) -> frozenset[Value]:
    if hands_over(operation):
        after = frozenset(value for value in after if isinstance(value, str))
    inputs = () if operation.kind is Kind.PHI else filter(needs_register, operation.inputs)
    return after.difference(operation.results).union(inputs)


def backwards(
    operations: Sequence[Operation], live: frozenset[Value]
) -> Iterator[tuple[Operation, frozenset[Value]]]:
    """Each operation from the last, with what is live after it. `live` is that of the last."""
    for operation in reversed(operations):
        yield operation, live
        live = live_before(operation, live)


def live_out(function: Function) -> dict[Block, frozenset[Value]]:
    """What is live at the end of each block."""
    passed: dict[str, set[Value]] = {block.name: set() for block in function.blocks}
    for operation in function:
        for source, value in zip(operation.sources, operation.operands, strict=False):
            passed.setdefault(source, set()).add(value)
    outs = {block: frozenset(filter(needs_register, passed[block.name])) for block in function.blocks}
    ins: dict[Block, frozenset[Value]] = {}
    changed = True
    while changed:
        changed = False
        for block in reversed(function.blocks):
            live = outs[block].union(*(ins.get(successor, ()) for successor in block.successors))
            if block not in ins or live != outs[block]:
                outs[block] = live
                for operation in reversed(block.operations):
                    live = live_before(operation, live)
                ins[block] = live
                changed = True
    return outs


def live_after(function: Function) -> dict[Operation, frozenset[Value]]:
    outs = live_out(function)
    return {op: live for block in function.blocks for op, live in backwards(block.operations, outs[block])}


def constants_in(operations: Iterable[Operation]) -> set[Constant]:
    return {value for operation in operations for value in operation.operands if isinstance(value, Constant)}


def demand(operation: Operation, after: frozenset[Value]) -> int:
    """The registers in use at an operation, with its constants, and copies of what it must not overwrite."""
    copies = sum(
        place in operation.result_places and (value in after or isinstance(value, int))
        for place, value in zip(operation.operand_places, operation.operands, strict=False)
    )
    before = len(live_before(operation, after)) + len(constants_in([operation]))
    return max(before + (0 if operation.commutes else copies), len(after.union(operation.results)))
