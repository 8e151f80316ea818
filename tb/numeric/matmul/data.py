"""Corner-case operands for the dot-product lanes of the `matmul` block.

`RULES` holds directed vectors with their expected results, and `corner_step` is a constrained-random
generator. The "window" is the range of bits, below the largest term, that a lane keeps when it aligns its
terms. `regression.py` and `tests/golden/test_matmul_model.py` use both.
"""

from collections.abc import Sequence
from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from ....hw.numeric.formats import FP32
from ....hw.numeric.matmul.dot_lane import TERMS, WINDOW
from ....sim.golden.matmul import Floats, dot

_GREATEST = float(np.finfo(np.float32).max)

RULES: dict[str, tuple[Sequence[float], Sequence[float], float, float]] = {
    "all five terms are -0": ([-0.0] * 4, [1] * 4, -0.0, -0.0),
    "one term is +0": ([-0.0] * 4, [1] * 4, 0.0, 0.0),
    "cancellation gives +0": ([1, 0, 0, 0], [-3, 0, 0, 0], 3, 0.0),
    "underflow keeps the sign": ([2.0**-76, 0, 0, 0], [-(2.0**-76), 0, 0, 0], 0, -0.0),
    "subnormal operand": ([2.0**-133, 0, 0, 0], [2.0**100, 0, 0, 0], 0, 2.0**-33),
    "subnormal addend and result": ([2.0**-74, 0, 0, 0], [2.0**-74, 0, 0, 0], 2.0**-149, 3 * 2.0**-149),
    "a zero product does not move the window": ([0, 0, 0, 0], [2.0**127] * 4, 2.0**-149, 2.0**-149),
    "a tie goes down to even": ([2.0**-24, 0, 0, 0], [1] * 4, 1, 1),
    "a tie goes up to even": ([2.0**-24, 2.0**-23, 0, 0], [1] * 4, 1, 1 + 2.0**-22),
    "the window's last bit breaks a tie": ([2.0**-24, 2.0**-30, 0, 0], [1] * 4, 1, 1 + 2.0**-23),
    "a bit below the window does not": ([2.0**-24, 2.0**-31, 0, 0], [1] * 4, 1, 1),
    "the last bit breaks a tie in a long sum": (
        [1.875, 1.875, 2.0**-21, 2.0**-30],
        [1.875, 1.875, 1, 1],
        1,
        8.03125 + 2.0**-20,
    ),
    "cancellation uncovers the window": ([1, -1, 0, 0], [1] * 4, 1.5 * 2.0**-30, 2.0**-30),
    "products do not overflow alone": ([2.0**127, -(2.0**127), 0, 0], [4] * 4, 2.0**127, 2.0**127),
    "rounding overflows": ([2.0**103, 0, 0, 0], [1] * 4, _GREATEST, inf),
    "rounding falls short of overflow": ([2.0**102, 0, 0, 0], [1] * 4, _GREATEST, _GREATEST),
    "Inf beats any finite sum": ([2.0**127] * 4, [2.0**127] * 4, -inf, -inf),
    "Inf times a subnormal": ([inf, 0, 0, 0], [-(2.0**-133), 0, 0, 0], 1, -inf),
    "Inf times zero": ([inf, 0, 0, 0], [0, 0, 0, 0], 1, nan),
    "opposite Infs": ([inf, 0, 0, 0], [1] * 4, -inf, nan),
    "NaN is canonical": ([0, 0, 0, 0], [1] * 4, -nan, nan),
}
"""One example of each documented rule, as a lane's a, b and c, and the result."""

KINDS = ("wild", "window", "sparse", "tie", "cancelling", "tiny", "huge", "full", "zeros", "special")
"""The kinds of step that `corner_step` makes."""

_BF16_MASK = 0xFFFF_0000
_TOP = 2 * FP32.bias  # The greatest finite exponent field.
_SPECIALS = np.array([0, 0x0001_0000, 0x7F7F_FFFF, 0x7F80_0000, 0x7F80_0001, 0x7F81_0000, 0x7FC0_0000])

_Shape = tuple[int, int]
_Bits = NDArray[np.int64]


def corner_step(
    rng: np.random.Generator, rows: int, columns: int, kind: str
) -> tuple[Floats, Floats, Floats]:
    """A and B of BF16 values and C of FP32 values, for one multiply-add of the given kind."""
    if kind == "tie":
        return _near_ties(rng, rows, columns)
    shapes = (rows, TERMS), (TERMS, columns), (rows, columns)
    # The products' exponent field, and the spread of each operand's round its share of that.
    level, spread = {
        "wild": (FP32.bias, FP32.bias),
        "window": (rng.integers(40, _TOP - 40), WINDOW // 2),
        "sparse": (FP32.bias, WINDOW // 2),
        "tiny": (rng.integers(-25, 5), rng.integers(8)),
        "huge": (_TOP - rng.integers(-2, 4), 1),
        "full": (rng.integers(_TOP), 0),
    }.get(kind, (rng.integers(_TOP), 3))
    first = rng.integers(max(level - FP32.bias, 0), min(level + FP32.bias, _TOP) + 1)
    if kind in ("tiny", "window") and level < FP32.bias and rng.random() < 0.3:
        first = 0  # Subnormal operands.
    centres = rng.permutation(np.array([first, level + FP32.bias - first])).tolist()
    a, b, c = (
        _numbers(rng, shape, centre, int(width), kind)
        for shape, centre, width in zip(shapes, [*centres, level], (spread, spread, 2 * spread), strict=True)
    )
    a, b, c = _floats(a & _BF16_MASK), _floats(b & _BF16_MASK), _floats(c)

    if kind == "cancelling":
        # Half the rows cancel within their products, and C leaves all but a few bits of the rest.
        a[::2, 1], b[1] = -a[::2, 0], b[0]
        opposite = (-dot(a[:, None], b.T, 0)).view(np.uint32).astype(np.int64)
        c = _floats(
            opposite ^ (rng.integers(1 << FP32.fraction_bits, size=c.shape) >> rng.integers(26, size=c.shape))
        )
    return a, b, c


def _near_ties(rng: np.random.Generator, rows: int, columns: int) -> tuple[Floats, Floats, Floats]:
    """Three short terms, a fourth of about half a last place, and one far bit to break the tie."""
    a, b = rng.integers(224, 256, (rows, TERMS)) / 128, rng.integers(224, 256, (TERMS, columns)) / 128
    a[:, 2] = 2.0 ** -rng.integers(FP32.fraction_bits - 2, FP32.fraction_bits + 1, rows)
    a[:, 3] = 2.0 ** -rng.integers(FP32.fraction_bits, WINDOW + 1, rows)
    b[2:] = rng.choice([-1, 0.5, 1], (2, columns))
    c = rng.integers(-256, 512, (rows, columns)) / 256
    return a.astype(np.float32), b.astype(np.float32), c.astype(np.float32)


def _numbers(rng: np.random.Generator, shape: _Shape, centre: int, spread: int, kind: str) -> _Bits:
    """FP32 codes with exponent fields near `centre`."""
    ones = (1 << FP32.fraction_bits) - 1
    exponent = np.clip(centre + rng.integers(-spread, spread + 1, shape), 0, _TOP)
    fraction = rng.integers(ones + 1, size=shape)
    # Runs of zeros make ties, and runs of ones make long carries.
    run = ones >> rng.integers(FP32.fraction_bits // 2, size=shape)
    fraction = np.choose(rng.integers(3, size=shape), [fraction, fraction & ~run, fraction | run])
    negative = rng.random(shape) < 0.5
    if kind == "sparse":
        fraction = np.where(rng.random(shape) < 0.8, 0, fraction)
    if kind in ("full", "huge"):
        fraction = np.where(rng.random(shape) < 0.8, ones, fraction)
    if kind in ("full", "zeros"):
        negative = rng.random(shape) < rng.choice([0.05, 0.95])

    magnitude = exponent << FP32.fraction_bits | fraction
    magnitude = np.where(rng.random(shape) < (0.75 if kind == "zeros" else 0.05), 0, magnitude)
    if kind == "special":
        magnitude = np.where(rng.random(shape) < 0.2, rng.choice(_SPECIALS, shape), magnitude)
    return magnitude | negative.astype(np.int64) << FP32.magnitude_bits


def _floats(codes: _Bits) -> Floats:
    return codes.astype(np.uint32).view(np.float32)
