"""Arrays in the SRAM of a device's nodes."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...hw.config import LINE_BYTES
from ..runtime.allocator import Allocator
from ..runtime.arguments import as_array, as_shape
from ..runtime.device import DeviceLock
from ..runtime.errors import DeviceError
from ..runtime.sizes import ceil_div, round_up
from .types import Place

PROGRAM_BYTES = 128 * 1024
"""Kept from the buffers for stacks, code and heap, or half of an SRAM that is under twice this."""
GAP = LINE_BYTES
"""A guard band after each buffer, left empty so that an overrun is not taken for a use of the next."""
GAPS_IN_RESERVE = 32
"""Gaps may take one part in this many of the program's bytes, so the first few cost the buffers nothing."""
WIDE_GAPS_IN_ROOM = 32
"""The wider gaps of `copy_in` take at most one part in this many of the room that is left over."""
GAPS_AHEAD = 8
"""`free_bytes` leaves room for the gaps of this many more buffers."""

T = TypeVar("T")


class ScratchScopes(threading.local, Generic[T]):
    """The buffers that this thread has made in each `scratch` that it is inside."""

    def __init__(self) -> None:
        self._open: list[list[T]] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ScratchScopes, ()

    def add(self, buffer: T) -> None:
        if self._open:
            self._open[-1].append(buffer)

    @contextmanager
    def scope(self, free: Callable[[T], None]) -> Iterator[None]:
        self._open.append([])
        try:
            yield
        finally:
            for buffer in self._open.pop():
                free(buffer)


def as_dtype(dtype: DTypeLike, *, refused_kinds: str = "") -> np.dtype[Any]:
    """The type of a buffer's elements."""
    try:
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise DeviceError(f"a buffer needs a shape of integers and a dtype: {error}") from None
    is_plain = dtype.isnative and dtype.itemsize and not (dtype.hasobject or dtype.shape)
    if dtype.kind in refused_kinds or not is_plain:
        raise DeviceError(f"a buffer holds little-endian numbers, not {dtype}")
    return dtype


def as_content(values: ArrayLike, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[np.uint8]:
    """The bytes of `values` for a buffer of that shape and dtype. A contiguous array's are not copied."""
    array = as_array(values)
    if not isinstance(values, np.ndarray):
        truncates = dtype.kind in "iub" and array.dtype.kind in "fc" and np.any(array != array.round())
        array = array if truncates else as_array(values, dtype)
    if (array.shape, array.dtype) != (shape, dtype):
        raise DeviceError(
            f"the buffer has shape {shape} and dtype {dtype}, not {array.shape} and {array.dtype}"
        )
    return array.ravel().view(np.uint8)


def line_spans(flags: NDArray[np.bool_], start: int) -> list[range]:
    """The addresses of each run of flagged lines, from the address `start` on."""
    edges = np.flatnonzero(np.diff(flags[start // LINE_BYTES :], prepend=False, append=False))
    return [range(*pair) for pair in (start + LINE_BYTES * edges).reshape(-1, 2).tolist()]


class SramImage:
    """The buffers of every node's SRAM, as the last good run left them. They fill it from the top down.

    The engine has them too, so only the lines that one side has written are copied to the other. After a run
    that fails, the engine's are replaced by these.

    Whatever reads or changes it holds `lock`, so threads take turns.
    """

    def __init__(self, places: Sequence[Place], size: int, lock: DeviceLock) -> None:
        self.places = places
        self.size = size
        self.numbers: dict[tuple[int, ...], int] = {place: number for number, place in enumerate(places)}
        self.reserved = min(PROGRAM_BYTES, size // 2)
        self.lock = lock
        # The first buffer needs no gap, as the hardware faults beyond the SRAM.
        lowest = self.reserved - self.reserved // GAPS_IN_RESERVE
        self._allocator = Allocator(lowest, size + GAP, downward=True)
        self._image: NDArray[np.uint8] | None = np.zeros((len(places), size), np.uint8)
        self.buffers: list[Buffer] = []
        self.stale = np.ones(size // LINE_BYTES, bool)
        """For each line, whether the engine's may differ from the image's, in any node."""
        self._scratches: ScratchScopes[Buffer] = ScratchScopes()

    @property
    def floor(self) -> int:
        """The lowest buffer's address."""
        return min(self._allocator.floor, self.size)

    @property
    def free_bytes(self) -> int:
        return self._room(gaps=GAPS_AHEAD)

    def _room(self, *, gaps: int) -> int:
        with self.lock:
            unused = self.size - self.reserved - sum(round_up(buffer.nbytes) for buffer in self.buffers)
            return max(0, min(unused, self._allocator.largest - gaps * GAP))

    @property
    def image(self) -> NDArray[np.uint8]:
        """The bytes, by node and address."""
        self.check_open()
        assert self._image is not None
        return self._image

    def check_open(self) -> None:
        if self._image is None:
            raise DeviceError("the device is closed")

    def close(self) -> None:
        with self.lock:
            self._image = None

    def holds(self, buffer: "Buffer") -> bool:
        return buffer in self.buffers

    def copy_in(self, arrays: Sequence[NDArray[Any]]) -> list["Buffer"]:
        """Makes a buffer for each array.

        Where there is room, its gap is as long as itself, so that a row too many still lands in the gap.
        """
        with self.lock:
            left_over = self.free_bytes - sum(round_up(array.nbytes) + GAP for array in arrays)
            copies = []
            for array in arrays:
                spare = left_over // WIDE_GAPS_IN_ROOM // len(arrays) if self.buffers else 0
                gap = max(GAP, min(array.nbytes, spare) // GAP * GAP)
                copy = self.allocate(array.shape, array.dtype, gap=gap)
                copy.write(array)
                copies.append(copy)
            return copies

    def allocate(self, shape: Any, dtype: DTypeLike, *, gap: int = GAP) -> "Buffer":
        """A buffer of zeros, with `gap` empty bytes after it."""
        sides = as_shape(shape)
        dtype = as_dtype(dtype, refused_kinds="SU")
        size = math.prod(sides) * dtype.itemsize
        with self.lock:
            self.check_open()
            if size > self._room(gaps=1) or (span := self._allocator.take(size + gap)) is None:
                raise DeviceError(
                    f"an array of shape {sides} and dtype {dtype} needs {size:,} bytes of each node's SRAM, "
                    f"but {self.free_bytes:,} are free"
                )
            self.write(slice(None), span, 0)
            buffer = Buffer(self, span.start, sides, dtype)
            self.buffers.append(buffer)
        self._scratches.add(buffer)
        return buffer

    def write(self, nodes: int | slice, span: range, content: ArrayLike) -> None:
        self.stale[span.start // LINE_BYTES : ceil_div(span.stop, LINE_BYTES)] = True
        self.image[nodes, span.start : span.stop] = content

    def scratch(self) -> AbstractContextManager[None]:
        """Frees at its end the buffers that this thread allocates inside it."""
        return self._scratches.scope(self._free)

    def _free(self, buffer: "Buffer") -> None:
        with self.lock:
            self._allocator.release(buffer.address)
            self.buffers.remove(buffer)


class Buffer:
    """An array at the same 64-byte-aligned address in every node. Each node has its own values."""

    def __init__(self, sram: SramImage, address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._sram = sram
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.nbytes = math.prod(shape) * dtype.itemsize

    def __repr__(self) -> str:
        return f"Buffer(shape={self.shape}, dtype={self.dtype}, address={self.address:#x})"

    def write(self, values: ArrayLike, node: Place | None = None) -> None:
        """Writes to one node, or to all.

        An array must have the buffer's shape and dtype, and a list its shape.
        """
        with self._sram.lock:
            content = as_content(values, self.shape, self.dtype)
            self._sram.write(slice(None) if node is None else self._number(node), self._span, content)

    def read(self, node: Place | None = None) -> NDArray[Any]:
        """A copy of one node's values: by default, the first's."""
        with self._sram.lock:
            span = self._span
            content = self._sram.image[
                0 if node is None else self._number(node), span.start : span.stop
            ].copy()
        return content.view(self.dtype).reshape(self.shape)

    def write_each(self, arrays: Iterable[ArrayLike]) -> None:
        """Writes one array to each of `device.nodes`."""
        # Each is copied at once, as a generator may give the same array again with other values.
        each = arrays if np.iterable(arrays) else []
        contents = [as_content(values, self.shape, self.dtype).copy() for values in each]
        if len(contents) != len(self._sram.places):
            raise DeviceError(f"{len(self._sram.places)} nodes need an array each, not {len(contents)}")
        with self._sram.lock:
            self._sram.write(slice(None), self._span, contents)

    def read_each(self) -> NDArray[Any]:
        """The values of each of `device.nodes`, along a new first axis."""
        with self._sram.lock:
            return np.stack([self.read(node) for node in self._sram.places])

    @property
    def _span(self) -> range:
        self._sram.check_open()
        if not self._sram.holds(self):
            raise DeviceError(f"{self} was freed when its scratch() ended")
        return range(self.address, self.address + self.nbytes)

    def _number(self, node: Place) -> int:
        places = self._sram.places
        with suppress(KeyError, TypeError):
            if isinstance(node, tuple | list):
                return self._sram.numbers[tuple(node)]
        raise DeviceError(f"a node is (x, y), one of `nodes`, from {places[0]} to {places[-1]}, not {node!r}")
