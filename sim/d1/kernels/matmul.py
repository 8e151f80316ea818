"""Multiplies matrices on a device, with the routines of sw/d1/include/d1_gemm.h."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.d1.isa import LANES
from ....hw.numeric.matmul.dot_lane import TERMS
from ...runtime.errors import DeviceError
from ...runtime.sizes import footprint, round_up
from ..buffers import Buffer
from ..launcher import Launcher
from ..report import Run
from ..types import Floats
from .common import FLOAT_BYTES, SOURCES, check_fits, checked, exclusive, reals
from .operands import Biases, Encoding, Formats, element_bytes, padded, pair, tile_a, tile_b, with_clipping

_DEEPEST_PASS = 65_532
"""A transfer that tiles B has a row for each of B's, and at most 65,535."""


def _part(size: int, index: int) -> slice:
    return slice(index * size, (index + 1) * size)


@dataclass(frozen=True)
class _Blocks:
    """The first node's share of a product, as `gemm_share` gives it. No other node's is larger."""

    rows: int
    columns: int
    a_depth: int
    b_depth: int
    a_bytes: int
    """In an element."""
    b_bytes: int

    @classmethod
    def share(cls, mesh: tuple[int, int], m: int, k: int, n: int, *sizes: int) -> "_Blocks":
        across, down = mesh
        depths = (min(k, round_up(-(-k // parts), TERMS)) for parts in mesh)
        return cls(-(-m // down), -(-n // across), *depths, *sizes)

    def work(self, depth: int) -> int:
        """The bytes of both panels in strips."""
        widths = round_up(self.rows, LANES) * self.a_bytes + round_up(self.columns, LANES) * self.b_bytes
        return widths * round_up(depth, TERMS)

    def held(self, *, row_major: bool) -> int:
        """The bytes of all else."""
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
    """`a`·`b` in FP32, for an M×K `a` and a K×N `b`, which are first rounded to `format` at `bias`.

    Either may be a pair, for `a` and for `b`, and `bias` defaults to each one's `default_bias`. The host
    tiles the operands, unless `row_major` is set or the tiles would not fit. `options` go to `Device.run`.
    """
    a, b = factors(a, b)
    (m, k), n = a.shape, b.shape[1]
    blocks = _Blocks.share(device.mesh, m, k, n, *map(element_bytes, pair("format", format)))
    row_major, depth = _fit(device, blocks, (m, k, n), row_major=row_major)
    of_a, of_b = map(Encoding.choose, (a, b), pair("format", format), pair("bias", bias))
    a, a_clipping = of_a.encode("a", a)
    b, b_clipping = of_b.encode("b", b)

    with device.scratch():
        c = device.empty((blocks.rows, blocks.columns), np.float32)
        work = device.empty(blocks.work(depth), np.uint8)
        sources = _load_rows(device, blocks, a, b) if row_major else _load_strips(device, blocks, a, b, work)
        arguments = (m, k, n, of_a.entry, of_b.entry, c, blocks.columns * FLOAT_BYTES, work)
        if len(device.nodes) == 1 and not row_major:
            source, threads = "matmul_tiled.c", 1
        else:
            source, threads = "matmul.c", min(2, device.config.vector.vector_threads)
            arguments += (depth, *sources)
        run = device.run(SOURCES / source, *arguments, threads=threads, macs=m * k * n, **checked(options))
        across, down = device.mesh
        whole = np.block([[c.read(node=(x, y)) for x in range(across)] for y in range(down)])
    return np.ascontiguousarray(whole[:m, :n]), with_clipping(run, a_clipping, b_clipping)


def factors(a: ArrayLike, b: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    a, b = _matrix("a", a), _matrix("b", b)
    if a.shape[1] != b.shape[0]:
        raise DeviceError(f"a has {a.shape[1]} columns but b has {b.shape[0]} rows: {a.shape} by {b.shape}")
    return a, b


def _matrix(name: str, x: ArrayLike) -> NDArray[Any]:
    matrix = reals(name, x)
    if matrix.ndim != 2:
        raise DeviceError(f"{name} must be a matrix, with two axes, not of shape {matrix.shape}")
    return matrix


def _fit(
    device: Launcher, blocks: _Blocks, shape: tuple[int, int, int], *, row_major: bool
) -> tuple[bool, int]:
    """Whether the operands go in row-major, and how much of K the panels take at a time."""
    k, free = shape[1], device.free_bytes
    tiled = blocks.held(row_major=False) + blocks.work(k)
    if tiled <= free and not row_major:
        return False, round_up(k, TERMS)
    held, step = blocks.held(row_major=True), blocks.work(TERMS)
    needed = held + step if row_major else min(held + step, tiled)
    check_fits(device, f"a {'×'.join(map(str, shape))} product", needed)
    return True, min(round_up(k, TERMS), (free - held) // step * TERMS, _DEEPEST_PASS)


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
    device: Launcher, blocks: _Blocks, a: NDArray[Any], b: NDArray[Any], work: Buffer
) -> tuple[Any, ...]:
    """Puts each node's own blocks in its panels, and leaves the rest for the other nodes to fill."""
    for x, y in device.nodes:
        a_panel, b_panel = (
            np.zeros((blocks.rows, len(b)), a.dtype),
            np.zeros((len(b), blocks.columns), b.dtype),
        )
        a_part, b_part = _part(blocks.a_depth, x), _part(blocks.b_depth, y)
        a_block, b_block = a[_part(blocks.rows, y), a_part], b[b_part, _part(blocks.columns, x)]
        a_panel[: len(a_block), a_part], b_panel[b_part, : b_block.shape[1]] = a_block, b_block
        strips = (tile_a(a_panel), tile_b(b_panel))
        work.write(np.concatenate([each.ravel().view(np.uint8) for each in strips]), node=(x, y))
    return (0, 0, 0, 0)
