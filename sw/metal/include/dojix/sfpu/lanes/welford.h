// Metalium's mean and variance of each column, by Welford's online algorithm.
//
// The state has a lane for each column, and stays in the same registers as on silicon.
#pragma once

#include <api/compute/tile_move_copy.h>
#include <dojix/sfpu/lanes/registers.h>

namespace dojix::vector::lanes {

[[gnu::error("the rows must lie within one tile")]] void rows_beyond_tile();
[[gnu::error("the table of reciprocals is too short for that many rows")]] void too_few_reciprocals();

// SUM is that of the squared differences from the mean, which is known as M2.
constexpr Register MEAN = R4, SUM = R5;

// The bits of 1 / (index + 1), from a table unless that is empty.
template <size_t size>
DOJIX_INLINE uint32_t reciprocal_at(uint32_t index, const std::array<uint32_t, size>& table) {
  if constexpr (size) return table[index];
  else return __builtin_bit_cast(uint32_t, 1.0f / float(index + 1));
}

DOJIX_INLINE void clear_statistics() {
  on_registers([] {
    copy(MEAN, ZERO);
    copy(SUM, ZERO);
  });
}

// A group's state is one vector, in the same place of two tiles.
DOJIX_INLINE void store_group(uint32_t group, Register second = SUM) {
  store(MEAN, 2 * group);
  store(second, TILE_VECTORS + 2 * group);
}
DOJIX_INLINE void load_group(uint32_t group) {
  load(MEAN, 2 * group);
  load(SUM, TILE_VECTORS + 2 * group);
}

// Leaves the variance in R0.
DOJIX_INLINE void find_variance(uint32_t reciprocal) {
  set(R0, reciprocal);
  multiply(R0, SUM, R0);
}

DOJIX_INLINE void finish_to_row(uint32_t dst, uint32_t reciprocal, bool with_mean = true) {
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    if (with_mean) store_row(MEAN, 0);
    find_variance(reciprocal);
    store_row(R0, TILE_VECTORS);
  });
}

DOJIX_INLINE void finish_to_group(uint32_t dst, uint32_t group, uint32_t reciprocal) {
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    find_variance(reciprocal);
    store_group(group, R0);
  });
}

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

template <auto...>
ALWI void welford_clear() { lanes::clear_statistics(); }

template <ckernel::WelfordInitMode mode = ckernel::WelfordInitMode::ClearStats>
ALWI void welford_init() {
  initialise<Init::WELFORD>();
  if (mode == ckernel::WelfordInitMode::ClearStats) lanes::clear_statistics();
}

// Makes ready for `copy_tile` again, after other work.
template <bool wide = DST_ACCUM_MODE>
ALWI void welford_reinit(uint32_t buffer, uint32_t = 0) { ckernel::copy_tile_to_dst_init_short(buffer); }

// `seen` rows have come before.
template <uint32_t size>
ALWI void welford_update_rows(uint32_t dst, uint32_t seen, uint32_t first, uint32_t count, const std::array<uint32_t, size>& reciprocals) {
  using namespace lanes;
  DOJIX_REQUIRE(first + count <= TILE, rows_beyond_tile);
  DOJIX_REQUIRE(!size || seen + count <= size, too_few_reciprocals);
  launch<needing(Init::WELFORD)>(dst, [&] {
    each_quad_by_rows(dst, first, first + count, [&](uint32_t quad) {
      each_of_four([&](Register x) {
        if (quad + x - first >= count) return;
        constexpr Register DELTA = R6, WEIGHT = R7;
        subtract(DELTA, x, MEAN);
        set(WEIGHT, reciprocal_at(seen++, reciprocals));
        multiply_add(MEAN, DELTA, WEIGHT, MEAN);
        subtract(x, x, MEAN);
        multiply_add(SUM, DELTA, x, SUM);
      });
    });
  });
}

template <uint32_t size>
ALWI void welford_update(uint32_t dst, uint32_t seen, const std::array<uint32_t, size>& reciprocals) {
  welford_update_rows<size>(dst, seen, 0, TILE, reciprocals);
}

template <auto...>
ALWI void welford_save_state(uint32_t dst, uint32_t group = 0) {
  lanes::on_tiles<Init::PLAIN>(dst, 2, [&] { lanes::store_group(group); });
}

template <auto...>
ALWI void welford_restore_state(uint32_t dst, uint32_t group = 0) {
  lanes::on_tiles<Init::PLAIN>(dst, 2, [&] { lanes::load_group(group); });
}

// The variance is M2 / (last + 1).
template <size_t size>
ALWI void welford_finalize_to_row(uint32_t dst, uint32_t last, const std::array<uint32_t, size>& reciprocals) {
  DOJIX_REQUIRE(!size || last < size, lanes::too_few_reciprocals);
  lanes::finish_to_row(dst, lanes::reciprocal_at(last, reciprocals));
}

template <size_t size>
ALWI void welford_finalize_to_face(uint32_t dst, uint32_t group, uint32_t last, const std::array<uint32_t, size>& reciprocals) {
  DOJIX_REQUIRE(!size || last < size, lanes::too_few_reciprocals);
  lanes::finish_to_group(dst, group, lanes::reciprocal_at(last, reciprocals));
}

template <size_t size>
ALWI void welford_finalize_to_face(uint32_t dst, uint32_t last, const std::array<uint32_t, size>& reciprocals) {
  welford_finalize_to_face<size>(dst, 0, last, reciprocals);
}

}  // namespace dojix::vector::api
