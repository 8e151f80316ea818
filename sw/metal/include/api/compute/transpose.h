// Transposes a tile on its way from a circular buffer to Dst, or in Dst.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/transpose.h>

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void transpose_init(uint32_t, DOJIX_LINE) {
  dojix::compute::init({dojix::Routine::TRANSPOSE});
}

template <DOJIX_DST_WIDTH>
ALWI void transpose_tile(uint32_t cb, uint32_t index, uint32_t dst) {
  dojix::compute::load<dojix::Setup{dojix::Routine::TRANSPOSE}>(cb, index, dst, {.transpose = true});
}

template <DOJIX_DST_WIDTH>
ALWI void transpose_block(uint32_t cb, uint32_t index, uint32_t dst, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) transpose_tile(cb, index + n, dst + n);
}

template <bool is_32bit = false, bool transpose_of_faces = true>
ALWI void transpose_dest_init(uint32_t = 0) {
  dojix::compute::set_math({dojix::Routine::TRANSPOSE_DST, is_32bit});
}

// As on silicon, only the 32-bit form can leave the faces in their places.
template <bool is_32bit = false, bool transpose_of_faces = true>
ALWI void transpose_dest(uint32_t dst) {
  dojix::compute::transpose_in_place<is_32bit>(dst, transpose_of_faces || !is_32bit);
}

// Older names.
ALWI void transpose_wh_init(uint32_t in, uint32_t out = 16) {
  dojix::compute::full_init(in, in, out, {dojix::Routine::TRANSPOSE});
}

ALWI void transpose_wh_init_short(uint32_t cb) { transpose_init(cb); }
ALWI void transpose_wh_tile(uint32_t cb, uint32_t index, uint32_t dst) { transpose_tile(cb, index, dst); }

template <bool is_32bit = false>
ALWI void transpose_wh_dest_init_short() {
  transpose_dest_init<is_32bit>();
}

template <bool is_32bit = false>
ALWI void transpose_wh_dest(uint32_t dst) {
  transpose_dest<is_32bit>(dst);
}

}  // namespace ckernel
