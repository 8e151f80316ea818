"""A recursive-descent parser for the subset of Verilog that the emitter writes."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(r"\d+'[bdh][\w?]+|[\w$]+|>>>|<<|>>|[<>=!]=|&&|\S")
_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_PRECEDENCE = {"&&": 1, **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "<<", ">>", ">>>", *"&|^+-*"), 2)}
"""Yosys writes one of these operators in an expression, or `&&` between such, so two levels are enough."""


class UnsupportedError(Exception):
    """The design has something that only Verilator itself can compile."""


class Literal(NamedTuple):
    value: int
    width: int
    cared: int
    """The bits that are not wildcards."""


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


Expression = Literal | Reference | Operation


class Assignment(NamedTuple):
    target: Expression
    value: Expression


class Choice(NamedTuple):
    """An `if` or a `casez`."""

    branches: "list[tuple[Expression, list[Statement]]]"
    otherwise: "list[Statement]"


Statement = Assignment | Choice


@dataclass
class Source:
    """One parsed module. `widths` has every signal, and `rows` the depth of every memory."""

    widths: dict[str, int] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    initial: list[Statement] = field(default_factory=list)
    combinational: list[list[Statement]] = field(default_factory=list)
    clocked: list[list[Statement]] = field(default_factory=list)
    pins: dict[str, dict[str, Expression]] = field(default_factory=dict)
    """What each instance's ports are joined to."""


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = deque(_TOKEN.findall(_COMMENT.sub("", text)))
        self._next = self._tokens.popleft
        self._source = Source()

    def _take(self, token: str) -> bool:
        """Consumes the next token if it is `token`, and returns whether it was."""
        return self._tokens[0] == token and bool(self._next())

    def _expect(self, tokens: str) -> None:
        for token in tokens.split():
            if not self._take(token):
                raise UnsupportedError(f"expected {token}, not {self._tokens[0]}")

    def module(self) -> Source:
        while self._next() != "(":
            pass
        while not self._take(")"):
            self._next()  # The direction.
            self._declaration()
            self._take(",")
        self._expect(";")
        while not self._take("endmodule"):
            self._item()
        return self._source

    def _item(self) -> None:
        source = self._source
        if self._tokens[0] in ("wire", "reg"):
            self._declaration()
            self._expect(";")
        elif self._take("assign"):
            source.combinational.append(self._statements())
        elif self._take("initial"):
            source.initial += self._statements()
        elif self._take("always"):
            self._expect("@")
            if self._take("*"):
                source.combinational.append(self._statements())
            else:
                self._expect("( posedge clk )")
                source.clocked.append(self._statements())
        else:
            self._instance()

    def _declaration(self) -> None:
        self._next()
        self._take("signed")  # Yosys marks each signed operand anyway.
        _, width = self._range() if self._take("[") else (0, 1)
        name = self._next()
        self._source.widths[name] = width
        if self._take("["):
            _, self._source.rows[name] = self._range()
        if self._take("="):
            self._source.initial.append(Assignment(Reference(name, 0, width), self._expression()))

    def _instance(self) -> None:
        self._next()  # The module.
        pins = self._source.pins[self._next()] = {}
        self._expect("(")
        while self._take("."):
            port = self._next()
            self._expect("(")
            if self._tokens[0] != ")":
                pins[port] = self._expression()
            self._expect(")")
            self._take(",")
        self._expect(") ;")

    def _range(self) -> tuple[int, int]:
        """Parses what follows a `[`. Returns the lowest index and the count."""
        if self._take("-"):  # How Yosys declares a wire with no bits.
            self._expect("1 : 0 ]")
            return 0, 0
        high = self._next()
        low = self._next() if self._take(":") else high
        if not (high + low).isdigit():
            raise UnsupportedError(f"a variable index, {high}")
        self._expect("]")
        return int(low), int(high) - int(low) + 1

    def _statements(self) -> list[Statement]:
        statements = []
        if self._take("begin"):
            while not self._take("end"):
                statements += self._statements()
        elif self._take("if"):
            branch = self._primary(), self._statements()
            statements.append(Choice([branch], self._statements() if self._take("else") else []))
        elif self._take("casez"):
            statements.append(self._case())
        elif not self._take(";"):
            target = self._primary()
            if not self._take("<="):
                self._expect("=")
            statements.append(Assignment(target, self._expression()))
            self._expect(";")
        return statements

    def _case(self) -> Choice:
        selector = self._primary()
        choice = Choice([], [])
        while not self._take("endcase"):
            if self._take("default"):
                self._expect(":")
                choice.otherwise.extend(self._statements())
            else:
                choice.branches.append((Operation("casez", (selector, *self._list(":"))), self._statements()))
        return choice

    def _list(self, end: str) -> list[Expression]:
        items = [self._expression()]
        while self._take(","):
            items.append(self._expression())
        self._expect(end)
        return items

    def _expression(self, above: int = 0) -> Expression:
        """Precedence climbing: takes the binary operators that bind tighter than `above`."""
        left = self._primary()
        while (precedence := _PRECEDENCE.get(self._tokens[0], 0)) > above:
            left = Operation(self._next(), (left, self._expression(precedence)))
        if not above and self._take("?"):
            return Operation("?", (left, *self._list(":"), self._expression()))
        return left

    def _primary(self) -> Expression:
        token = self._next()
        if token in self._source.widths:
            row = self._list("]")[0] if token in self._source.rows and self._take("[") else None
            low, width = self._range() if self._take("[") else (0, self._source.widths[token])
            return Reference(token, low, width, row)
        if token[0].isdigit():
            return _literal(token)
        if token == "(":
            return self._list(")")[0]
        if token == "{":
            return Operation("{", tuple(reversed(self._list("}"))))
        if token in ("$signed", *"~!-&|^"):
            return Operation(token, (self._primary(),))
        raise UnsupportedError(f"the token {token}")


def _literal(token: str) -> Literal:
    """Parses a number such as `8'b1?0?` or `12`. An unsized one has 32 bits, and `x` reads as 0."""
    size, _, number = token.partition("'") if "'" in token else ("32", "", f"d{token}")
    width = int(size)
    base = {"b": 2, "d": 10, "h": 16}[number[0]]
    digits = number[1:]
    wildcards = int(re.sub(r"[?z]", f"{base - 1:x}", re.sub(r"[^?z]", "0", digits)), base)
    return Literal(int(re.sub(r"[?zx]", "0", digits), base), width, (1 << width) - 1 & ~wildcards)


def parse(text: str) -> Source:
    return _Parser(text).module()
