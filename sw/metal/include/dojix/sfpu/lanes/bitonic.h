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

// Rows count through all of Dst. *Runs* of `length` rows start every `stride` rows, from `first` to before `end`.
// With `indexed`, each value's index is two tiles further on.
template <bool indexed, TopkTieOrder ties>
struct Network {
  static constexpr uint32_t TILES = indexed ? 4 : 2;

  DOJIX_INLINE static void set_direction(bool ascending) { configure_swaps(indexed, ascending); }

  // Orders each row of the runs with the one half a stride further. All are whole quads.
  [[gnu::noinline]] static void exchange(uint32_t first, uint32_t end, uint32_t stride, uint32_t length) {
    const uint32_t far = vector_at(stride / 2);
#pragma nounroll
    for (; first < end; first += stride) {
#pragma nounroll
      for (uint32_t row = first; row < first + length; row += QUAD) {
#pragma unroll
        for (const uint32_t face : {0u, FACE_VECTORS}) {
          move_origin(vector_at(row) + face);
          visit({0, 1, far, far + 1}, [] { order<ties>(R0, R2); order<ties>(R1, R3); });
        }
      }
    }
  }

  // Sorts runs that are bitonic, or of 4, in alternating directions. As on silicon, those that are shorter than a face
  // start descending. Of the steps between faces, it takes those with the distances from `widest` to `narrowest`.
  [[gnu::noinline]] static void sort(uint32_t first, uint32_t end, uint32_t stride, uint32_t length, bool ascending,
                                     uint32_t widest = TILE, uint32_t narrowest = FACE) {
    ascending &= length >= FACE;
#pragma nounroll
    for (; first < end; first += stride, ascending = !ascending) {
      const uint32_t stop = first + length;
      set_direction(ascending);
      if (length < FACE) {
        if (length > QUAD) exchange(first, stop, length, QUAD);
#pragma nounroll
        for (uint32_t row = first; row < stop; row += QUAD) sort_four(row);
        continue;
      }
      for (uint32_t distance = std::min(widest, length / 2); distance >= narrowest; distance /= 2) {
        exchange(first, stop, 2 * distance, distance);
      }
#pragma nounroll
      for (uint32_t row = first; row < stop; row += FACE) sort_sixteen(row);
    }
  }

 private:
  // Runs `steps` on four vectors, in R0 to R3.
  [[gnu::flatten]] DOJIX_INLINE static void visit(std::array<uint32_t, QUAD> vectors, auto&& steps) {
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
  DOJIX_INLINE static void sort_four(uint32_t row) {
    move_origin(vector_at(row));
    visit(std::to_array(PARTS), [] {
      transpose();
      butterfly();
      order<ties>(R1, R2);
      transpose();
    });
  }

  // The distances 8 and 4 lie between registers, and so do 2 and 1 once those are transposed.
  DOJIX_INLINE static void sort_sixteen(uint32_t row) {
    move_origin(vector_at(row));
#pragma unroll
    for (const uint32_t part : PARTS) {
      visit({part, part + vector_at(4), part + vector_at(8), part + vector_at(12)}, [] {
        butterfly();
        transpose();
        butterfly();
        transpose();
      });
    }
  }
};

}  // namespace dojix::vector::lanes
