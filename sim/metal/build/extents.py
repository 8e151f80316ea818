"""Encodes the table of a data mover's tensors, from which `dojix/dataflow/bounds.h` checks its transfers."""

from collections.abc import Sequence
from typing import NamedTuple

from .plan import Extent

LAST_ADDRESS = (1 << 32) - 1
_LIST_END = (LAST_ADDRESS,) * 6


class ExtentTable(NamedTuple):
    words: list[int]
    lists: list[int]
    """The addresses of its two lists, for the kernel's `Launch`."""


def extent_table(extents: Sequence[Extent], address: int) -> ExtentTable:
    """The table as it is to lie at `address` in L1: a list of the tensors in L1, and one of those in DRAM."""
    words: list[int] = []
    lists = []
    for is_dram in (False, True):
        lists.append(address + 4 * len(words))
        for number, each in enumerate(extents):
            if each.is_dram == is_dram:
                pages = 0 if each.sharded else each.pages
                words += [each.start, each.end, each.stop - 1, each.aligned_page_size, pages, number]
        words += _LIST_END
    return ExtentTable(words, lists)
