"""Code generation for assignments. Wide values are moved as blocks of words, which are vectors."""

from collections.abc import Callable, Iterable, Iterator

from .bits import WORD, Bits, Node, cut, node_of, ones, width_of
from .expressions import Expressions, literal, type_of
from .layout import WORD_BYTES

BLOCK_WORDS = (8, 4, 2)


def when(condition: str, lines: Iterable[str]) -> list[str]:
    return [f"if ({condition}) {{", *lines, "}"]


class Moves:
    """Where a method takes `change`, that variable is made nonzero if the target's value changes."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions

    def assign(self, target: Node, low: int, bits: Bits, change: str | None = None) -> Iterator[str]:
        """Writes `bits` over those of `target` from `low`."""
        if (node := node_of(bits)) and node.width > WORD and node in self._expressions.inlined:
            return self.operate(target, low, node, change)
        return self.write(target, low, lambda text: text, [bits], change)

    def operate(self, target: Node, low: int, node: Node, change: str | None) -> Iterator[str]:
        """Assigns the result of a wide multiplexer or gate."""
        if node.kind == "?":
            condition, a, b = node.operands
            yield from when(self._expressions.value(condition), self.assign(target, low, a, change))
            yield from ("else {", *self.assign(target, low, b, change), "}")
        else:
            yield from self.write(target, low, _GATES[node.kind], list(node.operands), change)

    def write(
        self, target: Node, low: int, gate: Callable[..., str], operands: list[Bits], change: str | None
    ) -> Iterator[str]:
        """Assigns a bitwise function of `operands`: as blocks where it can, and else a word at a time."""
        expressions = self._expressions
        if target.width <= WORD:
            bits = operands[0]
            text = expressions.value(bits, target.lanes, target.width)
            yield from self._merge(expressions.place(target), target, low, width_of(bits), text, change)
            return
        width = width_of(operands[0])
        done = 0
        while done < width:
            at = low + done
            for count in BLOCK_WORDS if at % WORD == 0 else ():
                blocks = [self._block(cut(each, done, count * WORD), count) for each in operands]
                if None not in blocks:
                    place = f"AT(u64x{count}, {expressions.address(target, at // 8)})"
                    yield from _set(place, f"u64x{count}", gate(*blocks), change)
                    done += count * WORD
                    break
            else:
                size = min(WORD - at % WORD, width - done)
                text = gate(*(expressions.value(cut(each, done, size), width=WORD) for each in operands))
                text = text if size == WORD else f"({text} & {literal(ones(size), WORD)})"
                word = Node("word", min(WORD, target.width - at // WORD * WORD))
                yield from self._merge(
                    expressions.word(target, at // WORD), word, at % WORD, size, text, change, WORD
                )
                done += size

    def _merge(
        self,
        place: str,
        shape: Node,
        low: int,
        width: int,
        text: str,
        change: str | None,
        type_width: int = 0,
    ) -> Iterator[str]:
        """Writes `width` bits into a narrow `place`, and keeps the others."""
        type_width = type_width or shape.width
        if width < shape.width:
            kept = literal(ones(shape.width) & ~(ones(width) << low), type_width)
            text = f"({place} & {kept} | {text} << {low})"
        return _set(place, type_of(type_width, shape.lanes), text, change)

    def _block(self, bits: Bits, count: int) -> str | None:
        """`bits` as a vector of `count` words, or None if they are not all in one piece."""
        kind = f"u64x{count}"
        if len(bits) != 1 or width_of(bits) < count * WORD:
            return None
        ((node, low, width),) = bits
        if not node:
            return {0: f"({kind})0", ones(width): f"({kind})~0ull"}.get(low)
        if node in self._expressions.inlined:
            values = node.operands[node.kind == "?" :]
            blocks = [self._block(cut(each, low, width), count) for each in values]
            if None in blocks:
                return None
            if node.kind == "?":
                return f"({self._expressions.value(node.operands[0])} ? {blocks[0]} : {blocks[1]})"
            return _GATES[node.kind](*blocks)
        index, places = divmod(low, WORD)
        first, second = (
            f"AT({kind}, {self._expressions.address(node, WORD_BYTES * (index + n))})" for n in range(2)
        )
        return f"({first} >> {places} | {second} << {WORD - places})" if places else first


_GATES: dict[str, Callable[..., str]] = {
    "~": lambda a: f"(~{a})",
    "&": lambda a, b: f"({a} & {b})",
    "|": lambda a, b: f"({a} | {b})",
    "^": lambda a, b: f"({a} ^ {b})",
}


def _set(place: str, kind: str, text: str, change: str | None) -> Iterator[str]:
    if not change:
        yield f"{place} = {text};"
    else:
        difference = f"ANY(new ^ {place})" if "x" in kind else f"new ^ {place}"
        yield f"{{ {kind} new = {text}; {change} |= {difference}; {place} = new; }}"
