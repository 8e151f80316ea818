"""Stimulus for the `convert` block: rounding boundaries, special values and constrained-random beats.

It also samples stochastic rounding, so that `regression.py` can measure its bias. A "gap" is the interval
between two neighbouring values of a format, and "the hole" is the gap between the greatest denormal and the
least normal, in a format where that is wider than the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....hw.numeric.formats import BIASES, FORMATS, FP32, NARROW_FORMATS, Denormals, Format, Rounding
from ....sim.golden import formats
from ....sim.golden.convert import Conversion
from .driver import Driver

Words = NDArray[np.uint32]

EIGHT_BIT = tuple(format for format, spec in NARROW_FORMATS.items() if spec.bits == 8)
SIXTEEN_BIT = tuple(format for format, spec in NARROW_FORMATS.items() if spec.bits == 16)


def biases(format: Format) -> range:
    """Every exponent bias that the format can have."""
    spec = FORMATS[format]
    return BIASES if spec.configurable else range(spec.bias, spec.bias + 1)


def widening(format: Format, bias: int) -> Conversion:
    """The conversion from `format` to FP32."""
    return Conversion(source=format, source_bias=bias % len(BIASES))


def narrowing(format: Format, bias: int, rounding: Rounding = Rounding.NEAREST) -> Conversion:
    """The conversion from FP32 to `format`."""
    return Conversion(target=format, target_bias=bias % len(BIASES), rounding=rounding)


def fp32(values: ArrayLike) -> Words:
    """The bit patterns of `values` as FP32."""
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32).view(np.uint32)


def rungs(format: Format, bias: int) -> NDArray[np.float64]:
    """The format's finite magnitudes in order of code, and then the one that would follow the greatest."""
    values = formats.decode(np.arange(FORMATS[format].greatest_code + 1), format, bias).astype(np.float64)
    return np.append(values, 2 * values[-1] - values[-2])


def with_neighbours(words: Words) -> Words:
    """Each word, and one FP32 ulp either side."""
    return np.stack([words - np.uint32(1), words, words + np.uint32(1)], axis=-1).ravel()


def with_both_signs(words: Words) -> Words:
    return np.concatenate([words, words ^ np.uint32(1 << FP32.magnitude_bits)])


def boundaries(format: Format, bias: int) -> Words:
    """Every positive tie, that with overflow included, and one FP32 ulp either side."""
    ladder = rungs(format, bias)
    return with_neighbours(fp32((ladder[:-1] + ladder[1:]) / 2))


def specials(format: Format, bias: int) -> Words:
    """The edges of FP32 and of the format: zeros, denormals, the hole, overflow, Inf and NaN."""
    spec, ladder = FORMATS[format], rungs(format, bias)
    normal = ladder[spec.least_normal_code]
    last_tie_below_normal = normal * (1 - 2.0 ** -(spec.fraction_bits + 2))
    edges = [ladder[1], ladder[spec.least_normal_code - 1], normal / 2, last_tie_below_normal, normal]
    fp32_edges = np.array([0, FP32.least_normal_code, FP32.infinity_code, FP32.nan_code], np.uint32)
    return with_both_signs(with_neighbours(np.append(fp32([*edges, *ladder[-2:]]), fp32_edges)))


def powers_of_two() -> Words:
    """Every FP32 exponent, which makes every alignment shift."""
    return np.arange(1 << FP32.exponent_bits, dtype=np.uint32) << np.uint32(FP32.fraction_bits)


def ties_broken_by_one_bit(format: Format, bias: int) -> Words:
    """Sticky-bit tests: a tie and an exact value at each shift that loses bits, with each one bit set."""
    ladder = rungs(format, bias)
    codes = 1 << np.arange(FORMATS[format].fraction_bits + 2)
    ties = (ladder[codes] + ladder[codes + 1]) / 2
    anchors = fp32([ladder[1] / 2, *ladder[codes], *ties])
    return (anchors[:, None] | 1 << np.arange(FP32.fraction_bits)).astype(np.uint32).ravel()


def random_beat(rng: np.random.Generator, lanes: int) -> tuple[Conversion, Words]:
    """Any conversion between any two formats, with operands that are mostly in range."""
    choices = [Format.FLOAT32] * 3 + list(Format)
    source, target = (choices[n] for n in rng.integers(len(choices), size=2))
    conversion = Conversion(
        source=source,
        source_bias=int(rng.choice(BIASES)),
        target=target,
        target_bias=int(rng.choice(BIASES)),
        rounding=Rounding(int(rng.integers(len(Rounding)))),
    )
    words = rng.integers(1 << FP32.bits, size=lanes, dtype=np.uint32)
    if source is Format.FLOAT32:
        spec = FORMATS[target]
        bias = conversion.target_bias if spec.configurable else spec.bias
        scale = rng.integers(-spec.fraction_bits - 2, (1 << spec.exponent_bits) + 2, size=lanes) - bias
        words = np.where(rng.random(lanes) < 0.8, fp32(np.ldexp(rng.normal(size=lanes), scale)), words)
    return conversion, words


@dataclass(frozen=True)
class Region:
    """A run of gaps in a format, each named by the code below it."""

    format: Format
    name: str
    codes: range


def regions() -> Iterator[Region]:
    """The parts of each format in which stochastic rounding is unbiased."""
    for format, spec in NARROW_FORMATS.items():
        normal = spec.least_normal_code
        yield Region(format, "normals", range(normal, spec.greatest_code))
        if spec.denormals is not Denormals.FLUSHED:
            yield Region(format, "below the least denormal", range(1))
            yield Region(format, "denormals", range(1, normal - 1))
            yield Region(format, "the hole, or the last gap below the normals", range(normal - 1, normal))


async def round_at_random(
    driver: Driver, rng: np.random.Generator, region: Region, samples: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rounds points of a region on the RTL. Gives how far across its gap each was, before and after."""
    spec = FORMATS[region.format]
    bias = int(rng.choice(biases(region.format)))
    ladder = rungs(region.format, bias)
    below = rng.integers(region.codes.start, region.codes.stop, size=samples)
    low, gap = ladder[below], ladder[below + 1] - ladder[below]
    sign = rng.choice([-1, 1] if spec.signed else [1], size=samples)
    operands = fp32(sign * (low + gap * rng.random(samples)))

    codes = await driver.run(narrowing(region.format, bias, Rounding.STOCHASTIC), operands)
    before, after = sign * operands.view(np.float32), sign * formats.decode(codes, region.format, bias)
    return (before - low) / gap, (after - low) / gap
