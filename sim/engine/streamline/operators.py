"""Lowers Verilog's operators to `Logic`'s unsigned ones, by Verilog's rules for widths and signs."""

from ...verilog.parse import UnsupportedError
from ...verilog.syntax import COMPARISONS, SHIFTS, Case, Literal, Operation, is_operation
from .bits import Bits, cat, constant, cut, replace, resize, width_of
from .logic import Logic

_MOST_INDEX_BITS = 8


def evaluate(logic: Logic, operation: Operation, operands: list[Bits], context: int) -> Bits:
    """Builds one operation from its evaluated operands.

    `context` is the width of what it is assigned to, or 0 if it is self-determined.
    """
    operator = operation.operator
    signs = [is_operation(each, "$signed") for each in operation.operands]
    if operator in ("{", "$signed"):
        return cat(operands)
    if operator in "/%":
        raise UnsupportedError("a division")
    if operator == "&&":
        return logic.bitwise("&", *map(logic.any, operands))
    if len(operands) == 1 and operator in "!&|^":
        return _reduce(logic, operator, operands[0])
    if operator in SHIFTS:
        a, amount = operands
        a = resize(a, max(context, width_of(a)), signed=signs[0])
        if operator == ">>>" and signs[0]:
            # An arithmetic shift is a logical one between two XORs with the sign.
            fill = cat([cut(a, width_of(a) - 1, 1)] * width_of(a))
            return logic.bitwise(
                "^", logic.shift(">>", logic.bitwise("^", a, fill), amount, width_of(a)), fill
            )
        return logic.shift(operator[:2], a, amount, context or width_of(a))
    if operator == "?":
        return logic.mux(logic.any(operands[0]), *_extended(operands[1:], context, all(signs[1:])))
    if operator in COMPARISONS:
        return _compare(logic, operator, _extended(operands, 0, all(signs)), all(signs))
    return _arithmetic(logic, operator, _extended(operands, context, all(signs)))


def _extended(operands: list[Bits], context: int, signed: bool) -> list[Bits]:
    width = context or max(map(width_of, operands))
    return [resize(operand, width, signed=signed) for operand in operands]


def matches(logic: Logic, selector: Bits, patterns: list[Literal]) -> Bits:
    """Whether `selector` matches one of a `casez` arm's patterns, in the bits that are not wildcards."""
    return logic.any(cat(_matches(logic, selector, pattern) for pattern in patterns))


def arms_by_index(case: Case) -> list[int]:
    """The arm that each value of the selector takes, with the default last. Empty if there are too many."""
    if case.selector.width > _MOST_INDEX_BITS or len(case.arms) < 3:
        return []
    arms = [len(case.arms)] * (1 << case.selector.width)
    for arm, (patterns, _) in reversed(list(enumerate(case.arms))):
        for value, _, wildcards in patterns:
            for index in range(len(arms)) if wildcards else [value]:
                if index & ~wildcards == value:
                    arms[index] = arm
    return arms


def _matches(logic: Logic, selector: Bits, pattern: Literal) -> Bits:
    cared = [bit for bit in range(pattern.width) if not pattern.wildcards >> bit & 1]
    if not cared:
        return constant(1, 1)
    wanted = cat(constant(pattern.value >> bit, 1) for bit in cared)
    return logic.equal(cat(cut(selector, bit, 1) for bit in cared), wanted)


def _reduce(logic: Logic, operator: str, a: Bits) -> Bits:
    if operator == "&":
        return logic.equal(a, constant(-1, width_of(a)))
    if operator == "^":
        return logic.parity(a)
    return logic.any(a) if operator == "|" else logic.invert(logic.any(a))


def _compare(logic: Logic, operator: str, operands: list[Bits], signed: bool) -> Bits:
    top = width_of(operands[0]) - 1
    # Flipping both sign bits turns a signed comparison into an unsigned one.
    a, b = (replace(x, top, logic.invert(cut(x, top, 1))) if signed else x for x in operands)
    if operator in ("==", "!="):
        holds = logic.equal(a, b)
    else:
        holds = logic.less(a, b) if operator in ("<", ">=") else logic.less(b, a)
    return logic.invert(holds) if operator in ("!=", "<=", ">=") else holds


def _arithmetic(logic: Logic, operator: str, operands: list[Bits]) -> Bits:
    if operator == "~":
        return logic.invert(*operands)
    if operator == "*":
        return logic.multiply(*operands)
    if operator in "&|^":
        return logic.bitwise(operator, *operands)
    if len(operands) == 1:
        # Negation is subtraction from zero.
        operands = [constant(0, width_of(operands[0])), *operands]
    return logic.add(operator, *operands)
