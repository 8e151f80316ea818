// From a circular buffer to Dst.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

// As on silicon, `transpose` only exchanges two faces. A whole transpose needs both.
template <DOJIX_DST_WIDTH>
ALWI void copy_init(uint32_t, uint32_t transpose = 0, uint32_t transpose_within_16x16_face = 0, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_copies(transpose, transpose_within_16x16_face));
}

template <DOJIX_DST_WIDTH>
ALWI void copy_tile(uint32_t cb, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
  load<dojix::Setup{dojix::Routine::COPY}>(cb, index, dst, {.transpose = copies_transposed, .exchange = copies_exchanged});
}

template <DOJIX_DST_WIDTH>
ALWI void copy_block(uint32_t cb, uint32_t index, uint32_t dst, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) copy_tile(cb, index + n, dst + n);
}

// Other chips need an unpack between a wait and a pop. Blackhole does not, and moves no data here.
ALWI void dummy_unpack(uint32_t) {}

// Older names.
template <DOJIX_DST_WIDTH>
ALWI void copy_tile_to_dst_init_short(uint32_t cb = 0, uint32_t transpose = 0, uint32_t within_faces = 0, DOJIX_LINE) {
  copy_init(cb, transpose, within_faces);
}

template <DOJIX_DST_WIDTH>
ALWI void copy_tile_init(uint32_t cb = 0, DOJIX_LINE) {
  copy_init(cb);
}

template <DOJIX_DST_WIDTH>
ALWI void copy_tile_to_dst_init_short_with_dt(uint32_t old_cb, uint32_t cb, uint32_t transpose = 0) {
  reconfig_data_format_srca(old_cb, cb);
  copy_init(cb, transpose);
}

ALWI void copy_block_matmul_partials(uint32_t cb, uint32_t index, uint32_t dst, uint32_t count) {
  copy_block(cb, index, dst, count);
}

}  // namespace ckernel
