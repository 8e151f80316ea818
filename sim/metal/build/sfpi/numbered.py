"""The registers that a program names by number: `l_reg`, and the constant registers."""

from .....hw.tensix.sfpu.isa import GENERAL_REGISTERS, LONG_IMMEDIATE, Register
from .liveness import hands_over
from .operations import Block, Function, Kind, NotInlinedError, SfpiError, Value

_LAST = {Kind.READ: Register.LANE_ID, Kind.WRITE: GENERAL_REGISTERS - 1}
_FIXED = (Register.CONSTANT_0_8373, Register.LANE_ID)


def check_numbers(function: Function) -> None:
    for operation in function:
        match operation.kind:
            case Kind.READ | Kind.WRITE if operation.addends:
                message = "a register's number must be known when the kernel is compiled"
                raise NotInlinedError(message, operation.debug)
            case Kind.READ | Kind.WRITE if operation.word > _LAST[operation.kind]:
                message = f"l_reg has {GENERAL_REGISTERS} registers, and this is number {operation.word}"
                raise SfpiError(message, operation.debug)
            case Kind.CONFIGURE if LONG_IMMEDIATE.from_bits(operation.word).vd in _FIXED:
                raise SfpiError("this constant is fixed: only the Prgm ones can be set", operation.debug)


def reserve_written(function: Function) -> None:
    """Keeps what is put in `l_reg`, on any path, until code that may read it by number or the return."""
    entries: dict[Block, set[Value]] = {block: set() for block in function.blocks}
    pending = function.blocks[::-1]
    while pending:
        block = pending.pop()
        written = set(entries[block])
        for operation in block.operations:
            if operation.kind is Kind.WRITE:
                written.add(operation.word)
            elif hands_over(operation) or (operation.kind is Kind.EXIT and not block.successors):
                operation.operands = sorted(written, key=str)
                written = set()
        for successor in block.successors:
            if not written <= entries[successor]:
                entries[successor] |= written
                pending.append(successor)
