"""The stages of top-k, which work down the 64 rows of two tiles, and the maximum with its index."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dojix.sim import metal

WIDE, NARROW = ("float32", "float32", "uint32", "uint32"), ("bfloat16", "bfloat16", "uint16", "uint16")
PLACES = np.arange(64)[:, None].repeat(32, 1)
INIT = "topk_tile_init()"


def distinct(seed):
    """Columns of values that BF16 holds, with no ties."""
    return np.random.default_rng(seed).permuted(PLACES - 31.5, axis=0)


def tied(seed):
    """Columns of a few values, with both zeros."""
    return np.random.default_rng(seed).choice([-np.inf, -2, -0.0, 0.0, 0.75, 3], PLACES.shape)


def run(in_dst, calls, values, formats=WIDE, indices=PLACES, **options):
    """For each call, the values and the indices."""
    tiles = [*np.split(values, 2), *np.split(indices, 2)]
    results = in_dst(calls, tiles, formats, wide=formats != NARROW, **options)
    return {call: (np.vstack(each[:2]), np.vstack(each[2:])) for call, each in results.items()}


def in_runs(values, length, ascending):
    runs = np.sort(values.reshape(-1, length, 32), 1)
    runs[int(ascending) :: 2] = runs[int(ascending) :: 2, ::-1]
    return runs.reshape(values.shape)


@pytest.mark.parametrize("formats", [WIDE, NARROW], ids=["wide", "narrow"])
def test_a_local_sort_leaves_runs_in_alternating_directions(in_dst, formats):
    values = distinct(1)
    expected = {
        f"{INIT}; topk_local_sort(0, {up}, {phase})": in_runs(values, 2 << phase, up and phase > 2)
        for phase in range(1, 6)
        for up in (0, 1)
    }
    for rest in ("5, 4", "4, 4, 4, 5); topk_local_sort(0, 1, 5, 5, 4, 6"):
        expected[f"{INIT}; topk_local_sort(0, 1, 3); topk_local_sort(0, 1, {rest})"] = np.sort(values, 0)
    for call, (got, indices) in run(in_dst, expected, values, formats).items():
        assert_array_equal(got, expected[call], call)
        assert_array_equal(np.take_along_axis(values, indices.astype(int), 0), got, call)


def test_merging_and_rebuilding_find_the_top_k(in_dst):
    values, expected = distinct(2), {}
    for k, smallest in ((4, 0), (8, 0), (16, 0), (16, 1), (32, 0), (32, 1)):
        log = k.bit_length() - 1
        stages = [INIT, f"topk_local_sort(0, {smallest}, {log - 1})"]
        for m in range(6 - log):
            stages.append(f"topk_merge<{smallest}>(0, {m}, {k})")
            stages.append(f"topk_rebuild(0, {smallest}, {m}, {k}, {log}, {int(m == 5 - log)})")
        expected["; ".join(stages)] = in_runs(values, 64, smallest)[:k]
    for call, (got, indices) in run(in_dst, expected, values).items():
        k = len(expected[call])
        assert_array_equal(got[:k], expected[call], call)
        assert_array_equal(np.take_along_axis(values, indices.astype(int), 0), got, call)


def stable_order(values, largest):
    return np.argsort(-values if largest else values, 0, kind="stable")


def test_stable_and_stamped_sorts_keep_ties_in_the_order_of_their_indices(in_dst):
    values, expected = tied(3), {}
    for largest, ties in enumerate(("Ascending", "Descending")):
        order, up = stable_order(values, largest), 1 - largest
        strip = "topk_strip_rank_tags(0); topk_strip_rank_tags(1)"
        by_halves = "; ".join(f"topk_stamp_tile_rank_range<{largest}>(0, {n}, {64 * n})" for n in (0, 1))
        for before, options, after in (
            ("topk_canonicalize_negzero_values(0)", f"true, true, false, false, TopkTieOrder::{ties}", ""),
            (f"topk_stamp_local_positions<{largest}>(0)", "false, true, false, true", strip),
            (by_halves, "false, true, false, true", strip),
        ):
            sort = f"{INIT}; {before}; topk_local_sort<{options}>(0, {up}"
            expected[f"{sort}, 5); {after}"] = order
            merge = f"topk_merge<{up}, {options}>(0, 0, 32); topk_rebuild<{options}>(0, {up}, 0, 32, 5, 1)"
            expected[f"{sort}, 4); {merge}; {after}"] = order[:32]
    for call, (got, indices) in run(in_dst, expected, values).items():
        order = expected[call]
        assert_array_equal(indices[: len(order)], order, call)
        assert_array_equal(got[: len(order)], np.take_along_axis(values, order, 0), call)


def test_fused_keys_carry_their_indices(in_dst):
    values, labels = tied(4) + 0.0, PLACES * 1000 + 7
    calls = [
        f"topk_tile_init<true>(); topk_fuse_tile<{largest}>(0); "
        f"topk_local_sort<false, true, true>(0, {1 - largest}, 5); topk_defuse_tile<{largest}>(0, 2)"
        for largest in (0, 1)
    ]
    calls.append("topk_finalize_uint16_indices(2); topk_uint16_move_dest_tile_to_pack_half(3)")
    orders = [stable_order(values, False), stable_order(values, True), PLACES]
    results = run(in_dst, calls, values, (*WIDE[:2], *NARROW[2:]), labels)
    for order, (got, indices) in zip(orders, results.values(), strict=True):
        assert_array_equal(indices, order * 1000 + 7)
        assert_array_equal(got, np.take_along_axis(values, order, 0))


def as_stored(rows):
    """The tile whose faces, one after the other, hold those rows."""
    return rows.reshape(2, 2, 16, 16).transpose(0, 2, 1, 3).reshape(32, 32)


@pytest.mark.parametrize("formats", [WIDE, NARROW], ids=["wide", "narrow"])
def test_a_maximum_comes_with_its_least_index(in_dst, formats):
    values = np.random.default_rng(5).integers(-20, 5, PLACES.shape).astype(float)
    init = "max_reduce_with_indices_init(); max_reduce_with_indices"
    ((got, indices),) = run(in_dst, [f"{init}(0, 2)"], values, formats).values()
    assert_array_equal((got[0], indices[0]), (values[:9].max(0), values[:9].argmax(0)))

    # Row 0 of the second tile stands for the earlier chunks' result.
    stored = [np.vstack([as_stored(half) for half in np.split(each, 2)]) for each in (values, PLACES)]
    rows = {f"{init}<9, DataLayout::ROW_MAJOR>(0, 2)": 9, f"{init}<32, DataLayout::ROW_MAJOR>(0, 2)": 32}
    rows |= {f"{init}<32, DataLayout::ROW_MAJOR, true>(0, 2, {chunk})": 32 + chunk for chunk in (0, 1)}
    for call, result in run(in_dst, rows, stored[0], formats, stored[1]).items():
        pool = values[: rows[call]]
        for first in (0, 32) if "true" in call else (0,):
            got = [each[first : first + 2, :16].ravel() for each in result]
            assert_array_equal(got, (pool.max(0), pool.argmax(0)), call)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("topk_local_sort(0, 0, 6)", "phases up to 5"),
        ("topk_merge(0, 0, 12)", "a k of 4, 8, 16, 32 or 64"),
        ("topk_local_sort<true>(0, 0, 5)", "needs a tie_order"),
    ],
)
def test_a_stage_that_does_not_exist_is_a_compile_error(in_dst, call, message):
    with pytest.raises(metal.CompileError, match=message):
        run(in_dst, [call], distinct(6))
