"""Finds the tensors that each data mover was given, so that its transfers can be checked against them."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache
from itertools import zip_longest

import numpy as np

from ....hw.tensix.tiles import DataFormat
from ...runtime.arguments import numbers_in
from ..build.extents import LAST_ADDRESS
from ..build.plan import Extent, KernelPlan
from .buffer import Buffer
from .memory import BankedMemory
from .tensor import Tensor

LARGEST_POINTER_TABLE = 16 * 1024
"""In bytes. A larger buffer is not searched for the addresses of tensors."""


class ExtentFinder:
    """A kernel is given each tensor that an argument or a define points into, and those of `shared`.

    It is also given an L1 tensor whose address is in a small buffer of integers that it has. In DRAM that is
    not needed, as no other tensor lies just past the end of one.
    """

    def __init__(self, l1: BankedMemory, dram: BankedMemory, shared: Iterable[Buffer]) -> None:
        self._l1 = l1
        self._dram = dram
        self._shared = {buffer.address for buffer in shared}
        self._addresses = {memory: sorted(memory.buffers) for memory in (l1, dram)}
        self._pointers = cache(self._read_pointers)

    def extents(self, kernel: KernelPlan) -> tuple[Extent, ...]:
        words = {word for _, word in kernel.arguments()}
        words |= {number for _, text in kernel.defines for number in numbers_in(text)}
        in_l1 = self._pointed_to(self._l1, words | self._shared)
        in_dram = self._pointed_to(self._dram, words)
        if in_l1 and len(in_l1) < len(self._l1.buffers):
            pointers = {address for table in (*in_l1, *in_dram) for address in self._pointers(table)}
            in_l1 = self._pointed_to(self._l1, pointers | {buffer.address for buffer in in_l1})
        return (
            *(_extent(buffer, above and above.address) for buffer, above in zip_longest(in_l1, in_l1[1:])),
            *(_extent(buffer, self._next_in_dram(buffer)) for buffer in in_dram),
        )

    def _pointed_to(self, memory: BankedMemory, words: Iterable[int]) -> list[Buffer]:
        """The buffers that any word points into, by address.

        In DRAM, the gap after one counts as part of it.
        """
        addresses = self._addresses[memory]
        found = set()
        for word in words:
            if place := bisect_right(addresses, word):
                buffer = memory.buffers[addresses[place - 1]]
                guard = memory.margin(buffer.bank_size) if memory.is_dram else 0
                if word - buffer.address < buffer.bank_size + guard:
                    found.add(buffer.address)
        return [memory.buffers[address] for address in sorted(found) if address < LAST_ADDRESS]

    def _next_in_dram(self, buffer: Buffer) -> int | None:
        addresses = self._addresses[self._dram]
        place = bisect_right(addresses, buffer.address)
        return addresses[place] if place < len(addresses) else None

    def _read_pointers(self, table: Buffer) -> set[int]:
        """The addresses of L1 buffers that a small buffer of words holds."""
        holds_words = not isinstance(table, Tensor) or table.format in (DataFormat.Int32, DataFormat.UInt32)
        if not holds_words or table.size > LARGEST_POINTER_TABLE:
            return set()
        words = table.read()[: table.size // 4 * 4].view(np.uint32)
        return self._l1.buffers.keys() & set(words.tolist())


def _extent(buffer: Buffer, next_address: int | None) -> Extent:
    """What lies at `next_address` is the kernel's to use."""
    end = buffer.address + buffer.bank_size
    return Extent(
        name=buffer.name,
        is_dram=buffer.owner.is_dram,
        start=buffer.address,
        end=min(end, LAST_ADDRESS),
        stop=min(end + buffer.owner.margin(buffer.bank_size), next_address or LAST_ADDRESS, LAST_ADDRESS),
        size=buffer.size,
        pages=buffer.pages,
        page_size=buffer.page_size,
        aligned_page_size=buffer.aligned_page_size,
        sharded=buffer.sharded,
        format=buffer.format if isinstance(buffer, Tensor) else None,
        tiled=isinstance(buffer, Tensor) and buffer.page_size == buffer.tile.size(buffer.format),
    )
