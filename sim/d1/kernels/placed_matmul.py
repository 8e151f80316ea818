"""Multiplies matrices on any set of nodes, such as a system with dead parts.

The host plans who holds, sends and computes what, and sw/d1/kernels/matmul_placed.c follows the plan:

1. Each node computes one block of C. That needs some strips of A and some of B, which it keeps in two
   panels. A strip is 16 rows of A, or 16 columns of B, over the whole of K.
2. Each strip is cut into pieces, and each piece starts on just one of the nodes that need it. That node
   multicasts it to the others, by a DMA list.
3. The slots of the panels are grouped into shells of growing size, each with a semaphore that counts the
   pieces that arrive for it. So a node can multiply the early shells while the later ones are on their way.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import DESCRIPTOR, NO_SEMAPHORE, Kind
from ....hw.d1.isa import LANES
from ....hw.numeric.matmul.dot_lane import TERMS
from ...runtime.sizes import ceil_div, footprint, round_up, split_evenly
from ..launcher import Launcher
from ..report import Run
from ..types import Floats, Place
from .common import FLOAT_BYTES, LONG, SOURCES, check_fits, exclusive, run_options
from .matmul import factors
from .operands import Biases, Encoding, Formats, element_bytes, pair, tile_a, tile_b, with_clipping

SHELL_ENDS = (1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 1 << 24)
"""The slot at which each shell ends. Shell n has semaphore n."""
SMALLEST_PIECE = 8 * LINE_BYTES
"""A list starts smaller transfers more slowly than a link carries them."""
_ORDER_WORDS = 3 + 2 * len(SHELL_ENDS)


class _Send(NamedTuple):
    """A multicast of one piece, to the straight line of nodes from `first` to `last`."""

    slot: int
    """The strip's, at the receivers."""
    local_offset: int
    remote_offset: int
    size: int
    first: Place
    last: Place


@dataclass
class _NodePlan:
    """What one node holds, sends and waits for. Offsets count bytes from the start of its panels."""

    strips: tuple[range, range]
    """Those of A and of B that it needs. The nth of each goes in slot n of its panel."""
    arrivals: list[int] = field(default_factory=lambda: [0] * len(SHELL_ENDS))
    """For each shell, how many pieces other nodes send it."""
    held: list[tuple[int, NDArray[np.uint8]]] = field(default_factory=list)
    """The pieces that start here, with their offsets."""
    sends: list[_Send] = field(default_factory=list)

    @property
    def computes(self) -> bool:
        """False if its block of C is empty."""
        return all(self.strips)

    def panels(self, size: int) -> NDArray[np.uint8]:
        """Its panels before any piece has arrived."""
        panels = np.zeros(size, np.uint8)
        for offset, piece in self.held:
            panels[offset : offset + len(piece)] = piece
        return panels

    def dma_list(self, panels_address: int, address: int, length: int) -> NDArray[np.uint8]:
        """Its sends as a linked list of descriptors at `address`, early slots first, padded to `length`."""
        content = b""
        for number, send in enumerate(sorted(self.sends, key=lambda send: send.slot), 1):
            transfer = {
                "kind": Kind.MULTICAST,
                "rows": 1,
                "bytes": send.size,
                "nodes": {"x0": send.first[0], "y0": send.first[1], "x1": send.last[0], "y1": send.last[1]},
                "local": panels_address + send.local_offset,
                "remote": panels_address + send.remote_offset,
                "arrived": _shell(send.slot),
                "sent": NO_SEMAPHORE,
            }
            following = address + number * LINE_BYTES if number < len(self.sends) else 0
            bits = DESCRIPTOR.const({"transfer": transfer, "next": following}).as_bits()
            content += bits.to_bytes(LINE_BYTES, "little")
        return np.frombuffer(content.ljust(length * LINE_BYTES, b"\0"), np.uint8)

    def orders(self, list_address: int) -> list[int]:
        """For the kernel: its block's rows and columns, its list, and each shell's end and arrivals."""
        words = [len(strips) * LANES if self.computes else 0 for strips in self.strips]
        words.append(list_address if self.sends else 0)
        for end, arrivals in zip(SHELL_ENDS, self.arrivals, strict=True):
            words += [end * LANES, arrivals]
        return words


def _shell(slot: int) -> int:
    return next(shell for shell, end in enumerate(SHELL_ENDS) if slot < end)


def _node_rows(nodes: Sequence[Place]) -> list[list[Place]]:
    """Groups the nodes by y. A short row would have to hold too much of B, so it joins its neighbour."""
    row_major = sorted(nodes, key=lambda place: place[::-1])
    lines = [list(line) for _, line in groupby(row_major, key=lambda place: place[1])]
    longest = max(map(len, lines))
    rows = lines[:1]
    for line in lines[1:]:
        if 2 * min(len(line), len(rows[-1])) <= longest:
            rows[-1] = sorted(rows[-1] + line)
        else:
            rows.append(line)
    return rows


def place_blocks(nodes: Sequence[Place], a_strips: int, b_strips: int) -> dict[Place, tuple[range, range]]:
    """Each node's block of C, as its strips of A and of B.

    A row of nodes takes strips of A in proportion to its length, and divides B's among its nodes.
    """
    rows = _node_rows(nodes)
    edges = [ceil_div(a_strips * before, len(nodes)) for before in accumulate(map(len, rows), initial=0)]
    return {
        place: (range(*band), range(b_strips)[part])
        for row, band in zip(rows, pairwise(edges), strict=True)
        for place, part in zip(row, split_evenly(b_strips, len(row)), strict=True)
    }


def _covering_lines(places: Sequence[Place], axis: int, workers: set[Place]) -> Iterator[tuple[Place, Place]]:
    """The ends of straight lines along `axis` that cover `places`, and no other worker."""
    wanted = set(places)
    for across in sorted({place[1 - axis] for place in places}):
        along = [place[axis] for place in places if place[1 - axis] == across]
        line = [(across, n) if axis else (n, across) for n in range(min(along), max(along) + 1)]
        on_line = [place for place in line if place in workers]
        for is_wanted, group in groupby(on_line, key=lambda place: place in wanted):
            if is_wanted:
                stretch = list(group)
                yield stretch[0], stretch[-1]


def _scatter(plans: dict[Place, _NodePlan], axis: int, strips: NDArray[np.uint8], panel_offset: int) -> None:
    """Cuts each strip of A (`axis` 0) or B into pieces, and gives each piece to one node that needs it."""
    slots_of_strip: defaultdict[int, dict[Place, int]] = defaultdict(dict)
    for place, plan in plans.items():
        if plan.computes:
            for slot, strip in enumerate(plan.strips[axis]):
                slots_of_strip[strip][place] = slot

    strip_bytes = strips.shape[1]
    workers = set(plans)
    for strip, slots in slots_of_strip.items():
        users = list(slots)
        # A multicast writes one address on all its receivers, so they must have the strip in the same slot.
        targets = [
            (slot, line)
            for slot in sorted(set(slots.values()))
            for line in _covering_lines([user for user in users if slots[user] == slot], axis, workers)
        ]
        piece_count = max(1, min(len(users), strip_bytes // SMALLEST_PIECE))
        for user, slot in slots.items():
            plans[user].arrivals[_shell(slot)] += piece_count
        for number, lines in enumerate(split_evenly(strip_bytes // LINE_BYTES, piece_count)):
            owner = users[(number * len(users) // piece_count + strip) % len(users)]
            start = lines.start * LINE_BYTES
            piece = strips[strip, start : lines.stop * LINE_BYTES]
            local_offset = panel_offset + slots[owner] * strip_bytes + start
            plan = plans[owner]
            plan.arrivals[_shell(slots[owner])] -= 1
            plan.held.append((local_offset, piece))
            for slot, line in targets:
                if line != (owner, owner):
                    remote_offset = panel_offset + slot * strip_bytes + start
                    plan.sends.append(_Send(slot, local_offset, remote_offset, len(piece), *line))


@exclusive
def matmul(
    device: Launcher,
    a: ArrayLike,
    b: ArrayLike,
    *,
    format: Formats = "bfloat16",
    bias: Biases = None,
    **options: Any,
) -> tuple[Floats, Run]:
    """`System.matmul`, which also works on a plain mesh."""
    a, b = factors(a, b)
    m, k = a.shape
    n = b.shape[1]
    blocks = place_blocks(device.nodes, ceil_div(m, LANES), ceil_div(n, LANES))

    # A buffer has one size on all nodes, so the largest block decides it.
    a_slots = max(len(a_strips) for a_strips, _ in blocks.values())
    b_slots = max(len(b_strips) for _, b_strips in blocks.values())
    a_format, b_format = pair("format", format)
    strip_elements = LANES * round_up(k, TERMS)
    b_offset = a_slots * strip_elements * element_bytes(a_format)
    panel_bytes = b_offset + b_slots * strip_elements * element_bytes(b_format)
    sizes = [a_slots * b_slots * LANES**2 * FLOAT_BYTES, panel_bytes, _ORDER_WORDS * LONG.itemsize]
    job = f"a {m}×{k}×{n} product"
    check_fits(device, job, footprint(sizes))  # Before the host makes copies. The lists are yet to come.

    a_encoding, b_encoding = map(Encoding.choose, (a, b), (a_format, b_format), pair("bias", bias))
    a, a_clipping = a_encoding.encode("a", a)
    b, b_clipping = b_encoding.encode("b", b)
    a_strips, b_strips = (tiled.reshape(len(tiled), -1).view(np.uint8) for tiled in (tile_a(a), tile_b(b)))
    plans = {place: _NodePlan(blocks[place]) for place in device.nodes}
    _scatter(plans, 0, a_strips, 0)
    _scatter(plans, 1, b_strips, b_offset)
    list_length = max(len(plan.sends) for plan in plans.values())
    check_fits(device, job, footprint([*sizes, list_length * LINE_BYTES]))

    with device.scratch():
        c = device.empty((a_slots * LANES, b_slots * LANES), np.float32)
        panels = device.empty(panel_bytes, np.uint8)
        lists = device.empty(list_length * LINE_BYTES, np.uint8)
        orders = device.empty(_ORDER_WORDS, LONG)
        for place, plan in plans.items():
            panels.write(plan.panels(panel_bytes), place)
            lists.write(plan.dma_list(panels.address, lists.address, list_length), place)
            orders.write(plan.orders(lists.address), place)
        operands = (panels, panels.address + b_offset, a_encoding.entry, b_encoding.entry)
        arguments = (orders, k, *operands, c, c.shape[1] * FLOAT_BYTES)
        run = device.run(SOURCES / "matmul_placed.c", *arguments, macs=m * k * n, **run_options(options))

        whole = np.zeros((len(a_strips) * LANES, len(b_strips) * LANES), np.float32)
        for place, (down, across) in blocks.items():
            block = whole[down.start * LANES : down.stop * LANES, across.start * LANES : across.stop * LANES]
            block[:] = c.read(place)[: block.shape[0], : block.shape[1]]
    return np.ascontiguousarray(whole[:m, :n]), with_clipping(run, a_clipping, b_clipping)
