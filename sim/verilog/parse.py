"""A recursive-descent parser for the subset of Verilog that Yosys writes, and that Dojix makes of it."""

import re
from collections import deque

from ..tools.errors import ToolError
from .syntax import (
    COMPARISONS,
    SHIFTS,
    WAKE,
    Assignment,
    Case,
    Expression,
    If,
    Instance,
    Literal,
    Reference,
    Source,
    Statement,
    concatenation,
    operation,
)

_TOKEN = re.compile(r"\d+'[bdh][\w?]+|[\w$]+|\\\S+|>>>|<<|>>|[<>=!]=|&&|\S")
_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_YOSYS_WAKE = re.compile(r"\\\$auto\$verilog_backend\S+")
_PRECEDENCE = {"&&": 1, **dict.fromkeys((*COMPARISONS, *SHIFTS, *"&|^+-*/%"), 2)}
"""Two levels are enough, as unlike operators have parentheses between them, but for Yosys's `&&`."""
_UNARY = ("$signed", *"~!-&|^")


class UnsupportedError(ToolError):
    """The Verilog has something that is outside the subset."""


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = deque(_TOKEN.findall(_YOSYS_WAKE.sub(WAKE, _COMMENT.sub("", text))))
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
            if self._next() in ("input", "output"):  # Yosys lists only the names here.
                self._declaration()
        self._expect(";")
        while not self._take("endmodule"):
            self._item()
        return self._source

    def _item(self) -> None:
        source = self._source
        if self._tokens[0] in ("wire", "reg", "input", "output"):
            self._declaration()
            self._expect(";")
        elif self._take("assign"):
            source.assigns.append(self._assignment())
        elif self._take("initial"):
            for statement in self._statements():
                if not isinstance(statement, Assignment):
                    raise UnsupportedError("a condition in an initial block")
                source.initial.append(statement)
        elif self._take("always"):
            self._expect("@")
            if self._take("*"):
                wake = If(Reference(WAKE, 0, 1), [], [])
                source.combinational.append([each for each in self._statements() if each != wake])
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
            self._source.initial.append(Assignment(Reference(name, 0, width), self._number()))

    def _number(self) -> Literal:
        if not isinstance(value := self._expression(), Literal):
            raise UnsupportedError("an initial value that is not a number")
        return value

    def _instance(self) -> None:
        instance = Instance(self._next(), {})
        self._source.instances[self._next()] = instance
        self._expect("(")
        while self._take("."):
            port = self._next()
            self._expect("(")
            if self._tokens[0] != ")":
                instance.pins[port] = self._expression()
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
            condition = self._primary()
            then = self._statements()
            statements.append(If(condition, then, self._statements() if self._take("else") else []))
        elif self._take("casez"):
            statements.append(self._case())
        elif not self._take(";"):
            statements.append(self._assignment())
        return statements

    def _assignment(self) -> Assignment:
        target = self._primary()
        if not self._take("<="):
            self._expect("=")
        value = self._expression()
        self._expect(";")
        return Assignment(target, value)

    def _case(self) -> Case:
        selector = self._primary()
        arms = []
        otherwise = None
        while not self._take("endcase"):
            if self._take("default"):
                self._expect(":")
                otherwise = self._statements()
                continue
            patterns = []
            # Yosys writes no statement at all for an arm whose one assignment it has pruned.
            while not self._take(":"):
                patterns.append(_literal(self._next()))
                self._take(",")
            is_bare = self._tokens[0] in ("endcase", "default") or self._tokens[0][0].isdigit()
            arms.append((patterns, [] if is_bare else self._statements()))
        return Case(selector, arms, otherwise)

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
            left = operation(self._next(), left, self._expression(precedence))
        if not above and self._take("?"):
            return operation("?", left, *self._list(":"), self._expression())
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
            return self._concatenation()
        if token in _UNARY:
            return operation(token, self._primary())
        raise UnsupportedError(f"the token {token}")

    def _concatenation(self) -> Expression:
        """Parses what follows a `{`. A replication is spelt out."""
        if self._tokens[0].isdigit() and self._tokens[1] == "{":
            count = int(self._next())
            return concatenation(self._list("}") * count)
        return concatenation(reversed(self._list("}")))


def _literal(token: str) -> Literal:
    """Parses a number such as `8'b1?0?` or `12`. An unsized one has 32 bits, and `x` reads as 0."""
    size, _, number = token.partition("'") if "'" in token else ("32", "", f"d{token}")
    base = {"b": 2, "d": 10, "h": 16}[number[0]]
    digits = number[1:]
    if not re.search(r"[?zx]", digits):
        return Literal(int(digits, base), int(size))
    wildcards = int(re.sub(r"[?z]", f"{base - 1:x}", re.sub(r"[^?z]", "0", digits)), base)
    return Literal(int(re.sub(r"[?zx]", "0", digits), base), int(size), wildcards & (1 << int(size)) - 1)


def parse(text: str) -> Source:
    return _Parser(text).module()
