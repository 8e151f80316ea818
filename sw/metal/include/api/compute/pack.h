// From Dst to a circular buffer, in the buffer's format.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {
[[gnu::error("a card leaves a negative threshold of the packer's relu undefined")]] void negative_threshold();
}

namespace ckernel {

ALWI void pack_init(uint32_t, DOJIX_LINE) { dojix::compute::init_packer({dojix::Routine::PACK_TILES}); }

template <bool out_of_order_output = false, DOJIX_DST_WIDTH>
ALWI void pack_tile(uint32_t dst, uint32_t cb, uint32_t index = 0) {
  dojix::compute::pack(dst, cb, out_of_order_output ? index : dojix::compute::next_pages(cb, 1));
}

template <DOJIX_DST_WIDTH>
ALWI void pack_block(uint32_t dst, uint32_t cb, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) pack_tile(dst + n, cb);
}

// Other chips need a pack between a reserve and a push. Blackhole does not, and does nothing here.
ALWI void dummy_pack(uint32_t) {}

// With the tile's dimensions, it also goes back to one tile a pack.
template <bool is_tile_dim_reconfig_en = false>
ALWI void pack_reconfig_data_format(uint32_t cb) {
  dojix::compute::set_pack({}, {.a = dojix::compute::named(cb)});
  PACK(if (is_tile_dim_reconfig_en) dojix::compute::extra_packs = 0);
}

template <bool is_tile_dim_reconfig_en = false>
ALWI void pack_reconfig_data_format(uint32_t old_cb, uint32_t cb) {
  dojix::compute::set_pack({}, {.a = dojix::compute::named(cb), .old_a = dojix::compute::named(old_cb)});
  PACK(if (is_tile_dim_reconfig_en) dojix::compute::extra_packs = 0);
}

ALWI void pack_reconfig_l1_acc(uint32_t enable) { dojix::compute::set_adding(enable); }

ALWI void pack_relu_config(ReluConfig relu) {
  const bool is_defined = relu.get_mode() <= ZERO_RELU || relu.get_threshold() < 0x8000;
  DOJIX_REQUIRE(is_defined, dojix::compute::negative_threshold);
  dojix::compute::set_relu(dojix::Relu(relu.get_mode()), relu.get_threshold());
}

ALWI void pack_relu_config(uint32_t relu) { pack_relu_config(ReluConfig::from_packed(relu)); }

// Older names.
ALWI void pack_tile_block(uint32_t dst, uint32_t cb, uint32_t count) { pack_block(dst, cb, count); }
ALWI void matmul_pack_tile(uint32_t dst, uint32_t cb, uint32_t count) { pack_block(dst, cb, count); }

}  // namespace ckernel
