"""A design as a graph. Wiring is no part of it: an operand is just a list of slices of other nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

WORD = 64
"""Verilator keeps a value of up to this many bits in one C integer."""


@dataclass(eq=False, slots=True, repr=False)
class Node:
    kind: str
    """A Verilog operator; or input, register, read, any, parity, copy, or a `window` on a wide `join`."""
    width: int
    operands: "tuple[Bits, ...]" = ()
    name: str = ""
    """That of an input, or of the memory that is read."""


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


FALSE, TRUE = constant(0, 1), constant(1, 1)


def whole(node: Node) -> Bits:
    return (Piece(node, 0, node.width),)


def width_of(bits: Bits) -> int:
    return bits[0].width if len(bits) == 1 else sum(piece.width for piece in bits)


def value_of(bits: Bits) -> int | None:
    """None unless it is a constant."""
    return bits[0].low if len(bits) == 1 and bits[0].node is None else None


def node_of(bits: Bits) -> Node | None:
    """None unless it is all of one node."""
    node = bits[0].node
    return node if len(bits) == 1 and node and node.width == bits[0].width else None


def cat(parts: Iterable[Bits]) -> Bits:
    """Merges what it can, so that the same bits always have the same pieces."""
    pieces: list[Piece] = []
    for part in parts:
        if part and pieces and pieces[-1].node is part[0].node:
            (node, low, width), first = pieces[-1], part[0]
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
    present = width_of(bits)
    if present >= width:
        return bits if present == width else cut(bits, 0, width)
    extension = [cut(bits, present - 1, 1)] * (width - present) if signed else [constant(0, width - present)]
    return cat([bits, *extension])


def replace(bits: Bits, low: int, part: Bits) -> Bits:
    return cat([cut(bits, 0, low), part, cut(bits, low + width_of(part), width_of(bits))])


def words(bits: Bits) -> list[Bits]:
    width = width_of(bits)
    return [bits] if width <= WORD else [cut(bits, low, WORD) for low in range(0, width, WORD)]


def significant(bits: Bits) -> int:
    """The width without the leading zeros that are constant, but at least 1."""
    node, value, width = bits[-1]
    return width_of(bits) if node else max(1, width_of(bits) - width + value.bit_length())


def aligned(first: Bits, second: Bits) -> list[tuple[Piece, Piece]]:
    """The two, cut wherever either has a boundary."""
    pairs, rest = [], [list(reversed(first)), list(reversed(second))]
    while rest[0]:
        width = min(rest[0][-1].width, rest[1][-1].width)
        pair = []
        for stack in rest:
            piece = stack.pop()
            pair += cut((piece,), 0, width)
            stack += cut((piece,), width, piece.width)
        pairs.append(tuple(pair))
    return pairs
