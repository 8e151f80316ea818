"""The floating-point vector functions against their model, and their modes, forms and refusals."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from vector_cases import bits, call, flushed, operands

from dojix.sim import metal
from dojix.sim.golden import sfpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/reference/metal-vector.md").read_text()
WIDTHS = pytest.mark.parametrize("wide", [False, True], ids=["bf16", "fp32"])
ORDINARY = operands(wide=True)[0][1:2]


def same_bits(got, expected, name=""):
    assert_array_equal(got.view(np.uint32), expected.view(np.uint32), name)


def test_the_models_examples():
    assert doctest.testmod(sfpu) == (0, 2)


def test_a_quotient_that_can_be_exact_is():
    n, divisor = np.ogrid[:300, 1:300]
    assert (sfpu.div(n * divisor, divisor) == n).all()


@pytest.mark.parametrize(
    "every", [pytest.param(False, id="sample"), pytest.param(True, id="every", marks=pytest.mark.soak)]
)
@WIDTHS
@pytest.mark.parametrize("approx", [False, True], ids=["accurate", "approximate"])
def test_the_rtl_equals_the_model(sweep, approx, wide, every):
    x, y, _ = operands(wide, every=every)
    flag = str(approx).lower()
    calls = {name: f"{name}_tile(0)" for name in ("recip", "sqrt", "rsqrt")}
    calls |= {name: f"{name}_tile<{flag}>(0)" for name in ("exp", "tanh", "gelu")}
    calls["sigmoid"] = f"sigmoid_tile_init<{flag}>(); sigmoid_tile<VectorMode::RC, {flag}>(0)"
    expected = {text: getattr(sfpu, name)(x, wide=wide, approx=approx) for name, text in calls.items()}
    if approx:
        scaled = sfpu.exp(x, wide=wide, approx=True, scale=0.7)
        expected[f"exp_tile_init<true, {bits(0.7)}>(); exp_tile<true>(0)"] = scaled
        expected[f"exp_tile_init<true, true, {bits(0.7)}>(); exp_tile<true, true>(0)"] = scaled
        precise = "recip_tile<ReciprocalDestAcc::FP32, ReciprocalApproxMode::Precise>(0)"
        expected |= {precise: sfpu.recip(x)} if wide else {}
    else:
        expected |= {f"{name}_tile(0)": getattr(sfpu, name)(x, wide=wide) for name in ("log", "relu")}
        expected["div_binary_tile(0, 1, 0)"] = sfpu.div(x, y, wide=wide)
        expected["rsqrt_tile_init(); rsqrt_tile<RsqrtMode::Fast>(0)"] = sfpu.rsqrt(x, wide=wide)
        for options in ("<false, true>", "<false, false, true>"):
            text = f"exp_tile_init(); exp_tile{options}(0, VectorMode::RC, 0x3E40)"
            expected[text] = sfpu.exp(x, wide=wide, scale=0.1875)
    for text, got in sweep(list(expected), x, y, wide=wide, math_approx_mode=approx).items():
        want = expected[text]
        if not wide:  # The packer changes these on their way out of a 16-bit Dst.
            want = np.where(np.isnan(want), np.copysign(np.inf, want), flushed(want)) + 0
        same_bits(got, want, text)


def test_an_fp16_dst_gets_the_bf16_result(apply):
    x = np.float32(np.float16(np.clip(ORDINARY, -8, 8)))
    expected = {
        f"exp_tile<{str(flag).lower()}>(0)": sfpu.exp(x, wide=False, approx=flag) for flag in (False, True)
    }
    expected["abs_tile(0)"] = np.where(abs(x) < 2**-14, 0, abs(x))
    for text, got in apply(expected, x, format="float16", wide=False).items():
        assert_array_equal(got, expected[text], text)


def test_a_vector_mode_leaves_the_other_faces(apply):
    x = ORDINARY
    parts = {"R": np.s_[:, :16], "C": np.s_[..., :16], "None": np.s_[:, :16, :16]}
    parts["RC_custom"] = parts["None"]
    functions = {
        "recip_tile(0, VectorMode::{})": sfpu.recip(x),
        "exp_tile<true>(0, VectorMode::{})": sfpu.exp(x, approx=True),
        "sigmoid_tile_init<true>(); sigmoid_tile<VectorMode::{}, true>(0)": sfpu.sigmoid(x, approx=True),
        "div_binary_tile(0, 0, 0, VectorMode::{})": np.ones_like(x),
    }
    cases = {text.format(mode): (y, part) for text, y in functions.items() for mode, part in parts.items()}
    for text, got in apply(cases, x).items():
        expected, (y, part) = x.copy(), cases[text]
        expected[part] = y[part]
        same_bits(got, expected, text)


def test_the_iterations_of_exp_count_vectors(apply):
    x = ORDINARY
    accurate = "exp_tile_init(); exp_tile<false, false, InputClamping::None"
    unclamped = (
        f"exp_tile_init<true, true, {bits(1)}, InputClamping::None>(); exp_tile<true, true, false, false"
    )
    parts = {
        f"{accurate}, 2>(0, VectorMode::R)": np.s_[:, :4],
        f"{accurate}, 4>(0, VectorMode::None)": np.s_[:, :8, :16],
        f"{accurate}, 16>(0, VectorMode::None)": np.s_[:, :16],
        f"{unclamped}, InputClamping::None, 4>(0, VectorMode::R)": np.s_[:, :8],
        f"{unclamped}, InputClamping::None, 32>(0, VectorMode::None)": np.s_[:],
        "exp_tile_init<true>(); exp_tile<true, false, InputClamping::ClampToNegative, 2>(0)": np.s_[:],
    }
    for text, got in apply(parts, x).items():
        expected = x.copy()
        expected[parts[text]] = sfpu.exp(x[parts[text]], approx=accurate not in text)
        same_bits(got, expected, text)


def test_the_pack_processor_gives_the_same_results(apply):
    calls = [f"{name}_tile(0)" for name in ("gelu", "gelu_tanh", "tanh", "sigmoid", "silu", "hardsigmoid")]
    calls += ["gelu_tile<false>(0)", "tanh_tile<true>(0)", call("relu_max_tile", 2), call("selu_tile", 2, 3)]
    calls += [call("hardtanh_tile", -1, 2), call("softplus_tile", 2, 0.5, 20)]
    twins = {text: re.sub(r"(\w+)(<.*>)?", r"\1_init_pack\2(); \1_pack\2", text, count=1) for text in calls}
    twins |= {f"exp_tile<{flag}>(0)": f"exp_packthread_tile<{flag}>(0)" for flag in ("false", "true")}
    on_math, on_pack = apply(twins, ORDINARY), apply(twins.values(), ORDINARY, on_pack=True)
    for text, twin in twins.items():
        assert not np.array_equal(on_math[text], ORDINARY)
        same_bits(on_pack[twin], on_math[text], twin)


def test_a_function_is_right_without_its_init_and_keeps_a_kernels_constant(apply):
    own = (
        "MATH((each_vector<dojix::vector::NEEDS_NOTHING>(0, [](vFloat x) { return x + vConstFloatPrgm0; })))"
    )
    names = "using namespace sfpi; using dojix::vector::each_vector; MATH(vConstFloatPrgm0 = 3.0f)"
    text = f"abs_tile_init(); {{ {names}; exp_tile(0); relu_tile(0); {own}; }}"
    same_bits(apply([text], ORDINARY)[text], sfpu.exp(ORDINARY) + 3)


def test_the_parts_of_lgamma_give_it_together(apply):
    x = np.resize(np.float32(np.linspace(-9.7, 30.3, 81) + 0.1), (1, 32, 32))
    logarithms = np.log(np.where(x < 0.5, 1 - x, x)), np.log(np.abs(np.sin(np.pi * np.float64(x))))
    text = "lgamma_stirling_float_tile(0, 1, 1); lgamma_adjusted_tile(1, 2, 0, 0)"
    assert_allclose(apply([text], x, *logarithms)[text], special.gammaln(np.float64(x)), rtol=1e-6, atol=1e-6)


def test_a_bounded_function_stays_within_its_bounds(apply):
    near_peaks = np.linspace(-1e-3, 1e-3, 512) + np.array([[np.pi / 2], [np.pi]])
    x = np.float32([near_peaks.ravel(), np.geomspace(3, 1e9, 1024)]).reshape(2, 32, 32)
    calls = [f"{name}_tile(0)" for name in ("sin", "cos", "tanh", "sigmoid", "softsign", "erf")]
    for text, got in apply([*calls, "erf_tile<false>(0)"], x).items():
        assert np.nanmax(np.abs(got)) == 1, text


def test_the_edges_of_arguments(apply):
    x = np.resize(np.float32([1, 1.25]), (1, 32, 32))
    expected = {
        call("softplus_tile", 1, 1, 1): np.where(x > 1, x, np.logaddexp(0, x)),
        "log_with_base_tile(0, 0x3DC5)": np.log(x) * float(np.uint16(0x3DC5).view(np.float16)),
        "power_tile(0, 0)": x**0,
        **{call("polygamma_tile", order, 1): x * np.nan for order in (0, 1.5, 12, -1, 1e30)},
    }
    for text, got in apply(expected, x).items():
        assert_allclose(got, expected[text], rtol=1e-6, err_msg=text)


def test_the_older_release_keeps_its_meanings(apply, metal_device):
    x = np.resize(np.float32([1, 1.3359375, -2]), (1, 32, 32))
    divisor = f"{bits(0.75)}, {bits(1 / 0.75)}"
    expected = {
        "exp_tile<false, true>(0, VectorMode::RC, 0x3E00)": sfpu.exp(x, wide=False),
        call("softplus_tile", 1, 1, -2): x,
        "square_tile(0)": np.resize(np.float32([1, 1.78125, 4]), x.shape),
        call("rsub_tile", 100): np.floor((100 - x) * 2) / 2,
        "rsqrt_tile_init<false>(); rsqrt_tile<false, true>(0)": sfpu.rsqrt(x, wide=False),
        f"fmod_tile_init({divisor}); fmod_tile(0, {divisor})": np.fmod(x, 0.75),
    }
    for text, got in apply(expected, x, wide=False, device=metal_device(release="0.67")).items():
        assert_array_equal(got, expected[text], text)


def test_the_older_header_has_the_same_functions(apply):
    (got,) = apply(["gelu_tile(0)"], ORDINARY, header="compute_kernel_api/eltwise_unary/gelu.h").values()
    same_bits(got, sfpu.gelu(ORDINARY, approx=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mul_unary_tile(0, 2.5f)", "a_scalar_operand_is_the_bits_of_a_float"),
        ("nextafter_binary_tile(0, 1, 0)", "needs fp32_dest_acc_en"),
        ("exp_tile<false, false, InputClamping::None, 32>(0)", "32 iterations only with VectorMode::None"),
    ],
)
def test_a_misuse_does_not_compile(apply, text, message):
    with pytest.raises(metal.CompileError, match=message):
        apply([text], ORDINARY, wide=False)


def test_the_page_names_every_function():
    headers = "".join(path.read_text() for path in (ROOT / "sw/metal/include/dojix/sfpu/float").glob("*.h"))
    declared = re.findall(r"(?m)^(?:DOJIX_(?!INIT)\w+\((?:each_\w+, )?|ALWI void )(\w+_tile\w*)", headers)
    assert {name for name in declared if not name.endswith("_init")} <= set(re.findall(r"`(\w+)", PAGE))
