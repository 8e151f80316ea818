"""Vectorisation: many instances of one module, side by side, become the lanes of one set of nodes.

Their inputs are gathered into vectors, and their outputs are packed into an array. Whatever is the same in
every lane, as control mostly is, stays a scalar, and so can still be branched on.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

from ...verilog.emit import Design, Module
from ...verilog.parse import UnsupportedError
from ...verilog.syntax import Expression, Source, references
from .bits import (
    WORD,
    Bits,
    Node,
    cat,
    constant,
    cut,
    element_bits,
    lanes_of,
    node_of,
    resize,
    value_of,
    whole,
    width_of,
)
from .logic import BLOCK, Logic

LEAST_LANES = 4
MOST_LANES = 128
_LEAST_READS_A_WORD = 8
"""With less logic for each word of its ports, gathering and packing would cost more than vectors save."""
_WORD_BITS = WORD.bit_length() - 1

Fetch = Callable[[int, int], Bits]
"""Evaluates some bits of a signal, given the lowest and how many."""


def are_lanes(
    design: Design, sources: Mapping[str, Source], module: Module, pins: Sequence[Mapping[str, Expression]]
) -> bool:
    """Whether the instances of `module` that have those `pins` are worth making lanes of."""

    def within(module: Module) -> Iterator[Source]:
        yield sources[module.name]
        for child in module.children.values():
            yield from within(design.modules[child])

    if not LEAST_LANES <= len(pins) <= MOST_LANES or any(source.rows for source in within(module)):
        return False
    if max(Counter(module.children.values()).values(), default=0) > len(pins):
        return False  # Its own children make more lanes.
    own_bits = sum(port.width for port in module.ports if len({each.get(port.name) for each in pins}) > 1)
    reads = sum(1 for source in within(module) for each in source.reads() for _ in references(each))
    return reads >= _LEAST_READS_A_WORD * own_bits / WORD


class LaneLogic(Logic):
    """Makes no node that is wider than a word, so that any of them can turn out to be a vector."""

    widest_split = sys.maxsize

    def __init__(self, interned: dict[object, Bits], owner: int, made: list[Node]) -> None:
        super().__init__(interned, owner)
        self._made = made

    def _new(self, node: Node) -> Node:
        if node.kind == "gather":
            node.lanes = len(node.operands)
        elif node.kind not in ("pack", "some"):
            node.lanes = lanes_of(*node.operands)
            self._made.append(node)
        return node

    def _is_addressable(self, column: list[Bits]) -> bool:
        """`find_vectors` may yet turn the selection into multiplexers."""
        return width_of(column[0]) <= WORD and super()._is_addressable(column)

    def _window(self, a: Bits, start: Bits, width: int) -> Bits:
        """A barrel shifter moves whole words, and then a funnel shifter moves the bits of each."""
        size = -(-width // WORD) * WORD + WORD
        for bit in reversed(range(_WORD_BITS, width_of(start))):
            kept = size + (1 << bit) - WORD
            a = self.mux(cut(start, bit, 1), resize(cut(a, 1 << bit, kept), kept), resize(a, kept))
        places = resize(start, _WORD_BITS)
        parts = []
        for low in range(0, width, WORD):
            below = self.shift(">>", resize(cut(a, low, WORD), WORD), places, WORD)
            above = resize(cat([constant(0, 1), cut(a, low + WORD, WORD - 1)]), WORD)
            parts.append(self.bitwise("|", below, self.shift("<<", above, self.invert(places), WORD)))
        return resize(cat(parts), width)

    def gather(self, values: Sequence[Bits]) -> Bits:
        """A vector of narrow `values`."""
        return values[0] if len(set(values)) == 1 else self._node("gather", width_of(values[0]), *values)

    def pack(self, value: Bits, lanes: int) -> list[Bits]:
        """Each lane's narrow `value`, as an element of an array in a wide node."""
        if value_of(value) is not None:
            return [value] * lanes
        stride = element_bits(width_of(value))
        array = self._node("pack", max(BLOCK, lanes * stride), value, name=str(lanes))
        return [cut(array, lane * stride, width_of(value)) for lane in range(lanes)]

    def some(self, bit: Bits) -> Bits:
        """Whether `bit` is set in any lane."""
        ((node, low, _),) = bit
        if node and node.kind == "gather":
            return self.any(cat(cut(each, low, 1) for each in node.operands))
        return self._node("some", 1, bit) if lanes_of(bit) else bit


class LanePorts:
    """Joins the lanes' scope to the wires of the instances that it stands for."""

    def __init__(self, logic: LaneLogic, lanes: int, module: str, open_lanes: list[str]) -> None:
        """`module` is on the stack of `open_lanes` while an output is being evaluated."""
        self._logic = logic
        self._lanes = lanes
        self._module = module
        self._open_lanes = open_lanes

    def input(self, wires: Sequence[Fetch], size: int, low: int, width: int) -> Bits:
        """Some bits of a port of `size` bits. It is gathered in aligned parts, which its fields share."""
        values = [wire(low, width) for wire in wires]
        if len(set(values)) == 1:
            return values[0]
        step = WORD if width > WORD // 2 else WORD // 2
        first = low - low % step
        parts = (
            self._logic.gather([wire(start, min(step, size - start)) for wire in wires])
            for start in range(first, low + width, step)
        )
        return cut(cat(parts), low - first, width)

    def outputs(self, port: Fetch, size: int) -> list[Fetch]:
        """What drives each instance's wire. The port is evaluated a word at a time, when first asked for."""
        started: set[int] = set()

        @cache
        def word(start: int) -> list[Bits]:
            self._open_lanes.append(self._module)
            if start in started:
                raise UnsupportedError(f"an output of {self._module} depends on itself")
            started.add(start)
            packed = self._logic.pack(port(start, min(WORD, size - start)), self._lanes)
            self._open_lanes.pop()
            return packed

        def fetch(lane: int, low: int, width: int) -> Bits:
            first = low - low % WORD
            return cut(
                cat(word(start)[lane] for start in range(first, low + width, WORD)), low - first, width
            )

        return [partial(fetch, lane) for lane in range(self._lanes)]


def find_vectors(nodes: Sequence[Node], next_values: Mapping[Node, Bits]) -> None:
    """Marks whatever depends on a vector as one, through any number of registers: a least fixed point."""
    scalars = [node for node in nodes if not node.lanes]
    while True:
        for node in scalars:
            node.lanes = lanes_of(*([next_values[node]] if node.is_state else node.operands))
        rest = [node for node in scalars if not node.lanes]
        if len(rest) == len(scalars):
            break
        scalars = rest
    for node in nodes:
        if node.kind == "select" and node.lanes and not _is_table_of_vectors(node):
            index, *choices = node.operands
            node.kind = "copy"
            node.operands = (_multiplexer_tree(node.owner, index, choices),)


def _is_table_of_vectors(node: Node) -> bool:
    index, *choices = node.operands
    return not lanes_of(index) and all(
        value_of(each) == 0 or (node_of(each) and lanes_of(each)) for each in choices
    )


def _multiplexer_tree(owner: int, index: Bits, choices: Sequence[Bits]) -> Bits:
    for bit in range(width_of(index)):
        pairs = zip(choices[::2], choices[1::2], strict=True)
        operands = [(cut(index, bit, 1), odd, even) for even, odd in pairs]
        choices = [
            a if a == b else whole(Node("?", width_of(a), (c, a, b), owner=owner, lanes=lanes_of(c, a, b)))
            for c, a, b in operands
        ]
    return choices[0]
