// A kernel's first call: it gives Src A, Src B and the packer their formats.
#pragma once

#include <api/compute/common_globals.h>

namespace ckernel {

// A matmul takes its first operand through Src B, and so needs `SrcOrder::Reverse`.
template <SrcOrder order = SrcOrder::Regular>
ALWI void compute_kernel_hw_startup(uint32_t first, uint32_t second, uint32_t out) {
  constexpr bool reverse = order == SrcOrder::Reverse;
  dojix::compute::start_up(reverse ? second : first, reverse ? first : second, out, {}, {}, dojix::Startup::ONCE);
}

ALWI void compute_kernel_hw_startup(uint32_t in, uint32_t out) { compute_kernel_hw_startup(in, in, out); }

}  // namespace ckernel
