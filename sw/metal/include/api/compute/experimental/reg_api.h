// On a card these have the math processor clear Dst, and not the packer. Either way, it is blank once it is acquired.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void tile_regs_acquire_math_clear() { tile_regs_acquire(); }

ALWI void tile_regs_release_math_clear() { tile_regs_release(); }

}  // namespace ckernel
