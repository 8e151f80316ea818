"""Expressions over 32-bit elements, in the SIMD unit's own operations.

A value has no type. `+`, `-`, `*` and the comparisons are FP32's, and take a Python number as a float. `&`,
`|` and `^` work on bits, and take an `int` as bits. `apply` reaches the rest by their instructions' names.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count

import numpy as np

from ..steps import Formula, Term
from ..views import View

SIGN = 0x8000_0000
ALL_ONES = 0xFFFF_FFFF
INFINITY = 0x7F80_0000
NAN = 0x7FC0_0000

_ARITHMETIC = {"fadd", "fsub", "fmul", "fmadd", "fnmadd"}
_serial_numbers = count()


@dataclass(frozen=True, eq=False)
class Expression:
    op: str
    operands: tuple["Expression", ...] = ()
    immediate: int = 0
    view: View | None = None
    """What an input reads."""
    serial: int = field(default_factory=lambda: next(_serial_numbers))
    """Kernels compute terms in the order in which they were written, which keeps few values alive."""

    def __add__(self, other: "Operand") -> "Expression":
        return apply("fadd", self, number(other))

    def __sub__(self, other: "Operand") -> "Expression":
        return apply("fsub", self, number(other))

    def __rsub__(self, other: float) -> "Expression":
        return apply("fsub", number(other), self)

    def __mul__(self, other: "Operand") -> "Expression":
        return apply("fmul", self, number(other))

    def __lt__(self, other: "Operand") -> "Expression":
        return apply("flt", self, number(other))

    def __le__(self, other: "Operand") -> "Expression":
        return apply("fle", self, number(other))

    def __gt__(self, other: "Operand") -> "Expression":
        return apply("flt", number(other), self)

    def __and__(self, other: "Expression | int") -> "Expression":
        return apply("and", self, other)

    def __or__(self, other: "Expression | int") -> "Expression":
        return apply("or", self, other)

    def __xor__(self, other: "Expression | int") -> "Expression":
        return apply("xor", self, other)

    def __invert__(self) -> "Expression":
        return self ^ ALL_ONES

    def __neg__(self) -> "Expression":
        return self ^ SIGN

    def __abs__(self) -> "Expression":
        return self & ~SIGN

    def __lshift__(self, distance: int) -> "Expression":
        return Expression("slli", (self,), distance)

    def __rshift__(self, distance: int) -> "Expression":
        """Keeps the sign."""
        return Expression("srai", (self,), distance)

    def equals(self, other: "Operand") -> "Expression":
        return apply("feq", self, number(other))

    @property
    def float_value(self) -> float | None:
        """Its value, if it is a constant."""
        return float(np.uint32(self.immediate).view(np.float32)) if self.op == "constant" else None


Operand = Expression | float


def bits(value: "Expression | int") -> Expression:
    return value if isinstance(value, Expression) else Expression("constant", immediate=value & ALL_ONES)


def number(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else bits(int(np.float32(value).view(np.uint32)))


def read(view: View) -> Expression:
    return Expression("input", view=view)


def apply(op: str, *operands: Expression | int) -> Expression:
    return Expression(op, tuple(map(bits, operands)))


def fma(a: Operand, b: Operand, c: Operand) -> Expression:
    """a × b + c, rounded once."""
    return apply("fmadd", number(a), number(b), number(c))


def fnma(a: Operand, b: Operand, c: Operand) -> Expression:
    """c − a × b, rounded once."""
    return apply("fnmadd", number(a), number(b), number(c))


def select(mask: Expression, chosen: Operand, otherwise: Operand) -> Expression:
    return apply("select", number(chosen), number(otherwise), mask)


def polynomial(x: Expression, coefficients: Sequence[float]) -> Expression:
    """By Horner's rule, with the highest power first."""
    total = number(coefficients[0])
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def canonical(x: Expression) -> Expression:
    """x, with any NaN as arithmetic gives it. That is above every number, when compared as an integer."""
    return x if x.op in _ARITHMETIC else x * 1


def terms_of(results: Iterable[Expression]) -> list[Expression]:
    """Every expression that these are made of, each after its operands."""
    found: set[Expression] = set()
    waiting = list(results)
    while waiting:
        if (expression := waiting.pop()) not in found:
            found.add(expression)
            waiting += expression.operands
    return sorted(found, key=lambda expression: expression.serial)


def most_alive(results: Sequence[Expression]) -> int:
    """The most values that wait in registers at once. A constant does not: it is loaded for each use."""
    terms = terms_of(results)
    last_use = {operand: at for at, term in enumerate(terms) for operand in term.operands}
    last_use |= dict.fromkeys(results, len(terms))
    changes = [0] * (len(terms) + 1)
    for at, term in enumerate(terms):
        if term.op != "constant":
            changes[at] += 1
            changes[last_use[term]] -= 1
    return max(accumulate(changes))


def views_of(*results: Expression) -> list[View]:
    return list(dict.fromkeys(term.view for term in terms_of(results) if term.view))


def with_views(expression: Expression, replace: Callable[[View], View]) -> Expression:
    """The same arithmetic, on other inputs."""
    views = {view: replace(view) for view in views_of(expression)}
    copies: dict[Expression, Expression] = {}
    for term in terms_of([expression]):
        operands = tuple(copies[operand] for operand in term.operands)
        copies[term] = Expression(term.op, operands, term.immediate, term.view and views[term.view])
    return copies[expression]


def formula_of(results: Sequence[Expression], inputs: Sequence[View]) -> tuple[Formula, list[int]]:
    """The formula, with common subexpressions merged, and the number of each result's term."""
    numbers: dict[Term, int] = {}
    places: dict[Expression, int] = {}
    for expression in terms_of(results):
        operands = tuple(places[operand] for operand in expression.operands)
        immediate = inputs.index(expression.view) if expression.view else expression.immediate
        places[expression] = numbers.setdefault(Term(expression.op, operands, immediate), len(numbers))
    return tuple(numbers), [places[result] for result in results]
