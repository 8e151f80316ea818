// The maximum of each row of several tiles.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/reduce.h>

namespace ckernel {

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_init() {}

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_reinit_short() {}

template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
#pragma nounroll
  for (uint32_t n = 0; n < block_ct_dim; n++) reduce<Greatest, dojix::Keep::COLUMN>(cb, cb_scaler, index + n, 0, dst);
}

template <bool clear_fp32_accumulation = false>
ALWI void reduce_block_max_row_uninit(uint32_t = 0) {
  dojix::compute::forget_reduced();
}

}  // namespace ckernel
