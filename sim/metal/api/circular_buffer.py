"""A circular buffer as a program declares it."""

from dataclasses import dataclass
from typing import Any

from ....hw.config import L1_SIZES, LINE_BYTES
from ....hw.tensix.circular_buffer.ports import PAGE_BITS
from ....hw.tensix.tiles import FULL_TILE, DataFormat, TileShape
from ...runtime.arguments import as_integer
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..build.memory_map import L1_ALIGNMENT
from ..build.plan import BufferPlan
from ..cores import CoreRangeSet
from .buffer import Buffer
from .formats import as_format, as_tile
from .tensor import Tensor

MAX_PAGES = (1 << PAGE_BITS) - 1
MAX_BYTES = L1_SIZES[-1] - 1


@dataclass(frozen=True, kw_only=True, eq=False)
class CircularBuffer:
    """A queue of pages in L1, at the same `address` on all its `cores`.

    `tensor` is the tensor whose memory it uses, if any. With `filled`, it starts a run full.
    """

    cores: CoreRangeSet
    index: int
    address: int
    page_size: int
    pages: int
    format: DataFormat
    tile: TileShape
    filled: bool
    tensor: Buffer | None

    def __str__(self) -> str:
        return f"cb {self.index}"

    @property
    def size(self) -> int:
        return self.pages * self.page_size

    @property
    def plan(self) -> BufferPlan:
        return BufferPlan(
            index=self.index,
            address=self.address,
            page_size=self.page_size,
            pages=self.pages,
            format=self.format,
            tile=self.tile,
            filled=self.filled,
            on_tensor=self.tensor is not None,
            tensor_format=self.tensor.format if isinstance(self.tensor, Tensor) else None,
        )


Base = Buffer | CircularBuffer
"""Memory that exists already, for a circular buffer to lie in."""


def paging(
    base: Base | None, format: Any, tile: Any, page_size: int | None
) -> tuple[DataFormat, TileShape, int]:
    """A circular buffer's format, the shape of its tiles, and its page size.

    What is not given follows the base. With no base, a page is one tile.
    """
    has_format = isinstance(base, Tensor | CircularBuffer)
    base_format, base_shape = (base.format, base.tile) if has_format else (None, FULL_TILE)
    chosen = (base_format or DataFormat.Float16_b) if format is None else as_format(format)
    shape = base_shape if tile is None else as_tile(tile)
    if page_size is not None:
        return chosen, shape, as_integer("page_size", page_size, 1, MAX_BYTES)
    if base is None or not (format is None or chosen is base_format) or shape != base_shape:
        return chosen, shape, round_up(shape.size(chosen), L1_ALIGNMENT)
    return chosen, shape, base.page_size if isinstance(base, CircularBuffer) else base.aligned_page_size


def count_pages(name: str, page_size: int, pages: int | None, size: int | None, room: int | None) -> int:
    """A circular buffer's pages, from `pages` or `size`.

    `room` is the bytes that the base has for it. Given neither of the two, it takes all of those.
    """
    if size is not None:
        whole, rest = divmod(as_integer("size", size, 1, MAX_BYTES), page_size)
        if rest or pages not in (None, whole):
            count = "a whole number of" if pages is None else pages
            raise DeviceError(f"{name}'s size of {size:,} bytes is not {count} pages of {page_size:,}")
        pages = whole
    if pages is None:
        if room is None:
            raise DeviceError(f"{name} needs pages= or size=")
        pages = max(1, room // page_size)
    pages = as_integer(f"{name}'s pages", pages, 1, MAX_PAGES)
    if room is not None and pages * page_size > room:
        raise DeviceError(
            f"{name} needs {pages * page_size:,} bytes, but what it lies in has {room:,} for it"
        )
    return pages


def span_in(name: str, base: Base, offset: int, cores: CoreRangeSet) -> range:
    """The bytes of `base` from `offset` on."""
    if isinstance(base, CircularBuffer):
        if outside := cores - base.cores:
            raise DeviceError(f"{name} cannot share memory on {min(outside)}, where there is no {base}")
    elif base.owner.is_dram:
        raise DeviceError(f"{name} cannot sit on {base}: it needs a tensor in L1")
    size = base.size if isinstance(base, CircularBuffer) else base.bank_size
    if as_integer("offset", offset, 0, size - 1) % LINE_BYTES:
        raise DeviceError(f"offset must be a multiple of {LINE_BYTES}, not {offset}")
    return range(base.address + offset, base.address + size)
