"""A constrained-random generator of FP32 operands for the corner cases of a fused multiply-add.

It aims at cancellation, rounding ties, subnormals, overflow and special values. `tests/hw/test_fma.py` and
`tests/hw/test_simd_soak.py` use it.
"""

import numpy as np
from numpy.typing import ArrayLike

from ...hw.numeric.formats import FP32
from ...sim.golden import fp32
from ...sim.golden.fp32 import Bits

_FRACTION = FP32.least_normal_code - 1
_TOP = 2 * FP32.bias  # The greatest finite number's exponent field.
_PRECISION = FP32.fraction_bits + 1
_MAGNITUDES = [0, 1, 2, _FRACTION, _FRACTION + 1, _FRACTION + 2, 0x3F00_0000, fp32.ONE - 1, fp32.ONE]
_MAGNITUDES += [FP32.greatest_code, fp32.INFINITY, fp32.INFINITY + 1, fp32.QUIET_NAN, ~fp32.SIGN]
SPECIALS = np.array([sign | code for sign in (0, fp32.SIGN) for code in _MAGNITUDES], np.uint32)


def _numbers(random: np.random.Generator, exponents: ArrayLike) -> Bits:
    """Random FP32 numbers with these biased exponents. An exponent below 1 gives a subnormal.

    Half have fractions made of long runs of ones and zeros, which give ties and long carries.
    """
    exponents = np.asarray(exponents)
    count = len(exponents)
    edges = (1 << random.integers(_PRECISION + 1, size=(3, count))) - 1
    noise = random.integers(_FRACTION + 1, size=count)
    choices = [noise, noise & ~edges[0], edges[0] ^ edges[1], edges[0] ^ edges[1] ^ edges[2]]
    significands = np.choose(random.integers(len(choices), size=count), choices) & _FRACTION | _FRACTION + 1
    fractions = significands >> np.clip(1 - exponents, 0, _PRECISION) & _FRACTION
    signs = random.integers(2, size=count) * int(fp32.SIGN)
    return (signs | np.clip(exponents, 0, _TOP) << FP32.fraction_bits | fractions).astype(np.uint32)


def _factors(random: np.random.Generator, exponents: np.ndarray) -> tuple[Bits, Bits]:
    """Pairs whose products have about these biased exponents."""
    total = exponents + FP32.bias
    first = random.integers(np.maximum(total - _TOP, -_PRECISION), np.minimum(total + _PRECISION, _TOP) + 1)
    return _numbers(random, first), _numbers(random, total - first)


def _nudged(random: np.random.Generator, values: Bits) -> Bits:
    """`values`, each moved by up to two units in the last place."""
    return (values + random.integers(-2, 3, len(values))).astype(np.uint32)


def corners(random: np.random.Generator, count: int) -> Bits:
    """A 3 × `count` array of the operands a, b and c, in equal shares from each family of corner cases."""
    share = -(-count // 10)

    def between(low: int, high: int) -> np.ndarray:
        return random.integers(low, high + 1, share)

    def overlapping(low: int, high: int, reach: int) -> tuple[Bits, ...]:
        exponents = between(low, high)
        return *_factors(random, exponents), _numbers(random, exponents + between(-reach, reach))

    def cancelling(low: int, high: int) -> tuple[Bits, ...]:
        a, b = _factors(random, between(low, high))
        return a, b, _nudged(random, fp32.multiply(a, b)[0] ^ fp32.SIGN)

    def landing_on(code: int, low: int, high: int) -> tuple[Bits, ...]:
        a, b = _factors(random, between(low, high))
        target = _nudged(random, np.full(share, code, np.uint32)) | (a ^ b) << 1 & fp32.SIGN
        return a, b, fp32.fma(a ^ fp32.SIGN, b, target)[0]

    anything = random.integers(1 << 32, size=(3, share), dtype=np.uint32)
    special = random.choice(SPECIALS, (3, share))
    families = [
        anything,
        np.where(random.random((3, share)) < 0.7, special, overlapping(-100, 350, 200)),
        overlapping(1, _TOP, 3),
        overlapping(-50, _TOP + 50, 80),
        overlapping(-30, 5, 30),
        overlapping(_TOP - 3, _TOP + 3, 30),
        cancelling(1, _TOP),
        cancelling(-25, 50),
        landing_on(FP32.least_normal_code, -28, 2),
        landing_on(FP32.greatest_code - 1, _TOP - 27, _TOP),
    ]
    return random.permutation(np.hstack(families), axis=1)[:, :count]
