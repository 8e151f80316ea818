"""Arrays in a device's DRAM or L1, whose pages are tiles or rows."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....hw.tensix.tiles import BLOCK_FORMATS, ELEMENT_BITS, DataFormat, TileShape
from ...golden.tile_formats import NAMES
from ...golden.tiles import unpack_host, untilize
from ...runtime.arguments import as_array, as_name
from ...runtime.errors import DeviceError
from ...runtime.sizes import round_up
from .buffer import Buffer
from .encoding import encode
from .memory import BankedMemory
from .sharding import PageMap, Sharding

LAYOUTS = ("tile", "row_major")


def as_numbers(values: Any) -> NDArray[Any]:
    array = as_array(values)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise DeviceError(f"a tensor holds real numbers, not {array.dtype}")
    return array


class Tensor(Buffer):
    """An array on a device. A tiled one has its last two axes padded to whole tiles.

    Its pages are numbered row by row.
    """

    def __init__(
        self,
        memory: BankedMemory,
        shape: tuple[int, ...],
        format: DataFormat,
        layout: str,
        tile: TileShape,
        sharding: Sharding | None,
    ) -> None:
        layout = as_name("layout", layout, LAYOUTS)
        if 0 in shape:
            raise DeviceError(f"a tensor needs at least one element, and shape {shape} has none")
        self.shape = shape
        self.format = format
        self.layout = layout
        self.tile = tile
        self._tiled = layout == "tile"
        if format in BLOCK_FORMATS and not self._tiled:
            raise DeviceError(f"{NAMES[format]} exists only in tiles: use layout='tile'")

        # The leading axes are stacked, to make one matrix of `rows` × `width`.
        unit = tile if self._tiled else (1, 1)
        *batch, height, width = self._matrices
        height = round_up(height, unit[0])
        width = round_up(width, unit[1])
        rows = math.prod(batch) * height
        self.shard_shape = sharding.shard_shape((rows, width), unit) if sharding else None

        # A page is a tile, or else one row of the matrix or of a shard.
        row_width = self.shard_shape[1] if self.shard_shape else width
        page_height, page_width = tile if self._tiled else (1, row_width)
        page_size = tile.size(format) if self._tiled else page_width * ELEMENT_BITS[format] // 8
        self.padded_shape = (*batch, height, round_up(width, page_width))
        pages = rows // page_height, self.padded_shape[-1] // page_width

        if sharding and self.shard_shape:
            for core in sharding.cores:
                memory.check_bank(core)
            shard_height, shard_width = self.shard_shape
            page_map = sharding.page_map(pages, (shard_height // page_height, shard_width // page_width))
        else:
            page_map = PageMap(tuple(memory.banks), pages)
        super().__init__(memory, math.prod(pages) * page_size, page_size, page_map, sharded=bool(sharding))

    @property
    def shard_pages(self) -> int:
        """The pages that it has room for in each bank."""
        return self._page_map.slots

    def write(self, data: Any, pad: float = 0) -> None:
        """Takes an array of its shape, or the `bytes` of its pages."""
        if isinstance(data, bytes | bytearray):
            return super().write(data)
        array = as_numbers(data)
        if array.shape != self.shape:
            raise DeviceError(f"the tensor has shape {self.shape}, not {array.shape}")
        if not isinstance(pad, Real):
            raise DeviceError(f"pad must be a number, not {pad!r}")
        tile = self.tile if self._tiled else None
        super().write(encode(array.reshape(self._matrices), self.padded_shape, pad, self.format, tile))

    def numpy(self, *, padded: bool = False) -> NDArray[Any]:
        """A copy of its values, in `float32` if numpy lacks its format."""
        values = unpack_host(self.read(), self.format, self.tile)
        if self._tiled:
            values = untilize(values, self.padded_shape, self.tile)
        values = values.reshape(self.padded_shape)
        return values if padded else values[tuple(map(slice, self._matrices))].reshape(self.shape).copy()

    @property
    def _matrices(self) -> tuple[int, ...]:
        """Its shape, with at least two axes."""
        return (1,) * (2 - len(self.shape)) + self.shape

    def _describe(self) -> str:
        return f"a {NAMES[self.format]} tensor of shape {self.shape}"
