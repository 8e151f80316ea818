"""Finds a place for a step's result: the SRAM of the nodes that compute it if it fits, and otherwise DRAM."""

from collections.abc import Mapping
from math import prod

import numpy as np

from .....hw.d1.dma.packets import Kind
from ...graph import Shape
from ..tasks import Role, Task, Transfer
from ..views import Stored
from .boxes import Box, extents
from .memory import Scope
from .operands import transfer_cycles
from .planner import Planner, Tile, addresses, dense_strides
from .runs import copies_of


class Destination:
    """`blocks` has each node's part of the array, which is taken to have `shape`."""

    def __init__(
        self, planner: Planner, stored: Stored, shape: Shape, blocks: Mapping[int, Box], *, in_dram: bool
    ) -> None:
        self._planner = planner
        self.stored = stored
        self._size = stored.storage.size
        self._blocks = blocks
        self._locations = planner.create(stored).reshape(shape)
        self._tiles: dict[int, Tile] = {}
        sizes = {node: prod(extents(box)) * self._size for node, box in blocks.items()}
        if not in_dram and all(planner.resident[node].find(size) is not None for node, size in sizes.items()):
            buffers = {node: planner.resident[node].take(size) for node, size in sizes.items()}
            planner.buffers[stored] = list(buffers.values())
            self._tiles = {
                node: Tile.filling(buffers[node], extents(blocks[node]), self._size) for node in blocks
            }

    def open(self, node: int, box: Box, scope: Scope) -> Tile:
        """Where a task should write a tile."""
        if self._tiles:
            return self._tiles[node].part(box, self._blocks[node])
        buffer = scope.take(self._planner.scratch[node], prod(extents(box)) * self._size)
        return Tile.filling(buffer, extents(box), self._size)

    def close(self, box: Box, tile: Tile, writer: Task) -> None:
        """Notes that the task writes the tile, and sends that on to DRAM if the array is there."""
        planner = self._planner
        shape = extents(box)
        if self._tiles:
            (buffer,) = tile.buffers
            self._locations[box] = addresses(
                planner.new_piece(buffer, writer) + tile.address, shape, tile.strides
            )
            return
        region = planner.region(self.stored)
        strides = dense_strides(self._locations.shape, self._size)
        offsets = addresses(
            sum(part.start * each for part, each in zip(box, strides, strict=True)), shape, strides
        )
        sources = tile.address + np.arange(offsets.size) * self._size
        pushes = [
            Transfer(
                Kind.PUSH,
                region,
                each.target,
                each.source,
                each.bytes,
                each.rows,
                each.target_stride,
                each.source_stride,
            )
            for each in copies_of(sources, offsets.ravel(), self._size)
        ]
        push = planner.add(
            writer.node, Role.MOVE, pushes, transfer_cycles(pushes), reads=[tile.written_by(writer)]
        )
        push.is_awaited = self.stored not in planner.outputs
        self._locations[box] = planner.new_piece(region, push) + offsets
