"""FP32 arithmetic, in the golden model and in the emitted Verilog, against Berkeley SoftFloat."""

import numpy as np
import pytest
import softfloatpy as softfloat

from dojix.hw.d1.vector.ports import VECTOR_FLAGS
from dojix.hw.numeric.fp32 import fma
from dojix.hw.numeric.fp32.fields import ExceptionFlag
from dojix.sim.golden import fp32
from dojix.tb.kit.player import Player
from dojix.tb.numeric.fma_stimulus import SPECIALS, corners

FLAGS = {
    "INVALID": fp32.INVALID,
    "OVERFLOW": fp32.OVERFLOW,
    "UNDERFLOW": fp32.UNDERFLOW,
    "INEXACT": fp32.INEXACT,
}
OUR_FLAGS = np.array(
    [
        sum(ours for name, ours in FLAGS.items() if raised & softfloat.ExceptionFlag[name])
        for raised in range(32)
    ]
)


def reference(function, operands):
    """SoftFloat's results, with one NaN for all, and its flags."""
    softfloat.set_tininess_mode(softfloat.TininessMode.AFTER_ROUNDING)
    softfloat.set_rounding_mode(softfloat.RoundingMode.NEAR_EVEN)
    results, flags = [], []
    for column in operands.T.tolist():
        softfloat.set_exception_flags(0)
        result = function(*(softfloat.Float32.from_bytes(bits.to_bytes(4, "big")) for bits in column))
        flags.append(softfloat.get_exception_flags())
        results.append(result if isinstance(result, bool) else int.from_bytes(result.to_bytes(), "big"))
    results = np.array(results, np.uint32)
    return np.where(results & ~fp32.SIGN > fp32.INFINITY, fp32.QUIET_NAN, results), OUR_FLAGS[flags]


def assert_same(operands, got, expected):
    wrong = np.flatnonzero((np.array(got) != np.array(expected)).any(axis=0))
    table = np.vstack([operands, got, expected]).T[wrong[:8]]
    rows = "\n".join(" ".join(f"{value:08x}" for value in row) for row in table)
    assert not len(wrong), f"{len(wrong)} differ. Operands, result and flags, then those expected:\n{rows}"


@pytest.fixture(scope="module")
def sample():
    every_special = np.array(np.meshgrid(SPECIALS, SPECIALS, SPECIALS)).reshape(3, -1)
    return np.hstack([every_special, corners(np.random.default_rng(0), 60_000)])


@pytest.mark.parametrize(
    ("ours", "theirs", "rows"),
    [
        (fp32.fma, softfloat.f32_mul_add, [0, 1, 2]),
        (fp32.add, softfloat.f32_add, [0, 2]),
        (fp32.multiply, softfloat.f32_mul, [0, 1]),
        (fp32.equal, softfloat.f32_eq, [0, 2]),
        (fp32.less, softfloat.f32_lt, [0, 2]),
        (fp32.less_equal, softfloat.f32_le, [0, 2]),
    ],
)
def test_the_model_equals_softfloat(sample, ours, theirs, rows):
    assert_same(sample[rows], ours(*sample[rows]), reference(theirs, sample[rows]))


@pytest.mark.parametrize(
    ("a", "b", "lesser", "greater", "flags"),
    [
        (0x8000_0000, 0, 0x8000_0000, 0, 0),
        (0xBF80_0000, 0xC000_0000, 0xC000_0000, 0xBF80_0000, 0),
        (1, 0x7F80_0000, 1, 0x7F80_0000, 0),
        (0xFFC0_0001, 5, 5, 5, 0),
        (0x7F80_0001, 5, 5, 5, fp32.INVALID),
        (0xFFC0_0001, 0x7FC0_0002, 0x7FC0_0000, 0x7FC0_0000, 0),
    ],
)
def test_the_models_minimum_and_maximum(a, b, lesser, greater, flags):
    for pair in ((a, b), (b, a)):
        assert fp32.minimum(*pair) == (lesser, flags)
        assert fp32.maximum(*pair) == (greater, flags)


@pytest.fixture(scope="module")
def lane():
    return Player(fma.Fma(), "fma", latency=fma.LATENCY)


def check_lane(lane, operands, valid):
    outputs = lane.play({"valid": valid, **dict(zip("abc", operands, strict=True))})
    assert (outputs["done"].ravel() == valid).all()
    got = outputs["o"].view(np.uint32)[valid, 0], outputs["flags"][valid, 0]
    assert_same(operands[:, valid], got, reference(softfloat.f32_mul_add, operands[:, valid]))
    return set(got[1].tolist())


def test_the_lane_equals_softfloat(lane, sample):
    seen = check_lane(lane, sample, np.ones(sample.shape[1], bool))
    assert seen == {0, fp32.INVALID, *(fp32.INEXACT | flag for flag in (0, fp32.OVERFLOW, fp32.UNDERFLOW))}


def test_idle_cycles_do_not_disturb_the_lane(lane):
    random = np.random.default_rng(1)
    check_lane(lane, corners(random, 20_000), random.random(20_000) < 0.5)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(2, 12))
def test_the_lane_equals_softfloat_on_a_million_more(lane, seed):
    check_lane(lane, corners(np.random.default_rng(seed), 1_000_000), np.ones(1_000_000, bool))


def test_every_layout_of_the_flags_agrees():
    for flag in ExceptionFlag:
        assert flag == getattr(fp32, flag.name) == 1 << VECTOR_FLAGS[flag.name.lower()].offset
