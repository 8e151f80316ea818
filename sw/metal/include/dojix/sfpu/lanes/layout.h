// Where a tile's rows and columns lie among the vector unit's lanes.
//
// A vector is the even or the odd columns of a *quad*, which is four rows, in one face. So the lanes form 4 rows of 8,
// and a quad of the whole tile is four vectors.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector::lanes {

constexpr uint32_t QUAD = 4, TILE_QUADS = TILE / QUAD, ROW_LANES = 8;

// From a quad's first vector: the even and the odd columns of the left face, and then of the right.
constexpr uint32_t PARTS[] = {0, 1, FACE_VECTORS, FACE_VECTORS + 1};

// The first vector of the quad that holds a row. Rows count on through the following tiles.
DOJIX_INLINE constexpr uint32_t vector_at(uint32_t row) { return row / FACE * FACE + row % FACE / QUAD * 2; }

// Runs body(row) with `dst_reg[0]` at each quad of some tiles in turn.
[[gnu::flatten]] DOJIX_INLINE void each_quad(uint32_t tiles, auto&& body) {
#pragma nounroll
  for (uint32_t row = 0; row < tiles * TILE; row += QUAD) {
    body(row);
    dst_reg += 2;
    if (row % FACE == FACE - QUAD) dst_reg += FACE_VECTORS;
  }
}

// Runs `body` with `dst_reg[0]` at the first of `count` tiles.
template <Init setup>
[[gnu::flatten]] DOJIX_INLINE void on_tiles(uint32_t first, uint32_t count, auto&& body) {
  launch<needing(setup)>(Tiles{first, first + count - 1}, [&] [[gnu::flatten]] {
    set_offset(first);
    body();
  });
}

DOJIX_INLINE vUInt lane_row() { return vUInt(vInt(vConstTileId)) >> 4; }
DOJIX_INLINE vBool is_first_column() { return (vInt(vConstTileId) & 2 * (ROW_LANES - 1)) == 0; }

}  // namespace dojix::vector::lanes
