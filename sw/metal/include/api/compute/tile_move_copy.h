// From a circular buffer to Dst.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

// As on silicon, `transpose` only exchanges two faces. A whole transpose needs both.
ALWI void copy_tile_to_dst_init_short(uint32_t = 0, uint32_t transpose = 0, uint32_t transpose_within_16x16_face = 0) {
  dojix::compute::set_copies(transpose, transpose_within_16x16_face);
}

ALWI void copy_tile_init(uint32_t = 0) { copy_tile_to_dst_init_short(); }

ALWI void copy_tile_to_dst_init_short_with_dt(uint32_t, uint32_t cb, uint32_t transpose = 0) {
  copy_tile_to_dst_init_short(cb, transpose);
}

ALWI void copy_tile(uint32_t cb, uint32_t index, uint32_t dst) {
  dojix::compute::load(cb, index, dst, {.transpose = dojix::compute::copies_transposed});
  if (dojix::compute::copies_exchanged) dojix::compute::exchange_faces(dst);
}

ALWI void copy_block_matmul_partials(uint32_t cb, uint32_t index, uint32_t dst, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) copy_tile(cb, index + n, dst + n);
}

}  // namespace ckernel
