"""Arrays in a device's DRAM."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...hw.common.axi import PAGE_BYTES
from ...hw.config import LINE_BYTES
from ..engine.native import Storage
from ..runtime.allocator import Allocator
from ..runtime.arguments import as_integer, as_shape
from ..runtime.device import DeviceLock
from ..runtime.errors import DeviceError
from .buffers import GAP, ScratchScopes, as_content, as_dtype
from .dram import Dram

PORT_SHIFT = 56
"""A `d1_dram_address` in d1_mesh.h has 1 + the port's row from this bit up."""


class DramSpace:
    """The memory of each DRAM port, which buffers fill from address 0 up. The engine uses these very bytes.

    Whatever reads or changes it holds `lock`. `absent` is the message for a use of it when `dram` is None.
    """

    def __init__(self, dram: Dram | None, lock: DeviceLock, *, absent: str) -> None:
        self.rows = dram.rows if dram else ()
        self.lock = lock
        self.buffers: list[DramBuffer] = []
        self._absent = absent
        # The last buffer needs no gap, as the hardware faults beyond the memory.
        self._allocators = [Allocator(0, dram.size + GAP, downward=False) for _ in self.rows] if dram else []
        self._storages: list[Storage] = []
        self._closed = False
        self._scratches: ScratchScopes[DramBuffer] = ScratchScopes()

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            contents = [(each.port, each.address, each.read_bytes()) for each in self.buffers]
            return vars(self) | {"_storages": [], "contents": contents}

    def __setstate__(self, state: dict[str, Any]) -> None:
        contents = state.pop("contents")
        vars(self).update(state)
        for port, address, content in contents:
            self.storages[port].load(address, content)

    @property
    def storages(self) -> list[Storage]:
        """Each port's bytes. They are made at first use, as that compiles the engine's core."""
        self.check_open()
        self._storages = self._storages or [Storage() for _ in self.rows]
        return self._storages

    def check_open(self) -> None:
        if self._closed:
            raise DeviceError("the device is closed")

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.buffers.clear()
            for storage in self._storages:
                storage.close()

    def holds(self, buffer: "DramBuffer") -> bool:
        return buffer.whole in self.buffers

    def free_bytes(self, port: int) -> int:
        with self.lock:
            allocator = self._allocators[self._port(port)]
            small = min(allocator.largest - GAP, PAGE_BYTES - 1)
            return max(0, small, allocator.largest_aligned(PAGE_BYTES) - GAP)

    def allocate(self, shape: Any, dtype: DTypeLike, port: int) -> "DramBuffer":
        """A buffer of zeros. One of a page or more starts a page, as no burst may cross one."""
        port = self._port(port)
        sides = as_shape(shape)
        dtype = as_dtype(dtype)
        size = math.prod(sides) * dtype.itemsize
        with self.lock:
            storage = self.storages[port]
            span = self._allocators[port].take(size + GAP, PAGE_BYTES if size >= PAGE_BYTES else LINE_BYTES)
            if span is None:
                raise DeviceError(
                    f"an array of shape {sides} and dtype {dtype} needs {size:,} bytes of DRAM, "
                    f"but port {port} has room for {self.free_bytes(port):,}"
                )
            storage.clear(span.start, len(span))
            buffer = DramBuffer(self, port, span.start, sides, dtype)
            self.buffers.append(buffer)
        self._scratches.add(buffer)
        return buffer

    def free(self, buffer: "DramBuffer") -> None:
        with self.lock:
            if buffer in self.buffers:
                self.buffers.remove(buffer)
                self._allocators[buffer.port].release(buffer.address)
                self.storages[buffer.port].clear(buffer.address, buffer.nbytes)

    def scratch(self) -> AbstractContextManager[None]:
        """Frees at its end the buffers that this thread allocates inside it."""
        return self._scratches.scope(self.free)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undoes the changes made inside this `with` if it ends in an exception."""
        with ExitStack() as stack:
            for storage in self.storages:
                stack.enter_context(storage.transaction())
            yield

    def _port(self, port: int) -> int:
        if not self.rows:
            raise DeviceError(self._absent)
        return as_integer("port, which indexes dram.rows,", port, 0, len(self.rows) - 1)


class DramBuffer:
    """An array, in row-major order, at `address` in the memory of one DRAM port."""

    def __init__(
        self,
        space: DramSpace,
        port: int,
        address: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        base: "DramBuffer | None" = None,
    ) -> None:
        self._space = space
        self._base = base
        self.port = port
        """An index of the device's `dram.rows`."""
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.nbytes = math.prod(shape) * dtype.itemsize

    def __repr__(self) -> str:
        return (
            f"DramBuffer(shape={self.shape}, dtype={self.dtype}, port={self.port}, address={self.address:#x})"
        )

    def __getitem__(self, rows: slice) -> "DramBuffer":
        """A view of a range of the first axis."""
        try:
            if not (isinstance(rows, slice) and self.shape and rows.step in (None, 1)):
                raise TypeError
            chosen = range(self.shape[0])[rows]
        except TypeError:
            raise DeviceError(
                f"a view is a range of the first axis, as in buffer[2:5], not {rows!r}"
            ) from None
        address = self.address + chosen.start * math.prod(self.shape[1:]) * self.dtype.itemsize
        return DramBuffer(
            self._space, self.port, address, (len(chosen), *self.shape[1:]), self.dtype, self.whole
        )

    @property
    def whole(self) -> "DramBuffer":
        """The buffer that this is a view of, or else itself."""
        return self._base or self

    @property
    def dram_address(self) -> int:
        """The port and the address in one word, which a kernel takes as a `d1_dram_address`."""
        return (1 + self._space.rows[self.port]) << PORT_SHIFT | self.address

    def write(self, values: ArrayLike) -> None:
        """An array must have the buffer's shape and dtype, and a list its shape."""
        content = as_content(values, self.shape, self.dtype)
        with self._space.lock:
            self._storage.load(self.address, content)

    def read(self) -> NDArray[Any]:
        """A copy of the values."""
        return self.read_bytes().view(self.dtype).reshape(self.shape)

    def read_bytes(self) -> NDArray[np.uint8]:
        with self._space.lock:
            return self._storage.read(self.address, self.nbytes)

    def free(self) -> None:
        """Gives its room back, and ends its views. Freeing it again does nothing."""
        if self._base:
            raise DeviceError(f"{self} is a view: free the buffer that it is of")
        self._space.free(self)

    @property
    def _storage(self) -> Storage:
        storage = self._space.storages[self.port]
        if not self._space.holds(self):
            raise DeviceError(f"{self} was freed")
        return storage
