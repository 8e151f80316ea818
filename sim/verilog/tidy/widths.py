"""Spells out Verilog's implicit extension and truncation, so that an expression means the same anywhere.

Verilog works out most operators at the width of the widest thing in the statement, and as signed only if
every operand is. So `~a` or `a + b` may change its value when it is moved into another expression. Here each
operand is cut or padded to its operator's own width. After that, nothing that is put in an operand's place
can be widened.
"""

from ..syntax import (
    COMPARISONS,
    SHIFTS,
    Expression,
    Literal,
    Operation,
    cut,
    gives_one_bit,
    is_operation,
    operation,
)

_LOW_BITS_ALONE = ("+", "-", "*", "&", "|", "^", "~", "<<", "?")
"""The operators whose low bits depend on no higher bit of what they compute with."""


def _is_signed(expression: Expression) -> bool:
    return is_operation(expression, "$signed")


def _without_sign(expression: Expression) -> Expression:
    return (
        expression.operands[0] if isinstance(expression, Operation) and _is_signed(expression) else expression
    )


def _one_bit(value: Operation) -> Operation:
    operator, operands, _ = value
    if operator == "!":
        (operand,) = operands
        if operand.width == 1:
            return operation("~", operand)
        return operation("==", operand, Literal(0, operand.width))
    if operator in COMPARISONS and not all(map(_is_signed, operands)):
        width = max(operand.width for operand in operands)
        return operation(operator, *(cut(_without_sign(operand), 0, width) for operand in operands))
    return value


def can_narrow(value: Operation) -> bool:
    """Whether its low bits stay the same if it is assigned to fewer.

    A logical shift of a signed operand brings down as many copies of the sign as the target had room for.
    """
    return value.operator != ">>" or not _is_signed(value.operands[0])


def sized(value: Operation, width: int) -> Operation:
    """What assigning `value`, which is one operator on wiring, to `width` bits gives.

    The result has that width itself unless it `stands_alone`. What gives one bit is left at one bit.
    """
    operator, operands, _ = value
    if gives_one_bit(operator, operands):
        return _one_bit(value)
    # A multiplexer's select and a shift's amount have widths of their own.
    start = int(operator == "?")
    end = 1 if operator in SHIFTS else len(operands)
    data = operands[start:end]
    if operator in _LOW_BITS_ALONE:
        if all(map(_is_signed, data)) and any(operand.width < width for operand in data):
            return value
    elif all(map(_is_signed, data)):
        return value
    else:
        width = max(width, *(operand.width for operand in data))
    resized = (cut(_without_sign(operand), 0, width) for operand in data)
    return operation(operator, *operands[:start], *resized, *operands[end:])


def stands_alone(value: Expression, width: int) -> bool:
    """Whether a `sized` value is right only as the whole of an assignment to `width` bits.

    That is so if the assignment cuts or extends it, or if an unsigned neighbour would undo its sign.
    """
    operands = value.operands if isinstance(value, Operation) and value.operator not in COMPARISONS else ()
    return value.width != width or any(map(_is_signed, operands))
