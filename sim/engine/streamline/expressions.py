"""Code generation for narrow values: C expressions of type `u32` or `u64`, or vectors of those.

Every expression is clean: it has no bit set above its value's width.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .bits import (
    WORD,
    Bits,
    Node,
    Piece,
    cut,
    element_bits,
    greatest,
    lanes_of,
    nodes_in,
    ones,
    value_of,
    width_of,
)
from .flatten import Memory
from .guards import work
from .layout import WORD_BYTES, Layout, lane_bytes, node_bytes, value_bytes

_MEMBERS = {1: "b", 2: "h", 4: "w", 8: "q"}
_MOST_SHUFFLED = 128
_MOST_SPECULATED = 12
"""A multiplexer is a branch only if its arms have more work than this."""


def type_of(width: int, lanes: int = 0) -> str:
    return f"u{8 * lane_bytes(width)}x{lanes}" if lanes else f"u{8 * lane_bytes(width)}"


def literal(value: int, width: int) -> str:
    return f"{value:#x}ull" if width > WORD // 2 else f"{value:#x}u"


def variable(offset: int, size: int) -> str:
    """The integer of `size` bytes at that place in the state, to assign to."""
    return f"s->{_MEMBERS[size]}[{offset // size}]"


def _masked(text: str, width: int, type_width: int) -> str:
    return text if width == 8 * lane_bytes(type_width) else f"({text} & {literal(ones(width), type_width)})"


def _converted(text: str, width: int, new_width: int, lanes: int) -> str:
    if lane_bytes(width) == lane_bytes(new_width):
        return text
    return f"CONVERT({type_of(new_width, lanes)}, {text})" if lanes else f"({type_of(new_width)}){text}"


@dataclass
class Context:
    """What all of a program's code shares."""

    layout: Layout
    memories: Mapping[str, Memory]
    memory_numbers: dict[str, int] = field(default_factory=dict)
    """A memory is placed last of all, so the code has the macro `MEMORY_<number>` for its place."""
    lane_counts: set[int] = field(default_factory=lambda: {2, 4, 8, 64})
    """Those that need vector types."""
    tables: dict[tuple[int, ...], str] = field(default_factory=dict)
    """The name of each constant array."""

    def table(self, entries: Sequence[int]) -> str:
        return self.tables.setdefault(tuple(entries), f"table_{len(self.tables)}")


class Expressions:
    """Those of one partition. A node is cheap or `inlined`, or in one of the `locals`, or in the state."""

    def __init__(self, context: Context, inlined: Collection[Node]) -> None:
        self._context = context
        self._layout = context.layout
        self.inlined = inlined
        self.locals: dict[Node, str] = {}
        self.pointers: dict[Node, str] = {}
        """The addresses of some wide nodes, which are found as the program runs."""

    def address(self, node: Node, byte: int = 0) -> str:
        if node in self.pointers:
            return f"{self.pointers[node]} + {byte}"
        return f"s->b + {self._layout.offset(node) + byte}"

    def place(self, node: Node) -> str:
        """A narrow node's place in the state, to assign to."""
        if node.lanes:
            return f"AT({type_of(node.width, node.lanes)}, {self.address(node)})"
        if node in self.pointers:
            return f"AT(u{element_bits(node.width)}, {self.address(node)})"
        return variable(self._layout.offset(node), value_bytes(node.width))

    def word(self, node: Node, index: int) -> str:
        """One word of a wide node, to read or to assign to."""
        if node in self.pointers:
            return f"AT(u64, {self.address(node, index * WORD_BYTES)})"
        return variable(self._layout.offset(node) + index * WORD_BYTES, WORD_BYTES)

    def stored(self, node: Node) -> str:
        """The value in a narrow node's place."""
        return f"(u32){self.place(node)}" if node.width <= 16 and not node.lanes else self.place(node)

    def value(self, bits: Bits, lanes: int = 0, width: int = 0) -> str:
        """`bits`, in the type for `width` if that is given. With `lanes`, even a scalar gives a vector."""
        width = width or width_of(bits)
        if len(bits) == 1 and (node := bits[0].node) and node.lanes == lanes and bits[0].width == node.width:
            return _converted(self._node(node), node.width, width, lanes)
        # Pieces that move equally far within one node need only one shift and one mask.
        masks: dict[tuple[Node, int], int] = {}
        terms: dict[bool, list[str]] = {False: [], True: []}
        fixed = position = index = 0
        while index < len(bits):
            node, low, size = piece = bits[index]
            repeats = 1
            while size == 1 and index + repeats < len(bits) and bits[index + repeats] == piece:
                repeats += 1
            if not node:
                fixed |= low << position
            elif repeats > 1:
                mask = literal(ones(repeats) << position, width)
                terms[bool(node.lanes)].append(f"(-{self.value((piece,), node.lanes, width)} & {mask})")
            elif node.width > WORD:
                text = _converted(self._of_wide(piece), size, width, 0)
                terms[False].append(f"({text} << {position})" if position else text)
            else:
                masks[node, position - low] = masks.get((node, position - low), 0) | ones(size) << position
            position += size * repeats
            index += repeats
        for (node, distance), mask in masks.items():
            terms[bool(node.lanes)].append(self._moved(node, distance, mask, width))
        if fixed or not (terms[False] or terms[True]):
            terms[False].append(literal(fixed, width))
        scalar = terms[False][0] if len(terms[False]) == 1 else f"({' | '.join(terms[False])})"
        if not lanes:
            return scalar
        vectors = [*terms[True], *([f"({type_of(width, lanes)}){scalar}"] if terms[False] else [])]
        return f"({' | '.join(vectors)})"

    def _moved(self, node: Node, distance: int, mask: int, width: int) -> str:
        """A narrow node, shifted left by `distance`, which may be negative, and masked."""
        text = self._node(node)
        if distance < 0:
            text = f"({text} >> {-distance})"
        text = _converted(text, node.width, width, node.lanes)
        if distance > 0:
            text = f"({text} << {distance})"
        present = ones(node.width) << distance if distance > 0 else ones(node.width) >> -distance
        return text if mask == present & ones(8 * lane_bytes(width)) else f"({text} & {literal(mask, width)})"

    def _of_wide(self, piece: Piece) -> str:
        node, low, width = piece
        assert node
        if node in self.inlined:
            operands = [each if width_of(each) == 1 else cut(each, low, width) for each in node.operands]
            return self.operation(Node(node.kind, width, tuple(operands)))
        index, places = divmod(low, WORD)
        text = self.word(node, index)
        if places + width > WORD:
            text = f"({text} >> {places} | {self.word(node, index + 1)} << {WORD - places})"
        elif places:
            text = f"({text} >> {places})"
        return _masked(_converted(text, WORD, width, 0), width, width)

    def _node(self, node: Node) -> str:
        if node in self.locals:
            return self.locals[node]
        return self.operation(node) if node.is_cheap or node in self.inlined else self.stored(node)

    def operation(self, node: Node) -> str:
        """What a narrow node computes."""
        kind, width, lanes, operands = node.kind, node.width, node.lanes, node.operands
        if lanes:
            self._context.lane_counts.add(lanes)
        match kind:
            case "&" | "|" | "^" | ">>":
                return f"({self.value(operands[0], lanes)} {kind} {self.value(operands[1], lanes, width)})"
            case "+" | "-" | "*" | "<<":
                text = f"({self.value(operands[0], lanes)} {kind} {self.value(operands[1], lanes, width)})"
                return _masked(text, width, width)
            case "~":
                return f"({self.value(operands[0], lanes)} ^ {literal(ones(width), width)})"
            case "copy":
                return self.value(operands[0], lanes)
            case "==" | "<" | "any":
                a, *b = (self.value(each, lanes) for each in operands)
                test = f"{a} {kind} {b[0]}" if b else f"{a} != 0"
                return f"(CONVERT(u32x{lanes}, {test}) & 1u)" if lanes else f"(u32)({test})"
            case "parity":
                count = f"__builtin_elementwise_popcount({self.value(operands[0], lanes)})"
                return f"({_converted(count, width_of(operands[0]), 1, lanes)} & 1u)"
            case "?":
                a, b = (self.value(each, lanes) for each in operands[1:])
                if lanes_of(operands[0]):
                    return f"BLEND({self.value(operands[0], lanes, width)}, {a}, {b})"
                if not lanes and self._work(*operands[1:]) <= _MOST_SPECULATED:
                    return f"choose_{type_of(width)}({self.value(operands[0])}, {a}, {b})"
                return f"({self.value(operands[0])} ? {a} : {b})"
            case "some":
                return f"ANY({self.value(operands[0], lanes_of(*operands))})"
            case "gather":
                return self._gather(node)
            case "window":
                source, start = self.window(node)
                return _masked(_converted(f"window({source}, {start})", WORD, width, 0), width, width)
            case "read":
                return f"({type_of(width)})AT(u{element_bits(width)}, {self.row(node.name, *operands)})"
            case _:
                return self._select(node)

    def _work(self, *operands: Bits) -> int:
        """That of evaluating some operands, with the nodes that are inlined in them."""
        return sum(
            work(node) + self._work(*node.operands) for node in nodes_in(*operands) if node in self.inlined
        )

    def window(self, node: Node) -> tuple[str, str]:
        """The address of a window's source, and the number of its first bit there."""
        ((source, low, _),), start = node.operands
        assert source
        return self.address(source), f"({self.value(start, width=1)} + {low})"

    def row(self, memory: str, row: Bits, *, beyond: int = 0) -> str:
        """A row's address. Past the last, reads find a row of zeros, and writes the one `beyond` that."""
        context = self._context
        rows = context.memories[memory].rows
        start = f"MEMORY_{context.memory_numbers.setdefault(memory, len(context.memory_numbers))}"
        number = self.value(row)
        if greatest(row) >= rows:
            number = f"({number} < {rows} ? {number} : {rows + beyond})"
        return f"s->b + {start} + {number} * {value_bytes(context.memories[memory].width)}ull"

    def choice(self, node: Node, unit: int) -> str:
        """Where a selection's choice starts in the state, in `unit` bits."""
        index, *choices = node.operands
        size = max(node_bytes(node), WORD_BYTES)
        starts = [
            8 * self._layout.offset(source) + low if source else 8 * self._layout.constant(low, size)
            for ((source, low, _),) in choices
        ]
        return f"{self._context.table([start // unit for start in starts])}[{self.value(index)}]"

    def _select(self, node: Node) -> str:
        index, *choices = node.operands
        width = node.width
        if node.lanes:
            return f"AT({type_of(width, node.lanes)}, s->b + {self.choice(node, 8)})"
        values = [value_of(each) for each in choices]
        if None not in values and width <= WORD // 2:
            return f"{self._context.table([each or 0 for each in values])}[{self.value(index)}]"
        if all(not source or low % 8 == 0 for ((source, low, _),) in choices):
            text = f"({type_of(width)})AT(u{element_bits(width)}, s->b + {self.choice(node, 8)})"
        else:
            text = _converted(f"bits_at(s->b, {self.choice(node, 1)})", WORD, width, 0)
        return _masked(text, width, width)

    def _gather(self, node: Node) -> str:
        """One load and a shuffle, if the values are elements of one array. Otherwise each is inserted."""
        if loaded := self._from_array(node):
            return loaded
        places = {each: place for place, each in enumerate(dict.fromkeys(node.operands))}
        count = len(places)
        self._context.lane_counts.add(count)
        text = f"(({type_of(node.width, count)}){{{', '.join(map(self.value, places))}}})"
        if count == node.lanes:
            return text
        order = ", ".join(str(places[each]) for each in node.operands)
        return f"SHUFFLE({text}, ({type_of(node.width, count)})0, {order})"

    def _from_array(self, node: Node) -> str | None:
        source = node.operands[0][0].node
        if (
            not source
            or source.width <= WORD
            or any(nodes_in(each) != [source] or len(each) != 1 for each in node.operands)
        ):
            return None
        byte, places = divmod(min(each[0].low for each in node.operands), 8)
        starts = [each[0].low - 8 * byte - places for each in node.operands]
        if places + node.width > WORD:
            return None
        element = element_bits(places + node.width)
        count = max(starts) // element + 1
        if any(start % element for start in starts) or count > _MOST_SHUFFLED:
            return None
        self._context.lane_counts.add(count)
        array = f"AT(u{element}x{count}, {self.address(source, byte)})"
        text = f"SHUFFLE({array}, {array}, {', '.join(str(start // element) for start in starts)})"
        text = f"CONVERT({type_of(node.width, node.lanes)}, {text} >> {places})"
        return _masked(text, node.width, node.width)
