"""Multiplies matrices on a whole mesh, with the routines of sw/d1/include/d1_gemm.h.

Node (x, y) computes block (y, x) of C. It starts with one block of A and one of B, and gets the rest of its
rows of A and its columns of B from the other nodes. It keeps those tiled, in two panels.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.d1.isa import LANES
from ....hw.numeric.matmul.dot_lane import TERMS
from ...runtime.errors import DeviceError
from ...runtime.sizes import ceil_div, footprint, round_up
from ..buffers import Buffer
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import FLOAT_BYTES, SOURCES, as_reals, check_fits, exclusive, run_options
from .operands import Biases, Encoding, Formats, element_bytes, padded, pair, tile_a, tile_b, with_clipping

_MAX_PASS_DEPTH = 65_532
"""A transfer that tiles B has a row for each of B's, and at most 65,535."""


def _part(size: int, index: int) -> slice:
    return slice(index * size, (index + 1) * size)


@dataclass(frozen=True)
class _Blocks:
    """The first node's share of a product, as `gemm_share` gives it. No other node's is larger."""

    rows: int
    columns: int
    a_depth: int
    """How much of K is in the node's own block of A."""
    b_depth: int
    a_bytes: int
    """The size of an element of A."""
    b_bytes: int

    @classmethod
    def share(cls, mesh: tuple[int, int], m: int, k: int, n: int, *sizes: int) -> "_Blocks":
        across, down = mesh
        depths = (min(k, round_up(ceil_div(k, parts), TERMS)) for parts in mesh)
        return cls(ceil_div(m, down), ceil_div(n, across), *depths, *sizes)

    def panel_bytes(self, depth: int) -> int:
        """The size of both panels, if they hold `depth` of K."""
        widths = round_up(self.rows, LANES) * self.a_bytes + round_up(self.columns, LANES) * self.b_bytes
        return widths * round_up(depth, TERMS)

    def other_bytes(self, *, row_major: bool) -> int:
        """The size of the block of C and, with `row_major`, of the untiled blocks of A and B."""
        sizes = [self.rows * self.columns * FLOAT_BYTES]
        if row_major:
            sizes += [self.rows * self.a_depth * self.a_bytes, self.b_depth * self.columns * self.b_bytes]
        return footprint(sizes)


@exclusive
def matmul(
    device: Launcher,
    a: ArrayLike,
    b: ArrayLike,
    *,
    format: Formats = "bfloat16",
    bias: Biases = None,
    row_major: bool = False,
    **options: Any,
) -> tuple[Floats, Run]:
    """`Device.matmul`."""
    a, b = factors(a, b)
    m, k = a.shape
    n = b.shape[1]
    blocks = _Blocks.share(device.mesh, m, k, n, *map(element_bytes, pair("format", format)))
    row_major, depth = _choose_layout(device, blocks, (m, k, n), row_major=row_major)
    a_encoding, b_encoding = map(Encoding.choose, (a, b), pair("format", format), pair("bias", bias))
    a, a_clipping = a_encoding.encode("a", a)
    b, b_clipping = b_encoding.encode("b", b)

    with device.scratch():
        c = device.empty((blocks.rows, blocks.columns), np.float32)
        panels = device.empty(blocks.panel_bytes(depth), np.uint8)
        sources = (
            _load_rows(device, blocks, a, b) if row_major else _load_strips(device, blocks, a, b, panels)
        )
        arguments = (m, k, n, a_encoding.entry, b_encoding.entry, c, blocks.columns * FLOAT_BYTES, panels)
        if len(device.nodes) == 1 and not row_major:
            source = "matmul_tiled.c"
            threads = 1
        else:
            source = "matmul.c"
            threads = min(2, device.config.vector.vector_threads)
            arguments += (depth, *sources)
        run = device.run(
            SOURCES / source, *arguments, threads=threads, macs=m * k * n, **run_options(options)
        )
        across, down = device.mesh
        whole = np.block([[c.read(node=(x, y)) for x in range(across)] for y in range(down)])
    return np.ascontiguousarray(whole[:m, :n]), with_clipping(run, a_clipping, b_clipping)


def factors(a: ArrayLike, b: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    """The two operands as matrices, checked to have the same K."""
    a = _matrix("a", a)
    b = _matrix("b", b)
    if a.shape[1] != b.shape[0]:
        raise DeviceError(f"a has {a.shape[1]} columns but b has {b.shape[0]} rows: {a.shape} by {b.shape}")
    return a, b


def _matrix(name: str, x: ArrayLike) -> NDArray[Any]:
    matrix = as_reals(name, x)
    if matrix.ndim != 2:
        raise DeviceError(f"{name} must be a matrix, with two axes, not of shape {matrix.shape}")
    return matrix


def _choose_layout(
    device: Launcher, blocks: _Blocks, shape: tuple[int, int, int], *, row_major: bool
) -> tuple[bool, int]:
    """Whether the operands go in row-major, and how much of K the panels take at a time."""
    k = shape[1]
    free = device.free_bytes
    tiled = blocks.other_bytes(row_major=False) + blocks.panel_bytes(k)
    if tiled <= free and not row_major:
        return False, round_up(k, TERMS)
    # Row-major operands are tiled in passes, each over as many steps of K as the panels have room for.
    other_bytes = blocks.other_bytes(row_major=True)
    step = blocks.panel_bytes(TERMS)
    needed = other_bytes + step if row_major else min(other_bytes + step, tiled)
    check_fits(device, f"a {'×'.join(map(str, shape))} product", needed)
    return True, min(round_up(k, TERMS), (free - other_bytes) // step * TERMS, _MAX_PASS_DEPTH)


def _load_rows(device: Launcher, blocks: _Blocks, a: NDArray[Any], b: NDArray[Any]) -> tuple[Any, ...]:
    """Gives each node its row-major blocks, and returns each operand's buffer and stride."""
    sources: list[Any] = []
    for codes, rows, columns in ((a, blocks.rows, blocks.a_depth), (b, blocks.b_depth, blocks.columns)):
        buffer = device.empty((rows, columns), codes.dtype)
        for x, y in device.nodes:
            buffer.write(padded(codes[_part(rows, y), _part(columns, x)], rows, columns), node=(x, y))
        sources += [buffer, columns * codes.itemsize]
    return tuple(sources)


def _load_strips(
    device: Launcher, blocks: _Blocks, a: NDArray[Any], b: NDArray[Any], panels: Buffer
) -> tuple[Any, ...]:
    """Puts each node's own blocks in its panels, and leaves the rest for the other nodes to fill."""
    for x, y in device.nodes:
        a_panel = np.zeros((blocks.rows, len(b)), a.dtype)
        b_panel = np.zeros((len(b), blocks.columns), b.dtype)
        a_part = _part(blocks.a_depth, x)
        b_part = _part(blocks.b_depth, y)
        a_block = a[_part(blocks.rows, y), a_part]
        b_block = b[b_part, _part(blocks.columns, x)]
        a_panel[: len(a_block), a_part] = a_block
        b_panel[b_part, : b_block.shape[1]] = b_block
        strips = (tile_a(a_panel), tile_b(b_panel))
        panels.write(np.concatenate([each.ravel().view(np.uint8) for each in strips]), node=(x, y))
    return (0, 0, 0, 0)  # In place of the buffers and strides that `_load_rows` gives.
