// Transposes a tile that is in Dst already.
#pragma once

#include <dojix/compute/tiles.h>

namespace dojix::compute {

// Makes `mask` all ones for the elements whose number has `bit` clear.
DOJIX_INLINE void mark_where_clear(vector::Operand mask, uint32_t bit) {
  using namespace vector;
  const uint32_t first = bit - bit % COLUMN_BITS;
  Face{}.set(mask, vector::copy(bits(~0u)).keeping(first ? Keep::ROW : Keep::COLUMN));
  for (uint32_t other = first; other < first + COLUMN_BITS; other++) {
    if (other != bit) fold<vector::bit_or>(mask, other, other + 1);
  }
}

// A face is transposed by exchanging each bit of its elements' column with that bit of their row.
template <bool is_32bit>
DOJIX_INLINE void transpose_in_place(uint32_t dst, bool of_faces) {
  using namespace vector;
  constexpr Operand moves = R4, spare = R5;
  begin<Setup{Routine::TRANSPOSE_DST, is_32bit}>(dst);
  for (uint32_t face = 0; face < FACES; face++) Face{face}.set(reg(face), DST);
  for (uint32_t bit = 0; bit < COLUMN_BITS; bit++) {
    mark_where_clear(moves, bit);
    mark_where_clear(spare, bit + COLUMN_BITS);
    Face{}.set(moves, vector::bit_xor(moves, spare));
    for (uint32_t face = 0; face < FACES; face++) {
      Face{}.set(spare, reg(face).swapped(bit + COLUMN_BITS));
      Face{}.set(reg(face), vector::select(moves, spare.swapped(bit), reg(face)));
    }
  }
  for (uint32_t face = 0; face < FACES; face++) Face{face}.set(DST, reg(of_faces ? face % 2 * 2 + face / 2 : face));
}

}  // namespace dojix::compute
