// Starts a kernel that copies tiles to Dst and runs vector functions on them.
#pragma once

#include <api/compute/tile_move_copy.h>
#include <dojix/sfpi/low_level.h>

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void unary_op_init_common(uint32_t in, uint32_t out = 16, DOJIX_LINE) {
  dojix::compute::full_init(in, in, out, dojix::compute::choose_copies(false, false));
  dojix::compute::doubt_adding();
}

template <DOJIX_DST_WIDTH>
ALWI void init_sfpu(uint32_t in, uint32_t out = 16, DOJIX_LINE) {
  unary_op_init_common(in, out);
}

}  // namespace ckernel
