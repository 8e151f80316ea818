// Metalium's mean and variance of each column, in two passes over shifted data.
//
// The first pass sums the differences from an *anchor*, which is the first row and stands in MEAN. The second sums the
// squared differences from the mean. The template arguments that ask for two accumulators change nothing here: each
// call uses two, and adds them up at its end.
#pragma once

#include <dojix/sfpu/lanes/welford.h>

namespace dojix::vector::lanes {

constexpr Register ANCHOR = R7;

template <bool squared, bool anchors>
DOJIX_INLINE void sum_differences(uint32_t dst, uint32_t first, uint32_t count) {
  DOJIX_REQUIRE(first + count <= TILE, rows_beyond_tile);
  launch<NEEDS_NOTHING>(dst, [&] {
    constexpr Register ODD_SUM = R6;
    copy(ODD_SUM, ZERO);
    if (anchors) copy(SUM, ZERO);
    each_quad_by_rows(dst, first, first + count, [&](uint32_t quad) {
      const auto each_chosen = [&] [[gnu::always_inline]] (auto&& step) {
        each_of_four([&](Register x) {
          if (count == TILE || quad + x - first < count) step(x);
        });
      };
      if (anchors) each_chosen([&](Register x) { if (quad + x == first) copy(MEAN, x); });
      each_chosen([](Register x) { subtract(x, x, MEAN); });
      each_chosen([](Register x) { multiply_add(x % 2 ? ODD_SUM : SUM, x, squared ? x : ONE, x % 2 ? ODD_SUM : SUM); });
    });
    add(SUM, SUM, ODD_SUM);
  });
}

// Gives every lane of R0 the sum of all of them. It overwrites R1 to R3.
DOJIX_INLINE void sum_lanes() {
#pragma unroll
  for (uint32_t distance = 1; distance < ROW_LANES; distance *= 2) {
#pragma unroll
    for (uint32_t n = 0; n < distance; n++) rotate(R1, n ? R1 : R0);
    add(R0, R0, R1);
  }
  const auto repeat = [] [[gnu::always_inline]] { each_of_four([](Register n) { if (n != R0) copy(n, R0); }); };
  repeat();
  transpose();
  add(R0, R0, R1);
  add(R2, R2, R3);
  add(R0, R0, R2);
  repeat();
  transpose();
}

DOJIX_INLINE void average_lanes() {
  sum_lanes();
  set(R1, __builtin_bit_cast(uint32_t, 1.0f / TILE));
  multiply(R0, R0, R1);
}

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

template <auto...>
ALWI void two_pass_stats_init_shifted() { initialise<Init::PLAIN>(); }

template <auto...>
ALWI void two_pass_stats_clear() { lanes::clear_statistics(); }

template <ckernel::TwoPassAccumulation kind, ckernel::TwoPassAnchor anchor = ckernel::TwoPassAnchor::Reuse, bool dual = true>
ALWI void two_pass_stats_update_shifted_rows(uint32_t dst, uint32_t first, uint32_t count) {
  constexpr bool squared = kind == ckernel::TwoPassAccumulation::CentredM2;
  lanes::sum_differences<squared, !squared && anchor == ckernel::TwoPassAnchor::Initialise>(dst, first, count);
}

// Ends the first pass. Here and below, `reciprocal` is that of the number of rows.
template <bool dual = true, bool keeps_anchor = false>
ALWI void two_pass_stats_finish_shifted_mean(ScalarBits reciprocal) {
  using namespace lanes;
  on_registers([&] {
    if (keeps_anchor) copy(ANCHOR, MEAN);
    set(R0, reciprocal);
    multiply_add(MEAN, SUM, R0, MEAN);
    copy(SUM, ZERO);
  });
}

template <bool dual = true>
ALWI void two_pass_stats_update_rows(uint32_t dst, uint32_t first, uint32_t count) {
  lanes::sum_differences<true, false>(dst, first, count);
}

template <bool dual = true>
ALWI void two_pass_stats_save_state(uint32_t dst) { welford_save_state(dst); }

template <bool dual>
ALWI void two_pass_stats_switch_group(uint32_t dst, uint32_t saved, uint32_t restored) {
  welford_save_state(dst, saved);
  welford_restore_state(dst, restored);
}

// An anchor is the first vector of a tile of its own, or takes the place of group 1 in a saved state.
#define DOJIX_ANCHOR(name, access, vector) \
  template <auto...>                       \
  ALWI void two_pass_stats_##name(uint32_t dst) { launch<NEEDS_NOTHING>(dst, [] { lanes::access(lanes::ANCHOR, vector); }); }
DOJIX_ANCHOR(save_anchor, store, 0)
DOJIX_ANCHOR(restore_anchor, load, 0)
DOJIX_ANCHOR(save_anchor_to_state, store, 2)
DOJIX_ANCHOR(restore_anchor_from_state, load, 2)
#undef DOJIX_ANCHOR

// Chan's rule for two populations: the state in the registers, of `rows` rows, joins the one saved in `dst`.
template <bool dual = true>
ALWI void two_pass_stats_combine_block(uint32_t dst, ScalarBits total_reciprocal, ScalarBits rows) {
  using namespace lanes;
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    constexpr Register SAVED = R0, DELTA = R1, SHARE = R2, ROWS = R3;
    set(SHARE, total_reciprocal);
    set(ROWS, rows);
    multiply(SHARE, SHARE, ROWS);
    load(SAVED, 0);
    subtract(DELTA, MEAN, SAVED);
    multiply_add(MEAN, DELTA, SHARE, SAVED);
    load(SAVED, TILE_VECTORS);
    add(SUM, SUM, SAVED);
    subtract(SHARE, ONE, SHARE);
    multiply(ROWS, ROWS, SHARE);
    multiply(DELTA, DELTA, DELTA);
    multiply_add(SUM, DELTA, ROWS, SUM);
    store_group(0);
  });
}

template <bool dual = true, bool with_mean = true>
ALWI void two_pass_stats_finalize_to_row(uint32_t dst, ScalarBits reciprocal) { lanes::finish_to_row(dst, reciprocal, with_mean); }

// The mean is row 0, the anchor, less row 16.
template <bool dual = true>
ALWI void two_pass_stats_finalize_split_mean_to_row(uint32_t dst, ScalarBits reciprocal) {
  using namespace lanes;
  finish_to_row(dst, reciprocal, false);
  launch<NEEDS_NOTHING>(dst, [] {
    store_row(ANCHOR, 0);
    subtract(R0, ANCHOR, MEAN);
    store_row(R0, vector_at(FACE));
  });
}

template <bool dual = true>
ALWI void two_pass_stats_finalize_to_face(uint32_t dst, uint32_t group, ScalarBits reciprocal) {
  lanes::finish_to_group(dst, group, reciprocal);
}

// Of all 32 columns together, by the law of total variance. Unless `averages`, the variance is 32 times too great.
template <bool dual = true, bool averages = true>
ALWI void two_pass_stats_finalize_and_combine_to_face(uint32_t dst, uint32_t group, ScalarBits reciprocal) {
  using namespace lanes;
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    // A second round takes out the first one's rounding, which may be large beside the spread.
    constexpr Register DELTA = R6;
    const uint32_t place = 2 * group;
    copy(R0, MEAN);
    average_lanes();
    subtract(DELTA, MEAN, R0);
    copy(MEAN, R0);
    copy(R0, DELTA);
    average_lanes();
    subtract(DELTA, DELTA, R0);
    add(MEAN, MEAN, R0);
    find_variance(reciprocal);
    multiply_add(R0, DELTA, DELTA, R0);
    averages ? average_lanes() : sum_lanes();
#pragma unroll
    for (const uint32_t odd : {0u, 1u}) {
      store(MEAN, place + odd);
      store(R0, TILE_VECTORS + place + odd);
    }
  });
}

}  // namespace dojix::vector::api
