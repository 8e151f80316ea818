// From Dst to a circular buffer, in the buffer's format.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {
[[gnu::error("the packer's relu has no threshold")]] void no_relu_threshold();
}

namespace ckernel {

template <bool out_of_order_output = false>
ALWI void pack_tile(uint32_t dst, uint32_t cb, uint32_t index = 0) {
  dojix::compute::pack(dst, cb, out_of_order_output ? index : dojix::compute::next_pages(cb, 1));
}

ALWI void pack_tile_block(uint32_t dst, uint32_t cb, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) pack_tile(dst + n, cb);
}

ALWI void matmul_pack_tile(uint32_t dst, uint32_t cb, uint32_t count) { pack_tile_block(dst, cb, count); }

// Every pack command carries its buffer's format.
template <bool is_tile_dim_reconfig_en = false>
ALWI void pack_reconfig_data_format(uint32_t) {}
template <bool is_tile_dim_reconfig_en = false>
ALWI void pack_reconfig_data_format(uint32_t, uint32_t) {}

ALWI void pack_reconfig_l1_acc(uint32_t enable) { PACK(dojix::compute::packs_by_adding = enable); }

ALWI void pack_relu_config(uint32_t relu) {
  DOJIX_REQUIRE(relu <= ZERO_RELU, dojix::compute::no_relu_threshold);
  PACK(dojix::compute::packs_relu = relu);
}

// The two low-level calls that ordinary kernels make.
ALWI void llk_pack_reconfig_l1_acc(uint32_t enable) { pack_reconfig_l1_acc(enable); }
ALWI void llk_pack_relu_config(uint32_t relu) { pack_relu_config(relu); }

}  // namespace ckernel
