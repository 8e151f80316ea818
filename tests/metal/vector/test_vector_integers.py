"""The vector functions of integers, the casts and quantisation, against numpy."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dojix.sim import metal

COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
EDGES = [0, 1, -1, 2, 3, 31, 32, 255, 65535, 65536, 2**23, 2**24 + 1, 2**30, 2**31 - 1, 1 - 2**31, -(2**31)]
F32, BF16, BFP8, I32, U16, I8, U32, U8 = 0, 5, 6, 8, 9, 14, 24, 30


def integers(seed, tiles=1):
    """Two operands of every size, which start with each pair of the edges."""
    rng, shape = np.random.default_rng(seed), (2, tiles * 1024)
    both = rng.integers(-(2**31), 2**31, shape, np.int32) >> rng.integers(32, size=shape, dtype=np.int32)
    both[:, : len(EDGES) ** 2] = np.reshape(np.meshgrid(EDGES, EDGES), (2, -1))
    return both.reshape(2, tiles, 32, 32)


def bits(number):
    return f"{np.float32(number).view(np.uint32)}u"


def words(values):
    return values.view(np.int32) if values.dtype == np.float32 else values.astype(np.int32)


def check(apply, expected, *operands, **options):
    """Every operand and result goes as its 32 bits."""
    for call, got in apply(expected, *map(words, operands), format="int32", **options).items():
        assert_array_equal(got, words(expected[call]), call)


def of_any_format(name, x, y):
    """The functions that take their format as a template argument."""
    pairs = {"add_int": x + y, "sub_int": x - y, "rsub_int": y - x, "mul_int": x * y}
    pairs |= {"bitwise_and_binary": x & y, "bitwise_or_binary": x | y, "bitwise_xor_binary": x ^ y}
    pairs |= {f"{test}_int": compare(x, y) for test, compare in COMPARISONS.items()}
    scalars = {"bitwise_and_tile": x & 77, "bitwise_or_tile": x | 77, "bitwise_xor_tile": x ^ 77}
    scalars |= {"fill_tile_int": 0 * x + 77}
    return {
        **{f"{call}_tile<DataFormat::{name}>(0, 1, 0)": value for call, value in pairs.items()},
        **{f"{call}<DataFormat::{name}>(0, 77)": value for call, value in scalars.items()},
        f"left_shift_tile<DataFormat::{name}>(0, 3)": x << 3,
        f"right_shift_tile<DataFormat::{name}>(0, 3)": x >> 3,
        f"left_shift_tile<DataFormat::{name}>(0, 33)": 0 * x,
        f"right_shift_tile<DataFormat::{name}>(0, 33)": x >> 31,
    }


def bounds(name, x, scalar):
    """The maxima and minima with a scalar."""
    s = np.int32(scalar).astype(x.dtype)
    expected = {f"relu_min_tile_{name}(0, {s})": np.maximum(x, s)}
    expected[f"relu_max_tile_{name}(0, {s})"] = np.maximum(np.minimum(x, s), 0)
    if name != "uint16":
        expected[f"unary_max_{name}_tile(0, {s})"] = np.maximum(x, s)
        expected[f"unary_min_{name}_tile(0, {s})"] = np.minimum(x, s)
    return expected


def test_signed_arithmetic_and_comparisons(apply):
    x, y = integers(1)
    expected = of_any_format("Int32", x, y) | bounds("int32", x, 77) | bounds("int32", x, -1234567)
    for test, compare in COMPARISONS.items():
        expected[f"{test}z_tile_int32(0)"] = compare(x, 0)
        expected |= {f"unary_{test}_tile_int32(0, {s})": compare(x, s) for s in (31, -1)}
    expected |= {
        "add_unary_tile_int32(0, -1234567)": x - 1234567,
        "sub_unary_tile_int32(0, 77)": x - 77,
        "rsub_unary_int32_tile(0, 77)": 77 - x,
        "negative_tile_int32(0)": -x,
        "abs_tile_int32(0)": abs(x),
        "signbit_tile_int32(0)": x < 0,
        "bitwise_not_tile(0)": ~x,
        "relu_tile_int32(0)": np.maximum(x, 0),
        "clamp_tile_init(); clamp_tile_int32(0, -300, 70000)": np.clip(x, -300, 70000),
        "binary_max_int32_tile(0, 1, 0)": np.maximum(x, y),
        "binary_min_int32_tile(0, 1, 0)": np.minimum(x, y),
        "sfpu_sum_int_init(); sfpu_add_int(0, 2)": x + y,
    }
    check(apply, expected, x, y)


def test_unsigned_arithmetic_and_shifts(apply):
    signed, other = integers(2)
    x, y = signed.view(np.uint32), other.view(np.uint32)
    count = np.random.default_rng(2).integers(-2, 35, x.shape, np.int32).view(np.uint32)
    count[0, 0, :2] = 2**31, 2**31 + 1
    fits = count < 32
    expected = of_any_format("UInt32", x, y) | bounds("uint32", x, 77) | bounds("uint32", x, -1234567)
    expected |= {
        "eqz_tile_uint32(0)": x == 0,
        "nez_tile_uint32(0)": x != 0,
        "identity_tile_uint32(0)": x,
        "binary_max_uint32_tile(0, 1, 0)": np.maximum(x, y),
        "binary_min_uint32_tile(0, 1, 0)": np.minimum(x, y),
        "binary_left_shift_tile(0, 2, 0)": (x << count) * fits,
        "binary_right_shift_tile(0, 2, 0)": (signed >> count.view(np.int32)) * fits,
        "binary_right_shift_tile<DataFormat::UInt32>(0, 2, 0)": x >> np.minimum(count, 31),
        "binary_logical_right_shift_tile(0, 2, 0)": (x >> count) * fits,
    }
    check(apply, expected, x, y, count)


def test_tiles_and_scalars_may_be_known_only_at_run_time(apply):
    x, y = integers(11)
    expected = {
        "sub_int_tile(unknown(1), unknown(0), unknown(0))": y - x,
        "left_shift_tile(unknown(0), unknown(5))": x << 5,
        "left_shift_tile(0, unknown(32))": 0 * x,
        "right_shift_tile(0, unknown(40))": x >> 31,
        "unary_lt_tile_int32(0, unknown(-1))": x < -1,
        "unary_max_uint32_tile(0, unknown(-99))": np.maximum(x.view(np.uint32), 2**32 - 99),
        "remainder_tile_uint32(0, unknown(1000))": x.view(np.uint32) % 1000,
    }
    check(apply, expected, x, y)


@pytest.mark.parametrize("wide", [False, True])
def test_uint16(apply, wide):
    x, y = integers(3).astype(np.uint16)
    expected = of_any_format("UInt16", x, y) | bounds("uint16", x, 40000)
    expected |= {"eqz_tile_uint16(0)": x == 0, "nez_tile_uint16(0)": x != 0}
    rest = "<DataFormat::UInt16>(0, 1, 0)"
    expected[f"add_int_tile{rest}; lt_int_tile_init(); lt_int_tile{rest}"] = x + y < y
    columns = "PoolType::MAX, DataFormat::UInt16"
    for call, got in apply(
        [*expected, f"sfpu_reduce<{columns}>(0)"], x, y, format="uint16", wide=wide
    ).items():
        if call in expected:
            assert_array_equal(got, expected[call], call)
        else:
            assert_array_equal(got[:, 0], x.max(1), call)


def test_the_older_release_has_its_own_names_and_shifts(apply, metal_device):
    x, y = integers(4)
    expected = {f"{test}_int32_tile(0, 1, 0)": COMPARISONS[test](x, y) for test in ("lt", "le", "gt", "ge")}
    expected |= {"add_int32_tile(0, 1)": x + y, "sub_int32_tile(0, 1)": x - y}
    expected |= {"left_shift_tile(0, 33)": x << 1, "right_shift_tile(0, 33)": x >> 1}
    expected["binary_right_shift_tile<DataFormat::UInt32>(0, 2, 0)"] = x >> 4
    check(apply, expected, x, y, 0 * x + 4, device=metal_device(release="0.67"))


def test_quotients_and_remainders_are_exact(apply):
    x, y = integers(5, tiles=2)
    y[y == 0] = 7
    # Multiples and their neighbours are where an estimate shows.
    x[1] = x[1] - np.fmod(np.int64(x[1]), y[1]) + np.random.default_rng(5).integers(-1, 2, (32, 32))
    long = np.int64(x)
    expected = {
        "div_int32_floor_tile(0, 1, 0)": long // y,
        "div_int32_trunc_tile(0, 1, 0)": (long - np.fmod(long, y)) // y,
        "fmod_int32_tile(0, 1, 0)": np.fmod(long, y),
        "remainder_int32_tile(0, 1, 0)": long % y,
        "remainder_uint32_tile(0, 1, 0)": x.view(np.uint32) % y.view(np.uint32),
        "remainder_int32_tile(0, 2, 0)": x,
        **{f"remainder_tile_uint32(0, {s}u)": x.view(np.uint32) % s for s in (1000, 3_000_000_000)},
    }
    check(apply, expected, x, y, 0 * y)


def test_a_real_quotient_is_that_of_the_floats(apply):
    x, y = integers(6)
    (got,) = apply(["div_int32_tile(0, 1, 0)"], x, y, format="int32").values()
    with np.errstate(divide="ignore", invalid="ignore"):
        exact = np.float32(x) / np.float32(y)
    np.testing.assert_array_max_ulp(got.view(np.float32)[y != 0], exact[y != 0], 1)
    assert_array_equal(got.view(np.float32)[(y == 0) | (x == y)], exact[(y == 0) | (x == y)])


def test_common_divisors_and_multiples(apply):
    x, y = integers(7)
    factor = np.random.default_rng(7).integers(1, 5000, (8, 32), np.int32)
    x[0, -8:], y[0, -8:] = (x[0, -8:] >> 13) * factor, (y[0, -8:] >> 13) * factor
    long = np.int64(x)
    check(apply, {"gcd_tile(0, 1, 0)": np.gcd(long, y), "lcm_tile(0, 1, 0)": np.lcm(long, y)}, x, y)


def away(values):
    """To the nearest integer, with ties away from zero."""
    return np.trunc(np.float64(values) + np.copysign(0.5, values))


def both_halves(values):
    return np.uint32(values) * np.uint32(0x10001)


def test_casts_from_integers(apply):
    x, _ = integers(8)
    unsigned, half, byte = x.view(np.uint32), x.astype(np.uint16), x.astype(np.int8)
    expected = {}
    for code, values in ((I32, x), (U32, unsigned), (U16, half), (I8, byte)):
        wide = np.float32(values)
        narrow = (wide.view(np.uint32) + 0x8000) & 0xFFFF0000
        results = {
            F32: wide,
            BF16: narrow,
            BFP8: narrow,
            I32: values,
            U16: both_halves(values.clip(0).clip(None, 65535) if code != I8 else values.clip(0)),
        }
        if code != I8:
            results[U8] = values & 255
        expected |= {f"typecast_tile<{code}, {out}>(0)": value for out, value in results.items()}
    expected[
        f"bitwise_and_tile(0, 255); typecast_tile_init<{U8}, {F32}>(); typecast_tile<{U8}, {F32}>(0)"
    ] = np.float32(x & 255)
    check(apply, expected, x)


def test_casts_from_floats(apply):
    rng = np.random.default_rng(9)
    x = np.float32(rng.normal(size=(1, 32, 32)) * 2.0 ** rng.integers(-3, 36, (1, 32, 32)))
    edges = [0, 0.5, 1.5, 2.5, 255.9, 257, 259, 65535.5, 2**31 - 128, 2**31, 2**32 - 256, 2**32, np.inf]
    x[0, :2, : len(edges)] = edges, np.negative(edges)
    whole, raw = np.trunc(np.float64(x)), x.view(np.uint32)
    expected = {
        I32: np.int64(whole.clip(-(2**31), 2**31 - 1)),
        U32: np.int64(whole.clip(0, 2**32 - 1)),
        U16: both_halves(away(x).clip(0, 65535)),
        U8: np.int64(np.where(abs(whole) < 2**31, whole, 0)) & 255,
        BF16: (raw + 0x7FFF + (raw >> 16 & 1)) & 0xFFFF0000,
        BFP8: x,
    }
    expected = {f"typecast_tile<{F32}, {out}>(0)": value for out, value in expected.items()}
    nan = np.full(x.shape, 0x7FFFFFFF, np.int32)
    for out, value in ((I32, nan), (BF16, nan & 0x7FC00000)):
        cast = f"<{F32}, {out}>"
        expected[f"fill_tile_int(0, 0x7FFFFFFF); typecast_tile_init{cast}(); typecast_tile{cast}(0)"] = value
    check(apply, expected, x)


def test_quantisation(apply):
    rng, shape, zero = np.random.default_rng(10), (1, 32, 32), 3.5
    # On this grid the arithmetic is exact, and many results are ties.
    real, scale = np.float32(rng.integers(-1200, 1200, shape) / 4), np.float32(rng.integers(1, 5, shape) / 4)
    whole, byte = rng.integers(-400, 400, shape), rng.integers(256, size=shape)
    expected = {}

    def add(init, function, tile, value):
        expected[f"{init}_tile_init({bits(zero)}); {function}_tile({tile}, 3, 0)"] = value

    for name, suffix, tile, x in (
        ("quant", "", 0, real),
        ("requant", "", 1, whole),
        ("requant_int8_in", "_out", 2, byte ^ 128),
    ):
        y = x * scale + zero
        add(name, name, tile, away(y).clip(-127, 127))
        add(f"{name}_uint8{suffix}", name, tile, abs(away(y)).clip(0, 255))
        add(*[f"{name}_int8{suffix}"] * 2, tile, np.int32(np.floor(y + 0.5).clip(-128, 127)) & 255)
    add("dequant", "dequant", 1, np.float32((whole + zero) * scale))
    add("dequant_int8", "dequant_int8", 2, np.float32(((byte ^ 128) + zero) * scale))
    check(apply, expected, real, whole, byte, scale)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("add_int_tile(0, 1, 0)", "need fp32_dest_acc_en"),
        ("typecast_tile<5, 8>(0)", "need fp32_dest_acc_en"),
        ("typecast_tile<5, 2>(0)", "only the tile engine's formats"),
        ("add_int_tile<DataFormat::Int8>(0, 1, 0)", "only Int32, UInt32 and UInt16"),
    ],
)
def test_a_format_that_does_not_fit_is_a_compile_error(apply, call, message):
    with pytest.raises(metal.CompileError, match=message):
        apply([call], np.zeros((1, 32, 32)), format="bfloat16", wide=False)
