"""Arrays in a device's DRAM or L1, whose pages are tiles or rows."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.tiles import BLOCK_FORMATS, TILE, TILE_BYTES, DataFormat
from ...golden.tile_formats import NAMES
from ...golden.tiles import unpack_host, untilize
from ...runtime.arguments import as_array, as_name
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from .buffer import Buffer
from .encoding import encode
from .memory import BankedMemory
from .sharding import Sharding, Spread

LAYOUTS = ("tile", "row_major")


def as_numbers(values: Any) -> NDArray[Any]:
    array = as_array(values)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DeviceError(f"a tensor holds real numbers, not {array.dtype}")
    return array


class Tensor(Buffer):
    """A tiled one has its last two axes padded to whole tiles. Its pages are numbered row by row."""

    def __init__(
        self,
        memory: BankedMemory,
        shape: tuple[int, ...],
        format: DataFormat,
        layout: str,
        sharding: Sharding | None,
    ) -> None:
        layout = as_name("layout", layout, LAYOUTS)
        if 0 in shape:
            raise DeviceError(f"a tensor needs at least one element, and shape {shape} has none")
        self.shape, self.format, self.layout, self._tiled = shape, format, layout, layout == "tile"
        if format in BLOCK_FORMATS and not self._tiled:
            raise DeviceError(f"{NAMES[format]} exists only in tiles: use layout='tile'")
        unit, (*batch, height, width) = TILE if self._tiled else 1, (1,) * (2 - len(shape)) + shape
        height, width = round_up(height, unit), round_up(width, unit)
        rows = math.prod(batch) * height
        self.shard_shape = sharding.shard_shape((rows, width), unit) if sharding else None
        page = (TILE, TILE) if self._tiled else (1, self.shard_shape[1] if self.shard_shape else width)
        self.padded_shape = (*batch, height, round_up(width, page[1]))
        pages = rows // page[0], self.padded_shape[-1] // page[1]
        spread = Spread(tuple(memory.banks), pages)
        if sharding and self.shard_shape:
            for core in sharding.cores:
                memory.check_bank(core)
            spread = sharding.spread(pages, (self.shard_shape[0] // page[0], self.shard_shape[1] // page[1]))
        page_size = TILE_BYTES[format] * math.prod(page) // (TILE * TILE)
        super().__init__(memory, math.prod(pages) * page_size, page_size, spread, sharded=bool(sharding))

    @property
    def shard_pages(self) -> int:
        """The pages that it has room for in each bank."""
        return self._spread.slots

    def write(self, data: Any, pad: float = 0) -> None:
        """Takes an array of its shape, or the `bytes` of its pages."""
        if isinstance(data, bytes | bytearray):
            return super().write(data)
        array = as_numbers(data)
        if array.shape != self.shape:
            raise DeviceError(f"the tensor has shape {self.shape}, not {array.shape}")
        if not isinstance(pad, Real):
            raise DeviceError(f"pad must be a number, not {pad!r}")
        super().write(
            encode(array.reshape(self._matrices), self.padded_shape, pad, self.format, tiled=self._tiled)
        )

    def numpy(self, *, padded: bool = False) -> NDArray[Any]:
        """A copy of its values, in `float32` if numpy lacks its format."""
        values = unpack_host(self.read(), self.format)
        if self._tiled:
            values = untilize(values, self.padded_shape)
        values = values.reshape(self.padded_shape)
        return values if padded else values[tuple(map(slice, self._matrices))].reshape(self.shape).copy()

    @property
    def _matrices(self) -> tuple[int, ...]:
        """Its shape, with at least two axes."""
        return (1,) * (2 - len(self.shape)) + self.shape

    def _describe(self) -> str:
        return f"a {NAMES[self.format]} tensor of shape {self.shape}"
