"""A 3×3 convolution on the matrix units. sw/d1/kernels/conv3x3.c has the layouts."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.d1.isa import LANES
from ....hw.numeric.matmul.dot_lane import TERMS
from ...runtime.errors import DeviceError, as_device_errors
from ...runtime.sizes import ceil_div, footprint, round_up, split_evenly
from ..buffers import Buffer
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import FLOAT_BYTES, LONG, SOURCES, as_reals, check_fits, exclusive, run_options
from .operands import Biases, Encoding, Formats, element_bytes, pair, with_clipping

_TAPS = (3, 3)
_TILE = (1, LANES, 2)
"""The images, filters and rows that the kernel takes at a time."""


@dataclass(frozen=True)
class _Partition:
    """The part of the result that one node computes."""

    images: range
    filters: range
    rows: range
    x_rows: range
    """The rows of x that it needs."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.images), len(self.filters), len(self.rows)

    @property
    def tiles(self) -> int:
        return prod(ceil_div(size, tile) for size, tile in zip(self.shape, _TILE, strict=True))

    @property
    def struct(self) -> NDArray[np.int64]:
        """The words that tell the kernel of it."""
        return np.array([*self.shape, len(self.x_rows), self.rows.start - self.x_rows.start], LONG)


@dataclass(frozen=True)
class _Problem:
    """The sizes of a convolution, and the ways to divide it among nodes."""

    images: int
    channels: int
    rows: int
    columns: int
    filters: int
    x_bytes: int
    """The size of an element of x."""
    weight_bytes: int

    @property
    def groups(self) -> int:
        """The matrix units take the channels in this many groups of `TERMS`."""
        return ceil_div(self.channels, TERMS)

    def divide(self, cuts: tuple[int, int, int]) -> list[_Partition]:
        """Cuts the images, the filters and the rows between tiles, into that many parts or fewer."""
        axes = [
            [
                range(size)[part.start * tile : part.stop * tile]
                for part in split_evenly(ceil_div(size, tile), parts)
            ]
            for size, tile, parts in zip((self.images, self.filters, self.rows), _TILE, cuts, strict=True)
        ]
        return [
            _Partition(images, filters, rows, range(self.rows)[max(rows.start - 1, 0) : rows.stop + 1])
            for images, filters, rows in product(*axes)
            if images and filters and rows
        ]

    def buffers(self, parts: list[_Partition]) -> list[int]:
        """The bytes of x, the weights, y and the struct, which are at the same addresses in every node."""
        images, filters, rows, x_rows, _ = np.max([part.struct for part in parts], axis=0).tolist()
        depth = self.groups * TERMS
        return [
            images * depth * x_rows * self.columns * self.x_bytes,
            round_up(filters, LANES) * depth * prod(_TAPS) * self.weight_bytes,
            images * rows * self.columns * filters * FLOAT_BYTES,
            parts[0].struct.nbytes,
        ]

    def plan(self, nodes: int, free: int) -> list[_Partition]:
        """The quickest division among `nodes` that fits in `free` bytes, or else the smallest."""

        def cost(parts: list[_Partition]) -> tuple[int, ...]:
            """Compared in order: SRAM beyond what is free, the busiest node's tiles, and SRAM in all."""
            needed = footprint(self.buffers(parts))
            return max(needed, free), max(part.tiles for part in parts), needed

        cuts = [
            (by_image, by_filter, nodes // by_image // by_filter)
            for by_image in range(1, nodes + 1)
            for by_filter in range(1, nodes // by_image + 1)
        ]
        return min(map(self.divide, cuts), key=cost)


@exclusive
@as_device_errors()
def conv3x3(
    device: Launcher,
    x: ArrayLike,
    weights: ArrayLike,
    *,
    format: Formats = "bfloat16",
    bias: Biases = None,
    **options: Any,
) -> tuple[Floats, Run]:
    """`Device.conv3x3`."""
    x = as_reals("x", x)
    weights = as_reals("weights", weights)
    _check_shapes(x.shape, weights.shape)
    batch = x if x.ndim == 4 else x[np.newaxis]
    images, channels, rows, columns = batch.shape
    problem = _Problem(
        images, channels, rows, columns, len(weights), *map(element_bytes, pair("format", format))
    )
    parts = dict(zip(device.nodes, problem.plan(len(device.nodes), device.free_bytes), strict=False))
    sizes = problem.buffers(list(parts.values()))
    check_fits(device, f"conv3x3 of shape {x.shape} by {weights.shape}", footprint(sizes))
    x_encoding, weight_encoding = map(
        Encoding.choose, (x, weights), pair("format", format), pair("bias", bias)
    )
    x_codes, x_clipping = x_encoding.encode("x", batch)
    weight_codes, weight_clipping = weight_encoding.encode("weights", weights)
    pixels = _pack_x(x_codes)
    taps = _pack_weights(weight_codes)

    result = np.empty((images, len(weights), rows, columns), np.float32)
    with device.scratch():
        buffers = [device.empty(size, np.uint8) for size in sizes]
        x_buffer, weight_buffer, y_buffer, struct_buffer = buffers
        for node, part in parts.items():
            _write(x_buffer, node, pixels[part.images][:, :, part.x_rows])
            _write(weight_buffer, node, taps[[first // LANES for first in part.filters[::LANES]]])
            _write(struct_buffer, node, part.struct)
        run = device.run(
            SOURCES / "conv3x3.c",
            *buffers,
            *(problem.groups, columns, x_encoding.entry, weight_encoding.entry),
            defines={
                "X_BYTES": problem.x_bytes,
                "WEIGHT_BYTES": problem.weight_bytes,
                "SETS": device.config.sets,
            },
            threads=min(2, device.config.vector.vector_threads, device.config.sets // 2),
            macs=result.size * channels * prod(_TAPS),
            **run_options(options),
        )
        for node, part in parts.items():
            y = y_buffer.read(node=node).view(np.float32)[: prod(part.shape) * columns]
            y = y.reshape(len(part.images), len(part.rows), columns, len(part.filters))
            result[np.ix_(part.images, part.filters, part.rows)] = np.moveaxis(y, -1, 1)
    return result if x.ndim == 4 else result[0], with_clipping(run, x_clipping, weight_clipping)


def _check_shapes(x: tuple[int, ...], weights: tuple[int, ...]) -> None:
    if len(x) not in (3, 4):
        raise DeviceError(f"x must be (channels, rows, columns), or a batch of those, not of shape {x}")
    if weights[2:] != _TAPS:
        raise DeviceError(f"weights must be (filters, channels, 3, 3), not of shape {weights}")
    if x[-3] != weights[1]:
        raise DeviceError(f"x has {x[-3]} channels but weights has {weights[1]}: {x} by {weights}")


def _split(codes: NDArray[Any], axis: int, size: int) -> NDArray[Any]:
    """Makes two axes of one, of which the second has `size`, and fills up with zeros."""
    spare = [(0, -length % size if n == axis else 0) for n, length in enumerate(codes.shape)]
    return np.pad(codes, spare).reshape(*codes.shape[:axis], -1, size, *codes.shape[axis + 1 :])


def _pack_x(codes: NDArray[Any]) -> NDArray[Any]:
    """By [image, group, row, column, channel]."""
    return np.einsum("ngcyx->ngyxc", _split(codes, 1, TERMS))


def _pack_weights(codes: NDArray[Any]) -> NDArray[Any]:
    """By [tile of filters, group, tap's column, tap's row, channel, filter]."""
    return np.einsum("tfgcyx->tgxycf", _split(_split(codes, 1, TERMS), 0, LANES))


def _write(buffer: Buffer, node: tuple[int, int], array: NDArray[Any]) -> None:
    content = array.ravel().view(np.uint8)
    buffer.write(np.pad(content, (0, buffer.nbytes - len(content))), node=node)
