"""The reductions that the vector unit makes within Dst."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

POOLS = {"SUM": np.add, "MAX": np.maximum, "MIN": np.minimum}


def reduce(pool, format, dim, arguments="0"):
    options = f"PoolType::{pool}, DataFormat::{format}"
    return f"sfpu_reduce_init<{options}>(); sfpu_reduce<{options}, ReduceDim::REDUCE_{dim}>({arguments})"


def with_part(tiles, part, values):
    tiles = tiles.copy()
    tiles[part] = values
    return tiles


def reductions(format, tiles):
    """The exact result of each call on four tiles, in their own type."""
    x = tiles[0]
    expected = {}
    for pool, combine in POOLS.items():
        rows = [combine.reduce(np.hstack(pair), 1, x.dtype) for pair in (tiles[:2], tiles[2:])]
        expected[reduce(pool, format, "COL")] = with_part(tiles, (0, 0), combine.reduce(x, 0, x.dtype))
        expected[reduce(pool, format, "ROW", "0, 2, 2")] = with_part(tiles, np.s_[::2, :, 0], rows)
    expected[reduce("AVG", format, "COL")] = with_part(tiles, (0, 0), x.sum(0, x.dtype) / 32)
    return expected


def test_integers_are_reduced_exactly(in_dst):
    tiles = np.random.default_rng(1).integers(-(2**31), 2**31, (4, 32, 32), np.int32)
    x = tiles[0]
    expected = reductions("Int32", tiles) | reductions("UInt32", tiles.view(np.uint32))
    columns = x.reshape(8, 4, 32).sum(0, np.int32)
    expected["sfpu_sum_int_init(); sfpu_sum_int_col(0)"] = with_part(tiles, np.s_[0, :4], columns)
    rows = x.reshape(32, 2, 8, 2).sum((1, 3), np.int32)
    expected["sfpu_sum_int_init(); sfpu_sum_int_row(0)"] = with_part(tiles, np.s_[0, :, :16:2], rows)
    for call, got in in_dst(expected, tiles, ["int32"] * 4).items():
        assert_array_equal(got, expected[call].view(np.int32), call)


@pytest.mark.parametrize(("format", "name"), [("float32", "Float32"), ("bfloat16", "Float16_b")])
def test_floats_are_reduced_within_the_stated_error(in_dst, format, name):
    wide, rng = format == "float32", np.random.default_rng(2)
    tiles = np.float32(rng.normal(size=(4, 32, 32)) if wide else rng.integers(-9, 10, (4, 32, 32)))
    expected, magnitudes = (reductions(name, each.astype(np.float64)) for each in (tiles, abs(tiles)))
    for call, got in in_dst(expected, tiles, [format] * 4, wide).items():
        is_exact = not wide or "MAX" in call or "MIN" in call
        error = 0 if is_exact else (7 if "ROW" in call else 5) * 2.0**-24 * magnitudes[call]
        assert (abs(got - expected[call]) <= error).all(), call
