"""Finds the ends of the deepest path in a binary AIGER file."""

import re
from collections.abc import Iterator, Mapping
from io import BytesIO
from itertools import islice

Names = Mapping[str, str]
"""By `i`, `l` or `o`, for an input, a latch or an output, and its number."""


def _numbers(file: BytesIO) -> Iterator[int]:
    """Decodes AIGER's variable-length integers: seven bits to a byte, the lowest first."""
    value = shift = 0
    while byte := file.read(1):
        value = value | (byte[0] & 0x7F) << shift
        shift = shift + 7
        if byte[0] < 0x80:
            yield value
            value = shift = 0


def names_in_map(text: str) -> Names:
    """From Yosys's `write_aiger -map`. Of a signal's names, it takes the shortest that a person chose."""
    found = re.findall(r"(?m)^(?:inv(?=latch))?(i(?=nput)|l|o)\w+ (\d+) (\d+) (\S+)$", text)
    found.sort(key=lambda entry: (entry[3][0] in "_$", len(entry[3])), reverse=True)
    return {kind + number: f"{name}[{bit}]" for kind, number, bit, name in found}


def deepest_path(graph: bytes, names: Names | None = None) -> str:
    """The longest path through the AND gates, as `start → end`.

    The ends are named by `names`, or else by the graph's own symbols.
    """
    file = BytesIO(graph)
    inputs, latches, outputs, gates = map(int, file.readline().split()[2:6])
    # A literal is twice a node's number, plus 1 if it is inverted.
    ends = [(f"l{n}", int(file.readline().split()[0]) >> 1) for n in range(latches)]
    ends += [(f"o{n}", int(file.readline()) >> 1) for n in range(outputs)]
    starts = ["a constant", *(f"i{n}" for n in range(inputs)), *(f"l{n}" for n in range(latches))]
    levels = [0] * len(starts)
    deltas = islice(_numbers(file), 2 * gates)
    # Gates come in topological order. Each is two deltas: from its own literal to its first input's, and from
    # that to its second's. Every node keeps its level and the start of its longest path.
    for first, second in zip(deltas, deltas, strict=True):
        literal = 2 * len(levels) - first
        deeper = max(literal >> 1, (literal - second) >> 1, key=levels.__getitem__)
        levels.append(levels[deeper] + 1)
        starts.append(starts[deeper])
    names = names or dict(re.findall(r"(?m)^([ilo]\d+) (\S+)", file.read().decode(errors="replace")))
    end, node = max(ends, key=lambda each: levels[each[1]])
    return " → ".join(names.get(place, place) for place in (starts[node], end))
