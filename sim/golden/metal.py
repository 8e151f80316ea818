"""What a compute kernel's operations give on Blackhole, bit for bit, on matrices.

`stored` is what a tensor holds, the operations give what Dst holds, and `packed` is what the packer makes of
that. A matrix is in the last two axes, and is padded with zeros to whole tiles. The operations share these:

- `dst` is what Dst held before, if it was not blank.
- `wide` is `fp32_dest_acc_en`, and `fidelity` is `math_fidelity`.
- `format` is that of the operands' buffers, or a pair with one for each. The default also suits BF16 and the
  block floats. The results are `float32`, or `int32` from "int8" and "uint8", which need `wide`.

>>> a, b = stored([[1.0, 2.0, 3.0]], "bfloat16"), stored([[4.0], [5.0], [300.7]], "bfloat16")
>>> matmul(a, b, wide=True).tolist(), matmul(a, b, wide=True, fidelity="LoFi").tolist()
([[914.0]], [[878.0]])
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.tensix.tiles import FACE, TILE, Cut, DataFormat
from . import tiles
from .fp32 import SIGN, Bits
from .matmul import Floats
from .tensix import fpu
from .tensix.words import Format, Formats, Values, bits, format_pair, operands, through_src, to_dst, to_values
from .tile_formats import as_format

Kind = Literal["row", "col", "scalar"]
KINDS = ("row", "col", "scalar")
FIDELITIES = ("LoFi", "HiFi2", "HiFi3", "HiFi4")
"""They take from one to four phases."""
_RESULTS_AT_ONCE = 8192
"""So that a product's work stays in the cache."""


def stored(x: ArrayLike, format: DataFormat | str) -> NDArray[Any]:
    """`x` as a tiled tensor holds it, rounded by the host's rule."""
    format = as_format(format)
    return tiles.untilize(tiles.unpack_host(tiles.pack_host(tiles.tilize(x), format), format), np.shape(x))


def packed(dst: ArrayLike, format: DataFormat | str, *, precise: bool = False, relu: bool = False) -> Values:
    """`pack_tile`, into a buffer of `format`. `precise` is `bfp8_pack_precise`.

    From a 16-bit Dst, a Float32 buffer is packed as "tf32". The matrix unit's integers are a sign above a
    magnitude, and stay so in an "int32" buffer. `tiles.from_sign_magnitude` gives their values.
    """
    format = as_format(format)
    host_type = tiles.HOST_TYPES[format]
    words = to_dst(dst, fpu.Mode(wide=True, integer=host_type.kind != "f"))
    data = tiles.pack(tiles.tilize(words), format, precise=precise, relu=relu)
    if host_type != np.float32:
        return tiles.untilize(tiles.unpack_host(data, format), np.shape(dst))
    return tiles.untilize(tiles.unpack(data, format), np.shape(dst)).view(np.float32)


def copy(
    x: ArrayLike,
    *,
    wide: bool = False,
    format: Format = "float32",
    unpack_to_dest: bool = False,
    flush: bool = False,
) -> Values:
    """`copy_tile`. Only a buffer whose `unpack_to_dest_mode` is set keeps all of FP32, in a `wide` Dst.

    Otherwise a `wide` Dst gets the tile by an addition, which makes a NaN infinite. Into 16 bits it is moved,
    and `flush` makes +0 of −0 and the subnormals. v0.67 does that. A transpose or a tilize is the same.
    """
    if wide and unpack_to_dest:
        return np.array(x, np.float32)
    if wide:
        return add(x, 0, wide=True, format=format)
    return _moved(x, wide, format, flush=flush)


def reused(dst: ArrayLike, format: Format = "bfloat16") -> Floats:
    """Dst as an operand of `add_reuse_dest_tiles` and its kin, through a Src that is set to `format`.

    Those calls do not add to Dst. So one of them is `mul(reused(dst), b)`, or `mul(a, reused(dst))`.
    """
    return through_src(bits(dst), as_format(format)).view(np.float32)


def add(
    a: ArrayLike,
    b: ArrayLike,
    dst: ArrayLike | None = None,
    *,
    wide: bool = False,
    format: Formats = "float32",
) -> Values:
    """`add_tiles`, with `acc_to_dest` if there is a `dst`."""
    mode, (x, y) = operands(a, b, format, wide)
    return to_values(fpu.add(x, y, to_dst(dst, mode), mode), mode)


def sub(
    a: ArrayLike,
    b: ArrayLike,
    dst: ArrayLike | None = None,
    *,
    wide: bool = False,
    format: Formats = "float32",
) -> Values:
    """`sub_tiles`, with `acc_to_dest` if there is a `dst`."""
    mode, (x, y) = operands(a, b, format, wide)
    return to_values(fpu.add(x, y ^ SIGN, to_dst(dst, mode), mode), mode)


def mul(
    a: ArrayLike,
    b: ArrayLike,
    dst: ArrayLike = 0.0,
    *,
    wide: bool = False,
    fidelity: str = "HiFi4",
    format: Formats = "float32",
) -> Values:
    """`mul_tiles`, which always adds to Dst. At LoFi it reads 5 significant bits of `a`, and 7 of `b`."""
    mode, (x, y) = operands(a, b, format, wide)
    return to_values(fpu.multiply(x, y, to_dst(dst, mode), _phases(fidelity), mode), mode)


def bcast(x: ArrayLike, kind: Kind) -> Floats:
    """Each tile of `x` filled from its row 0, its column 0 or its first element."""
    x = np.atleast_2d(np.asarray(x, np.float32))
    rows, columns = (np.arange(size) for size in x.shape[-2:])
    rows = rows if _checked(kind) == "col" else rows - rows % TILE
    columns = columns if kind == "row" else columns - columns % TILE
    return x[..., rows[:, None], columns]


def unary_bcast(x: ArrayLike, kind: Kind, *, wide: bool = False, format: Format = "float32") -> Values:
    """`unary_bcast`. A row is moved, but a column or an element is added to zero."""
    if _checked(kind) != "row":
        return add(0, bcast(x, kind), wide=wide, format=format)
    return _moved(bcast(x, kind), wide, format, flush=True)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    dst: ArrayLike = 0.0,
    *,
    wide: bool = False,
    fidelity: str = "HiFi4",
    format: Formats = "float32",
    run: int | None = None,
) -> Values:
    """`dst` + `a`·`b`, by `matmul_tiles` or `matmul_block` in rising order of k.

    `a` goes through Src B, so LoFi reads 7 significant bits of it, and 5 of `b`. Every instruction rounds,
    so `run`, the number of consecutive products into one tile, changes nothing.
    """
    mode, (x, y) = operands(a, b, format, wide)
    phases = _phases(fidelity)
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-2]:
        raise ValueError(f"a and b must be M×K and K×N, not of shapes {x.shape} and {y.shape}")
    if run is not None and run < 1:
        raise ValueError(f"run must be at least 1, not {run}")
    rows = x.shape[-2]
    columns = y.shape[-1]
    x = _padded(x)[..., :rows, :]
    y = _padded(y)[..., :columns]
    before = to_dst(dst, mode)
    shape = np.broadcast_shapes((*x.shape[:-1], 1), (*y.shape[:-2], 1, columns), before.shape)
    total = np.broadcast_to(before, shape).copy()
    height = max(FACE, _RESULTS_AT_ONCE // max(columns, 1))
    for top in range(0, rows, height):
        band = total[..., top : top + height, :]
        for k in range(0, x.shape[-1], TILE):
            left = x[..., top : top + height, k : k + TILE]
            band[...] = fpu.product(left, y[..., k : k + TILE, :], band, phases, mode)
    return to_values(total, mode)


def reduce(
    x: ArrayLike,
    op: Literal["sum", "avg", "max"],
    kind: Kind,
    scaler: ArrayLike = 1.0,
    dst: ArrayLike | None = None,
    *,
    wide: bool = False,
    fidelity: str = "HiFi4",
    format: Formats = ("float32", "bfloat16"),
    release: Literal["0.81", "0.67"] = "0.81",
) -> Values:
    """`reduce_tile` into one Dst tile, on each row of `x`'s tiles, each column, or all of them, row by row.

    The reduced axes are kept, with length 1. `scaler` is the scaler tile, or the value that it holds. Its
    format matters even if that is 1: a running result passes through Src B, and is cut to it.
    """
    if op not in ("sum", "avg", "max"):
        raise ValueError(f"op must be sum, avg or max, not {op!r}")
    if release not in ("0.81", "0.67"):
        raise ValueError(f"release must be '0.81' or '0.67', not {release!r}")
    if np.shape(scaler) not in ((), (TILE, TILE)):
        raise ValueError(f"scaler must be a number or a 32×32 tile, not of shape {np.shape(scaler)}")
    x = np.atleast_2d(x)
    scaler = np.broadcast_to(scaler, (TILE, TILE))
    if _checked(kind) == "row" and op != "max" and release == "0.81":
        x = _padded(x)[..., : x.shape[-2], :]
        weights = np.resize(scaler[0], (x.shape[-1], 1))
        return matmul(x, weights, 0 if dst is None else dst, wide=wide, fidelity=fidelity, format=format)
    mode, (words, weights) = operands(x, scaler, format, wide)
    if mode.integer and (op == "max" or kind != "col"):
        raise ValueError("of integers, there are only sums of columns, and v0.81's sums of rows")
    phases = _phases(fidelity)
    blank = fpu.BLANK_MAXIMUM if op == "max" else np.uint32(0)

    def pool(weights: Bits, face: Bits, total: Bits) -> Bits:
        if op == "max":
            return fpu.maximum(weights, face, total, mode)
        return fpu.product(weights[..., None, :], face, total[..., None, :], phases, mode)[..., 0, :]

    def through_src_b(total: Bits) -> Bits:
        return through_src(total, format_pair(format)[1])

    def mirror(total: Bits) -> Bits:
        return fpu.add(0, through_src_b(total), 0, mode)

    # Row 0 of each face of the scaler weighs that face of a tile.
    weights = weights[::FACE].reshape(2, 2, FACE)
    total = np.full((1, 1), blank) if dst is None else np.atleast_2d(to_dst(dst, mode))
    if kind == "col":
        return to_values(_pool_columns(words, weights, total, pool, lambda total: total), mode)
    if kind == "row":
        turned = (words.swapaxes(-1, -2), weights.swapaxes(0, 1), total.swapaxes(-1, -2))
        return to_values(_pool_columns(*turned, pool, mirror).swapaxes(-1, -2), mode)
    total = total[..., 0]
    for tile in np.moveaxis(
        tiles.tilize(words).reshape(*words.shape[:-2], -1, 4, FACE, FACE), (-4, -3), (0, 1)
    ):
        row = np.full(FACE, blank)
        for face, weight in zip(tile, weights.reshape(4, FACE), strict=True):
            row = pool(weight, face, row)
        total = pool(weights[1, 1], through_src_b(row)[..., None], total)
    return to_values(total[..., None], mode)


def _moved(x: ArrayLike, wide: bool, format: Format, *, flush: bool) -> Values:
    mode, (words, _) = operands(x, 0, format, wide)
    return to_values(words if mode.integer else fpu.held(fpu.cut(words, Cut.TF32, flush=flush), mode), mode)


def _pool_columns(
    words: Bits,
    weights: Bits,
    total: Bits,
    pool: Callable[[Bits, Bits, Bits], Bits],
    after_tile: Callable[[Bits], Bits],
) -> Bits:
    """Pools each column of faces from the top down, into the row `total`."""
    *leading, _, columns = words.shape
    words = _padded(words)
    total = _padded(np.broadcast_to(total, (*leading, 1, columns)))[..., 0, :].reshape(*leading, -1, 2, FACE)
    for top in range(0, words.shape[-2], FACE):
        faces = words[..., top : top + FACE, :].reshape(*leading, FACE, -1, 2, FACE)
        lower = top // FACE % 2
        total = pool(weights[lower], np.moveaxis(faces, -4, -2), total)
        if lower:
            total = after_tile(total)
    return total.reshape(*leading, 1, -1)[..., :columns]


def _phases(fidelity: str) -> int:
    if fidelity not in FIDELITIES:
        raise ValueError(f"fidelity must be LoFi, HiFi2, HiFi3 or HiFi4, not {fidelity!r}")
    return FIDELITIES.index(fidelity) + 1


def _checked(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"kind must be row, col or scalar, not {kind!r}")
    return kind


def _padded(x: Values) -> Values:
    return np.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, -size % TILE) for size in x.shape[-2:]])
