"""d1_math.h: its model's errors against float64, and the node against the model."""

import numpy as np
import pytest
from scipy.special import ndtr

from dojix.sim.d1.build import build
from dojix.sim.d1.kernels import elementwise
from dojix.sim.golden import vector_math
from dojix.sim.programs.compiler import CompileError, Options

pytestmark = pytest.mark.filterwarnings("error::dojix.sim.d1.DeviceWarning")
INF, NAN = np.inf, np.nan
EXACT = {
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "gelu": lambda x: np.where(x == -INF, -0.0, x * ndtr(x)),
}
ULPS = {"reciprocal": 0.76, "rsqrt": 1.0, "exp": 1.0, "gelu": 7.0}
# Where a result overflows or vanishes, or a routine changes course.
EDGES = [
    0,
    2.0**-149,
    2.0**-128,
    2.0**-126,
    1,
    2,
    14.5,
    87.33655,
    88.72284,
    89,
    103.97208,
    104,
    2.0**126,
    INF,
]


def bits(x):
    return np.asarray(x, np.float32).view(np.uint32)


def corners():
    """Each edge with its neighbours, which for Inf are signalling NaNs, and quiet NaNs; in both signs."""
    near = np.add.outer(bits(EDGES).astype(np.int64), range(-3, 4)).clip(0)
    magnitudes = np.append(near, [0x7FC0_0000, 0x7FFF_FFFF]).astype(np.uint32)
    return np.append(magnitudes, magnitudes | 0x8000_0000).view(np.float32)


def sweep(stride, start=0, stop=2**32):
    return np.arange(start, stop, stride).astype(np.uint32).view(np.float32)


@np.errstate(all="ignore")
def assert_within_bound(name, x):
    y, exact = getattr(vector_math, name)(x), EXACT[name](x.astype(np.float64))
    rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(y[~finite], rounded[~finite])
    x, y, exact = x[finite], y[finite], exact[finite]
    assert (np.signbit(y) == np.signbit(exact)).all()
    errors = np.abs(y - exact) / np.ldexp(1.0, np.frexp(np.maximum(np.abs(exact), 2.0**-126))[1] - 24)
    assert errors.max(initial=0) <= ULPS[name], f"{errors.max()} ulps at {x[errors.argmax()]!r}"


@pytest.mark.parametrize("name", EXACT)
def test_the_error_is_within_its_bound(name):
    usual = np.linspace(-105, 90, 20_000, dtype=np.float32)
    assert_within_bound(name, np.concatenate([corners(), sweep(65_521), usual, usual / 7]))


@pytest.mark.soak
@pytest.mark.parametrize("name", EXACT)
def test_the_error_is_within_its_bound_at_every_127th_float(name):
    for start in range(0, 2**32, 2**21):
        assert_within_bound(name, sweep(127, start, start + 2**21))


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("reciprocal", [INF, -INF, 0.0, -0.0, NAN, 1, -0.25, INF]),
        ("rsqrt", [INF, -INF, 0.0, NAN, NAN, 1, NAN, 2.0**74]),
        ("exp", [1, 1, INF, 0.0, NAN, np.e, np.exp(-4.0), 1]),
    ],
)
def test_special_values(name, results):
    y = getattr(vector_math, name)([0.0, -0.0, INF, -INF, -NAN, 1, -4, 2.0**-148])
    assert bits(y).tolist() == bits(results).tolist()


@pytest.mark.parametrize("name", EXACT)
def test_the_node_gives_the_models_bits(device, name):
    x = np.concatenate([corners(), sweep(8_000_009), np.linspace(-105, 90, 301, dtype=np.float32)])
    y, _ = getattr(elementwise, name)(device(), x)
    np.testing.assert_array_equal(bits(y), bits(getattr(vector_math, name)(x)))


@pytest.mark.soak
@pytest.mark.parametrize("name", EXACT)
def test_the_node_gives_the_models_bits_over_a_sweep(device, name):
    x = sweep(100_003)
    y, _ = getattr(elementwise, name)(device(), x)
    np.testing.assert_array_equal(bits(y), bits(getattr(vector_math, name)(x)))


@pytest.mark.parametrize("suffix", [".c", pytest.param(".cpp", marks=pytest.mark.soak)])
def test_a_routine_ignores_the_mask_and_keeps_to_its_registers(device, tmp_path, suffix):
    source = tmp_path / f"user{suffix}"
    source.write_text(
        """#include <d1.h>
        #ifdef __cplusplus
        extern "C"
        #endif
        void kernel(float* x) {
          D1_EACH(i, 4, D1_EACH(j, 8, vload_32(8 * i + j, x, 8 * i + j)));
          vlength(3);
          vgelu(30, 2, 1);
          vrsqrt(10, 1, 1);
          vexp(11, 3, 3);
          vreciprocal(0, 1, 6);
          D1_EACH(i, 4, D1_EACH(j, 8, vstore_32(8 * i + j, x, 8 * i + j)));
        }"""
    )
    x = np.random.default_rng(0).standard_normal((32, 16), np.float32)
    y = x.copy()
    device().run(source, y)
    for name, registers in {"gelu": [30, 31], "rsqrt": [10], "exp": [11, 12, 13], "reciprocal": [0]}.items():
        x[registers] = getattr(vector_math, name)(x[registers])
    kept = [0, *range(10, 32)]
    np.testing.assert_array_equal(bits(y[kept]), bits(x[kept]))


@pytest.mark.parametrize(
    ("call", "message"),
    [("vexp(0, 4, 3)", "vexp: its registers and its scratch overlap"), ("vrsqrt(0, 1, 29)", "go past 31")],
)
def test_wrong_registers_do_not_compile(tmp_path, call, message):
    source = tmp_path / "wrong.c"
    source.write_text(f"#include <d1.h>\nint main(void) {{ {call}; }}")
    with pytest.raises(CompileError, match=message):
        build([source], options=Options(level="0"))
