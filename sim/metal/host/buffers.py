"""A host program's buffers, which it knows by number."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from ...runtime.arguments import as_integer
from ...runtime.errors import DeviceError
from ...tools.cache import say
from ..api.accessor import AT_RUN_TIME, accessor_args
from ..api.buffer import Buffer
from ..api.memory import BankedMemory
from ..api.sharding import PageMap
from ..build.plan import Release
from ..cores import CoreCoord, CoreRange, CoreRangeSet, ordered

Ranges = Sequence[Sequence[Sequence[int]]]
"""Rectangles of cores, each as two corners."""


def as_cores(ranges: Ranges, memory: BankedMemory) -> CoreRangeSet:
    """They must all be banks of `memory`."""
    last = max(memory.banks)
    for _, end in ranges:
        if memory.is_dram:
            memory.check_bank(CoreCoord(*end))
        elif (corner := CoreCoord(*end)) not in memory.banks:
            grid = f"{last.x + 1}x{last.y + 1}"
            raise DeviceError(f"core {corner} is outside the grid of {grid}, which --grid sets")
    return CoreRangeSet([CoreRange(CoreCoord(*start), CoreCoord(*end)) for start, end in ranges])


def _sharded(memory: BankedMemory, page_count: int, sharding: dict[str, Any]) -> PageMap:
    """As Metalium places them: the shards row by row, on the cores in the order of their orientation."""
    banks = ordered(as_cores(sharding["cores"], memory), row_wise=sharding["row_wise"])
    rows, columns = sharding["pages"]
    height, width = sharding["shard"]
    if rows * columns != page_count:
        raise DeviceError(f"a buffer of {page_count:,} pages has a ShardSpecBuffer of {rows}×{columns} pages")
    if not height * width:
        raise DeviceError("a shard needs at least one page")
    if sharding["by_height"] and width != columns:
        # A shard by height is then a run of pages, whatever shape it claims.
        page_map = PageMap(tuple(banks), (page_count, 1), (height * width, 1))
    else:
        page_map = PageMap(tuple(banks), (rows, columns), (height, width))
    if (shards := math.prod(page_map.shards)) > len(banks):
        raise DeviceError(
            f"{rows}×{columns} pages make {shards} shards of {height}×{width}, "
            f"but their grid has room for {len(banks)}"
        )
    return page_map


class Buffers:
    def __init__(self) -> None:
        self._buffers: dict[int, Buffer] = {}
        self._numbers = count()
        self._accessors: dict[tuple[int, ...], list[int]] = {}
        """The words of each accessor, by the whole list of arguments that they were appended to."""

    def __getitem__(self, number: int) -> Buffer:
        if number not in self._buffers:
            raise DeviceError("the buffer has been deallocated, or its device closed")
        return self._buffers[number]

    def forget(self) -> None:
        self._buffers.clear()

    def allocate(
        self, memory: BankedMemory, size: int, page_size: int, sharding: dict[str, Any] | None
    ) -> dict[str, int]:
        """It is not cleared, so that a kernel that reads L1 that nothing wrote is warned of."""
        as_integer("a buffer's size", size, 1, 1 << 40)
        pages, rest = divmod(size, as_integer("page_size", page_size, 1, 1 << 32))
        if rest:
            raise DeviceError(f"a buffer of {size:,} bytes is not whole pages of {page_size:,}")
        page_map = _sharded(memory, pages, sharding) if sharding else PageMap(tuple(memory.banks), (pages, 1))
        buffer = Buffer(memory, size, page_size, page_map, sharded=bool(sharding))
        number = next(self._numbers)
        self._buffers[number] = buffer
        return {"id": number, "address": buffer.address, "bank_size": buffer.bank_size}

    def free(self, buffer: int) -> None:
        if buffer in self._buffers:
            self._buffers.pop(buffer).free()

    def write(self, data: bytearray, buffer: int, offset: int, size: int) -> None:
        target = self._holding(buffer, offset, size)
        if len(data) < size:
            say(
                f"dojix: warning: a vector of {len(data):,} bytes is written to {target.name}. "
                "The rest is zeros here, but Metalium reads on past the vector's end"
            )
        content = np.empty(size, np.uint8) if size == target.size else target.read().copy()
        content[offset : offset + size] = np.frombuffer(data.ljust(size, b"\0"), np.uint8)
        target.write(content)

    def read(self, buffer: int, offset: int, size: int) -> bytes:
        return self._holding(buffer, offset, size).read()[offset : offset + size].tobytes()

    def _holding(self, number: int, offset: int, size: int) -> Buffer:
        buffer = self[number]
        if offset + size > buffer.size:
            raise DeviceError(f"a region of {size:,} bytes at {offset:,} runs past the end of {buffer.name}")
        return buffer

    def accessor_args(
        self, release: Release, buffer: int | None, in_dram: bool, flags: int, before: list[int]
    ) -> dict[str, list[int]]:
        """With no buffer, they describe an interleaved one that has no page size."""
        runtime = [name for name, bit in AT_RUN_TIME.items() if flags & bit]
        if buffer is None:
            words = accessor_args(release, in_dram, 0, {}, runtime)
        else:
            words = self[buffer].describe_in(release, runtime)
        self._accessors[(*before, *words.compile_args)] = words.compile_args
        return words._asdict()

    def with_accessors_marked(self, compile_args: list[int]) -> list[int]:
        """Gives accessors' words their types back, by which a kernel that miscounts them is told so."""
        marked = list(compile_args)
        for end in range(1, len(marked) + 1):
            if words := self._accessors.get(tuple(compile_args[:end])):
                marked[end - len(words) : end] = words
        return marked
