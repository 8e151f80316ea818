"""Code generation: writes nodes as blocking assignments, a machine word at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from .bits import TRUE, WORD, Bits, Node, Piece, cut, node_of, width_of, words
from .schedule import Block, Schedule, Step, accumulation
from .updates import Update

_FORMS = {"~": "~{}", "any": "|{}", "parity": "^{}", "copy": "{}", "?": "{} ? {} : {}"}
_KEPT_WHOLE = ("input", "join", "*")

Target = Callable[[int, int], str]
"""Gives the text that names some bits of a destination, from the lowest and how many."""


def sliced(name: str, size: int, low: int, width: int) -> str:
    """The text for `width` bits from `low` of the variable `name`, which has `size` bits."""
    return name if width == size else f"{name}[{low}+:{width}]"


class Variables:
    """Names the nodes. A wide one becomes a variable for each word, which Verilator handles far better."""

    def __init__(self) -> None:
        self._numbers: dict[Node, int] = {}
        self.widths: dict[str, int] = {}

    def declare(self, name: str, width: int) -> str:
        """Returns the variable's name. Its leading underscore keeps it apart from the ports."""
        self.widths[f"_{name}"] = width
        return f"_{name}"

    def parts(self, node: Node, low: int, width: int, prefix: str = "") -> list[str]:
        """Its bits, from the lowest. With no `prefix`, they are those of a register itself."""
        if node.kind == "input":
            return [sliced(node.name, node.width, low, width)]
        number = self._numbers.setdefault(node, len(self._numbers))
        size = node.width if node.kind in _KEPT_WHOLE else WORD
        parts = []
        for start in range(low - low % size, low + width, size):
            bits = min(size, node.width - start)
            name = self.declare(f"{prefix or f'r_{node.name}'}_{number}_{start // size}", bits)
            first = max(low, start)
            end = min(low + width, start + size)
            parts.append(sliced(name, bits, first - start, end - first))
        return parts

    def target(self, node: Node, offset: int = 0, prefix: str = "") -> Target:
        return lambda low, width: joined(self.parts(node, offset + low, width, prefix))


def joined(parts: list[str]) -> str:
    """A Verilog concatenation of `parts`, which are given lowest first."""
    return parts[0] if len(parts) == 1 else f"{{{', '.join(reversed(parts))}}}"


def when(condition: str, lines: Iterable[str]) -> list[str]:
    return [f"if ({condition}) begin", *lines, "end"]


class Statements:
    """One schedule's text. Its temporary variables start with `prefix`."""

    def __init__(self, schedule: Schedule, variables: Variables, prefix: str) -> None:
        self._schedule = schedule
        self._variables = variables
        self._prefix = prefix

    def lines(self, steps: list[Step | Block], update: Callable[[Update], Iterable[str]]) -> Iterator[str]:
        for step in steps:
            if isinstance(step, Block):
                bit, holds = step.condition
                test = self.value((bit,))
                yield from when(test if holds else f"!{test}", self.lines(step.steps, update))
            elif isinstance(step, Update):
                yield from update(step)
            else:
                yield from self._compute(self._variables.target(step, prefix=self._prefix), step)

    def if_enabled(self, enable: Bits, lines: Iterable[str]) -> Iterable[str]:
        return lines if enable == TRUE else when(self.value(enable), lines)

    def value(self, bits: Bits) -> str:
        """The expression for `bits`. Braces round each operator stop Verilog from widening it."""
        parts = []
        for piece, repeats in groupby(bits):
            text = self._piece(piece)
            count = len(list(repeats))
            parts.append(text if count == 1 else f"{{{count}{{{text}}}}}")
        return joined(parts)

    def _piece(self, piece: Piece) -> str:
        node, low, width = piece
        if node is None:
            return f"{width}'h{low:x}"
        if node not in self._schedule.inlined:
            prefix = "" if node.kind == "register" else self._prefix
            return joined(self._variables.parts(node, low, width, prefix))
        text = f"{{{self._word(node, 0)}}}"
        return text if width == node.width else f"{width}'({text} >> {low})"

    def _word(self, node: Node, low: int) -> str:
        """The expression for the node's word that starts at bit `low`."""
        operands = node.operands
        if node.kind == "read":
            return sliced(
                f"{node.name}[{self.value(operands[0])}]", node.width, low, min(WORD, node.width - low)
            )
        if node.kind == "window":
            return f"{self.value(operands[0])}[{self.value(operands[1])}+:{node.width}]"
        if node.width > WORD:
            operands = [cut(operand, low, WORD) for operand in operands]
        if node.kind == "join":
            return self.value(operands[0])
        return _FORMS.get(node.kind, f"{{}} {node.kind} {{}}").format(*map(self.value, operands))

    def assign(self, target: Target, bits: Bits) -> Iterator[str]:
        if (node := node_of(bits)) and node in self._schedule.inlined:
            yield from self._compute(target, node)
        else:
            for index, word in enumerate(words(bits)):
                yield f"{target(index * WORD, width_of(word))} = {self.value(word)};"

    def _compute(self, target: Target, node: Node) -> Iterator[str]:
        if node.width > WORD and node.kind == "*":
            yield f"{target(0, node.width)} = {' * '.join(map(self.value, node.operands))};"
        elif node.width > WORD and node.kind == "?":
            condition, a, b = node.operands
            yield from when(self.value(condition), self.assign(target, a))
            yield from ("else begin", *self.assign(target, b), "end")
        elif terms := accumulation(node):
            yield from self._accumulate(target, *terms)
        else:
            for low in range(0, node.width, WORD):
                yield f"{target(low, min(WORD, node.width - low))} = {self._word(node, low)};"

    def _accumulate(self, target: Target, rest: Bits, term: Bits) -> Iterator[str]:
        """Writes one stage of an AND-OR multiplexer, which ORs in `term` only if it is selected."""
        yield from self.assign(target, rest)
        enable = TRUE
        mux = node_of(term)
        if mux and mux in self._schedule.inlined:
            enable, term, _ = mux.operands
        places = [target(index * WORD, width_of(word)) for index, word in enumerate(words(term))]
        lines = [
            f"{place} = {place} | {self.value(word)};"
            for place, word in zip(places, words(term), strict=True)
        ]
        yield from self.if_enabled(enable, lines)
