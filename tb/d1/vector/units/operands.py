"""Operands that reach every shift and every rounding decision of the SIMD unit's arithmetic."""

from random import Random

import numpy as np

from .....hw.numeric.formats import FP32
from .....sim.golden import fp32
from .....sim.golden.fp32 import Bits
from ....numeric.fma_stimulus import SPECIALS, corners

_HIDDEN = FP32.least_normal_code


def integer(random: Random, bits: int) -> int:
    """Its leading one is anywhere. Below that is noise, a run of ones, or a tie with one more bit."""
    top = random.randrange(bits)
    below = random.getrandbits(top)
    guard = max(top - FP32.fraction_bits - 1, 0)
    exact = below >> guard + 1 << guard + 1
    lone = 1 << random.randrange(top + 1)
    sticky = 1 << random.randrange(guard + 1)
    tails = (below, below, 0, lone, lone - 1, (1 << top) - lone, exact | sticky, exact | 1 << guard | sticky)
    value = (1 << top | random.choice(tails)) if random.random() < 0.97 else 0
    return random.choice((value, value, -value, ~value)) % 2**bits


def near_an_integer(random: Random, bits: int) -> int:
    """FP32 bits of any magnitude that `bits` bits hold or just fail to: often whole, or next to a tie."""
    if random.random() < 0.1:
        return random.choice((random.getrandbits(FP32.bits), int(random.choice(SPECIALS))))
    power = random.choice(
        (random.randint(-3, bits + 1), random.randint(-3, bits), bits - random.randrange(3))
    )
    point = min(max(FP32.fraction_bits - power, 1), FP32.fraction_bits)
    noise = random.getrandbits(FP32.fraction_bits)
    whole = random.choice((noise, noise, 0, _HIDDEN - 1)) >> point << point
    half, lone = 1 << point - 1, 1 << random.randrange(point)
    fraction = whole | random.choice((noise % (2 * half), 0, half, lone, half | lone, half - 1))
    return random.getrandbits(1) << FP32.magnitude_bits | power + FP32.bias << FP32.fraction_bits | fraction


def _cancelling(random: Random) -> tuple[int, int, int]:
    """a, b and c, where c cancels any number of the product's leading bits, at any exponent."""
    a = random.getrandbits(FP32.fraction_bits) >> random.choice((0, 1, 4)) | 1
    residue = random.choice((1, -1)) * random.getrandbits(random.randint(1, FP32.fraction_bits))
    b = residue * pow(a, -1, _HIDDEN) % _HIDDEN  # The product's low bits are then `residue`.
    exponent = random.choice((random.randint(1, 64), random.randint(1, 250)))
    first = random.randint(max(exponent - FP32.bias + 1, 1), min(exponent + FP32.bias - 1, 2 * FP32.bias))
    a |= first << FP32.fraction_bits | random.getrandbits(1) << FP32.magnitude_bits
    b |= exponent + FP32.bias - first << FP32.fraction_bits
    return a, b, random.getrandbits(random.choice((0, random.randint(1, FP32.fraction_bits))))


def fma_operands(rng: np.random.Generator, random: Random, count: int) -> Bits:
    """A 3 × `count` array of a, b and c: the usual corner cases, and cancellations of every depth."""
    a, b, noise = np.array([_cancelling(random) for _ in range(count // 4)], np.uint32).T
    c = fp32.multiply(a, b)[0] ^ fp32.SIGN ^ noise
    return rng.permutation(np.hstack([corners(rng, count - len(a)), [a, b, c]]), axis=1)


def close_pair(random: Random) -> tuple[int, int]:
    """Two FP32 values that are equal, special, or first differ in any one bit."""
    a, b = (random.choice((random.getrandbits(FP32.bits), int(random.choice(SPECIALS)))) for _ in range(2))
    place = random.randrange(FP32.bits)
    near = a ^ 1 << place
    pair = [a, random.choice((a, b, b, near, near, near ^ random.getrandbits(place)))]
    random.shuffle(pair)
    return pair[0], pair[1]
