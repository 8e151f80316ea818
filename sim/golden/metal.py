"""What a compute kernel's operations give, bit for bit, on matrices.

Each function takes and gives `float32` values. `stored` is what a tensor holds, the operations give what Dst
holds, and `packed` is what the packer makes of that. `dst` is what Dst held before, if it was not blank, and
`wide` is `fp32_dest_acc_en`. A matrix is in the last two axes, and is padded with zeros to whole tiles.

>>> a, b = stored([[1.0, 2.0, 3.0]], "bfloat16"), stored([[4.0], [5.0], [300.7]], "bfloat16")
>>> matmul(a, b, wide=True).tolist(), packed(matmul(a, b), "bfloat16").tolist()
([[914.0]], [[912.0]])
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.tensix.tiles import FACE, TILE, DataFormat, Part
from . import fp32, tiles
from .fp32 import INFINITY, SIGN, Bits
from .matmul import TERMS, Floats, dot
from .tile_formats import as_format

Kind = Literal["row", "col", "scalar"]
KINDS = ("row", "col", "scalar")


def stored(x: ArrayLike, format: DataFormat | str) -> NDArray[Any]:
    """`x` as a tiled tensor holds it, rounded by the host's rule."""
    format = as_format(format)
    return tiles.untilize(tiles.unpack_host(tiles.pack_host(tiles.tilize(x), format), format), np.shape(x))


def packed(dst: ArrayLike, format: DataFormat | str, *, precise: bool = False, relu: bool = False) -> Floats:
    """`pack_tile`, into a buffer of a float `format`. `precise` is `bfp8_pack_precise`.

    From a 16-bit Dst, a Float32 buffer is packed as "tf32".
    """
    format = as_format(format)
    data = tiles.pack(tiles.tilize(_bits(dst)), format, precise=precise, relu=relu)
    return tiles.untilize(tiles.unpack(data, format), np.shape(dst)).view(np.float32)


def copy(x: ArrayLike, *, wide: bool = False) -> Floats:
    """`copy_tile`. A transpose, a tilize and `unary_bcast` round in the same way."""
    return _written(_bits(x), wide)


def add(a: ArrayLike, b: ArrayLike, dst: ArrayLike | None = None, *, wide: bool = False) -> Floats:
    """`add_tiles`, with `acc_to_dest` if there is a `dst`."""
    total = fp32.add(_bits(a), _bits(b))[0]
    return _written(total if dst is None else fp32.add(total, _bits(dst))[0], wide)


def sub(a: ArrayLike, b: ArrayLike, dst: ArrayLike | None = None, *, wide: bool = False) -> Floats:
    """`sub_tiles`, with `acc_to_dest` if there is a `dst`."""
    return add(a, (_bits(b) ^ SIGN).view(np.float32), dst, wide=wide)


def mul(a: ArrayLike, b: ArrayLike, dst: ArrayLike = 0.0, *, wide: bool = False) -> Floats:
    """`mul_tiles`, which always adds to Dst. `mul_reuse_dest_tiles` does not, as if `dst` were −0."""
    return _written(fp32.fma(_bits(a), _bits(b), _bits(dst))[0], wide)


def bcast(x: ArrayLike, kind: Kind) -> Floats:
    """Each tile of `x` filled from its row 0, its column 0 or its first element."""
    x = np.atleast_2d(np.asarray(x, np.float32))
    rows, columns = (np.arange(size) for size in x.shape[-2:])
    rows = rows if _checked(kind) == "col" else rows - rows % TILE
    columns = columns if kind == "row" else columns - columns % TILE
    return x[..., rows[:, None], columns]


def matmul(
    a: ArrayLike, b: ArrayLike, dst: ArrayLike = 0.0, *, wide: bool = False, run: int | None = None
) -> Floats:
    """`dst` + `a`·`b`, by `matmul_tiles` or `matmul_block` in rising order of k.

    A 16-bit Dst rounds after each `run` of consecutive products into one tile. The default, all of them,
    suits a kernel whose innermost loop is over k. For a `matmul_block` of several tiles it is 1.
    """
    a = _bits(a)
    b = _bits(b)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"a and b must be M×K and K×N, not of shapes {a.shape} and {b.shape}")
    if run is not None and run < 1:
        raise ValueError(f"run must be at least 1, not {run}")
    rows = a.shape[-2]
    columns = b.shape[-1]
    a = _padded(a)[..., :rows, None, :]
    b = _padded(b).swapaxes(-1, -2)[..., None, :columns, :]
    passes = _passes(a, b)
    total = np.asarray(dst, np.float32)
    for done, start in enumerate(range(0, a.shape[-1], TILE), 1):
        for x, y in passes:
            for k in range(start, start + TILE, TERMS):
                total = dot(x[..., k : k + TERMS], y[..., k : k + TERMS], total)
        if run and done % run == 0:
            total = copy(total, wide=wide)
    return copy(total, wide=wide)


def reduce(
    x: ArrayLike, op: Literal["sum", "avg", "max"], kind: Kind, scaler: float = 1.0, *, wide: bool = False
) -> Floats:
    """`reduce_tile` into one Dst tile, on each row of `x`'s tiles, each column, or all of them, row by row.

    The reduced axes are kept, with length 1. `scaler` is the value that the scaler tile holds.
    """
    if op not in ("sum", "avg", "max"):
        raise ValueError(f"op must be sum, avg or max, not {op!r}")
    words = np.atleast_2d(_bits(x))
    if _checked(kind) == "col":
        return reduce(words.view(np.float32).swapaxes(-1, -2), op, "row", scaler, wide=wide).swapaxes(-1, -2)
    rows = words.shape[-2]
    words = _padded(words)
    # Each step has the faces that one `reduce_tile` combines, first, and then the elements that it folds.
    if kind == "row":
        steps = np.moveaxis(
            words[..., :rows, None, :].reshape(*words.shape[:-2], rows, 1, -1, 2, FACE), -3, 0
        )
    else:
        faces = tiles.tilize(words).reshape(*words.shape[:-2], 1, 1, -1, 4, FACE * FACE)
        steps = np.moveaxis(faces, -3, 0)
    step = _greatest if op == "max" else _sum
    total = copy(-np.inf if op == "max" else 0.0)
    for faces in steps:
        total = _written(step(faces, _bits(scaler), _bits(total), twice=kind == "scalar"), wide)
    return total


def _sum(faces: Bits, scaler: Bits, dst: Bits, *, twice: bool) -> Bits:
    """One `reduce_tile` sum: accumulates the scaled faces, adds their elements in a tree, and adds `dst`."""
    total = SIGN
    for face in np.moveaxis(faces, -2, 0):
        total = fp32.fma(face, scaler, total)[0]
    total = np.asarray(total)
    while total.shape[-1] > 1:
        total = fp32.add(total[..., 0::2], total[..., 1::2])[0]
    return fp32.fma(total[..., 0], scaler if twice else fp32.ONE, dst)[0]


def _greatest(faces: Bits, scaler: Bits, dst: Bits, *, twice: bool) -> Bits:
    """One `reduce_tile` maximum. Only the scaler's exponent counts, and a zero leaves the element out."""
    power = scaler & INFINITY
    bias = 0 if power else SIGN | INFINITY
    best = fp32.fma(faces.reshape(*faces.shape[:-2], -1), power, bias)[0]
    while best.shape[-1] > 1:
        best = fp32.maximum(best[..., 0::2], best[..., 1::2])[0]
    return fp32.maximum(fp32.fma(best, power, bias)[0][..., 0] if twice else best[..., 0], dst)[0]


def _passes(a: Bits, b: Bits) -> list[tuple[Floats, Floats]]:
    """The BF16 operands of each product that a pair of tiles takes."""

    def part(words: Bits, which: Part) -> Floats:
        data = np.ascontiguousarray(words).view(np.uint8)
        return (tiles.unpack(data, DataFormat.Float32, part=which) & tiles.BF16_BITS).view(np.float32)

    parts = [(Part.WHOLE, Part.WHOLE)]
    # An operand with more precision than BF16 takes one more pass, for its low bits.
    if (b & ~tiles.BF16_BITS).any():
        parts.append((Part.FINITE, Part.REST))
    if (a & ~tiles.BF16_BITS).any():
        parts.append((Part.REST, Part.FINITE))
    return [(part(a, of_a), part(b, of_b)) for of_a, of_b in parts]


def _checked(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"kind must be row, col or scalar, not {kind!r}")
    return kind


def _bits(x: ArrayLike) -> Bits:
    return np.array(x, np.float32).view(np.uint32)


def _padded(words: Bits) -> Bits:
    return np.pad(words, [(0, 0)] * (words.ndim - 2) + [(0, -size % TILE) for size in words.shape[-2:]])


def _written(words: Bits, wide: bool) -> Floats:
    """The values as Dst holds them: FP32 if it is `wide`, or else rounded to BF16."""
    with np.errstate(over="ignore"):
        return np.asarray(words if wide else tiles.to_bf16(words), np.uint32).view(np.float32)
