"""Builds the graph's nodes, simplifying as it goes.

Hash-consing gives equal operations one node, which eliminates common subexpressions. Constant folding and
algebraic identities remove others. Wide arithmetic is lowered to operations on machine words.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, groupby, pairwise

from .bits import (
    FALSE,
    TRUE,
    WORD,
    Bits,
    Node,
    Piece,
    aligned,
    cat,
    constant,
    cut,
    greatest,
    node_of,
    nodes_in,
    ones,
    replace,
    resize,
    significant,
    value_of,
    whole,
    width_of,
    words,
)

_FOLDS = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "==": operator.eq,
    "<": operator.lt,
    "any": bool,
    "parity": int.bit_count,  # Truncation to the node's one bit leaves the parity.
}
"""How to evaluate each kind of node whose operands are all constant."""

BLOCK = 2 * WORD
"""A piece of this many bits is worth moving as a block."""
_LIMB = WORD // 2
_LEAST_CHOICES = 4
_MOST_COLUMNS = 8
_MOST_UNALIGNED = WORD - 7
"""The most bits that one load holds, wherever in its first byte they start."""


def _given(arm: Bits, condition: Bits, taken: int) -> Bits:
    """A multiplexer's arm. If that is another on the same condition, it is known which operand is `taken`."""
    node = node_of(arm)
    return node.operands[taken] if node and node.kind == "?" and node.operands[0] == condition else arm


class Logic:
    """The node factory, with one method for each operation. All are unsigned.

    Operands have the result's width, apart from conditions, shifts' amounts and what is compared.
    """

    widest_split = 255
    """Values up to this wide are split into a node for each word, which can be compared and skipped alone."""

    def __init__(self, interned: dict[object, Bits], owner: int) -> None:
        """Each instance has a factory, which is its nodes' `owner`. All share the `interned` nodes."""
        self._interned = interned
        self.owner = owner

    def _node(self, kind: str, width: int, *operands: Bits, name: str = "") -> Bits:
        key = kind, width, operands, name
        if (known := self._interned.get(key)) is None:
            values = [value_of(operand) for operand in operands]
            if kind in _FOLDS and None not in values:
                return constant(_FOLDS[kind](*values), width)
            if kind not in ("?", "copy", "select", "gather"):
                operands = tuple(map(self.packed, operands))
            known = self._interned[key] = whole(self._new(Node(kind, width, operands, name, self.owner)))
        return known

    def _new(self, node: Node) -> Node:
        """A hook for each node that is made."""
        return node

    def register(self, name: str, width: int) -> Bits:
        parts = words(constant(0, width)) if self._splits(width) else [constant(0, width)]
        return cat(whole(self._new(Node("register", width_of(each), (), name, self.owner))) for each in parts)

    def _splits(self, width: int) -> bool:
        return WORD < width <= self.widest_split

    def packed(self, bits: Bits) -> Bits:
        """Gives a word of many pieces a node, so that it is put together once for all its users."""
        return self._node("copy", width_of(bits), bits) if len(bits) > 2 and width_of(bits) <= WORD else bits

    def read(self, memory: str, width: int, row: Bits) -> Bits:
        return self._node("read", width, row, name=memory)

    def invert(self, a: Bits) -> Bits:
        if self._splits(width_of(a)):
            return cat(map(self.invert, words(a)))
        node = node_of(a)
        return node.operands[0] if node and node.kind == "~" else self._node("~", width_of(a), a)

    def bitwise(self, kind: str, a: Bits, b: Bits) -> Bits:
        width = width_of(a)
        if self._splits(width):
            return cat(self.bitwise(kind, x, y) for x, y in zip(words(a), words(b), strict=True))
        needed = (min if kind == "&" else max)(significant(a), significant(b))
        if needed < width:
            return resize(self.bitwise(kind, cut(a, 0, needed), cut(b, 0, needed)), width)
        for x, y in ((a, b), (b, a)):
            if value_of(y) == 0:
                return y if kind == "&" else x
            if value_of(y) == ones(width):
                if kind == "^":
                    return self.invert(x)
                return x if kind == "&" else y
        return self._node(kind, width, a, b)

    def mux(self, condition: Bits, a: Bits, b: Bits) -> Bits:
        """`a` if `condition`, else `b`. A node covers only the span of bits in which the two differ."""
        if a == b or value_of(condition) is not None:
            return b if condition == FALSE else a
        if (node := node_of(condition)) and node.kind == "~":
            return self.mux(node.operands[0], b, a)
        a, b = _given(a, condition, 1), _given(b, condition, 2)
        if self._splits(width_of(a)):
            return cat(self.mux(condition, x, y) for x, y in zip(words(a), words(b), strict=True))
        pairs = aligned(a, b)
        if width_of(a) <= WORD:
            return self._mux_of_span(condition, pairs)
        # A block has a node of its own, so that it stays aligned, and is moved only when it is needed.
        spans = groupby(enumerate(pairs), lambda item: item[0] if item[1][0].width >= BLOCK else -1)
        return cat(self._mux_of_span(condition, [pair for _, pair in span]) for _, span in spans)

    def _mux_of_span(self, condition: Bits, pairs: list[tuple[Piece, Piece]]) -> Bits:
        a = cat((x,) for x, _ in pairs)
        differing = [index for index, (x, y) in enumerate(pairs) if x != y]
        if not differing:
            return a
        low = sum(x.width for x, _ in pairs[: differing[0]])
        span = pairs[differing[0] : differing[-1] + 1]
        x = cat((x,) for x, _ in span)
        y = cat((y,) for _, y in span)
        if self._splits(width_of(x)):
            return replace(a, low, self.mux(condition, x, y))
        if (x, y) in ((TRUE, FALSE), (FALSE, TRUE)):
            return replace(a, low, condition if x == TRUE else self.invert(condition))
        return replace(a, low, self._node("?", width_of(x), condition, x, y))

    def select(self, index: Bits, choices: Sequence[Bits]) -> Bits | None:
        """Choice number `index`, by a table of addresses; or None if multiplexers would do better.

        Every choice must be at hand, so this is for registers, and for the parts of one or two other values.
        """
        if (number := value_of(index)) is not None:
            return choices[number]
        computed = {node for node in nodes_in(*choices) if not node.is_state}
        ends = sorted({end for bits in choices for end in accumulate(piece.width for piece in bits)})
        if len(set(choices)) < _LEAST_CHOICES or len(computed) > 2 or len(ends) > _MOST_COLUMNS:
            return None
        columns = [[cut(bits, low, end - low) for bits in choices] for low, end in pairwise([0, *ends])]
        if not all(map(self._is_addressable, columns)):
            return None
        return cat(
            column[0] if len(set(column)) == 1 else self._node("select", width_of(column[0]), index, *column)
            for column in columns
        )

    def _is_addressable(self, column: list[Bits]) -> bool:
        starts_bytes = all(not node or low % 8 == 0 for ((node, low, _),) in column)
        return starts_bytes or width_of(column[0]) <= _MOST_UNALIGNED

    def spread(self, bits: Bits) -> Bits:
        """Each bit as a byte of ones or of zeros: the mask for some byte enables."""
        return cat(cut(self._node("spread", 8 * WORD, word), 0, 8 * width_of(word)) for word in words(bits))

    def any(self, a: Bits) -> Bits:
        """OR reduction. Constant zeros and repeated pieces are dropped first."""
        if any(node is None and value for node, value, _ in a):
            return TRUE
        a = cat((piece,) for piece in dict.fromkeys(a) if piece.node) or FALSE
        return a if width_of(a) == 1 else self._node("any", 1, self._reduce_words("|", a))

    def parity(self, a: Bits) -> Bits:
        return self._node("parity", 1, self._reduce_words("^", a))

    def _reduce_words(self, kind: str, a: Bits) -> Bits:
        return reduce(lambda x, y: self.bitwise(kind, x, resize(y, WORD)), words(a))

    def equal(self, a: Bits, b: Bits) -> Bits:
        width = max(significant(a), significant(b))
        a = resize(a, width)
        b = resize(b, width)
        if width == 1 or width > WORD:
            return self.invert(self.any(self.bitwise("^", a, b)))
        return self._node("==", 1, a, b)

    def less(self, a: Bits, b: Bits) -> Bits:
        """`a < b`, a word at a time from the lowest, so that a higher word overrides unless it is equal."""
        width = max(significant(a), significant(b))
        below = FALSE
        for x, y in zip(words(resize(a, width)), words(resize(b, width)), strict=True):
            below = self.bitwise("|", self._node("<", 1, x, y), self.bitwise("&", self.equal(x, y), below))
        return below

    def add(self, kind: str, a: Bits, b: Bits) -> Bits:
        """Adds or subtracts, as `kind` is + or -. Wide operands ripple a carry from word to word."""
        if value_of(b) == 0:
            return a
        if width_of(a) <= WORD:
            return self._node(kind, width_of(a), a, b)
        parts = []
        carry = FALSE
        for x, y in zip(words(a), words(b), strict=True):
            partial = self.add(kind, x, y)
            total = self.add(kind, partial, resize(carry, width_of(x)))
            steps = [(x, partial)]
            if carry != FALSE:
                steps.append((partial, total))
            # A step has wrapped round if a sum came out smaller, or a difference larger.
            if kind == "+":
                wrapped = [self.less(after, before) for before, after in steps]
            else:
                wrapped = [self.less(before, after) for before, after in steps]
            carry = self.any(cat(wrapped))
            parts.append(total)
        return cat(parts)

    def multiply(self, a: Bits, b: Bits) -> Bits:
        """The product, truncated to the operands' width. A wide one is a long multiplication."""
        for x, y in ((a, b), (b, a)):
            if (factor := value_of(y)) is not None and factor.bit_count() <= 1:
                return (
                    self.shift("<<", x, constant(factor.bit_length() - 1, 32), width_of(a)) if factor else y
                )
        width = min(width_of(a), significant(a) + significant(b))
        if width <= WORD:
            return resize(self._node("*", width, cut(a, 0, width), cut(b, 0, width)), width_of(a))
        total = constant(0, width)
        for i in range(0, significant(a), _LIMB):
            for j in range(0, min(significant(b), width - i), _LIMB):
                part = self.multiply(resize(cut(a, i, _LIMB), WORD), resize(cut(b, j, _LIMB), WORD))
                total = self.add("+", total, resize(cat([constant(0, i + j), part]), width))
        return resize(total, width_of(a))

    def shift(self, kind: str, a: Bits, amount: Bits, width: int) -> Bits:
        """`width` bits of `a`, which may have any width, shifted left or right."""
        if (places := value_of(amount)) is not None:
            moved = cat([constant(0, min(places, width)), a]) if kind == "<<" else cut(a, places, width)
            return resize(moved, width)
        a = resize(a, significant(a))
        span = width if kind == "<<" else width_of(a)
        # Only these low bits of the amount choose a position. A 1 above them shifts everything out.
        bits = min(significant(amount), max(1, (span - 1).bit_length()))
        distance = cut(amount, 0, bits)
        shifted_out = self.any(cut(amount, bits, width_of(amount)))
        if kind == ">>" and width_of(a) <= WORD:
            moved = resize(self._node(">>", width_of(a), a, distance), width)
        elif kind == ">>":
            moved = resize(self._window(a, distance, min(width, width_of(a))), width)
        elif (reach := min(width, width_of(a) + greatest(distance))) <= WORD:
            moved = resize(self._node("<<", reach, resize(a, reach), distance), width)
        else:
            # Padded below with 2^bits - 1 zeros, a left shift by n is a right shift by ~n.
            padded = cat([constant(0, ones(bits)), a])
            moved = resize(self._window(padded, self.invert(distance), reach), width)
        return self.mux(shifted_out, constant(0, width), moved)

    def _window(self, a: Bits, start: Bits, width: int) -> Bits:
        """`width` bits of `a` from a variable `start`. They come from one wide node, which may `join` it."""
        size = max(greatest(start) + width, WORD + 1)
        source = resize(a, size)
        if len(source) != 1 or not source[0].node:
            source = self._node("join", size, source)
        return self._node("window", width, source, start)
