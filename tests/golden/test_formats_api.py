"""`formats.encode` and `formats.decode` as a caller meets them, and the random draws behind them."""

import doctest

import ml_dtypes
import numpy as np
import pytest

from dojix.hw.numeric.formats import Format, Rounding
from dojix.sim.golden import formats, random_source

pytestmark = pytest.mark.filterwarnings("error")


def test_the_docstring_example_runs():
    assert doctest.testmod(formats) == (0, 2)


@pytest.mark.parametrize("name", formats.NAMES)
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (5,), (3, 7, 2)])
@pytest.mark.parametrize("options", [{}, {"rounding": "stochastic", "seed": 0}])
def test_shapes_and_types_are_kept(name, shape, options):
    codes, flags = formats.encode_with_flags(np.full(shape, 1.5).T, name, **options)
    values = formats.decode(codes, name)
    assert codes.dtype == (np.uint8 if "8" in name else np.uint16)
    assert values.dtype == np.float32
    assert {codes.shape, values.shape, *(flag.shape for flag in flags)} == {shape[::-1]}
    assert np.all(values == 1.5)


@pytest.mark.parametrize("x", [3, 3.0, [3], np.int8(3), np.float16(3), np.array([3], ml_dtypes.bfloat16)])
def test_any_real_type_is_taken(x):
    assert formats.encode(x, "cfloat8_143", bias=np.int64(7)) == 0x44


def test_empty_lists_and_enums_are_taken():
    assert formats.decode([], "shp").shape == formats.encode([], "shp").shape == (0,)
    assert formats.encode(1, Format.UHP, bias=31, rounding=Rounding.NEAREST) == 0x7C00


def test_wide_operands_are_rounded_once():
    assert formats.encode(1 + 2**-4 + 2**-40, "cfloat8_143") == 0x39
    assert formats.encode(1 + 2**-8 + 2**-40, "bfloat16") == 0x3F81
    assert formats.encode(2**60 + 2**52 + 1, "bfloat16") == 0x5D81


@pytest.mark.parametrize("name", formats.NAMES)
def test_extreme_operands_raise_no_numpy_error(name):
    wide = np.array([0x7FF0000000000001, 0x7FEFFFFFFFFFFFFF, 1], np.uint64).view(np.float64)
    with np.errstate(all="raise"):
        _, flags = formats.encode_with_flags(wide, name)
        _, signalling = formats.encode_with_flags(np.uint32(0x7F800001).view(np.float32), name)
    assert flags.invalid[0] and flags.overflow[1] and flags.underflow[2] and signalling.invalid


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: formats.encode(1, "fp8"), "one of bfloat16, .*uhp, not 'fp8'"),
        (lambda: formats.encode(1, "shp", bias=64), "0 to 63 for shp, not 64"),
        (lambda: formats.decode(1, "cfloat8_143", bias=-1), "0 to 63 for cfloat8_143, not -1"),
        (lambda: formats.encode(1, "shp", bias=7.5), "bias must be an integer"),
        (lambda: formats.encode(1, "uhp", bias=7), "uhp has a fixed bias of 31"),
        (lambda: formats.decode([1, 256], "cfloat8_152"), "0 to 255, not 256"),
        (lambda: formats.decode([-1, 2], "float16"), "0 to 65535, not -1"),
        (lambda: formats.decode([1.0], "float16"), "must be integers"),
        (lambda: formats.encode([1j], "float16"), "must be real numbers"),
        (lambda: formats.encode("1", "float16"), "must be real numbers"),
        (lambda: formats.encode(None, "float16"), "must be real numbers"),
        (lambda: formats.encode(1, "shp", rounding="up"), "nearest or stochastic, not 'up'"),
        (lambda: formats.encode(1, "shp", rounding="stochastic"), "needs a seed"),
        (lambda: formats.encode(1, "shp", seed=1), "no effect"),
        (lambda: formats.encode(1, "shp", rounding="stochastic", seed=1 << 32), "0 to 4294967295"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_seed_repeats_and_its_mean_is_the_operand():
    x = np.full(100_000, 0.01)  # In the hole, whose gap is 0.0088.
    first, again, other = (formats.encode(x, "cfloat8_143", rounding="stochastic", seed=s) for s in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert formats.decode(first, "cfloat8_143").mean() == pytest.approx(0.01, abs=6e-5)


def coins(seed, counts, lanes):
    """Each bit of each lane's draw, as ±1."""
    draws = np.ascontiguousarray(random_source.draws(seed, counts, lanes))
    return np.unpackbits(draws.view(np.uint8), axis=1).astype(np.float32) * 2 - 1


COUNTS = np.arange(1 << 14)
SIX_SIGMA = 6 * np.sqrt(len(COUNTS))


@pytest.mark.parametrize("seed", [0, 0xFFFFFFFF])
def test_draw_bits_are_fair_and_uncorrelated_across_64_lanes(seed):
    bits = coins(seed, COUNTS, 64)
    assert np.abs(bits.sum(axis=0)).max() < SIX_SIGMA
    assert np.abs(np.triu(bits.T @ bits, 1)).max() < SIX_SIGMA


def test_one_bit_of_seed_or_count_decorrelates_every_draw_bit():
    for bit in (0, 1, 2, 8, 16, 31):
        counts = COUNTS << 1 if bit == 0 or bit > 14 else COUNTS << bit + 1
        base = coins(0, counts, 8)
        assert np.abs(base.T @ coins(1 << bit, counts, 8)).max() < SIX_SIGMA
        assert np.abs(base.T @ coins(0, counts ^ 1 << bit, 8)).max() < SIX_SIGMA


def test_the_first_draws_of_small_seeds_are_uniform():
    first = np.concatenate([random_source.draws(seed, [0], 16) for seed in range(1024)])
    observed = np.bincount(first.ravel() >> 10, minlength=64)
    assert np.sum((observed - 256) ** 2 / 256) < 120  # Chi-squared, with 63 degrees of freedom.
