"""Writes a module's syntax tree as text, in lines of at most `COLUMNS` wherever they can be broken."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ..ports import Port
from ..syntax import (
    WAKE,
    Assignment,
    Case,
    Expression,
    If,
    Literal,
    Operation,
    Reference,
    Source,
    Statement,
    is_operation,
    targets,
)

COLUMNS = 110
_CHAINED = ("&", "|", "^", "+")
"""`a & b & c` needs no parentheses. Any other two operators get them, so no reader needs the precedences."""


def _literal(literal: Literal) -> str:
    value, width, wildcards = literal
    if wildcards:
        bits = ("?" if wildcards >> bit & 1 else str(value >> bit & 1) for bit in reversed(range(width)))
        return f"{width}'b{''.join(bits)}"
    return f"1'b{value}" if width == 1 else f"{width}'h{value:x}"


def _range(width: int) -> str:
    return f" [{width - 1}:0]" if width > 1 else ""


def _terms(value: Operation) -> list[tuple[str, Expression]]:
    """The operands of a binary operator or of `?:`, each after its symbol. A chain is one list."""
    operator, operands, _ = value
    if operator == "?":
        terms = [("", operands[0]), ("? ", operands[1])]
        last = operands[2]
        if isinstance(last, Operation) and last.operator == "?":
            (_, condition), *rest = _terms(last)
            return [*terms, (": ", condition), *rest]
        return [*terms, (": ", last)]
    left, right = operands
    if isinstance(left, Operation) and left.operator == operator in _CHAINED and len(left.operands) == 2:
        return [*_terms(left), (f"{operator} ", right)]
    return [("", left), (f"{operator} ", right)]


def _is_bare(operand: Expression, *, after_unary: bool) -> bool:
    """Whether the operand needs no parentheses."""
    if isinstance(operand, Operation):
        return operand.operator in ("{", "$signed") or (operand.operator == "~" and not after_unary)
    return True


def _filled(items: Sequence[str], indent: str) -> list[str]:
    """Items with commas between them, as many to a line as fit. One that has several lines stands apart."""
    lines: list[str] = []
    for index, item in enumerate(items):
        item += "," if index < len(items) - 1 else ""
        if lines and "\n" not in lines[-1] + item and len(lines[-1]) + len(item) < COLUMNS:
            lines[-1] += f" {item}"
        else:
            lines.append(indent + item)
    return lines


class _Writer:
    def __init__(self, source: Source, names: Mapping[str, str]) -> None:
        self._source = source
        self._names = names

    def _flat(self, value: Expression) -> str:
        """The expression on one line."""
        if isinstance(value, Literal):
            return _literal(value)
        if isinstance(value, Reference):
            name, low, width, row = value
            text = self._names[name]
            if row is not None:
                text += f"[{row.value if isinstance(row, Literal) else self._flat(row)}]"
            if width == self._source.widths[name]:
                return text
            return f"{text}[{low}]" if width == 1 else f"{text}[{low + width - 1}:{low}]"
        operator, operands, _ = value
        if operator == "{":
            runs = [(self._flat(part), len(list(run))) for part, run in groupby(reversed(operands))]
            items = [text if count == 1 else f"{{{count}{{{text}}}}}" for text, count in runs]
            return items[0] if len(items) == 1 else f"{{{', '.join(items)}}}" if items else "1'b0"
        if operator == "$signed":
            return f"$signed({self._flat(operands[0])})"
        if len(operands) == 1:
            return operator + self._operand(operands[0], after_unary=True)
        return " ".join(symbol + self._operand(operand) for symbol, operand in _terms(value))

    def _operand(self, operand: Expression, *, after_unary: bool = False) -> str:
        text = self._flat(operand)
        return text if _is_bare(operand, after_unary=after_unary) else f"({text})"

    def _wrapped(self, value: Expression, indent: str, room: int) -> str:
        """The expression, on several lines if it is longer than `room`. Its line starts with `indent`."""
        text = self._flat(value)
        if len(text) <= room or not isinstance(value, Operation):
            return text
        operator, operands, _ = value
        inner = f"{indent}  "
        room = COLUMNS - len(inner) - 1
        if operator == "{":
            items = []
            for part, run in groupby(reversed(operands)):
                count = len(list(run))
                item = self._wrapped(part, inner, room if count == 1 else room - len(f"{{{count}{{}}}}"))
                if item[0] == "\n":
                    item = self._enclosed(part, inner)
                items.append(item if count == 1 else f"{{{count}{{{item}}}}}")
            return "\n".join(["{", *_filled(items, inner), f"{indent}}}"])
        if operator == "$signed":
            return f"$signed{self._enclosed(operands[0], indent)}"
        if len(operands) == 1:
            (operand,) = operands
            if _is_bare(operand, after_unary=True):
                return operator + self._wrapped(operand, indent, 0)
            return operator + self._enclosed(operand, indent)
        lines: list[str] = []
        for symbol, operand in _terms(value):
            text = self._operand(operand)
            if symbol == "? " and "\n" not in lines[-1] and len(lines[-1]) + len(text) + 3 <= room:
                lines[-1] += f" ? {text}"
            elif len(symbol + text) <= room:
                lines.append(symbol + text)
            elif _is_bare(operand, after_unary=False):
                lines.append(symbol + self._wrapped(operand, inner, 0))
            else:
                lines.append(symbol + self._enclosed(operand, inner))
        return "".join(f"\n{inner}{line}" for line in lines)

    def _enclosed(self, value: Expression, indent: str, room: int = 0) -> str:
        """The expression in parentheses, which have lines of their own if it is longer than `room`."""
        if len(text := self._flat(value)) <= room:
            return f"({text})"
        if is_operation(value, "{"):
            return f"({self._wrapped(value, indent, 0)})"
        inner = f"{indent}  "
        if _breaks_at_once(value) and len(inner + text) > COLUMNS:
            return f"({self._wrapped(value, indent, 0)}\n{indent})"
        return f"(\n{inner}{self._wrapped(value, inner, COLUMNS - len(inner))}\n{indent})"

    def assignment(self, statement: Assignment, indent: str, symbol: str = "=", keyword: str = "") -> str:
        start = f"{indent}{keyword}{self._flat(statement.target)} {symbol}"
        text = self._flat(statement.value)
        if len(start) + len(text) + 2 <= COLUMNS:
            return f"{start} {text};"
        if len(indent) + len(text) + 3 <= COLUMNS:
            return f"{start}\n{indent}  {text};"
        space = "" if _breaks_at_once(statement.value) else " "
        return f"{start}{space}{self._wrapped(statement.value, indent, 0)};"

    def statements(self, statements: Sequence[Statement], indent: str, symbol: str) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Assignment):
                yield self.assignment(statement, indent, symbol)
            elif isinstance(statement, If):
                yield from self._if(statement, indent, symbol, "")
            else:
                yield from self._case(statement, indent, symbol)

    def _if(self, statement: If, indent: str, symbol: str, before: str) -> Iterator[str]:
        start = f"{indent}{before}if "
        yield f"{start}{self._enclosed(statement.condition, indent, COLUMNS - len(start) - 8)} begin"
        yield from self.statements(statement.then, f"{indent}  ", symbol)
        match statement.otherwise:
            case [If() as otherwise]:
                yield from self._if(otherwise, indent, symbol, "end else ")
                return
            case [_, *_]:
                yield f"{indent}end else begin"
                yield from self.statements(statement.otherwise, f"{indent}  ", symbol)
        yield f"{indent}end"

    def _case(self, statement: Case, indent: str, symbol: str) -> Iterator[str]:
        yield f"{indent}casez {self._enclosed(statement.selector, indent, COLUMNS - len(indent) - 8)}"
        arms = [(list(map(_literal, patterns)), body) for patterns, body in statement.arms]
        arms += [] if statement.otherwise is None else [(["default"], statement.otherwise)]
        for labels, body in arms:
            label = "\n".join(_filled(labels, f"{indent}  ")) + ":"
            lines = self.statements(body, f"{indent}    ", symbol)
            if not body:
                yield f"{label} ;"
            elif len(body) == 1:
                yield from (label, *lines)
            else:
                yield from (f"{label} begin", *lines, f"{indent}  end")
        yield f"{indent}endcase"

    def instance(self, name: str) -> Iterator[str]:
        module, pins, _ = self._source.instances[name]
        yield f"  {module} {self._names[name]} ("
        yield ",\n".join(
            f"    .{port}{self._enclosed(pin, '    ', COLUMNS - len(port) - 8)}" for port, pin in pins.items()
        )
        yield "  );"


def _breaks_at_once(value: Expression) -> bool:
    """Whether the expression starts on a new line when it is wrapped."""
    return isinstance(value, Operation) and value.operator != "{" and len(value.operands) > 1


def _header(name: str, ports: Sequence[Port], registers: set[str], initial: Mapping[str, str]) -> list[str]:
    """An ANSI port list, with a group to a paragraph."""
    lines = [f"module {name} ("]
    column = max((len(_range(port.width)) for port in ports), default=0)
    for index, port in enumerate(ports):
        if index and port.group != ports[index - 1].group:
            lines.append("")
        direction = "output" if port.output else "input "
        kind = "reg " if port.name in registers else "wire"
        comma = "," if index < len(ports) - 1 else ""
        value = initial.get(port.name, "")
        line = f"  {direction} {kind}{_range(port.width):{column}} {port.name}{value}{comma}"
        labels = [f"{number} {label}" for number, label in port.labels.items()]
        comment = _filled(labels, f"{' ' * len(line)}  // ")
        lines += [line + comment[0][len(line) :], *comment[1:]] if comment else [line]
    return [*lines, ");"]


def layout(name: str, source: Source, names: Mapping[str, str], ports: Sequence[Port]) -> str:
    """The module's text. `names` has the identifier of each signal to declare, and of each instance."""
    writer = _Writer(source, names)
    registers = {
        names[each.name] for block in (*source.combinational, *source.clocked) for each in targets(block)
    }
    initial: dict[str, str] = {}
    contents: dict[str, list[Assignment]] = {memory: [] for memory in source.rows}
    for statement in source.initial:
        target, value = statement
        assert isinstance(target, Reference)
        assert isinstance(value, Literal)
        if target.row is not None:
            contents[target.name].append(statement)
        elif target.name in names:
            registers.add(names[target.name])
            initial[names[target.name]] = f" = {_literal(value)}"
    declarations = {}
    for signal, plain in names.items():
        if signal in source.rows:
            declarations[plain] = (
                f"  reg [{source.widths[signal] - 1}:0] {plain} [{source.rows[signal] - 1}:0];"
            )
        elif signal in source.widths:
            kind = "reg" if plain in registers else "wire"
            declarations[plain] = f"  {kind}{_range(source.widths[signal])} {plain}{initial.get(plain, '')};"
    for port in ports:
        del declarations[port.name]
    wake = f"  reg {WAKE} = 0;  // Each `always @*` block reads this, so that it runs at time zero."
    paragraphs = [
        [*_header(name, ports, registers, initial), *([wake] if source.combinational else [])],
        [declarations[plain] for plain in sorted(declarations)],
        [writer.assignment(statement, "  ", keyword="assign ") for statement in source.assigns],
        *(list(writer.instance(instance)) for instance in source.instances),
    ]
    for block in source.combinational:
        lines = writer.statements(block, "    ", "=")
        paragraphs.append(["  always @* begin", f"    if ({WAKE}) begin end", *lines, "  end"])
    for block in source.clocked:
        paragraphs.append(["  always @(posedge clk) begin", *writer.statements(block, "    ", "<="), "  end"])
    for rows in filter(None, contents.values()):
        paragraphs.append(["  initial begin", *writer.statements(rows, "    ", "="), "  end"])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\nendmodule\n"
