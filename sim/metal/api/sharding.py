"""Which bank holds each page of a buffer, and where. A bank is a DRAM bank, or a core's L1."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.arguments import as_name, as_shape
from ...runtime.errors import DeviceError
from ...runtime.sizes import ceil_div, round_up
from ..cores import CoreCoord, CoreRangeSet, Cores, ordered

Pair = tuple[int, int]
STRATEGIES = ("height", "width", "block")
ORIENTATIONS = ("row_major", "col_major")


@dataclass(frozen=True)
class PageMap:
    """Where a buffer's pages are. Its matrix of `pages` is cut into shards, which go to `banks` round robin.

    A shard is a matrix of `shard` pages, so interleaving is the case of (1, 1). DRAM bank n is written (n,
    0).
    """

    banks: tuple[CoreCoord, ...]
    pages: Pair
    shard: Pair = (1, 1)

    @property
    def shards(self) -> Pair:
        return ceil_div(self.pages[0], self.shard[0]), ceil_div(self.pages[1], self.shard[1])

    @property
    def slots(self) -> int:
        """The pages that a bank has room for."""
        return ceil_div(math.prod(self.shards), len(self.banks)) * math.prod(self.shard)

    def places(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each page's number in `banks`, and its slot there."""
        row, column = np.indices(self.pages).reshape(2, -1)
        height, width = self.shard
        shard = row // height * self.shards[1] + column // width
        shard_in_bank, bank = np.divmod(shard, len(self.banks))
        return bank, (shard_in_bank * height + row % height) * width + column % width


class Sharding:
    """Cuts the matrix of a tensor's rows into one shard a core. `shape` is a shard's, in elements."""

    def __init__(
        self, strategy: str, cores: Cores, shape: Pair | None = None, orientation: str = "row_major"
    ) -> None:
        self.strategy = as_name("sharding", strategy, STRATEGIES)
        self.cores = CoreRangeSet(cores)
        self.orientation = as_name("orientation", orientation, ORIENTATIONS)
        self.shape = None if shape is None else as_shape(shape)
        if self.shape is not None and (len(self.shape) != 2 or 0 in self.shape):
            raise DeviceError(f"a shard's shape is (height, width), each at least 1, not {shape!r}")
        if not self.cores:
            raise DeviceError("a sharding needs at least one core")
        if self.strategy == "block" and len(self.cores.bounding_box) != len(self.cores):
            raise DeviceError(f"block sharding needs a rectangle of cores, not {list(self.cores)}")

    def shard_shape(self, matrix: Pair, unit: Pair) -> Pair:
        """A shard's shape, for a matrix of elements that can be cut only at multiples of `unit`."""
        most = self._most_shards()
        least = [round_up(ceil_div(matrix[axis], most[axis]), unit[axis]) for axis in range(2)]
        height, width = self.shape or least
        if height % unit[0] or width % unit[1]:
            sizes = " and ".join(map(str, dict.fromkeys(unit)))
            raise DeviceError(f"a shard of tiles needs sides that are multiples of {sizes}, not {self.shape}")
        if height < least[0] or width < least[1]:
            raise DeviceError(
                f"{most[0]}×{most[1]} {self.strategy} shards of {height}×{width} do not cover "
                f"the tensor's {matrix[0]}×{matrix[1]} elements: they must be at least {least[0]}×{least[1]}"
            )
        return height, width

    def page_map(self, pages: Pair, shard: Pair) -> PageMap:
        row_wise = self.orientation == "row_major"
        if self.strategy != "block":
            return PageMap(tuple(ordered(self.cores, row_wise=row_wise)), pages, shard)
        x, y = self.cores.bounding_box.start
        steps = (step[::-1] if row_wise else step for step in np.ndindex(PageMap((), pages, shard).shards))
        return PageMap(tuple(CoreCoord(x + dx, y + dy) for dx, dy in steps), pages, shard)

    def _most_shards(self) -> Pair:
        """How many shards the cores can take, down and across."""
        if self.strategy != "block":
            return (len(self.cores), 1) if self.strategy == "height" else (1, len(self.cores))
        columns, rows = self.cores.bounding_box.grid
        return (rows, columns) if self.orientation == "row_major" else (columns, rows)
