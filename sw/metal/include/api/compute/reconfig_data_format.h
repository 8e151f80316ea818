// Every unpack command carries its buffer's format, so what these ask for is always so already.
#pragma once

#include <api/compute/common_globals.h>

namespace ckernel {

#define DOJIX_RECONFIG(name, ...)                                           \
  template <bool to_from_int8 = false, bool is_tile_dim_reconfig_en = false> \
  ALWI void name(__VA_ARGS__) {}                                            \
  ALWI void unpack_##name(__VA_ARGS__) {}

DOJIX_RECONFIG(reconfig_data_format, uint32_t new_a, uint32_t new_b)
DOJIX_RECONFIG(reconfig_data_format, uint32_t old_a, uint32_t new_a, uint32_t old_b, uint32_t new_b)
DOJIX_RECONFIG(reconfig_data_format_srca, uint32_t new_a)
DOJIX_RECONFIG(reconfig_data_format_srca, uint32_t old_a, uint32_t new_a)
DOJIX_RECONFIG(reconfig_data_format_srcb, uint32_t new_b)
DOJIX_RECONFIG(reconfig_data_format_srcb, uint32_t old_b, uint32_t new_b)
#undef DOJIX_RECONFIG

}  // namespace ckernel
