"""The format model against outside oracles, the paper's table and a brute-force search."""

from fractions import Fraction

import gfloat
import ml_dtypes
import numpy as np
import pytest

from dojix.sim.golden import formats

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = {"cfloat8_143": (4, 3), "cfloat8_152": (5, 2), "shp": (5, 10)}
IEEE = {"bfloat16": ml_dtypes.bfloat16, "float16": np.float16}
ALL_16 = np.arange(1 << 16, dtype=np.uint16)
ALL_DRAWS = ALL_16


def magnitudes(name, bias):
    return formats.decode(np.arange(1 << sum(SHAPES[name])), name, bias).astype(np.float64)


def around_ties(ladder):
    """Each rung and each tie, and one FP32 ulp either side."""
    points = np.concatenate([ladder, (ladder[:-1] + ladder[1:]) / 2]).astype(np.float32)
    return np.concatenate(
        [points, np.nextafter(points, np.float32(0)), np.nextafter(points, np.float32(np.inf))]
    )


def gfloat_format(exponent_bits, fraction_bits, bias, *, signed=True, ieee=False):
    return gfloat.FormatInfo(
        name="oracle",
        k=signed + exponent_bits + fraction_bits,
        precision=fraction_bits + 1,
        bias=bias,
        is_signed=signed,
        domain=gfloat.Domain.Extended if ieee else gfloat.Domain.Finite,
        has_nz=signed,
        num_high_nans=(1 << fraction_bits) - 1 if ieee else 0,
        has_subnormals=True,
        is_twos_complement=False,
    )


@pytest.mark.parametrize(
    ("name", "bias", "least_denormal", "greatest_denormal", "least_normal", "greatest"),
    [
        ("cfloat8_143", 0, 0.125, 0.875, 2, 61440),
        ("cfloat8_143", 7, 2**-10, 7 * 2**-10, 2**-6, 480),
        ("cfloat8_143", 63, 2**-66, 7 * 2**-66, 2**-62, 1.875 * 2**-48),
        ("cfloat8_152", 0, 0.25, 0.75, 2, 1.75 * 2**31),
        ("cfloat8_152", 15, 2**-17, 3 * 2**-17, 2**-14, 114688),
        ("shp", 15, 2**-25, 1023 * 2**-25, 2**-14, 131008),
    ],
)
def test_ranges_are_the_papers(name, bias, least_denormal, greatest_denormal, least_normal, greatest):
    normal, sign = 1 << SHAPES[name][1], 1 << sum(SHAPES[name])
    codes, values = (
        [1, normal - 1, normal, sign - 1],
        [least_denormal, greatest_denormal, least_normal, greatest],
    )
    assert formats.decode(codes, name, bias).tolist() == values
    assert formats.encode(values, name, bias).tolist() == codes


def test_uhp_is_the_papers():
    values = formats.decode([0x0001, 0x03FF, 0x0400, 0xFBFF, 0xFC00, 0xFE00, 0xFC01], "uhp")
    np.testing.assert_array_equal(values, [0, 0, 2**-30, 4292870144, np.inf, np.nan, np.nan])


@pytest.mark.parametrize("name", IEEE)
def test_every_ieee_code_decodes_as_in_ml_dtypes(name):
    ours, theirs = formats.decode(ALL_16, name), ALL_16.view(IEEE[name]).astype(np.float32)
    np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
    np.testing.assert_array_equal(
        ours[~np.isnan(ours)].view(np.uint32), theirs[~np.isnan(ours)].view(np.uint32)
    )


@pytest.mark.parametrize("name", IEEE)
def test_every_ieee_boundary_rounds_as_in_ml_dtypes(name):
    ladder = formats.decode(ALL_16[: formats.encode(np.inf, name)], name).astype(np.float64)
    anything = np.random.default_rng(0).integers(0x7F800000, size=200_000, dtype=np.uint32).view(np.float32)
    with np.errstate(over="ignore"):
        edges = around_ties(np.append(ladder, 2 * ladder[-1] - ladder[-2]))
        x = np.concatenate([edges, anything, np.float32([np.inf, np.nan])])
        x = np.concatenate([x, -x])
        expected = x.astype(IEEE[name]).view(np.uint16)
    np.testing.assert_array_equal(formats.encode(x, name), expected)


@pytest.mark.parametrize(
    ("name", "bias", "dtype", "normals"),
    [
        ("cfloat8_143", 7, ml_dtypes.float8_e4m3fn, range(0x08, 0x7F)),
        ("cfloat8_143", 11, ml_dtypes.float8_e4m3b11fnuz, range(0x08, 0x80)),
        ("cfloat8_152", 15, ml_dtypes.float8_e5m2, range(0x04, 0x7C)),
        ("cfloat8_152", 16, ml_dtypes.float8_e5m2fnuz, range(0x04, 0x80)),
    ],
)
def test_cfloat8_normals_agree_with_ml_dtypes(name, bias, dtype, normals):
    ladder = np.array(normals, np.uint8).view(dtype).astype(np.float64)
    np.testing.assert_array_equal(formats.decode(normals, name, bias), ladder)
    x = around_ties(ladder)
    np.testing.assert_array_equal(formats.encode(x, name, bias), x.astype(dtype).view(np.uint8))


@pytest.mark.parametrize("name", SHAPES)
def test_normals_and_denormals_agree_with_gfloat_at_every_bias(name):
    codes, normal = np.arange(1 << sum(SHAPES[name])), 1 << SHAPES[name][1]
    for bias in range(64):
        for part, oracle_bias in ((codes[normal:], bias), (codes[:normal], bias + 1)):
            oracle = gfloat_format(*SHAPES[name], oracle_bias)
            ladder = gfloat.decode_ndarray(oracle, part)
            np.testing.assert_array_equal(formats.decode(part, name, bias), ladder)
            x = around_ties(ladder).astype(np.float64)
            x = np.concatenate([x, -x, [3 * ladder[-1]] if oracle_bias == bias else []])
            ours = formats.decode(formats.encode(x, name, bias), name, bias)
            np.testing.assert_array_equal(ours, gfloat.round_ndarray(oracle, x, sat=True))


def test_uhp_normals_agree_with_gfloat():
    oracle, codes = gfloat_format(6, 10, 31, signed=False, ieee=True), np.arange(0x0400, 0xFC00)
    ladder = gfloat.decode_ndarray(oracle, codes)
    np.testing.assert_array_equal(formats.decode(codes, "uhp"), ladder)
    x = around_ties(np.append(ladder, 2.0**32)).astype(np.float64)
    np.testing.assert_array_equal(
        formats.decode(formats.encode(x, "uhp"), "uhp"), gfloat.round_ndarray(oracle, x)
    )


@pytest.mark.parametrize("name", SHAPES)
def test_the_hole_rounds_as_a_search_for_the_nearest_code_does(name):
    normal = 1 << SHAPES[name][1]
    for bias in range(64):
        ladder = magnitudes(name, bias)[: 2 * normal]
        sweep = np.linspace(ladder[normal - 2], ladder[normal + 1], 300)
        x = np.concatenate([sweep, around_ties(ladder[normal - 2 : normal + 2]), [2.0**-bias]])
        distance = np.abs(x[:, None] - ladder)
        nearest = distance == distance.min(axis=1, keepdims=True)
        expected = np.argmax(nearest * (2 - np.arange(len(ladder)) % 2), axis=1)  # Even codes win ties.
        np.testing.assert_array_equal(formats.encode(x, name, bias), expected)
        np.testing.assert_array_equal(formats.encode(-x, name, bias), expected + (1 << sum(SHAPES[name])))


@pytest.mark.parametrize("name", formats.NAMES)
def test_over_all_draws_the_stochastic_bias_is_under_a_65536th_of_the_gap(name):
    normal = {"bfloat16": 128, "cfloat8_143": 8, "cfloat8_152": 4}.get(name, 1024)
    for below in [normal, 2 * normal - 1] + ([] if name == "uhp" else [0, 1, normal - 1]):
        low, high = formats.decode([below, below + 1], name).tolist()
        for share in (0, 1e-4, 1 / 3, 0.5, 0.9999):
            x = low + share * (high - low)
            codes, _ = formats.encode_with_draws(np.full(1 << 16, x), name, None, ALL_DRAWS)
            assert set(codes.tolist()) <= {below, below + 1}
            wanted = (Fraction(x) - Fraction(low)) / (Fraction(high) - Fraction(low))
            assert 0 <= wanted - Fraction(int(np.sum(codes > below)), 1 << 16) < Fraction(1, 1 << 16)


@pytest.mark.parametrize(
    ("name", "x", "code", "raised"),
    [
        ("cfloat8_143", -0.0, 0x80, ""),
        ("cfloat8_143", 2**-10, 0x01, ""),
        ("cfloat8_143", 2**-11, 0x00, "underflow"),
        ("cfloat8_143", 2**-7, 0x07, "underflow"),
        ("cfloat8_143", 0.0156, 0x08, "underflow"),
        ("cfloat8_143", -1e-40, 0x80, "denormal underflow"),
        ("cfloat8_143", 495.9, 0x7F, ""),
        ("cfloat8_143", 496, 0x7F, "overflow"),
        ("cfloat8_152", -np.inf, 0xFF, "overflow"),
        ("cfloat8_152", -np.nan, 0x7F, "invalid"),
        ("shp", np.inf, 0x7FFF, "overflow"),
        ("shp", np.nan, 0x7FFF, "invalid"),
        ("bfloat16", 2**-133, 0x0001, "denormal"),
        ("bfloat16", -np.nan, 0xFFC0, "invalid"),
        ("float16", 65520, 0x7C00, "overflow"),
        ("float16", -np.inf, 0xFC00, ""),
        ("uhp", -0.0, 0x0000, ""),
        ("uhp", -1e-20, 0xFE00, "invalid"),
        ("uhp", -np.inf, 0xFE00, "invalid"),
        ("uhp", np.nan, 0xFE00, "invalid"),
        ("uhp", np.inf, 0xFC00, ""),
        ("uhp", 2.0**32, 0xFC00, "overflow"),
        ("uhp", 2**-31, 0x0000, "underflow"),
        ("uhp", 2**-30 * (1 - 2**-11), 0x0000, "underflow"),
        ("uhp", 2**-30 * (1 - 2**-12), 0x0400, "underflow"),
    ],
)
def test_encoding_specials(name, x, code, raised):
    ours, flags = formats.encode_with_flags(x, name)
    assert (ours, [flag for flag, value in flags._asdict().items() if value]) == (code, raised.split())


@pytest.mark.parametrize(
    ("name", "code", "bits", "raised"),
    [
        ("cfloat8_143", 0x80, 0x80000000, ""),
        ("cfloat8_143", 0x01, 0x3A800000, "denormal"),
        ("bfloat16", 0xFF81, 0xFF810000, "invalid"),
        ("float16", 0x7C00, 0x7F800000, ""),
        ("uhp", 0x03FF, 0x00000000, "denormal"),
        ("uhp", 0xFE00, 0x7FC00000, "invalid"),
    ],
)
def test_decoding_specials(name, code, bits, raised):
    value, flags = formats.decode_with_flags(code, name)
    assert value.view(np.uint32) == bits
    assert [flag for flag, is_set in flags._asdict().items() if is_set] == raised.split()
