// The maximum of each row of several tiles. Only face 0 of the scaler counts.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {

// As on silicon, the init says how many tiles there are.
static uint32_t block_max_tiles;

DOJIX_INLINE void block_max(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst, uint32_t count) {
#pragma nounroll
  for (uint32_t n = 0; n < count; n++) {
    pool<Greatest, REDUCE_ROW, Setup{Routine::BLOCK_MAX}>(cb, cb_scaler, index + n, 0, dst);
  }
  if constexpr (on_math) mirror_rows();
}

DOJIX_INLINE void init_block_max(uint32_t count) {
  block_max_tiles = count;
  init({Routine::BLOCK_MAX});
}

}  // namespace dojix::compute

namespace ckernel {

ALWI void reduce_block_max_row_init_runtime(uint32_t, uint32_t block_ct_dim, uint32_t, uint32_t) {
  dojix::compute::init_block_max(block_ct_dim);
  dojix::compute::set_mask(dojix::Keep::COLUMN, true);
}

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_init(uint32_t out = 16) {
  reduce_block_max_row_init_runtime(out, block_ct_dim, 0, 1);
}

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_reinit_short(uint32_t out) {
  reduce_block_max_row_init<block_ct_dim>(out);
}

// v0.67's leaves the packer alone.
template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_reinit_short() {
  dojix::compute::init_block_max(block_ct_dim);
}

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
  block_max(cb, cb_scaler, index, dst, block_max_tiles ? block_max_tiles : block_ct_dim);
}

ALWI void reduce_block_max_row_runtime(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
  block_max(cb, cb_scaler, index, dst, block_max_tiles ? block_max_tiles : 1);
}

template <bool = false>
ALWI void reduce_block_max_row_uninit(uint32_t = 0) {
  dojix::compute::uninit_unpack(dojix::Routine::BLOCK_MAX);
  dojix::compute::set_mask(dojix::Keep::ALL);
}

ALWI void reduce_block_max_row_uninit_runtime(uint32_t cb) { reduce_block_max_row_uninit(cb); }

}  // namespace ckernel
