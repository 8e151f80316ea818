"""Encodes and decodes the 8 and 16-bit formats, exactly as the `convert` block does.

>>> encode([1.0, -0.3, 1000.0], "cfloat8_143", bias=7)
array([ 56, 170, 127], dtype=uint8)
>>> decode([56, 170, 127], "cfloat8_143", bias=7).tolist()
[1.0, -0.3125, 480.0]
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.config import ConvertConfig
from ...hw.numeric.formats import (
    BIASES,
    DRAW_BITS,
    FP32,
    NARROW_FORMATS,
    Denormals,
    Format,
    FormatSpec,
    Rounding,
)
from . import random_source

Codes = NDArray[np.unsignedinteger[Any]]

_SPECS = {format.name.lower(): spec for format, spec in NARROW_FORMATS.items()}
_ROUNDINGS = [rounding.name.lower() for rounding in Rounding]

NAMES = tuple(_SPECS)
"""The formats that `encode` and `decode` take."""


class Flags(NamedTuple):
    """The exceptions that each element raised."""

    invalid: NDArray[np.bool_]
    """The operand is a NaN, or is below zero and the format is unsigned."""
    denormal: NDArray[np.bool_]
    """The operand is a denormal of its own format, which for `encode` is FP32."""
    overflow: NDArray[np.bool_]
    """The operand rounds past the greatest number, or is an Inf that the format cannot hold."""
    underflow: NDArray[np.bool_]
    """The operand is smaller than the least normal, and the result differs from it."""


def encode(
    x: ArrayLike,
    format: str | Format,
    bias: int | None = None,
    *,
    rounding: str | Rounding = "nearest",
    seed: int | None = None,
) -> Codes:
    """Rounds real numbers, once, to uint8 or uint16 codes of the same shape.

    `bias` defaults to 7 for `cfloat8_143`, and to 15 for `cfloat8_152` and `shp`. Stochastic rounding
    needs a `seed`, and gives what a 16-lane `convert` gives for the flattened array after that seed.
    """
    return encode_with_flags(x, format, bias, rounding=rounding, seed=seed)[0]


def decode(codes: ArrayLike, format: str | Format, bias: int | None = None) -> NDArray[np.float32]:
    """The exact float32 values of `codes`, in the same shape. `bias` defaults as for `encode`."""
    return decode_with_flags(codes, format, bias)[0]


def greatest_bias(x: ArrayLike, format: str | Format) -> int:
    """The greatest bias that holds every finite value of `x`, or 0 if none does: the most precise for them.

    A format with a fixed bias gives that.
    """
    spec, bias = _resolve(format, None)
    if not spec.configurable:
        return bias
    magnitudes = np.abs(_reals(x))
    largest = magnitudes.max(initial=0, where=np.isfinite(magnitudes))
    holding = (bias for bias in BIASES if largest <= _value_table(spec, bias)[spec.greatest_code])
    return max(holding, default=BIASES[0])


def encode_with_flags(
    x: ArrayLike,
    format: str | Format,
    bias: int | None = None,
    *,
    rounding: str | Rounding = "nearest",
    seed: int | None = None,
) -> tuple[Codes, Flags]:
    """`encode`, and the flags of each element."""
    return encode_with_draws(x, format, bias, _draws(np.shape(x), rounding, seed))


def encode_with_draws(
    x: ArrayLike, format: str | Format, bias: int | None, draws: NDArray[np.uint16] | None
) -> tuple[Codes, Flags]:
    """Rounds each element stochastically with its own 16-bit draw, or to nearest if there are none."""
    spec, bias = _resolve(format, bias)
    values = _reals(x)
    nan = np.isnan(values)
    infinite = np.isinf(values)
    negative = np.signbit(values)
    magnitude = np.abs(np.where(nan, 0, values))

    table = _value_table(spec, bias)
    codes = _round(magnitude, table, draws)
    tiny = (magnitude > 0) & (magnitude < table[spec.least_normal_code])
    inexact = table[codes] != magnitude
    if spec.denormals is Denormals.FLUSHED:
        codes = np.where(codes < spec.least_normal_code, 0, codes)
        inexact = inexact | tiny

    invalid = nan | (negative & (magnitude > 0) & (not spec.signed))
    flags = Flags(
        invalid=invalid,
        denormal=(magnitude > 0) & (magnitude < np.finfo(np.float32).smallest_normal),
        overflow=(codes > spec.greatest_code) & (~infinite | spec.saturates) & ~invalid,
        underflow=tiny & inexact & ~invalid,
    )
    codes = np.where(invalid, spec.nan_code, np.minimum(codes, spec.infinity_code))
    if spec.signed:
        codes = codes + np.where(negative & ~(nan & spec.saturates), 1 << spec.magnitude_bits, 0)
    return codes.astype(f"uint{spec.bits}")[()], flags


def decode_with_flags(
    codes: ArrayLike, format: str | Format, bias: int | None = None
) -> tuple[NDArray[np.float32], Flags]:
    """`decode`, and the flags of each element. Widening never overflows or underflows."""
    spec, bias = _resolve(format, bias)
    negative, magnitude = np.divmod(_codes(codes, spec), 1 << spec.magnitude_bits)
    denormal = (magnitude > 0) & (magnitude < spec.least_normal_code)
    special = magnitude > spec.greatest_code

    finite = _value_table(spec, bias)[np.minimum(magnitude, spec.greatest_code)]
    if spec.denormals is Denormals.FLUSHED:
        finite = np.where(magnitude < spec.least_normal_code, 0, finite)
    # Inf and NaN are built as bits, because a cast may change a NaN's payload.
    payload = (magnitude % spec.least_normal_code) << (FP32.fraction_bits - spec.fraction_bits)
    bits = np.where(special, FP32.infinity_code + payload, finite.astype(np.float32).view(np.uint32))
    values = (bits + (negative << FP32.magnitude_bits)).astype(np.uint32).view(np.float32)

    never = np.zeros_like(denormal)[()]
    return values, Flags(special & (payload > 0), denormal, overflow=never, underflow=never.copy())


@cache
def _value_table(spec: FormatSpec, bias: int) -> NDArray[np.float64]:
    """The value of each code from zero to the greatest, and of one more as if the exponent went on.

    A format that flushes gets one more binade of normals in place of denormals: results are rounded
    first and flushed after.
    """
    exponent, fraction = np.divmod(np.arange(spec.greatest_code + 2), spec.least_normal_code)
    normal = (exponent > 0) | (spec.denormals is Denormals.FLUSHED)
    scale = np.where(normal, exponent, spec.denormal_exponent) - bias
    return np.ldexp(normal + fraction / spec.least_normal_code, scale)


def _round(
    magnitude: NDArray[np.floating[Any]], table: NDArray[np.float64], draws: NDArray[np.uint16] | None
) -> NDArray[np.intp]:
    """Rounds each magnitude to the code below or above it in `table`. All the arithmetic is exact.

    With no `draws` it rounds to nearest even. With them it rounds stochastically: up, with a probability
    equal to the fraction of the gap that the magnitude has covered, to the precision of a draw.
    """
    below = np.clip(np.searchsorted(table, magnitude, side="right") - 1, 0, len(table) - 2)
    gap = table[below + 1] - table[below]
    distance = magnitude - table[below]
    if draws is None:
        return below + ((distance > gap / 2) | ((distance == gap / 2) & (below % 2 == 1)))
    return below + (distance >= gap * (1 - draws / (1 << DRAW_BITS)))


def _resolve(format: str | Format, bias: int | None) -> tuple[FormatSpec, int]:
    """Checks a format and a bias, and fills in the default bias."""
    name = format.name.lower() if isinstance(format, Format) else format
    if name not in NAMES:
        raise ValueError(f"format must be one of {', '.join(NAMES)}, not {name!r}")
    spec = _SPECS[name]
    if bias is None:
        return spec, spec.bias
    if isinstance(bias, bool) or not isinstance(bias, int | np.integer):
        raise ValueError(f"bias must be an integer, not {bias!r}")
    if spec.configurable and bias not in BIASES:
        raise ValueError(f"bias must be {BIASES[0]} to {BIASES[-1]} for {name}, not {bias}")
    if not spec.configurable and bias != spec.bias:
        raise ValueError(f"{name} has a fixed bias of {spec.bias}, so it cannot take bias {bias}")
    return spec, int(bias)


def _draws(shape: tuple[int, ...], rounding: str | Rounding, seed: int | None) -> NDArray[np.uint16] | None:
    """A random number for each element if the rounding is stochastic, or else None."""
    name = rounding.name.lower() if isinstance(rounding, Rounding) else rounding
    if name not in _ROUNDINGS:
        raise ValueError(f"rounding must be {' or '.join(_ROUNDINGS)}, not {name!r}")
    if name == "nearest":
        if seed is not None:
            raise ValueError('a seed has no effect without rounding="stochastic"')
        return None
    if seed is None:
        raise ValueError("stochastic rounding needs a seed")
    size = int(np.prod(shape))
    lanes = ConvertConfig().lanes
    return random_source.draws(seed, np.arange(-(-size // lanes)), lanes).ravel()[:size].reshape(shape)


def _reals(x: ArrayLike) -> NDArray[np.floating[Any]]:
    """`x` in a type that holds it exactly, so that it is rounded only once."""
    if np.ma.is_masked(x):
        raise ValueError("values must have no masked elements: use the array's filled()")
    values = np.asarray(x)
    if not np.can_cast(values.dtype, np.float64, "same_kind"):
        raise ValueError(f"values must be real numbers, not {values.dtype}")
    fits_float64 = values.dtype == np.float64 or values.itemsize < 8
    with np.errstate(invalid="ignore"):  # A signalling NaN is a legal operand.
        return values.astype(np.float64 if fits_float64 else np.longdouble)


def _codes(codes: ArrayLike, spec: FormatSpec) -> NDArray[np.int64]:
    array = np.asarray(codes)
    limit = (1 << spec.bits) - 1
    if array.size == 0:
        return np.zeros(array.shape, np.int64)
    if array.dtype.kind not in "iu":
        raise ValueError(f"codes must be integers from 0 to {limit}, not {array.dtype}")
    for extreme in (int(array.min()), int(array.max())):
        if not 0 <= extreme <= limit:
            raise ValueError(f"codes must be 0 to {limit}, not {extreme}")
    return array.astype(np.int64)
