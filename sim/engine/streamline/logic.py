"""Builds the graph's nodes, each only once, folding constants and cutting wide arithmetic into words."""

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
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor, "~": operator.invert},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "==": operator.eq, "<": operator.lt},
    **{"any": bool, "parity": int.bit_count},
}


class Logic:
    """Operands have the result's width, apart from conditions, shifts' amounts and what is compared."""

    def __init__(self) -> None:
        self._made: dict[object, Bits] = {}

    def _node(self, kind: str, width: int, *operands: Bits, name: str = "") -> Bits:
        key = kind, width, operands, name
        if key not in self._made:
            values = [value_of(operand) for operand in operands]
            if kind in _FOLDS and None not in values:
                return constant(_FOLDS[kind](*values), width)
            if kind not in ("?", "copy"):
                operands = tuple(map(self._packed, operands))
            self._made[key] = whole(Node(kind, width, operands, name))
        return self._made[key]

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
                return {"&": x, "|": y}.get(kind) or self.invert(x)
        return self._node(kind, width, a, b)

    def mux(self, condition: Bits, a: Bits, b: Bits) -> Bits:
        if a == b or value_of(condition) is not None:
            return b if condition == FALSE else a
        if (node := node_of(condition)) and node.kind == "~":
            return self.mux(node.operands[0], b, a)
        pairs = aligned(a, b)
        differing = [index for index, (x, y) in enumerate(pairs) if x != y]
        low = sum(x.width for x, _ in pairs[: differing[0]])
        width = sum(x.width for x, _ in pairs[differing[0] : differing[-1] + 1])
        x, y = cut(a, low, width), cut(b, low, width)
        if {x, y} == {TRUE, FALSE}:
            chosen = condition if x == TRUE else self.invert(condition)
        else:
            chosen = self._node("?", width, condition, x, y)
        return replace(a, low, chosen)

    def any(self, a: Bits) -> Bits:
        if any(node is None and value for node, value, _ in a):
            return TRUE
        a = cat((piece,) for piece in dict.fromkeys(a) if piece.node) or FALSE
        return a if width_of(a) == 1 else self._node("any", 1, self._folded("|", a))

    def parity(self, a: Bits) -> Bits:
        return self._node("parity", 1, self._folded("^", a))

    def _folded(self, kind: str, a: Bits) -> Bits:
        return reduce(lambda x, y: self.bitwise(kind, x, resize(y, WORD)), words(a))

    def equal(self, a: Bits, b: Bits) -> Bits:
        width = max(significant(a), significant(b))
        a, b = resize(a, width), resize(b, width)
        if width == 1 or width > WORD:
            return self.invert(self.any(self.bitwise("^", a, b)))
        return self._node("==", 1, a, b)

    def less(self, a: Bits, b: Bits) -> Bits:
        width, below = max(significant(a), significant(b)), FALSE
        for x, y in zip(words(resize(a, width)), words(resize(b, width)), strict=True):
            below = self.bitwise("|", self._node("<", 1, x, y), self.bitwise("&", self.equal(x, y), below))
        return below

    def add(self, kind: str, a: Bits, b: Bits) -> Bits:
        """Adds or subtracts."""
        if value_of(b) == 0:
            return a
        if width_of(a) <= WORD:
            return self._node(kind, width_of(a), a, b)
        parts, carry = [], FALSE
        for x, y in zip(words(a), words(b), strict=True):
            partial = self.add(kind, x, y)
            total = self.add(kind, partial, resize(carry, width_of(x)))
            steps = [(x, partial), (partial, total)][: 1 + (carry != FALSE)]
            carry = self.any(cat(self.less(*step[:: -1 if kind == "+" else 1]) for step in steps))
            parts.append(total)
        return cat(parts)

    def multiply(self, a: Bits, b: Bits) -> Bits:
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
        bits = min(significant(amount), max(1, ((width if kind == "<<" else width_of(a)) - 1).bit_length()))
        near, far = cut(amount, 0, bits), self.any(cut(amount, bits, width_of(amount)))
        if kind == "<<":
            moved = self._shift_right(cat([constant(0, ones(bits)), a]), self.invert(near), width)
            moved = replace(moved, 0, self._node("<<", min(width, WORD), resize(a, min(width, WORD)), near))
        else:
            moved = self._shift_right(a, near, width)
        return self.mux(far, constant(0, width), moved)

    def _shift_right(self, a: Bits, amount: Bits, width: int) -> Bits:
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
