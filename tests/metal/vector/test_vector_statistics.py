"""Means and variances, scans, broadcasts in Dst and random numbers, against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dojix.sim import metal

ULP = 2.0**-23
NO_TABLE = "std::array<uint32_t, 0>{}"
FIRST_PASS = "two_pass_stats_update_shifted_rows<TwoPassAccumulation::ShiftedSum"


def bits(number):
    return f"{np.float32(number).view(np.uint32)}u"


def samples(seed, offset=0):
    """Four tiles, whose columns each have their own mean."""
    rng = np.random.default_rng(seed)
    return np.float64(np.float32(rng.normal(size=(4, 32, 32)) + rng.normal(size=32) + offset))


def in_row(tile):
    assert not tile[1:4].any()
    return tile[0]


def in_group(tile, group):
    """A vector's 32 lanes, in the order of the columns that they stand for."""
    return tile[4 * group : 4 * group + 4, :16:2].reshape(2, 2, 8).transpose(0, 2, 1).ravel()


def check(mean, variance, rows, axis=0):
    """The data lie near 1,000, where a sum of squares in FP32 would lose the variance."""
    assert_allclose(mean, rows.mean(axis), rtol=4 * ULP)
    assert_allclose(variance, rows.var(axis), rtol=2e-4)


def test_welford(in_dst):
    tiles = samples(1, 1000)
    rows = np.vstack((tiles[0], tiles[1, 3:22]))
    table = (
        f"static constexpr std::array<uint32_t, 51> t = {{{', '.join(bits(1 / n) for n in range(1, 52))}}}"
    )
    interrupted = "welford_save_state(2, 3); welford_clear(); welford_restore_state(2, 3)"
    calls = [
        f"{table}; welford_init(); welford_update<51>(0, 0, t); welford_update_rows<51>(1, 32, 3, 19, t); "
        "welford_finalize_to_row<51>(2, 50, t)",
        f"welford_init(); welford_update<0>(0, 0, {NO_TABLE}); {interrupted}; "
        "welford_init<WelfordInitMode::PreserveStats>(); "
        f"welford_update_rows<0>(1, 32, 3, 19, {NO_TABLE}); "
        f"welford_finalize_to_face<0>(2, 1, 50, {NO_TABLE})",
    ]
    by_row, by_group = in_dst(calls, tiles).values()
    check(in_row(by_row[2]), in_row(by_row[3]), rows)
    check(in_group(by_group[2], 1), in_group(by_group[3], 1), rows)


def two_passes(parts, after=""):
    """`parts` are the tile, the first row and the count."""
    anchors = (", TwoPassAnchor::Initialise", *[""] * len(parts))
    steps = [f"{FIRST_PASS}{anchor}>{part}" for anchor, part in zip(anchors, parts, strict=False)]
    reciprocal = bits(1 / sum(count for _, _, count in parts))
    steps.append(f"two_pass_stats_finish_shifted_mean<true, true>({reciprocal})")
    steps += [f"two_pass_stats_update_rows{part}" for part in parts]
    return "; ".join(("two_pass_stats_init_shifted()", *steps, after.format(reciprocal)))


def test_two_passes(in_dst):
    tiles, parts = samples(2, 1000), [(0, 5, 27), (1, 0, 32)]
    rows = np.vstack((tiles[0, 5:], tiles[1]))
    spoil = two_passes([(1, 0, 1)])
    endings = [
        "two_pass_stats_finalize_to_row(2, {})",
        "two_pass_stats_save_state(2); two_pass_stats_save_anchor_to_state(2); "
        f"{spoil} two_pass_stats_switch_group<false>(2, 3, 0); two_pass_stats_restore_anchor_from_state(2); "
        "two_pass_stats_finalize_split_mean_to_row(2, {})",
        "two_pass_stats_finalize_to_face(2, 2, {})",
        "two_pass_stats_finalize_and_combine_to_face(1, 3, {})",
    ]
    calls = [two_passes(parts, ending) for ending in endings]
    joined = f"two_pass_stats_combine_block(2, {bits(1 / 59)}, {bits(32)})"
    calls.append(
        f"{two_passes(parts[:1], 'two_pass_stats_save_state(2)')}; {two_passes(parts[1:], joined)}; "
        f"two_pass_stats_finalize_to_row(2, {bits(1 / 59)})"
    )
    by_row, split, by_group, whole, by_blocks = in_dst(calls, tiles).values()
    check(in_row(by_row[2]), in_row(by_row[3]), rows)
    assert_array_equal(in_row(split[2]), rows[0])
    check(split[2][0] - in_row(split[2][16:]), in_row(split[3]), rows)
    check(in_group(by_group[2], 2), in_group(by_group[3], 2), rows)
    check(whole[1][12:16, :16], whole[2][12:16, :16], rows, axis=None)
    check(in_row(by_blocks[2]), in_row(by_blocks[3]), rows)


def test_scans_carry_on_into_the_next_tile(in_dst):
    tiles = np.float32(samples(3))
    targets = np.random.default_rng(3).integers(0, 40, 32, np.uint8)
    table = ", ".join(map(str, [0] * 16 + targets.tolist()))
    calls = [
        "cumsum_tile_init(); cumsum_tile(2); cumsum_tile(0); cumsum_tile(1, false)",
        f"ema_init({bits(0.75)}, {bits(0.25)}); ema_clear_previous_output(); ema_tile(0); ema_tile(2)",
        "tiled_prod_tile_init(); tiled_prod_tile(1)",
        f"static const uint8_t t[] = {{{table}}}; reshuffle_rows_tile_init(); "
        "reshuffle_rows_tile(1, uint32_t(t))",
    ]
    sums, averages, products, scattered = in_dst(calls, tiles).values()
    assert_array_equal(np.vstack(sums[:2]), np.vstack(tiles[:2]).cumsum(0))

    exact = [np.zeros(32)]
    for row in np.vstack(tiles[::2]):
        exact.append(0.75 * exact[-1] + 0.25 * row)
    assert_allclose(np.vstack(averages[1::2]), exact[1:], atol=16 * ULP)

    def vectors(tile):
        return tile.reshape(2, 4, 4, 2, 8, 2).transpose(0, 3, 1, 5, 2, 4).reshape(32, 32)

    assert_array_equal(vectors(products[1]), vectors(tiles[1]).cumprod(0))

    np.add.at(tiles[2], targets[targets < 32], tiles[1, targets < 32])
    assert_array_equal(scattered, tiles)


def test_broadcasts(in_dst):
    tiles = np.float32(samples(4))
    x, y, mean, scale = tiles
    expected = {}
    for name, combine in (("add", np.add), ("sub", np.subtract), ("mul", np.multiply)):
        for side, operand in (("col", y[:, :1]), ("row", y[:1])):
            function = f"sfpu_{name}_bcast_{side}"
            expected[f"{function}_init(); {function}(0, 1)"] = combine(x, operand), y

    def normalised(values):
        return (values - mean[:, :1]) * scale[:, :1]

    init = "sfpu_bcast_col_init(); sfpu"
    top = np.vstack(((x + mean)[:4], y[4:]))
    expected |= {
        f"{init}_normalize_bcast_col(0, 2, 3)": (normalised(x), y),
        f"{init}_normalize_bcast_col_two_tiles(0, 1, 2, 3)": (normalised(x), normalised(y)),
        f"{init}_residual_normalize_bcast_col(0, 1, 2, 3)": (normalised(x + y), y),
        "sfpu_normalize_bcast_scalar_init(); sfpu_normalize_bcast_scalar(1, 2, 3)": (
            x,
            (y - mean[0, 0]) * scale[0, 0],
        ),
        "alt_complex_rotate90_tile(0)": ((x.view(np.complex64) * np.complex64(1j)).view(np.float32), y),
        "sfpu_add_top_row_init(); sfpu_add_top_row<DataFormat::Float32>(0, 2, 1)": (x, top),
    }
    for call, got in in_dst(expected, tiles).items():
        assert_array_equal(got, (*expected[call], mean, scale), call)


def test_a_triangular_system_is_solved(in_dst):
    tiles = samples(8) * [[[1]], [[1]], [[1 / 8]], [[1 / 8]]]
    tiles[3] = np.round(tiles[3] * 64) / 64
    init = "triangle_solve_tile_init(); triangle_solve_tile"
    systems = {f"{init}(2, 0, 0, 1)": tiles[2], f"{init}<DataFormat::Float16_b, true>(3, 0, 0, 1)": -tiles[3]}
    for call, got in in_dst(systems, tiles, ("float32",) * 3 + ("bfloat16",)).items():
        lower = np.tril(systems[call], -1) + np.eye(32)
        assert (abs(lower @ got[1] - tiles[0]) <= 16 * ULP * abs(lower) @ abs(got[1])).all(), call


def on_every_tile(call):
    return f"for (uint32_t tile = 0; tile < 4; tile++) {call}"


def test_random_numbers_are_uniform_and_independent_and_follow_their_seed(in_dst):
    draw = on_every_tile(f"rand_tile(tile, {bits(-3)}, {bits(8)})")
    seeds = ("0", "1", "2", "1, 1", "0xFFFFFFFF", "1, 0")
    results = in_dst([f"rand_tile_init({seed}); {draw}" for seed in seeds], samples(5))
    *drawn, again = (np.array(list(results.values()), np.float64) + 3) / 8
    assert_array_equal(again, drawn[1])
    drawn = np.array(drawn)
    assert drawn.min() >= 0 and drawn.max() < 1

    # Every bound is five standard deviations.
    digits = np.int64(drawn * 2**23)
    for shift in (0, 8, 17):
        counts = np.bincount((digits >> shift).ravel() % 64)
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 63 + 5 * np.sqrt(2 * 63)
    centred = (drawn - 0.5) * np.sqrt(12)
    # Between seeds, between tiles, between lanes, and between one lane's draws.
    for axis, distance in ((0, 1), (1, 1), (2, 1), (3, 2), (3, 1), (2, 4)):
        assert abs((centred * np.roll(centred, distance, axis)).mean()) < 5 / np.sqrt(drawn.size)


def test_dropout_and_stochastic_rounding(in_dst):
    tiles = np.float32(samples(6))
    chances = (0, 0.3, 1)
    drops = [f"dropout_tile(tile, {int(chance * (2**31 - 1))}, {bits(1.5)})" for chance in chances]
    calls = [f"dropout_kernel_init(9); {on_every_tile(drop)}" for drop in drops]
    calls.append(f"rand_tile_init(9); {on_every_tile('stochastic_round_tile(tile)')}")
    *dropped, rounded = np.array(list(in_dst(calls, tiles).values()), np.float32)
    for chance, got in zip(chances, dropped, strict=True):
        assert_array_equal(got[got != 0], (tiles * np.float32(1.5))[got != 0])
        assert abs((got == 0).mean() - chance) <= 5 * np.sqrt(chance * (1 - chance) / got.size)

    below, share = np.divmod(tiles.view(np.uint32), 2**16)
    went_up = rounded.view(np.uint32) / 2**16 - below
    assert set(went_up.ravel()) == {0, 1}
    for chosen in (share < 2**14, share > 3 * 2**14):
        assert abs(went_up[chosen].mean() - share[chosen].mean() / 2**16) < 0.06


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("two_pass_stats_update_rows(0, 8, 25)", "within one tile"),
        ("welford_update<8>(0, 0, std::array<uint32_t, 8>{})", "table of reciprocals is too short"),
    ],
)
def test_too_many_rows_are_a_compile_error(in_dst, call, message):
    with pytest.raises(metal.CompileError, match=message):
        in_dst([call], samples(7))
