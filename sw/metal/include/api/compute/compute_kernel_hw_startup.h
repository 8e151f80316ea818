// Every command carries its buffer's format, so starting up only puts the packer's options back.
#pragma once

#include <api/compute/common_globals.h>

namespace ckernel {

ALWI void compute_kernel_hw_startup(uint32_t, uint32_t, uint32_t) { dojix::compute::reset_packer(); }
ALWI void compute_kernel_hw_startup(uint32_t, uint32_t) { dojix::compute::reset_packer(); }

}  // namespace ckernel
