// Batcher's bitonic sorting network, down each of the 32 columns of two tiles.
#pragma once

#include <dojix/sfpu/lanes/registers.h>

namespace dojix::vector::lanes {

using ckernel::TopkTieOrder;

// With `indexed`, the values are in R0 to R3, and each one's index moves with it, in the register 4 higher.
DOJIX_INLINE void configure_swaps(bool indexed, bool reversed = false) {
  constexpr uint32_t LANE_CONFIG = 15, IS_IMMEDIATE = 1, TRACK_INDEX = 1 << 2, REVERSE_SWAP = 1 << 8;
  TT_SFPCONFIG(indexed * TRACK_INDEX | reversed * REVERSE_SWAP, LANE_CONFIG, IS_IMMEDIATE);
}

DOJIX_INLINE constexpr Register index_of(Register value) { return Register(value + QUAD); }
constexpr Access VALUE_ACCESS = DST_ACCUM_MODE ? WORD : FLOAT, INDEX_ACCESS = DST_ACCUM_MODE ? WORD : HALFWORD;

// A compare-exchange, which leaves the greater in `first` unless swaps are reversed.
// `ties` is the direction of the whole sort, along which equal values keep their indices rising.
template <TopkTieOrder ties>
DOJIX_INLINE void order(Register first, Register second) {
  TT_SFPSWAP(0, first, second, SFPSWAP_MOD1_VEC_MIN_MAX);
  if constexpr (ties != TopkTieOrder::Unset) {
    constexpr uint32_t SETS_FLAGS = 1;
    const bool is_descending = ties == TopkTieOrder::Descending;
    TT_SFPLE(0, first, second, SETS_FLAGS);
    TT_SFPLE(0, second, first, SETS_FLAGS);
    TT_SFPSWAP(0, index_of(is_descending ? second : first), index_of(is_descending ? first : second), SFPSWAP_MOD1_VEC_MIN_MAX);
    TT_SFPENCC(0, 0, 0, 0);
  }
}

// A *place* is a row of the two tiles from `tile` on. With `indexed`, the next two tiles hold the indices.
template <bool indexed, TopkTieOrder ties>
struct Network {
  static constexpr uint32_t PLACES = 2 * TILE, TILES = indexed ? 4 : 2;

  uint32_t tile;

  DOJIX_INLINE void set_direction(bool ascending) const { configure_swaps(indexed, ascending); }
  DOJIX_INLINE void finish() const { configure_swaps(false); }

  // Orders each of `count` places from `first` on with the one `distance` further. Both are multiples of 4.
  [[gnu::noinline]] void exchange(uint32_t first, uint32_t count, uint32_t distance) const {
    const uint32_t far = vector_at(distance);
#pragma nounroll
    for (uint32_t place = first; place < first + count; place += QUAD) {
#pragma unroll
      for (const uint32_t face : {0u, FACE_VECTORS}) {
        visit(vector_at(place) + face, {0, 1, far, far + 1}, [] { order<ties>(R0, R2); order<ties>(R1, R3); });
      }
    }
  }

  // Sorts a bitonic run, or any run of 4. Of the steps between faces, it takes those from `widest` to `narrowest`.
  [[gnu::noinline]] void sort(uint32_t first, uint32_t length, uint32_t widest = TILE, uint32_t narrowest = FACE) const {
    const uint32_t end = first + length;
    for (uint32_t distance = std::min(widest, length / 2); distance >= narrowest; distance /= 2) {
      for (uint32_t place = first; place < end; place += 2 * distance) exchange(place, distance, distance);
    }
    if (length >= FACE) {
#pragma nounroll
      for (uint32_t place = first; place < end; place += FACE) sort_sixteen(place);
      return;
    }
    if (length > QUAD) exchange(first, QUAD, QUAD);
#pragma nounroll
    for (uint32_t place = first; place < end; place += QUAD) sort_four(place);
  }

 private:
  // Runs `steps` on four vectors, in R0 to R3.
  [[gnu::flatten]] DOJIX_INLINE void visit(uint32_t origin, std::array<uint32_t, QUAD> vectors, auto&& steps) const {
    move_origin(tile * TILE_VECTORS + origin);
    each_of_four([&](Register n) {
      load(n, vectors[n], VALUE_ACCESS);
      if (indexed) load(index_of(n), vectors[n] + 2 * TILE_VECTORS, INDEX_ACCESS);
    });
    steps();
    each_of_four([&](Register n) {
      store(n, vectors[n], VALUE_ACCESS);
      if (indexed) store(index_of(n), vectors[n] + 2 * TILE_VECTORS, INDEX_ACCESS);
    });
  }

  DOJIX_INLINE static void butterfly() {
    order<ties>(R0, R2);
    order<ties>(R1, R3);
    order<ties>(R0, R1);
    order<ties>(R2, R3);
  }

  // One more comparator makes a butterfly sort any four.
  DOJIX_INLINE void sort_four(uint32_t place) const {
    visit(vector_at(place), std::to_array(PARTS), [] {
      transpose();
      butterfly();
      order<ties>(R1, R2);
      transpose();
    });
  }

  // The distances 8 and 4 lie between registers, and so do 2 and 1 once those are transposed.
  DOJIX_INLINE void sort_sixteen(uint32_t place) const {
#pragma nounroll
    for (const uint32_t part : PARTS) {
      visit(vector_at(place) + part, {vector_at(0), vector_at(4), vector_at(8), vector_at(12)}, [] {
        butterfly();
        transpose();
        butterfly();
        transpose();
      });
    }
  }
};

}  // namespace dojix::vector::lanes
