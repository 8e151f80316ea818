"""Multiplies matrices on any set of nodes. The host plans who holds, sends and computes what."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.config import LINE_BYTES
from ....hw.d1.dma.packets import DESCRIPTOR, NO_SEMAPHORE, Kind
from ....hw.d1.isa import LANES
from ....hw.numeric.matmul.dot_lane import TERMS
from ...golden.noc.mesh import Rectangle
from ...runtime.sizes import footprint, round_up, split_evenly
from ..launcher import Launcher
from ..report import Run
from ..types import Floats, Place
from .common import FLOAT_BYTES, LONG, SOURCES, check_fits, checked, exclusive
from .matmul import factors
from .operands import Biases, Encoding, Formats, element_bytes, pair, tile_a, tile_b, with_clipping

SHELL_ENDS = (1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 1 << 24)
"""In strips. Shell n has semaphore n."""
SMALLEST_PIECE = 8 * LINE_BYTES
"""A list starts smaller transfers more slowly than a link carries them."""


@dataclass
class _Share:
    """One node's. Its panels hold those strips of A and of B, each in the slot of its position there."""

    strips: tuple[range, range]
    due: list[int] = field(default_factory=lambda: [0] * len(SHELL_ENDS))
    held: list[tuple[int, NDArray[np.uint8]]] = field(default_factory=list)
    """The pieces that start here, by their offset in the panels."""
    sends: list[tuple[int, int, int, int, Rectangle]] = field(default_factory=list)
    """The slot at the receivers, the offsets here and there, the bytes, and the receivers."""


def _shell(slot: int) -> int:
    return next(shell for shell, end in enumerate(SHELL_ENDS) if slot < end)


def _rows(nodes: Sequence[Place]) -> list[list[Place]]:
    """A short row would have to hold too much of B, so it joins its neighbour."""
    lines = [list(row) for _, row in groupby(sorted(nodes, key=lambda p: p[::-1]), key=lambda p: p[1])]
    longest, rows = max(map(len, lines)), lines[:1]
    for line in lines[1:]:
        if 2 * min(len(line), len(rows[-1])) <= longest:
            rows[-1] = sorted(rows[-1] + line)
        else:
            rows.append(line)
    return rows


def place_blocks(nodes: Sequence[Place], a_strips: int, b_strips: int) -> dict[Place, tuple[range, range]]:
    """Each row of nodes takes strips of A in proportion to its length, and divides B's among its nodes."""
    rows = _rows(nodes)
    ends = [-(-a_strips * before // len(nodes)) for before in accumulate(map(len, rows), initial=0)]
    return {
        place: (range(*band), range(b_strips)[part])
        for row, band in zip(rows, pairwise(ends), strict=True)
        for place, part in zip(row, split_evenly(b_strips, len(row)), strict=True)
    }


def _runs(places: Sequence[Place], axis: int, workers: set[Place]) -> Iterator[Rectangle]:
    """Straight lines along `axis` that cover `places`, and no other worker."""
    wanted = set(places)
    for across in sorted({place[1 - axis] for place in places}):
        along = [place[axis] for place in places if place[1 - axis] == across]
        line = [(across, n) if axis else (n, across) for n in range(min(along), max(along) + 1)]
        for chosen, (*run,) in groupby(filter(workers.__contains__, line), key=wanted.__contains__):
            if chosen:
                yield Rectangle(*run[0], *run[-1])


def _deal(plan: dict[Place, _Share], axis: int, strips: NDArray[np.uint8], panel: int) -> None:
    """Cuts each strip of A (`axis` 0) or B into pieces, and gives each piece to one node that needs it."""
    users: defaultdict[int, dict[Place, int]] = defaultdict(dict)
    for place, share in plan.items():
        for slot, strip in enumerate(share.strips[axis] if all(share.strips) else ()):
            users[strip][place] = slot
    size, workers = strips.shape[1], set(plan)
    for strip, slots in users.items():
        places = list(slots)
        targets = [
            (slot, run)
            for slot in sorted(set(slots.values()))
            for run in _runs([place for place in places if slots[place] == slot], axis, workers)
        ]
        pieces = split_evenly(size // LINE_BYTES, max(1, min(len(places), size // SMALLEST_PIECE)))
        for place, slot in slots.items():
            plan[place].due[_shell(slot)] += len(pieces)
        for number, lines in enumerate(pieces):
            owner = places[(number * len(places) // len(pieces) + strip) % len(places)]
            start, stop, share = lines.start * LINE_BYTES, lines.stop * LINE_BYTES, plan[owner]
            here = panel + slots[owner] * size + start
            share.due[_shell(slots[owner])] -= 1
            share.held.append((here, strips[strip, start:stop]))
            share.sends += [
                (slot, here, panel + slot * size + start, stop - start, run)
                for slot, run in targets
                if run != Rectangle.at(owner)
            ]


def _list(share: _Share, work: int, address: int, count: int) -> NDArray[np.uint8]:
    """Its sends as a list of `count` descriptors at `address`, with the first slots first."""
    content = b""
    for number, (slot, here, there, size, run) in enumerate(sorted(share.sends, key=lambda s: s[0]), 1):
        transfer = {"kind": Kind.MULTICAST, "rows": 1, "bytes": size, "nodes": run._asdict()}
        transfer |= {
            "local": work + here,
            "remote": work + there,
            "arrived": _shell(slot),
            "sent": NO_SEMAPHORE,
        }
        following = address + number * LINE_BYTES if number < len(share.sends) else 0
        bits = DESCRIPTOR.const({"transfer": transfer, "next": following}).as_bits()
        content += bits.to_bytes(LINE_BYTES, "little")
    return np.frombuffer(content.ljust(count * LINE_BYTES, b"\0"), np.uint8)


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
    """As `Device.matmul`, with the same bits. A node must have room for its whole strips of `a` and `b`."""
    a, b = factors(a, b)
    (m, k), n = a.shape, b.shape[1]
    blocks = place_blocks(device.nodes, -(-m // LANES), -(-n // LANES))
    height, width = (max(len(block[axis]) for block in blocks.values()) for axis in (0, 1))
    a_strip, b_strip = (LANES * round_up(k, TERMS) * element_bytes(each) for each in pair("format", format))
    b_panel = height * a_strip
    shapes = {"c": (height * LANES, width * LANES), "work": b_panel + width * b_strip}
    job = f"a {m}×{k}×{n} product"
    sizes = [
        height * width * LANES**2 * FLOAT_BYTES,
        shapes["work"],
        (3 + 2 * len(SHELL_ENDS)) * LONG.itemsize,
    ]
    check_fits(device, job, footprint(sizes))  # Before the host makes copies. The lists are yet to come.

    of_a, of_b = map(Encoding.choose, (a, b), pair("format", format), pair("bias", bias))
    a, a_clipping = of_a.encode("a", a)
    b, b_clipping = of_b.encode("b", b)
    operands = [each.reshape(len(each), -1).view(np.uint8) for each in (tile_a(a), tile_b(b))]
    plan = {place: _Share(blocks[place]) for place in device.nodes}
    for axis, panel in enumerate((0, b_panel)):
        _deal(plan, axis, operands[axis], panel)
    sends = max(len(share.sends) for share in plan.values())
    check_fits(device, job, footprint([*sizes, sends * LINE_BYTES]))

    with device.scratch():
        c, work = device.empty(shapes["c"], np.float32), device.empty(shapes["work"], np.uint8)
        lists, orders = (
            device.empty(sends * LINE_BYTES, np.uint8),
            device.empty(3 + 2 * len(SHELL_ENDS), LONG),
        )
        for place, share in plan.items():
            panels = np.zeros(work.shape, np.uint8)
            for offset, piece in share.held:
                panels[offset : offset + len(piece)] = piece
            work.write(panels, place)
            lists.write(_list(share, work.address, lists.address, sends), place)
            extents = [len(strips) * LANES * all(share.strips) for strips in share.strips]
            shells = [
                word for end, due in zip(SHELL_ENDS, share.due, strict=True) for word in (end * LANES, due)
            ]
            orders.write([*extents, lists.address * bool(share.sends), *shells], place)
        operands_at = (work, work.address + b_panel, of_a.entry, of_b.entry)
        arguments = (orders, k, *operands_at, c, c.shape[1] * FLOAT_BYTES)
        run = device.run(SOURCES / "matmul_placed.c", *arguments, macs=m * k * n, **checked(options))
        whole = np.zeros([len(each) * LANES for each in operands], np.float32)
        for place, block in blocks.items():
            part = whole[*(slice(strips.start * LANES, strips.stop * LANES) for strips in block)]
            part[:] = c.read(place)[: part.shape[0], : part.shape[1]]
    return np.ascontiguousarray(whole[:m, :n]), with_clipping(run, a_clipping, b_clipping)
