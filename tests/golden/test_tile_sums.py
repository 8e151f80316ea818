"""The model of the packer's accumulation, against exact arithmetic and the ISA documents' special cases."""

import doctest
from fractions import Fraction

import numpy as np
import pytest

from dojix.hw.tensix.tiles import ELEMENT_BITS, DataFormat
from dojix.sim.golden import tile_sums, tiles
from dojix.tb.tensix.pack.operands import hard_addends, words_for

FP32, BF16, FP16 = DataFormat.Float32, DataFormat.Float16_b, DataFormat.Float16
INT32, INT8, UINT8 = DataFormat.Int32, DataFormat.Int8, DataFormat.UInt8


def codes(data, format):
    return data.view(f"<u{ELEMENT_BITS[format] // 8}").tolist()


@pytest.mark.parametrize(("format", "fraction_bits"), [(FP32, 23), (BF16, 7), (FP16, 10)])
def test_sums_within_the_range_round_to_nearest_even(format, fraction_bits):
    one, sign = 1 << fraction_bits, 1 << ELEMENT_BITS[format] - 1
    top = sign // one - 1

    def value(code):
        """In units of half the least normal's last place."""
        exponent, fraction = divmod(code % sign, one)
        return (-1 if code >= sign else 1) * (one + fraction << exponent if exponent else 0)

    rng = np.random.default_rng(0)
    new = np.concatenate([tiles.pack(words_for(rng, format), format) for _ in range(4)])
    old = hard_addends(rng, new, format)
    total = tile_sums.accumulate(old, new, format)
    checked = 0
    for a, b, result in zip(*(codes(each, format) for each in (old, new, total)), strict=True):
        exact = value(a) + value(b)
        if 2 * one <= abs(exact) < one << top - 1 and max(a % sign, b % sign) < top * one:
            unit = 2 ** (abs(exact).bit_length() - 1 - fraction_bits)
            assert value(result) == round(Fraction(exact, unit)) * unit, f"{a:#x} + {b:#x}"
            checked += 1
    assert checked > 2400


@pytest.mark.parametrize(
    ("format", "old", "new", "total"),
    [
        (FP32, 0x7F80_0001, 0x3F80_0000, 0x7FC0_0000),
        (FP32, 0x807F_FFFF, 0x8000_0000, 0x8000_0000),
        (FP32, 0x0080_0000, 0x8080_0001, 0x8000_0000),
        (BF16, 0x7F80, 0xFF80, 0x7FC0),
        (BF16, 0xFFC0, 0x3F80, 0xFF80),
        (BF16, 0xFFC0, 0x7F80, 0x7F80),
        (BF16, 0x7F7F, 0x7F7F, 0x7F80),
        (BF16, 0x3F80, 0xBF80, 0x0000),
        (FP16, 0x7C00, 0x7C00, 0x7FFF),
        (FP16, 0x7800, 0xF800, 0x7FFF),
        (FP16, 0x7400, 0xF400, 0x0000),
        (FP16, 0x0400, 0x8600, 0x8000),
        (FP16, 0x0400, 0x8401, 0xFFFF),
        (INT32, 0x8000_0005, 3, 0x8000_0002),
        (INT32, 0x8000_0000, 0x8000_0000, 0),
        (INT32, 0xC000_0000, 0xC000_0000, 0xFFFF_FFFF),
        (INT32, 0x7FFF_FFFF, 0x8000_0005, 0x7FFF_FFFF),
        (INT8, 0x7F, 0xFF, 0xFF),
        (INT8, 0x85, 0x05, 0),
        (UINT8, 200, 100, 255),
        (DataFormat.UInt16, 1, 2, 2),
    ],
)
def test_the_special_cases(format, old, new, total):
    a, b = (np.array([code], f"<u{ELEMENT_BITS[format] // 8}").view(np.uint8) for code in (old, new))
    assert codes(tile_sums.accumulate(a, b, format), format) == [total]


def test_the_example_in_the_docstring():
    assert doctest.testmod(tile_sums) == (0, 3)
