"""Metalium's vector functions on the RTL, against their model and within their stated errors."""

import doctest
import math
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dojix.sim import metal
from dojix.sim.golden import metal as model
from dojix.sim.golden import sfpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/reference/metal-vector.md").read_text()
CORNERS = [
    0,
    1e-45,
    2.0**-128,
    2.0**-126,
    2.0**-64,
    0.5,
    1,
    1.5,
    2,
    2.5,
    3,
    88.72,
    88.73,
    103.9,
    104.1,
    2**23 - 0.5,
]
CORNERS += [2.0**31, 2.0**32, 2.0**127, 3.4028234e38, np.inf, np.nan]
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
EXACT = {
    "exp": np.exp,
    "log": np.log,
    "recip": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "tanh": np.tanh,
    "gelu": lambda x: np.maximum(x, -50) * erfc(-x / 2**0.5) / 2,
}


def bits(value):
    return int(np.float32(value).view(np.uint32))


def samples(seed, count=4096):
    """Corner values, values of every size, and values such as a network has."""
    rng = np.random.default_rng(seed)
    x = rng.integers(2**32, size=count, dtype=np.uint32).view(np.float32)
    x[count // 4 :] = rng.normal(size=count - count // 4) * rng.choice([0.1, 1, 5, 40], count - count // 4)
    x[: 2 * len(CORNERS)] = np.outer(CORNERS, [1, -1]).flat
    x[np.isnan(x)] = np.nan
    return x.reshape(-1, 32, 32)


def ulps(got, exact):
    """The greatest error. An infinite or NaN result has none if it is the right one."""
    rounded = exact.astype(np.float32)
    same = (got == rounded) & np.isinf(got) | np.isnan(got) & np.isnan(exact)
    spacing = np.spacing(np.minimum(np.abs(rounded), np.float32(2**127)))
    return np.where(same, 0, np.abs(got - exact) / spacing).max()


def stated(name):
    """The first number in the last column of that function's row."""
    return float(re.search(rf"(?m)^\|[^|]*`{name}_tile[`(<].*\| ([\d.e-]+)[^|]*\|$", PAGE)[1])


def same_bits(got, expected, name=""):
    assert_array_equal(got.view(np.uint32), expected.astype(got.dtype).view(np.uint32), name)


@pytest.mark.parametrize("name", EXACT)
def test_the_model_is_within_the_stated_error(name):
    x = samples(1, 2**18)
    assert ulps(getattr(sfpu, name)(x), EXACT[name](x.astype(np.float64))) <= stated(name)


@pytest.mark.soak
@pytest.mark.parametrize("name", EXACT)
def test_the_model_is_within_the_stated_error_over_the_whole_range(name):
    for start in range(0, 2**32, 2**26):
        x = np.arange(start, start + 2**26, 61, dtype=np.uint32).view(np.float32)
        assert ulps(getattr(sfpu, name)(x), EXACT[name](x.astype(np.float64))) <= stated(name)


def test_division_is_within_the_stated_error():
    a, b = samples(1, 2**18), np.roll(samples(2, 2**18), 7)
    b[(b != 0) & (np.abs(b) <= 2.0**-128)] = 1
    assert ulps(sfpu.div(a, b), a.astype(np.float64) / b) <= stated("div_binary")
    n, divisor = np.ogrid[:1000, 1:1000]
    assert (sfpu.div(n * divisor, divisor) == n).all()


def test_the_models_example():
    assert doctest.testmod(sfpu) == (0, 1)


@pytest.mark.parametrize(("format", "wide"), [("float32", True), ("bfloat16", False)])
def test_the_rtl_equals_the_model(apply, format, wide):
    x, y = (model.stored(values, format) for values in (samples(3), np.roll(samples(4), 3)))
    expected = {f"{name}_tile_init(); {name}_tile(0)": getattr(sfpu, name)(x) for name in [*EXACT, "relu"]}
    expected["div_binary_tile(0, 1, 0)"] = sfpu.div(x, y)
    for scaled in ("<false, true>", "<false, false, true>"):
        expected[f"exp_tile_init(); exp_tile{scaled}(0, VectorMode::RC, 0x3E00)"] = sfpu.exp(x / 8)
    expected["rsqrt_tile_init(); rsqrt_tile<RsqrtMode::Fast>(0)"] = sfpu.rsqrt(x)
    expected["recip_tile<ReciprocalDestAcc::FP32, ReciprocalApproxMode::Precise>(0)"] = sfpu.recip(x)
    expected[f"exp_tile_init<true, {bits(0.7)}>(); exp_tile<true>(0)"] = sfpu.exp(x * 0.7)
    expected[f"exp_tile_init<true, true, {bits(0.3)}>(); exp_tile<true, true>(0)"] = sfpu.exp(x * 0.3)
    for call, got in apply(expected, x, y, format=format, wide=wide).items():
        same_bits(got, model.packed(model.copy(expected[call], wide=wide), format), call)


def test_a_vector_mode_leaves_the_other_faces(apply):
    x = samples(5, 1024)
    parts = {"R": np.s_[:, :16], "C": np.s_[..., :16], "None": np.s_[:, :16, :16]}
    parts["RC_custom"] = parts["None"]
    results = apply([f"recip_tile(0, VectorMode::{mode})" for mode in parts], x)
    for part, got in zip(parts.values(), results.values(), strict=True):
        expected = x.copy()
        expected[part] = sfpu.recip(x[part])
        same_bits(got, expected)


def test_the_iterations_of_exp_count_pairs_of_rows(apply):
    x = samples(5, 1024)
    accurate, unclamped = "false, false, InputClamping::None", "true, true, false, false, InputClamping::None"
    parts = {
        f"exp_tile_init(); exp_tile<{accurate}, 2>(0, VectorMode::R)": np.s_[:, :4],
        f"exp_tile_init(); exp_tile<{accurate}, 4>(0, VectorMode::None)": np.s_[:, :8, :16],
        f"exp_tile_init(); exp_tile<{accurate}, 16>(0, VectorMode::None)": np.s_[:, :16],
        f"exp_tile_init<true, true, {bits(1)}, InputClamping::None>(); "
        f"exp_tile<{unclamped}, 32>(0, VectorMode::None)": np.s_[:],
        "exp_tile_init<true>(); exp_tile<true, false, InputClamping::ClampToNegative, 2>(0)": np.s_[:],
    }
    for call, got in apply(parts, x).items():
        expected = x.copy()
        expected[parts[call]] = sfpu.exp(x[parts[call]])
        same_bits(got, expected, call)


def test_softplus_is_not_yet_linear_at_its_threshold(apply):
    x = np.resize(np.float32([1, 1.25]), (1, 32, 32))
    (got,) = apply([f"softplus_tile(0, {bits(1)}, {bits(1)}, {bits(1)})"], x).values()
    np.testing.assert_allclose(got, np.where(x > 1, x, np.logaddexp(0, x)), rtol=1e-6)


def test_the_exact_functions(apply):
    x, y, z, s = samples(6, 1024), np.roll(samples(7, 1024), 2), samples(8, 1024), np.float32(1.5)
    y[:, 20], y[:, 21] = 0, x[:, 21]
    unary = {"identity": x, "abs": abs(x), "negative": -x, "square": x * x, "signbit": np.signbit(x)}
    unary |= {"floor": np.floor(x), "ceil": np.ceil(x), "trunc": np.trunc(x), "frac": x - np.trunc(x)}
    unary |= {name: getattr(np, name)(x) for name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite")}
    unary["sign"] = np.sign(np.nan_to_num(x, nan=0)) + np.isnan(x) * np.copysign(1, x)
    scalar = {"add_unary": x + s, "sub_unary": x - s, "mul_unary": x * s, "div_unary": x * s, "rsub": s - x}
    scalar |= {"rsub_unary": s - x, "unary_max": np.fmax(x, s), "unary_min": np.fmin(x, s)}
    scalar |= {"relu_min": np.maximum(x, s), "relu_max": np.clip(x, 0, s)}
    scalar |= dict.fromkeys(("leaky_relu", "prelu"), np.where(x < 0, x * s, x))
    scalar["heaviside"] = np.where(x == 0, s, ~(x < 0))
    pair = {"add_binary": x + y, "sub_binary": x - y, "rsub_binary": y - x, "mul_binary": x * y}
    pair |= {"binary_max": np.fmax(x, y), "binary_min": np.fmin(x, y)}
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        compare = getattr(x, f"__{name}__")
        unary[f"{name}z"], scalar[f"unary_{name}"], pair[f"{name}_binary"] = map(compare, (0, s, y))
    expected = {
        **{f"{name}_tile(0)": value for name, value in unary.items()},
        **{f"{name}_tile(0, {bits(s)})": value for name, value in scalar.items()},
        **{f"{name}_tile(0, 1, 0)": value for name, value in pair.items()},
        "sub_binary_tile(0, 2)": x - z,
        "add_binary_tile<DstRoundingMode::NearestEven>(0, 2, 0)": x + z,
        "sub_binary_tile(2, 1, 3); copy_dest_values(3, 0)": z - y,
        "max_tile(0, 2)": np.fmax(x, z),
        f"clamp_tile(0, {bits(-2)}, {bits(s)})": np.clip(x, -2, s),
        f"hardtanh_tile(0, {bits(-2)}, {bits(s)})": np.clip(x, -2, s),
        "fill_tile(0, 1.5f)": np.full_like(x, s),
        "mask_tile(0, 1)": np.where(y == 0, 0, x),
        "mask_tile(0, 1, DataFormat::Float32)": x,
        "mask_tile_init(); mask_posinf_tile(0, 1)": np.where(y == 0, np.inf, x),
        "where_tile<DataFormat::Float32>(1, 0, 2, 0)": np.where(y == 0, z, x),
        "power_iterative_tile(0, 3)": x * x * x,
        "power_tile(0, 2)": x * x,
        "typecast_tile<0, 5>(0)": model.copy(x),
    }
    for call, got in apply(expected, x, y, z).items():
        assert_array_equal(got, expected[call], call)


def test_the_other_functions_are_within_their_stated_errors(apply):
    x = samples(9).astype(np.float64)
    within, density = np.abs(x) <= 65536, np.exp(-x * x / 2) / math.sqrt(math.tau)
    relative = {
        "exp2_tile(0)": np.exp2(x),
        "expm1_tile(0)": np.expm1(x),
        "log1p_tile(0)": np.log1p(x),
        f"log_with_base_tile(0, {bits(1 / math.log(10))})": np.log10(x),
        "log_with_base_tile(0, 0x3DC5)": np.log(x) * float(np.uint16(0x3DC5).view(np.float16)),
        f"elu_tile(0, {bits(1.25)})": np.where(x < 0, 1.25 * np.expm1(x), x),
        f"softplus_tile(0, {bits(0.5)}, {bits(2)}, {bits(20)})": 2 * np.logaddexp(0, x / 2),
        "logsigmoid_tile(0, 1, 0)": np.where(x > 4, -1 / 64, -np.logaddexp(0, -x)),
        "tanh_derivative_tile(0)": np.cosh(x) ** -2.0,
        "silu_tile(0)": x * sfpu.sigmoid(x),
    }
    absolute = {
        "gelu_derivative_tile(0)": erfc(-x / 2**0.5) / 2 + np.clip(x, -50, 50) * density,
        "erf_tile(0)": erf(x),
        "erfc_tile(0)": erfc(x),
        "hardsigmoid_tile(0)": np.clip(x / 6 + 0.5, 0, 1),
        "sin_tile(0)": np.where(within, np.sin(x), np.nan),
        "cos_tile(0)": np.where(within, np.cos(x), np.nan),
    }
    for call, got in apply([*relative, *absolute], x, np.full_like(x, 1 / 64)).items():
        limit = stated(call.partition("_tile")[0])
        if call in relative:
            assert ulps(got, relative[call]) <= limit, call
        else:
            np.testing.assert_allclose(got, absolute[call], rtol=0, atol=limit, err_msg=call)


def test_powers(apply):
    rng = np.random.default_rng(10)
    x, y = np.float32(4 * rng.normal(size=(2, 2, 32, 32))).astype(np.float64)
    y[0] = np.round(y[0])
    x[0, :2], x[1, 0], x[1, 1] = [[0], [-np.inf]], 1, np.nan
    expected = {"power_binary_tile(0, 1, 0)": y, f"power_tile(0, {bits(2.5)})": 2.5, "power_tile(0, 0)": 0}
    for call, got in apply(expected, x, y).items():
        exact, exponent = (
            x ** expected[call],
            np.nan_to_num(expected[call] * np.log(abs(x)), neginf=0, posinf=0),
        )
        exact[np.isneginf(x) & (np.mod(expected[call], 1) != 0)] = np.nan
        assert np.isclose(got, exact, stated("power") * (1 + abs(exponent)), 0, equal_nan=True).all(), call


def test_integers(apply):
    rng, s = np.random.default_rng(11), 0x1234_5678
    x, y = rng.integers(-(2**31), 2**31, (2, 1, 32, 32), np.int32) >> rng.integers(
        32, size=32, dtype=np.int32
    )
    x[0, 0, :3] = -(2**31), 2**31 - 1, 0
    count = rng.integers(-2, 35, x.shape, np.int32)
    shifts, unsigned = (count >= 0) & (count < 32), x.view(np.uint32)
    scalar = {"add_unary_tile_int32": x + s, "sub_unary_tile_int32": x - s, "fill_tile_int": 0 * x + s}
    scalar |= {"bitwise_and_tile": x & s, "bitwise_or_tile": x | s, "bitwise_xor_tile": x ^ s}
    pair = {"add_int": x + y, "sub_int": x - y, "rsub_int": y - x, "add_int32": x + y, "sub_int32": x - y}
    pair |= {"mul_int": x * y, "binary_max_int32": np.maximum(x, y), "binary_min_int32": np.minimum(x, y)}
    pair |= {"bitwise_and_binary": x & y, "bitwise_or_binary": x | y, "bitwise_xor_binary": x ^ y}
    expected = {
        **{f"{name}(0, {s})": value for name, value in scalar.items()},
        **{f"{name}_tile<DataFormat::Int32>(0, 1, 0)": value for name, value in pair.items()},
        "negative_tile_int32(0)": -x,
        "bitwise_not_tile(0)": ~x,
        "left_shift_tile(0, 3)": x << 3,
        "right_shift_tile(0, 3)": x >> 3,
        "left_shift_tile<DataFormat::Int32>(0, 33)": 0 * x,
        "right_shift_tile<DataFormat::Int32>(0, 33)": x >> 31,
        "right_shift_tile<DataFormat::UInt32>(0, 3)": unsigned >> 3,
        "binary_right_shift_tile<DataFormat::UInt32>(0, 2, 0)": unsigned
        >> np.uint32(np.where(shifts, count, 31)),
        "copy_dest_values(0, 1); fill_tile_int(0, 7); mask_tile(0, 1, DataFormat::Int32)": 7 * (x != 0),
        "sfpu_sum_int_init(); sfpu_add_int(0, 2)": x + y,
        "mul_int_tile<DataFormat::UInt32>(0, 0, 0)": unsigned * unsigned,
        "binary_left_shift_tile(0, 2, 0)": (x << count) * shifts,
        "binary_right_shift_tile(0, 2, 0)": (x >> count) * shifts,
        "binary_logical_right_shift_tile(0, 2, 0)": (x.view(np.uint32) >> count.view(np.uint32)) * shifts,
        "where_tile<DataFormat::Int32>(0, 1, 2, 0)": np.where(x, y, count),
        "typecast_tile<8, 0>(0)": np.float32(x).view(np.int32),
        "typecast_tile<24, 0>(0)": np.float32(x.view(np.uint32)).view(np.int32),
        "typecast_tile<8, 5>(0)": model.copy(x).view(np.int32),
        "typecast_tile<8, 6>(0)": model.copy(x).view(np.int32),
        "typecast_tile<8, 24>(0)": x,
    }
    for call, got in apply(expected, x, y, count, format="int32").items():
        same_bits(got, expected[call], call)


def test_a_cast_to_an_integer_truncates_and_saturates(apply):
    x = samples(12, 2048) * np.float32([[[1]], [[1e7]]])
    results = apply(["typecast_tile<0, 8>(0)", "typecast_tile<0, 24>(0)"], x)
    for got, limits in zip(results.values(), map(np.iinfo, (np.int32, np.uint32)), strict=True):
        expected = np.clip(np.nan_to_num(x.astype(np.float64), nan=-np.inf), limits.min, limits.max)
        assert_array_equal(got.view(limits.dtype), np.trunc(expected))


def test_the_older_release_keeps_its_meanings(apply, metal_device):
    x = np.resize(np.float32([1, 1.25, -2]), (1, 32, 32))
    words, four = x.view(np.int32), np.full(x.shape, 4, np.int32)
    expected = {
        "exp_tile<false, true>(0, VectorMode::RC, 0x3E00)": sfpu.exp(x).view(np.int32),
        f"softplus_tile(0, {bits(1)}, {bits(1)}, {bits(-2)})": words,
        "left_shift_tile(0, 33)": words << 1,
        "right_shift_tile(0, 33)": words >> 1,
        "binary_right_shift_tile<DataFormat::UInt32>(0, 1, 0)": words >> 4,
    }
    for call, got in apply(
        expected, words, four, format="int32", device=metal_device(release="0.67")
    ).items():
        same_bits(got, expected[call], call)


def test_the_older_header_has_the_same_functions(apply):
    x = samples(13, 1024)
    (got,) = apply(["gelu_tile<true>(0)"], x, header="compute_kernel_api/eltwise_unary/gelu.h").values()
    same_bits(got, sfpu.gelu(x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("atan_tile(0)", "lacks the vector function 'atan_tile'"),
        ("mul_unary_tile(0, 2.5f)", "a_scalar_operand_is_the_bits_of_a_float"),
        ("add_int_tile(0, 1, 0)", "need fp32_dest_acc_en"),
        ("typecast_tile<5, 9>(0)", "only the tile engine's formats"),
        ("add_int_tile<DataFormat::UInt16>(0, 1, 0)", "only Int32 and UInt32"),
        ("exp_tile<false, false, InputClamping::None, 32>(0)", "32 iterations only with VectorMode::None"),
    ],
)
def test_what_is_missing_does_not_compile(apply, call, message):
    with pytest.raises(metal.CompileError, match=message):
        apply([call], samples(1, 1024), wide=False)


def test_what_is_missing_may_be_mentioned_where_it_is_never_used(apply):
    unused = "[[maybe_unused]] auto never = [](auto) { atan_tile_init(); atan_tile(0); };"
    discarded = "if constexpr (APPROX) welford_update<0>(0, 0, {});"
    call = f"abs_tile(0); {{ {unused} {discarded} }}"
    x = samples(1, 1024)
    assert_array_equal(apply([call], x)[call], abs(x))


def test_the_page_names_every_function():
    headers = "".join(path.read_text() for path in (ROOT / "sw/metal/include/dojix/sfpu").glob("*.h"))
    declared = re.findall(r"(?m)^(?:DOJIX_(?:UNARY|SCALAR|PAIR)(?:_WITH)?\(|ALWI void )(\w+)", headers)
    assert {name for name in declared if not name.endswith("_init")} <= set(re.findall(r"`(\w+)", PAGE))
