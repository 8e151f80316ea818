// Starts a kernel that copies tiles to Dst and runs vector functions on them.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

ALWI void unary_op_init_common(uint32_t, uint32_t = 16) {
  dojix::compute::set_copies(false, false);
  dojix::compute::reset_packer();
}

ALWI void init_sfpu(uint32_t in, uint32_t out = 16) { unary_op_init_common(in, out); }

}  // namespace ckernel
