"""Builds the graph's nodes, simplifying as it goes.

Hash-consing gives equal operations one node, which eliminates common subexpressions. Constant folding and
algebraic identities remove others. Wide arithmetic is lowered to operations on machine words.
"""

import operator
from functools import reduce

from .bits import (
    FALSE,
    TRUE,
    WORD,
    Bits,
    Node,
    aligned,
    cat,
    constant,
    cut,
    node_of,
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


class Logic:
    """The node factory, with one method for each operation. All are unsigned.

    Operands have the result's width, apart from conditions, shifts' amounts and what is compared.
    """

    def __init__(self) -> None:
        self._interned: dict[object, Bits] = {}

    def _node(self, kind: str, width: int, *operands: Bits, name: str = "") -> Bits:
        key = kind, width, operands, name
        if key not in self._interned:
            values = [value_of(operand) for operand in operands]
            if kind in _FOLDS and None not in values:
                return constant(_FOLDS[kind](*values), width)
            if kind not in ("?", "copy"):
                operands = tuple(map(self._packed, operands))
            self._interned[key] = whole(Node(kind, width, operands, name))
        return self._interned[key]

    def _packed(self, bits: Bits) -> Bits:
        """Gives a word of many pieces a node, so that it is put together once for all its users."""
        return self._node("copy", width_of(bits), bits) if len(bits) > 2 and width_of(bits) <= WORD else bits

    def read(self, memory: str, width: int, row: Bits) -> Bits:
        return self._node("read", width, row, name=memory)

    def invert(self, a: Bits) -> Bits:
        node = node_of(a)
        return node.operands[0] if node and node.kind == "~" else self._node("~", width_of(a), a)

    def bitwise(self, kind: str, a: Bits, b: Bits) -> Bits:
        width = width_of(a)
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
        """`a` if `condition`, else `b`. The node covers only the span of bits in which the two differ."""
        if a == b or value_of(condition) is not None:
            return b if condition == FALSE else a
        if (node := node_of(condition)) and node.kind == "~":
            return self.mux(node.operands[0], b, a)
        pairs = aligned(a, b)
        differing = [index for index, (x, y) in enumerate(pairs) if x != y]
        low = sum(x.width for x, _ in pairs[: differing[0]])
        width = sum(x.width for x, _ in pairs[differing[0] : differing[-1] + 1])
        x = cut(a, low, width)
        y = cut(b, low, width)
        if {x, y} == {TRUE, FALSE}:
            chosen = condition if x == TRUE else self.invert(condition)
        else:
            chosen = self._node("?", width, condition, x, y)
        return replace(a, low, chosen)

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
        """The product, truncated to the operands' width. Its lowest word is a node of its own."""
        width = min(width_of(a), significant(a) + significant(b))
        product = self._node("*", min(width, WORD), *(cut(x, 0, min(width, WORD)) for x in (a, b)))
        if width > WORD:
            product = replace(self._node("*", width, cut(a, 0, width), cut(b, 0, width)), 0, product)
        return resize(product, width_of(a))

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
        if kind == "<<":
            # Padded below with 2^bits - 1 zeros, a left shift by n is a right shift by ~n.
            moved = self._shift_right(cat([constant(0, ones(bits)), a]), self.invert(distance), width)
            moved = replace(
                moved, 0, self._node("<<", min(width, WORD), resize(a, min(width, WORD)), distance)
            )
        else:
            moved = self._shift_right(a, distance, width)
        return self.mux(shifted_out, constant(0, width), moved)

    def _shift_right(self, a: Bits, amount: Bits, width: int) -> Bits:
        """A wide value is stored whole (`join`), and each result word is a `window` on it."""
        size = width_of(a)
        if size <= WORD:
            return resize(self._node(">>", size, a, amount), width)
        padded = ones(width_of(amount)) + min(width, size)  # No window reaches past this.
        source = self._node("join", padded, resize(a, padded))
        windows = []
        for low in range(0, min(width, size), WORD):
            start = self.add("+", resize(amount, 32), constant(low, 32))
            windows.append(self._node("window", min(WORD, width - low, size - low), source, start))
        return resize(cat(windows), width)
