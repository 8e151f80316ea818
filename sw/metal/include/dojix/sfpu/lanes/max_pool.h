// Metalium's maximum down the columns of a tile, with its index.
#pragma once

#include <dojix/sfpu/lanes/bitonic.h>

namespace dojix::vector::lanes {

// The greatest so far, of the even columns in R0 and of the odd ones in R1. Of equals, the least index wins.
struct Tournament {
  uint32_t values, indices;

  DOJIX_INLINE void enter(uint32_t vector, Register first = R0) const {
#pragma unroll
    for (const uint32_t odd : {0u, 1u}) {
      load(Register(first + odd), values * TILE_VECTORS + vector + odd, VALUE_ACCESS);
      load(index_of(Register(first + odd)), indices * TILE_VECTORS + vector + odd, INDEX_ACCESS);
    }
  }

  DOJIX_INLINE static void play() {
    order<TopkTieOrder::Descending>(R0, R2);
    order<TopkTieOrder::Descending>(R1, R3);
  }

  DOJIX_INLINE void challenge(uint32_t vector) const {
    enter(vector, R2);
    play();
  }

  // Takes the quads from `vector` on. The winners end in the first row of lanes, or if `paired`, in the first two.
  DOJIX_INLINE void reduce(uint32_t vector, uint32_t quads, bool paired) const {
    enter(vector);
#pragma nounroll
    for (uint32_t quad = 1; quad < quads; quad++) challenge(vector + 2 * quad);
    transpose();
    play();
    if (!paired) order<TopkTieOrder::Descending>(R0, R1);
    transpose();
  }

  DOJIX_INLINE void record(uint32_t vector) const {
#pragma unroll
    for (const Register odd : {R0, R1}) {
      store(odd, values * TILE_VECTORS + vector + odd, VALUE_ACCESS);
      store(index_of(odd), indices * TILE_VECTORS + vector + odd, INDEX_ACCESS);
    }
  }
};

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

DOJIX_INIT_WITH(max_reduce_with_indices, Init::MAX_POOL)

// In ROW_MAJOR, a row of 32 is two consecutive rows of a face.
//
// As on silicon, it takes 9 rows, or all 32 if `rows` is more. With `accumulate`, the tile after each of the two keeps
// the result over all the chunks so far.
template <int rows = 9, ckernel::DataLayout layout = ckernel::DataLayout::TILE, bool accumulate = false, int iterations = 8,
          bool wide = DST_ACCUM_MODE>
ALWI void max_reduce_with_indices(uint32_t values, uint32_t indices, uint32_t chunk = 0) {
  constexpr bool paired = layout == ckernel::DataLayout::ROW_MAJOR, is_window = rows <= 9, keeps = accumulate && !is_window;
  static_assert(rows <= 32 && (paired || (is_window && !accumulate)),
                "max_reduce_with_indices takes up to 32 rows, and only ROW_MAJOR takes more than 9, or accumulates");
  launch<needing(Init::MAX_POOL)>(Tiles{values, indices, values + keeps, indices + keeps}, [&] {
    const lanes::Tournament tournament{values, indices};
    constexpr uint32_t quads = (is_window ? 8 : TILE) * (paired ? 2 : 1) / lanes::QUAD;
    lanes::configure_swaps(true);
#pragma nounroll
    for (uint32_t face = 0; face < (paired ? 1 : 2); face++) {
      const uint32_t first = face * FACE_VECTORS;
      tournament.reduce(first, quads, paired);
      if (is_window) tournament.challenge(first + 2 * quads);
      if (keeps && chunk) tournament.challenge(TILE_VECTORS);
      if (keeps) tournament.record(TILE_VECTORS);
      tournament.record(first);
    }
    lanes::configure_swaps(false);
  });
}

}  // namespace dojix::vector::api
