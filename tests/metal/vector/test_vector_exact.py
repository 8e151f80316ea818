"""The floating-point vector functions whose results are exact, or rounded in a stated way."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from vector_cases import bits, call, flushed, operands, truncated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

S = np.float32(1.7)
THREE = "<DataFormat::Float32>(0, 1, 2, 0"


def to_even(x):
    words = x.view(np.uint32)
    return np.where(np.isnan(x), x, truncated((words + 0x7FFF + (words >> 16 & 1)).view(np.float32)))


def to_nearest(x):
    """With ties away from zero, and an infinity for a NaN."""
    return np.where(np.isnan(x), np.float32(np.inf), truncated((x.view(np.uint32) + 0x8000).view(np.float32)))


def ranked(x):
    """A NaN is beyond the infinity of its sign."""
    return np.where(np.isnan(x), np.copysign(1e40, np.float64(x)), np.clip(np.float64(x), -1e39, 1e39))


def greater(a, b):
    return np.where(ranked(a) < ranked(b), b, a)


def lesser(a, b):
    return np.where(ranked(a) > ranked(b), b, a)


def plain(x, y, z, wide):
    """Those that a 16-bit Dst truncates."""
    unary = {"identity": x, "abs": abs(x), "negative": -x, "relu": greater(x, 0)}
    unary |= {"floor": np.floor(x), "ceil": np.ceil(x), "trunc": np.trunc(x), "frac": x - np.trunc(x)}
    scalar = {"add_unary": x + S, "sub_unary": x - S, "mul_unary": x * S, "div_unary": x * S}
    scalar |= {"unary_max": greater(x, S), "unary_min": lesser(x, S)}
    scalar |= {"relu_min": greater(x, S), "relu_max": greater(lesser(x, S), 0)}
    scalar |= dict.fromkeys(("leaky_relu", "prelu"), np.where(x < 0, x * S, x))
    scalar |= {"hardshrink": np.where(abs(x) <= S, 0, x), "softshrink": x - np.clip(x, -S, S)}
    pair = {"add_binary": x + y, "sub_binary": x - y, "rsub_binary": y - x}
    pair |= {"binary_max": greater(x, y), "binary_min": lesser(x, y)}
    clamped = lesser(greater(x, -2), S)
    return {
        **{f"{name}_tile(0)": value for name, value in unary.items()},
        **{call(f"{name}_tile", S): value for name, value in scalar.items()},
        **{f"{name}_tile(0, 1, 0)": value for name, value in pair.items()},
        "sub_binary_tile(0, 2)": x - z,
        "sub_binary_tile(2, 1, 3); copy_dest_values(3, 0)": z - y,
        "max_tile(0, 2)": greater(x, z),
        call("clamp_tile", -2, S): clamped,
        call("hardtanh_tile", -2, S): clamped,
        call("threshold_tile", S, -3): np.where(x <= S, -3, x),
        "fill_tile(0, 1.7f)": np.full_like(x, S),
        call("fill_tile_bitcast", S): np.full_like(x, S),
        "round_tile(0, 0)": np.round(x),
        "power_iterative_tile(0, 3)": x * x * x,
        "power_tile(0, 2)": x * x,
    }


def choices(x, y, z, wide):
    unary = {name: getattr(np, name)(x) for name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite")}
    unary |= {"signbit": np.signbit(x), "sign": np.sign(ranked(x))}
    scalar, pair = {"heaviside": np.where(x == 0, 1.5, ranked(x) > 0)}, {}
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        compare = getattr(x, f"__{name}__")
        unary[f"{name}z"], scalar[f"unary_{name}"], pair[f"{name}_binary"] = map(compare, (0, 1.5, y))
    is_close = (flushed(abs(x - y)) <= abs(y) / 2 + np.float32(0.25)) & np.isfinite(x - y) | (x == y)
    step = np.where((y > x) == (x > 0), 1, -1) * ((x != y) & (x != 0))
    steps = {"nextafter_bf16": 1 << 16} | ({"nextafter": 1} if wide else {})
    for name, ulp in steps.items():
        moved = np.int32(x.view(np.int32) + step * ulp).view(np.float32)
        pair[f"{name}_binary"] = np.where(np.isnan(x) | np.isnan(y), np.nan, moved)
    return {
        **{f"{name}_tile(0)": value for name, value in unary.items()},
        **{call(f"{name}_tile", 1.5): value for name, value in scalar.items()},
        **{f"{name}_tile(0, 1, 0)": value for name, value in pair.items()},
        call("isclose_binary_tile", 0.5, 0.25, tiles="0, 1, 0"): is_close,
        call("isclose_binary_tile<true>", 0.5, 0.25, tiles="0, 1, 0"): is_close | np.isnan(x) & np.isnan(y),
        "logical_not_tile<DataFormat::Float32>(0)": x == 0,
        "mask_tile(0, 1)": np.where(y == 0, 0, x),
        "mask_tile(0, 1, DataFormat::Float32)": x,
        "mask_tile_init(); mask_posinf_tile(0, 1)": np.where(y == 0, np.inf, x),
        "where_tile<DataFormat::Float32>(1, 0, 2, 0)": np.where(y == 0, z, x),
    }


def rounded(x, y, z, wide):
    even = {
        "square_tile(0)": x * x,
        call("rsub_tile", S): S - x,
        call("rsub_unary_tile", S): S - x,
        "add_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0)": x + y,
        "sub_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0)": x - y,
        "rsub_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0)": y - x,
        "mul_binary_tile(0, 1, 0)": np.where(((x == 0) | (y == 0)) & (not wide), 0, x * y),
    }
    nearest = {}
    for name, function in (("fmod", np.fmod), ("remainder", np.remainder)):
        init = f"{name}_tile_init({bits(S)}, {bits(1 / S)})"
        calls = {f"{name}_binary_tile(0, 1, 0)": y, f"{init}; {name}_tile(0)": S}
        for text, divisor in calls.items():
            rest = flushed(np.fmod(x, divisor))
            nearest[text] = np.where(abs(np.float64(x) / divisor) > 2**30, np.nan, function(rest, divisor))
    if wide:
        return even | nearest
    return {text: to_even(flushed(value)) for text, value in even.items()} | {
        text: np.where(np.isnan(value), np.nan, to_nearest(flushed(np.float32(value))))
        for text, value in nearest.items()
    }


@pytest.mark.parametrize(
    "every", [pytest.param(False, id="sample"), pytest.param(True, id="every", marks=pytest.mark.soak)]
)
@pytest.mark.parametrize("wide", [False, True], ids=["bf16", "fp32"])
@pytest.mark.parametrize("group", [plain, choices, rounded])
def test_each_result_is_exact(sweep, group, wide, every):
    tiles = operands(wide, every=every)
    expected = group(*map(flushed, tiles), wide)
    failures = []
    for text, got in sweep(list(expected), *tiles, wide=wide).items():
        want = flushed(np.float32(expected[text]))
        want = want if wide else np.where(np.isnan(want), want, truncated(want))
        is_undefined = np.isnan(got) if wide else ~np.isfinite(got)
        if (wrong := ~((flushed(got) == want) | np.isnan(want) & is_undefined)).any():
            inputs = [each[wrong][0] for each in tiles]
            failures.append(f"{text} of {inputs} is {got[wrong][0]}, not {want[wrong][0]}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("wide", [False, True], ids=["bf16", "fp32"])
def test_the_multiply_adds_round_once(sweep, wide):
    """Their operands have few enough bits for the unit's product to keep them all."""
    x, y, z = np.float32(np.random.default_rng(0).integers(-255, 256, (3, 2, 32, 32)) / 16)
    expected = {
        f"mac_tile{THREE})": (x * y + z, to_nearest),
        f"lerp_tile{THREE})": (x + z * (y - x), to_even),
        f"addcmul_tile{THREE}, {bits(1.5)})": (x + 1.5 * y * z, to_nearest),
    }
    for text, got in sweep(list(expected), x, y, z, wide=wide).items():
        value, rounding = expected[text]
        assert_array_equal(got, value if wide else rounding(value), text)


def test_rounding_to_decimals_and_rounded_quotients(sweep):
    x = np.float32(np.random.default_rng(1).integers(-9999, 9999, (1, 32, 32)) / 8)
    x[0, 0, :4] = 1e30, np.inf, 250, 350
    hundreds = np.round(x / 100) * 100
    expected = {
        "round_tile(0, 2)": np.where(x < 1e30, np.round(x * 100) / 100, x),
        "round_tile(0, -2)": hundreds,
        "round_tile(0, 50)": x,
        "round_tile(0, -50)": x * 0,
        call("rdiv_tile<RoundingMode::Floor>", 6000): np.floor(6000 / x),
        call("rdiv_tile<RoundingMode::Trunc>", 6000): np.trunc(6000 / x),
    }
    for text, got in sweep(list(expected), x, wide=True).items():
        np.testing.assert_allclose(got, expected[text], rtol=2**-23, err_msg=text)


@pytest.mark.parametrize("wide", [False, True])
def test_choices_and_copies_keep_every_bit_of_a_16_bit_integer(apply, wide):
    x, y, z = np.random.default_rng(2).choice([0, 1, 77, 2**15, 2**16 - 1], (3, 1, 32, 32)).astype(np.uint16)
    expected = {
        "where_tile<DataFormat::UInt16>(0, 1, 2, 0)": np.where(x, y, z),
        "logical_not_tile<DataFormat::UInt16>(0)": x == 0,
        "copy_dest_values<DataFormat::UInt16>(2, 0)": z,
    }
    for text, got in apply(expected, x, y, z, format="uint16", wide=wide).items():
        assert_array_equal(got, expected[text], text)


def test_choices_and_copies_keep_every_bit_of_an_integer(apply):
    x, y, z = np.random.default_rng(2).choice([0, 1, -1, 77, -(2**31)], (3, 1, 32, 32)).astype(np.int32)
    expected = {
        "where_tile<DataFormat::Int32>(0, 1, 2, 0)": np.where(x, y, z),
        "mask_tile(0, 1, DataFormat::Int32)": np.where(y, x, 0),
        "logical_not_tile<DataFormat::Int32>(0)": x == 0,
        "copy_dest_values<DataFormat::Int32>(2, 0)": z,
        "copy_dest_values(1, 0)": y,
        "fill_tile_bitcast(0, 5)": 0 * x + 5,
    }
    for text, got in apply(expected, x, y, z, format="int32").items():
        assert_array_equal(got, expected[text], text)
