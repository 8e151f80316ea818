"""Works out from a kernel's arguments which buffers it can reach, which it may write, and their names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ..programs.dwarf import Type
from ..runtime.arguments import numbers_in
from .arguments import inferred_type
from .buffers import GAP, Buffer
from .diagnosis.permissions import DramPermissions, Region
from .dram_buffers import DramBuffer, DramSpace


def regions_of(
    buffers: Sequence[Buffer],
    parameters: Sequence[tuple[str, Type]] | None,
    values: Sequence[Any],
    *,
    defines: Iterable[str],
    read_only: Collection[Buffer],
) -> list[Region]:
    """A `Region` for each buffer. An integer argument or a macro that could be an address counts as one."""
    declared = parameters or [("", inferred_type(value)) for value in values]
    numbers = [int(value) for value in values if isinstance(value, Integral)]
    numbers += [number for text in defines for number in numbers_in(text)]
    given = [each for each in buffers if any(value is each for value in values) or _holds_any(each, numbers)]
    reached = _reached_from(given, buffers)
    return [
        _region(each, declared, values, read_only=each in read_only)._replace(reached=each in reached)
        for each in buffers
    ]


def dram_permissions_of(
    space: DramSpace, parameters: Sequence[tuple[str, Type]] | None, values: Sequence[Any]
) -> dict[int, DramPermissions]:
    """By the row of each port that has buffers. One that is a whole argument has that argument's name."""
    names = {
        value: f"`{name}`"
        for value, (name, _) in zip(values, parameters or (), strict=False)
        if isinstance(value, DramBuffer) and name
    }
    regions: defaultdict[int, list[Region]] = defaultdict(list)
    for buffer in space.buffers:
        span = range(buffer.address, buffer.address + buffer.nbytes)
        regions[space.rows[buffer.port]].append(Region(span, names.get(buffer, repr(buffer))))
    return {row: DramPermissions(each, guard=GAP) for row, each in regions.items()}


def _holds_any(buffer: Buffer, addresses: Iterable[int]) -> bool:
    return any(0 <= address - buffer.address <= buffer.nbytes for address in addresses)


def _reached_from(given: list[Buffer], buffers: Sequence[Buffer]) -> list[Buffer]:
    """The given buffers, and all that they point to, directly or not.

    As in a conservative garbage collector, any aligned word that could be an address is taken for one.
    """
    reached = list(given)
    for buffer in reached:
        if not (others := [each for each in buffers if each not in reached]):
            break
        content = buffer.read_each().reshape(-1).view(np.uint8)
        rows = content.reshape(-1, buffer.nbytes) if buffer.nbytes else content.reshape(1, 0)
        words = np.ascontiguousarray(rows[:, : buffer.nbytes // 4 * 4]).view("<u4")
        lowest = min(each.address for each in others)
        highest = max(each.address + each.nbytes for each in others)
        addresses = np.unique(words[(words >= lowest) & (words <= highest)]).tolist()
        reached += [each for each in others if _holds_any(each, addresses)]
    return reached


def _region(
    buffer: Buffer, parameters: Sequence[tuple[str, Type]], values: Sequence[Any], *, read_only: bool
) -> Region:
    """Names a buffer by the argument that points into it. It may be written unless all that do are const."""
    span = range(buffer.address, buffer.address + buffer.nbytes)
    names = []
    consts = []
    for number, (value, (name, wanted)) in enumerate(zip(values, parameters, strict=True), 1):
        is_address = isinstance(value, Integral) and int(value) in span
        if value is buffer or (is_address and wanted.kind == "pointer"):
            names.append(f"`{name}`" if name else f"argument {number}")
            consts.append(bool(wanted.target and wanted.target.const))
        elif is_address:  # An integer may stand for a pointer.
            consts.append(False)
    name = names[0] if names else repr(buffer)
    if read_only:
        return Region(span, name, "which is a read-only array")
    return Region(span, name, "which points to const" if consts and all(consts) else None)
