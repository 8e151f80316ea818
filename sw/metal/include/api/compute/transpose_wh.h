// From a circular buffer to Dst, transposed.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

ALWI void transpose_wh_init(uint32_t, uint32_t = 16) { dojix::compute::reset_packer(); }
ALWI void transpose_wh_init_short(uint32_t) {}

ALWI void transpose_wh_tile(uint32_t cb, uint32_t index, uint32_t dst) {
  dojix::compute::load(cb, index, dst, {.transpose = true});
}

}  // namespace ckernel
