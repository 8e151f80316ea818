"""The vector pipeline's golden model on cases worked from its page, and its checker on bad traces."""

import numpy as np
import pytest

from dojix.hw.config import VectorConfig
from dojix.hw.d1.isa import Simd
from dojix.sim.golden.d1 import simd
from dojix.sim.golden.fp32 import INEXACT, INVALID
from dojix.tb.d1.vector.checker import VectorChecker
from dojix.tb.d1.vector.ops import BF16, VARIANTS, op, pair, shape


@pytest.fixture
def checker():
    checker = VectorChecker(VectorConfig(), bytearray(range(256)))
    checker.start(0)
    return checker


@pytest.mark.parametrize(
    ("function", "dtype", "value", "expected", "flags"),
    [
        (Simd.FTOI, "i1", 126.5, 126, INEXACT),
        (Simd.FTOI, "i1", 127.5, 127, INVALID),
        (Simd.FTOIZ, "i1", -128.9, -128, INEXACT),
        (Simd.FTOU, "u2", -0.5, 0, INEXACT),
        (Simd.FTOU, "u2", -0.6, 0, INVALID),
        (Simd.FTOI, "i4", np.nan, 2**31 - 1, INVALID),
        (Simd.FTOI, "i8", -(2.0**63), -(2**63), 0),
        (Simd.FTOUZ, "u8", 2.0**64, 2**64 - 1, INVALID),
    ],
)
def test_floats_round_and_saturate_to_integers(function, dtype, value, expected, flags):
    a = simd.register(np.float32([value]))
    result, raised = simd.execute(function, np.dtype(dtype).itemsize.bit_length() - 1, a, a, a)
    assert (result.view(dtype)[0], raised) == (expected, flags)


def test_a_wide_integer_is_rounded_once():
    a = simd.register(np.uint64([2**63 + 2**39 + 1, 2**63 + 2**39]))
    result, flags = simd.execute(Simd.UTOF, 3, a, a, a)
    assert (result.view("f4")[:2].tolist(), flags) == ([2**63 + 2**40, 2**63], INEXACT)


def test_a_padded_load_is_zero_outside_the_window_and_touches_nothing_there(checker):
    checker.execute(0, op("vwindow", rs1=pair(3, 1)))
    effect = checker.execute(0, op("vpadded", vd=4, rs1=-2, rs2=pair(-2, 0)))
    assert effect.writes == [(4, int.from_bytes(bytes([0, 0, 0, 1, 2]), "little"))]


def test_a_product_is_stored_row_by_row(checker):
    for each in (
        *(op("vsplat", vd=vd, rs1=0x4040, size=1) for vd in (31, 0)),  # 3 in BF16.
        op("mmul", va=31, vb=31, format=BF16, format_b=BF16),
        op("mstore", rs1=60, rs2=shape(-20, 2, 3)),
    ):
        effect = checker.execute(0, each)
    assert [line[:2] for line in effect.lines] == [(0, 0xF << 60), (64, 0xFF), (0, 0xFFF << 40)]
    assert checker.memory[60:72] == checker.memory[40:52] == np.float32([36] * 3).tobytes()


def test_the_checker_refuses_a_wrong_a_missing_and_an_extra_write(checker):
    checker.execute(0, op("vsplat", vd=3))
    with pytest.raises(AssertionError, match="never finished"):
        checker.finish(0)
    with pytest.raises(AssertionError, match="wrote v3 wrongly"):
        checker.written({"thread": 0, "vd": 3, "data": 1 << 511})
    checker.stored({"thread": 0, "address": 0, "mask": 1, "data": 0})
    with pytest.raises(AssertionError, match="wrote memory more often"):
        checker.finish(0)


def test_only_a_variant_that_ran_without_a_fault_is_covered(checker):
    checker.execute(0, op("vadd", size=1, masked=1))
    checker.execute(0, op("vload", rs1=200))
    assert set(map(str, VARIANTS)) - set(checker.missing()) == {"vadd size=1 masked=1"}
