"""The intermediate representation: a word-level dataflow graph.

Slices, concatenations and constants are not nodes. An operand is a `Bits`, a tuple of slices of other nodes,
so wiring costs nothing and equal wiring compares equal.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

WORD = 64
"""A value of up to this many bits is narrow, and is one C integer. A wide one is an array of them."""


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One operation, input or register. Nodes compare by identity."""

    kind: str
    """A Verilog operator, or input, register, or the name of the method of `Logic` that made it."""
    width: int
    operands: "tuple[Bits, ...]" = ()
    name: str = ""
    """That of an input or a register, or of the memory that is read."""
    owner: int = 0
    """The number of the instance that it was made for."""
    lanes: int = 0
    """If it is a vector, with a value for each of several instances of one module, how many."""
    is_cheap: bool = False
    """Whether each user computes it for itself. It is then no step of the program."""
    serial: int = field(default_factory=count().__next__)
    """Orders nodes in the same way in every run, as their hashes do not."""

    @property
    def is_state(self) -> bool:
        return self.kind in ("input", "register")


class Piece(NamedTuple):
    """Some bits of a node from `low` up, or with no node, the constant `low`."""

    node: Node | None
    low: int
    width: int


Bits = tuple[Piece, ...]
"""From the lowest piece up."""


def ones(width: int) -> int:
    return (1 << width) - 1


def constant(value: int, width: int) -> Bits:
    return (Piece(None, value & ones(width), width),) if width else ()


FALSE = constant(0, 1)
TRUE = constant(1, 1)


def whole(node: Node) -> Bits:
    return (Piece(node, 0, node.width),)


def width_of(bits: Bits) -> int:
    return bits[0].width if len(bits) == 1 else sum(piece.width for piece in bits)


def value_of(bits: Bits) -> int | None:
    """The value of a constant, or None if any bit is not constant."""
    return bits[0].low if len(bits) == 1 and bits[0].node is None else None


def node_of(bits: Bits) -> Node | None:
    """The node that `bits` is the whole of, or else None."""
    node = bits[0].node
    return node if len(bits) == 1 and node and node.width == bits[0].width else None


def cat(parts: Iterable[Bits]) -> Bits:
    """Concatenates, lowest part first. Adjacent pieces merge, which keeps `Bits` in a canonical form."""
    pieces: list[Piece] = []
    for part in parts:
        if part and pieces and pieces[-1].node is part[0].node:
            node, low, width = pieces[-1]
            first = part[0]
            if node is None or low + width == first.low:
                pieces[-1] = Piece(node, low if node else low | first.low << width, width + first.width)
                part = part[1:]
        pieces += part
    return tuple(pieces)


def cut(bits: Bits, low: int, width: int) -> Bits:
    """Up to `width` bits from `low`."""
    pieces = []
    for node, start, size in bits:
        if width <= 0:
            break
        if low < size:
            taken = min(size - low, width)
            pieces.append(Piece(node, start + low if node else start >> low & ones(taken), taken))
            width -= taken
        low = max(low - size, 0)
    return tuple(pieces)


def resize(bits: Bits, width: int, *, signed: bool = False) -> Bits:
    """Truncates to `width`, or extends with zeros or, if `signed`, with the sign bit."""
    present = width_of(bits)
    if present >= width:
        return bits if present == width else cut(bits, 0, width)
    if signed:
        sign = cut(bits, present - 1, 1)
        return cat([bits, *[sign] * (width - present)])
    return cat([bits, constant(0, width - present)])


def replace(bits: Bits, low: int, part: Bits) -> Bits:
    """`bits` with `part` written over it from bit `low`."""
    return cat([cut(bits, 0, low), part, cut(bits, low + width_of(part), width_of(bits))])


def nodes_in(*operands: Bits) -> list[Node]:
    return [node for bits in operands for node, _, _ in bits if node]


def pieces_read(*operands: Bits) -> list[Piece]:
    """Those of nodes, with what a cheap node reads in place of itself."""
    pieces = []
    for bits in operands:
        for piece in bits:
            if node := piece[0]:
                pieces += pieces_read(*node.operands) if node.is_cheap else (piece,)
    return pieces


def nodes_read(*operands: Bits) -> list[Node]:
    return nodes_in(tuple(pieces_read(*operands)))


def lanes_of(*operands: Bits) -> int:
    """0 if they are the same in every instance."""
    return max((node.lanes for node in nodes_in(*operands)), default=0)


def greatest(bits: Bits) -> int:
    """The greatest value that they can have."""
    value = 0
    for node, low, width in reversed(bits):
        value = value << width | (ones(width) if node else low)
    return value


def element_bits(width: int) -> int:
    """The size of the smallest C integer that holds a narrow value."""
    return next(size for size in (8, 16, 32, WORD) if width <= size)


def words(bits: Bits) -> list[Bits]:
    """Splits into machine words, lowest first."""
    width = width_of(bits)
    return [bits] if width <= WORD else [cut(bits, low, WORD) for low in range(0, width, WORD)]


def significant(bits: Bits) -> int:
    """The width without the leading zeros that are constant, but at least 1."""
    node, value, width = bits[-1]
    return width_of(bits) if node else max(1, width_of(bits) - width + value.bit_length())


def aligned(first: Bits, second: Bits) -> list[tuple[Piece, Piece]]:
    """Pairs up the pieces of two values of one width, splitting wherever either has a boundary."""
    pairs = []
    rest = [list(reversed(first)), list(reversed(second))]
    while rest[0]:
        width = min(rest[0][-1].width, rest[1][-1].width)
        pair = []
        for stack in rest:
            piece = stack.pop()
            pair += cut((piece,), 0, width)
            stack += cut((piece,), width, piece.width)
        pairs.append(tuple(pair))
    return pairs
