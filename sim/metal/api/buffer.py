"""Pages of bytes in a device's DRAM or L1."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...runtime.arguments import as_array
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from ..build.plan import Release
from ..cores import CoreCoord
from .accessor import AccessorArgs, accessor_args, sharded_fields
from .memory import BankedMemory
from .sharding import PageMap


def as_bytes(data: Any) -> NDArray[np.uint8]:
    """The bytes of an array. Python's own numbers have no width, so they are taken as 32-bit words."""
    if isinstance(data, bytes | bytearray | memoryview):
        return np.frombuffer(bytes(data), np.uint8)
    array = as_array(data)
    if array.dtype.hasobject or array.dtype.kind in "SU":
        raise DeviceError(f"expected bytes or an array of numbers, not a {type(data).__name__}")
    if not isinstance(data, np.ndarray | np.generic):
        array = _as_words(array)
    return np.frombuffer(array.tobytes(), np.uint8)


def _as_words(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "biu":
        if not np.all((array >= -(1 << 31)) & (array < 1 << 32)):
            raise DeviceError("a list holds 32-bit words: for wider numbers, pass a numpy array")
        return array.astype(np.uint32)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DeviceError(f"a list holds integers or floats, not {array.dtype}")
    with np.errstate(all="ignore"):
        words = array.astype(np.float32)
    if (overflows := np.isinf(words) & np.isfinite(array)).any():
        raise DeviceError(f"a list holds 32-bit words, and {array[overflows][0]} does not fit a float")
    return words


def view_as(data: NDArray[np.uint8], dtype: DTypeLike) -> NDArray[Any]:
    try:
        return data.view(dtype)
    except (TypeError, ValueError):
        raise DeviceError(f"{data.size:,} bytes cannot be read as {dtype!r}") from None


class Buffer:
    """`size` bytes, in `pages` of `page_size`. It lasts until `free`, or the end of its `with`."""

    def __init__(
        self, memory: BankedMemory, size: int, page_size: int, page_map: PageMap, *, sharded: bool = False
    ) -> None:
        self.owner = memory
        self._page_map = page_map
        self.sharded = sharded
        self.freed = False
        self.memory = memory.name
        self.size = size
        self.page_size = page_size
        self.pages = math.prod(page_map.pages)
        self.aligned_page_size = round_up(page_size, memory.alignment)
        """From one page to the next in a bank."""
        self.bank_size = page_map.slots * self.aligned_page_size
        with memory.lock:
            self._address = memory.allocate(self._describe(), self.bank_size)
            memory.buffers[self._address] = self

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self._describe()} at {self._address:#x} in {self.memory.upper()}"

    @property
    def address(self) -> int:
        """Its address, which is the same in every bank."""
        if self.freed:
            raise DeviceError(f"{self} has been freed")
        return self._address

    @property
    def cores(self) -> list[CoreCoord]:
        """The cores that hold some of it, in the order of its shards or pages. DRAM bank n is (n, 0)."""
        return list(self._page_map.banks[: math.prod(self._page_map.shards)])

    @property
    def accessor_args(self) -> list[int]:
        """The compile-time arguments that a kernel's `TensorAccessorArgs` takes."""
        return self.split_accessor_args().compile_args

    def split_accessor_args(self, *runtime: str) -> AccessorArgs:
        """The same, with the fields that are named moved to the common run-time arguments."""
        return self.describe_in(self.owner.release, runtime)

    def describe_in(self, release: Release, runtime: Sequence[str] = ()) -> AccessorArgs:
        page_map = self._page_map
        banks = [self.owner.banks[bank] for bank in page_map.banks]
        sharding = sharded_fields(page_map.pages, page_map.shard, banks) if self.sharded else {}
        return accessor_args(release, self.owner.is_dram, self.aligned_page_size, sharding, runtime)

    def free(self) -> None:
        with self.owner.lock:
            if not self.freed:
                self.freed = True
                self.owner.allocator.release(self._address)
                del self.owner.buffers[self._address]

    def write(self, data: Any) -> None:
        """Replaces all of it with the bytes of `data`."""
        content = as_bytes(data)
        if content.size != self.size:
            raise DeviceError(f"{self} holds {self.size:,} bytes, not {content.size:,}")
        pages = np.pad(content, (0, -self.size % self.page_size)).reshape(self.pages, self.page_size)
        banks, slots = self._page_map.places()
        with self.owner.lock:
            for number, bank in enumerate(self.cores):
                image = np.zeros((self._page_map.slots, self.aligned_page_size), np.uint8)
                image[slots[banks == number], : self.page_size] = pages[banks == number]
                self.owner.load(bank, self.address, image.ravel())

    def clear(self) -> None:
        """Fills it with zeros."""
        with self.owner.lock:
            for bank in self._page_map.banks:
                self.owner.load(bank, self.address, np.zeros(self.bank_size, np.uint8))

    def read(self, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """Its bytes, page after page, as a flat array of `dtype`."""
        with self.owner.lock:
            images = np.stack([self.owner.read(bank, self.address, self.bank_size) for bank in self.cores])
        pages = images.reshape(len(images), -1, self.aligned_page_size)[self._page_map.places()]
        return view_as(pages[:, : self.page_size].ravel()[: self.size], dtype)

    def _describe(self) -> str:
        return f"a buffer of {self.size:,} bytes"
