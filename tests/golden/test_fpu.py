"""The model of Blackhole's matrix unit, against worked examples and its rules in exact arithmetic."""

import doctest
import math
from fractions import Fraction

import numpy as np
import pytest

from dojix.hw.tensix.tiles import Cut
from dojix.sim.golden.tensix import fpu
from dojix.sim.golden.tensix import math as tensix_math
from dojix.sim.golden.tensix.fpu import WIDE, Mode
from dojix.tb.tensix.math import operands

BF16, FP16, FP16_WIDE, INTEGER = Mode(), Mode(fp16=True), Mode(True, True), Mode(wide=True, integer=True)
TWO, HALF, SIGN, INF = Fraction(2), Fraction(1, 2), 1 << 31, math.inf


def words(values):
    return np.array(values, np.float32).view(np.uint32)


def dot(b, a, dst=0.0, phases=1, mode=WIDE):
    """Of two lists, or of dictionaries by k."""
    b, a = (x if isinstance(x, dict) else dict(enumerate(x)) for x in (b, a))
    b, a = (words([x.get(k, 0) for k in range(32)]) for x in (b, a))
    return fpu.product(b[None], a[:, None], words(dst), phases, mode)[0, 0]


def add(a, b, dst=0.0, mode=WIDE):
    return fpu.add(words(a), words(b), words(dst), mode)


def multiply(a, b, dst=0.0, phases=4, mode=WIDE):
    return fpu.multiply(words(a), words(b), words(dst), phases, mode)


def maximum(column, scales=1.0, dst=None, mode=WIDE):
    column = np.resize(words(column), (16, 1))
    dst = fpu.BLANK_MAXIMUM if dst is None else words(dst)
    return fpu.maximum(np.resize(words(scales), 16), column, [dst], mode)[0]


ALL_ONES = 2 - 2**-10
VECTORS = {
    "LoFi reads 5 bits of A and 7 of B": (multiply(ALL_ONES, ALL_ONES, phases=1), 31 / 16 * 127 / 64),
    "HiFi2 adds 5 more of A": (multiply(ALL_ONES, ALL_ONES, phases=2), 1023 / 512 * 127 / 64),
    "HiFi3 adds B's last 4, by A's first 5": (
        multiply(ALL_ONES, ALL_ONES, phases=3),
        1023 / 512 * 127 / 64 + 31 / 16 * 15 / 1024,
    ),
    "HiFi4 never reads A's last bit": (multiply(ALL_ONES, ALL_ONES), 1023 / 512 * ALL_ONES),
    "a lane keeps 10 bits of fraction": (dot([1, 2**-12], [1, 1]), 1),
    "a tie in a lane goes up": (dot([1, 2**-11], [1, 1]), 1 + 2**-10),
    "or down, away from zero": (dot([1, -(2**-11)], [1, 1]), 1 - 2**-10),
    "each product rounds apart": (dot([1] + [2**-11] * 7, [1] * 8), 1 + 7 * 2**-10),
    "the other lane keeps 23 bits": (dot({0: 1, 8: 2**-23}, {0: 1, 8: 1}), 1 + 2**-23),
    "a lane's positive tie goes up": (dot([2**-24], [1], 1), 1 + 2**-23),
    "and so does its negative one": (dot([-(2**-24)], [1], 1), 1),
    "Dst's negative tie goes down": (dot([1], [1], -(2**-24)), 1 - 2**-23),
    "a lane that cancels still sets the scale": (dot([2**30, 2**30], [1, -1], 1.5), 0),
    "the result's tie goes away from zero": (add(-1, -(2**-8), mode=BF16), -1 - 2**-7),
    "BF16 rounds twice": (add(1, 2**-8 - 2**-11, mode=BF16), 1 + 2**-7),
    "an addition keeps 10 bits in a wide Dst": (add(1, 2**-12), 1),
    "a 16-bit Dst rounds after each 16": (dot({0: 2**-9, 16: 2**-9}, {0: 1, 16: 1}, 1, mode=BF16), 1),
    "but not between two lanes": (dot({0: 2**-9, 8: 2**-9}, {0: 1, 8: 1}, 1, mode=BF16), 1 + 2**-7),
    "zero is positive": (add(-0.0, -0.0, -0.0), 0),
    "a subnormal is zero": (multiply(2**-127, 2**100), 0),
    "a result that is too small is +0": (add(-1.5 * 2**-126, 2**-126), 0),
    "a lane underflows before its carry": (multiply(1.5 * 2**-100, 1.5 * 2**-27), 0),
    "a low phase underflows alone": (multiply((1 + 2**-7) * 2**-122, 1), 2**-122),
    "infinity less itself is zero": (add(INF, -INF), 0),
    "infinity times zero is zero": (multiply(INF, 0), 0),
    "infinity is 2^128": (multiply(INF, 0.25), 2**126),
    "a NaN is a larger number": (multiply(math.nan, 0.25), 1.5 * 2**126),
    "overflow is infinite": (add(-(2.0**127), -(2.0**127), mode=BF16), -INF),
    "FP16 keeps 10 bits": (add(1, 2**-10, mode=FP16), 1 + 2**-10),
    "FP16's top exponent is ordinary": (add(2**15, 2**15, mode=FP16), 2**16),
    "FP16 saturates": (multiply(-(2**10), 2**10, mode=FP16), -ALL_ONES * 2**16),
    "FP16 underflows": (multiply(2**-7, 2**-8, mode=FP16), 0),
    "but not into 32 bits": (multiply(2**-7, 2**-8, mode=FP16_WIDE), 2**-15),
    "where a lane of zeros has the scale 2^-30": (multiply(0, 0, 2**-56, 1, FP16_WIDE), 0),
    "a maximum of negatives, into a blank Dst": (maximum([-3, -2]), -2),
    "Dst takes part, as TF32": (maximum([1], dst=2 + 2**-9 + 2**-10), 2 + 2**-9),
    "only a scale's exponent counts": (maximum([3, 5], [-7, 1]), 12),
    "a scale of zero leaves its row out": (maximum([9, -1], [0, 1]), -1),
    "a subnormal's maximum is +0": (maximum([-1, -(2**-130)]), 0),
    "a NaN is above infinity": (maximum([INF, math.nan]), math.nan),
    "a scaled exponent wraps round": (maximum([2.0**127], 2.0**10), 2.0**-119),
    "and in FP16 it has 5 bits": (maximum([2**15], 2**10, mode=FP16), 2**-7),
}


@pytest.mark.parametrize("name", VECTORS)
def test_a_worked_example(name):
    got, expected = VECTORS[name]
    assert f"{got:08x}" == f"{words(expected):08x}"


def test_a_blank_dst_that_nothing_beats_is_all_ones():
    assert [maximum([1], 0, mode=mode) for mode in (WIDE, BF16, FP16)] == [
        0xFFFF_E000,
        0xFFFF_0000,
        0xC7FF_E000,
    ]


def test_moves_truncate():
    x = np.uint32([0xBFFF_FFFF, 0x807F_FFFF, 0x7FFF_FFFF])
    assert fpu.held(x, BF16).tolist() == [0xBFFF_0000, 0x807F_0000, 0x7FFF_0000]
    assert fpu.held(x, FP16).tolist() == [0xBFFF_E000, 0x807F_E000, 0x47FF_E000]
    assert fpu.cut(x, Cut.TF32, flush=True).tolist() == [0xBFFF_E000, 0, 0x7FFF_E000]


def power(word):
    """The exponent, or None for a zero."""
    return (word >> 23 & 255) - 127 if word >> 23 & 255 else None


def value(word, bits=(0, 23)):
    """With only those bits of the significand. Bit 0 is the leading one."""
    first, last = bits
    significand = Fraction((word % 2**23 + 2**23) % 2 ** (24 - first) >> 23 - last, 2**last)
    return 0 if power(word) is None else (-1) ** (word >> 31) * significand * TWO ** power(word)


def away(x, unit):
    return math.floor(abs(x) / unit + HALF) * unit * (-1 if x < 0 else 1)


def lane(terms, lower, mode):
    """From each term's value and exponent, the lane's. It is None if it underflows."""
    powers = [exponent for _, exponent in terms if exponent is not None]
    top = max(powers, default=-30 if mode.fp16 else -254) - lower
    return None if top < least(mode) else (sum(away(x, TWO ** (top - 10)) for x, _ in terms), top)


def products(pairs, phase, mode):
    of_a, of_b = [(0, 4), (5, 9)][phase % 2], [(0, 6), (7, 10)][phase // 2]
    terms = [
        (value(a, of_a) * value(b, of_b), None if None in (power(a), power(b)) else power(a) + power(b))
        for a, b in pairs
    ]
    return lane(terms, of_a[0] + of_b[0], mode)


def least(mode):
    return -14 if mode.dst_is_fp16 else -126


def accumulated(lanes, dst, mode):
    lanes = [each for each in lanes if each]
    top = max([exponent for _, exponent in lanes] + [-127 if power(dst) is None else power(dst)])
    unit = TWO ** (top - (23 if mode.wide else 10))
    total = away(value(dst), unit) + sum(math.floor(x / unit + HALF) * unit for x, _ in lanes)
    if not total:
        return 0
    size = away(abs(total), TWO ** (math.frexp(total)[1] - 1 - (23 if mode.wide else 10 if mode.fp16 else 7)))
    size = min(size, ALL_ONES * 2**16 if mode.dst_is_fp16 else 2**128)
    sign = SIGN * (total < 0)
    return 0 if size < TWO ** least(mode) else sign | int(words(INF if size == 2**128 else float(size)))


def sample(rng, count):
    return rng.integers(32, size=(count, 2)).tolist()


@pytest.mark.parametrize("mode", [BF16, WIDE, FP16, FP16_WIDE], ids=str)
def test_each_operation_follows_its_rules_in_exact_arithmetic(mode):
    rng = np.random.default_rng(list(mode))
    for phases in range(1, 5):
        x = operands.for_product(rng, mode.fp16)
        dst = operands.dst_for(rng, x, fpu.product(x.b, x.a, 0, phases, mode), mode)
        got = fpu.product(x.b, x.a, dst, phases, mode)
        for i, j in sample(rng, 30):
            pairs, total = list(zip(x.a[:, j].tolist(), x.b[i].tolist(), strict=True)), int(dst[i, j])
            for phase, k in np.ndindex(phases, 2):
                lanes = [products(pairs[16 * k + n :][:8], phase, mode) for n in (0, 8)]
                total = accumulated(lanes, total, mode)
            assert got[i, j] == total

        x = operands.for_multiply(rng, mode.fp16)
        dst = operands.dst_for(rng, x, fpu.multiply(x.a, x.b, 0, phases, mode), mode)
        got = fpu.multiply(x.a, x.b, dst, phases, mode)
        for i, j in sample(rng, 100):
            total = int(dst[i, j])
            for phase in range(phases):
                total = accumulated([products([(int(x.a[i, j]), int(x.b[i, j]))], phase, mode)], total, mode)
            assert got[i, j] == total

        x = operands.for_sum(rng, mode.fp16)
        dst = operands.dst_for(rng, x, fpu.add(x.a, x.b, 0, mode), mode)
        got = fpu.add(x.a, x.b, dst, mode)
        for i, j in sample(rng, 100):
            terms = [(value(word, (0, 10)), power(word)) for word in (int(x.a[i, j]), int(x.b[i, j]))]
            assert got[i, j] == accumulated([lane(terms, 0, mode)], int(dst[i, j]), mode)


def sign_magnitude(x):
    x = np.asarray(x)
    return (np.abs(x) | (x < 0) * SIGN).astype(np.uint32)


def test_integers_are_exact_at_hifi4():
    rng = np.random.default_rng(0)
    a, b, dst = (rng.integers(-limit, limit + 1, (32, 32)) for limit in (255, 1023, 2**30))
    x, y, z = map(sign_magnitude, (a, b, dst))
    assert np.array_equal(fpu.product(y, x, z, 4, INTEGER), sign_magnitude(b @ a + dst))
    assert np.array_equal(fpu.multiply(x, y, z, 4, INTEGER), sign_magnitude(a * b + dst))
    assert np.array_equal(fpu.add(y, y.T, z, INTEGER), sign_magnitude(b + b.T + dst))


def test_integers_lose_bits_and_saturate():
    by_phases = [fpu.multiply(1023, 1023, 0, phases, INTEGER) for phases in range(1, 5)]
    assert by_phases == [224 * 1008, 255 * 1008, 255 * 1008 + 224 * 15, 255 * 1023]
    limit = 2**31 - 1
    assert fpu.add(5, 5, limit - 3, INTEGER) == limit
    assert fpu.add(SIGN | 5, 0, SIGN | limit, INTEGER) == SIGN | limit
    assert fpu.add(SIGN | 5, 5, SIGN, INTEGER) == 0


@pytest.mark.parametrize("module", [fpu, tensix_math])
def test_the_examples_in_the_docstrings(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed
