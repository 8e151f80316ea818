// Transposes a tile that is in Dst already, by way of Src A's stash.
#pragma once

#include <dojix/compute/matrix.h>

namespace dojix::compute {

template <bool is_32bit>
DOJIX_INLINE void transpose_in_place(uint32_t dst, bool of_faces) {
  constexpr Setup setup{Routine::TRANSPOSE_DST, is_32bit};
  matrix<setup>(dst, {.op = MatrixOp::STASH_A});
  matrix<setup>(dst, {.op = MatrixOp::MOVE, .stashed = FREE_A, .transpose = true, .exchange = of_faces});
}

}  // namespace dojix::compute
