// The calls of Metalium's low-level library that ordinary kernels make. Each is one processor's part of a public call.
#pragma once

#include <api/compute/cb_api.h>
#include <api/compute/pack.h>
#include <api/compute/reconfig_data_format.h>
#include <dojix/compute/binary.h>
#include <dojix/compute/reduce.h>

namespace ckernel {

ALWI constexpr uint32_t get_operand_id(uint32_t cb) { return cb; }
ALWI constexpr uint32_t get_output_id(uint32_t cb) { return cb; }

// Waits until this processor's part of the tile engine has done all that it was told.
ALWI void tensix_sync() { dojix::fenced_command<dojix::Group::CONTROL, dojix::Control::FINISH>(); }

ALWI void llk_wait_tiles(uint32_t cb, uint32_t pages) { cb_wait_front(cb, pages); }
ALWI void llk_pop_tiles(uint32_t cb, uint32_t pages, uint32_t = 0) { cb_pop_front(cb, pages); }

template <bool...>
ALWI void llk_wait_for_free_tiles(uint32_t cb, uint32_t pages) {
  cb_reserve_back(cb, pages);
}

template <bool...>
ALWI void llk_push_tiles(uint32_t cb, uint32_t pages) {
  cb_push_back(cb, pages);
}

// A card's math unit takes its formats from the unpacker, so only the unpacker's half of a reconfig counts.
#define DOJIX_RECONFIG(name)                           \
  template <auto...>                                   \
  ALWI void llk_unpack_##name(auto... buffers) {       \
    name(buffers...);                                  \
  }                                                    \
  template <auto...>                                   \
  ALWI void llk_math_##name(auto... buffers) {         \
    name(buffers...);                                  \
  }
DOJIX_RECONFIG(reconfig_data_format)
DOJIX_RECONFIG(reconfig_data_format_srca)
DOJIX_RECONFIG(reconfig_data_format_srcb)
#undef DOJIX_RECONFIG

template <BroadcastType type = NONE, bool acc_to_dest = false,
          EltwiseBinaryReuseDestType reuse = EltwiseBinaryReuseDestType::NONE, bool unpack_to_dest = false>
ALWI void llk_unpack_A_init(uint32_t of_faces = 0, uint32_t within_faces = 0, uint32_t = 0) {
  static_assert(type == NONE && reuse == EltwiseBinaryReuseDestType::NONE, "llk_unpack_A_init sets up only copies");
  dojix::compute::set_unpack(dojix::compute::choose_copies(of_faces, within_faces));
}

template <DataCopyType copy, bool fp32, BroadcastType type = NONE, bool is_int = false, auto mode = PackMode::Default>
ALWI void llk_math_eltwise_unary_datacopy_init(uint32_t = 0) {
  static_assert(copy == A2D && type == NONE && !bool(mode), "llk_math_eltwise_unary_datacopy_init sets up only copies");
  dojix::compute::set_math({dojix::Routine::COPY});
}

template <BroadcastType type = NONE>
ALWI void llk_unpack_AB_init(uint32_t, uint32_t) {
  dojix::compute::set_unpack(dojix::compute::binary_setup(ELWADD, type));
}

template <EltwiseBinaryType op, BroadcastType type, int fidelity = 0>
ALWI void llk_math_eltwise_binary_init(uint32_t, uint32_t, uint32_t acc_to_dest = 0) {
  dojix::compute::set_math(dojix::compute::choose_binary(op, type, acc_to_dest));
}

// v0.67's takes no buffers.
template <EltwiseBinaryType op, BroadcastType type, int fidelity = 0>
ALWI void llk_math_eltwise_binary_init(uint32_t acc_to_dest = 0) {
  llk_math_eltwise_binary_init<op, type>(0, 1, acc_to_dest);
}

template <PoolType type, ReduceDim dim, bool...>
ALWI void llk_unpack_AB_reduce_init(uint32_t, uint32_t) {
  dojix::compute::set_unpack(dojix::compute::reduce_setup(type, dim));
}

template <PoolType type, ReduceDim dim, auto...>
ALWI void llk_math_reduce_init(uint32_t = 0, uint32_t = 1) {
  dojix::compute::set_math(dojix::compute::reduce_setup(type, dim));
}

ALWI void llk_math_reconfig_remap(bool enable) { dojix::compute::set_remap(enable); }

template <ReduceDim dim, PackMode mode = PackMode::Default>
ALWI void llk_pack_reduce_mask_config(uint32_t = 16) {
  dojix::compute::set_mask(dojix::compute::kept_by(dim));
}

ALWI void llk_pack_reduce_mask_clear() { dojix::compute::set_mask(dojix::Keep::ALL); }
ALWI void llk_pack_reconfig_l1_acc(uint32_t enable) { pack_reconfig_l1_acc(enable); }
ALWI void llk_pack_relu_config(uint32_t relu) { pack_relu_config(relu); }
ALWI void llk_pack_relu_config(ReluConfig relu) { pack_relu_config(relu); }

template <auto...>
ALWI void llk_pack_reconfig_data_format(auto... buffers) {
  pack_reconfig_data_format(buffers...);
}

// Until the packer's next init, each pack takes that many tiles. As on silicon, the running offset moves by only one.
template <auto mode = PackMode::Default, bool zero_output = false, bool...>
ALWI void llk_pack_init(uint32_t cb = 16, uint32_t tiles = 1) {
  static_assert(!bool(mode) && !zero_output, "llk_pack_init sets up only the packing of tiles");
  if (tiles == 0) dojix::raise(dojix::Cause::ASSERTION);
  pack_init(cb);
  PACK(dojix::compute::extra_packs = tiles - 1);
}

template <bool fp32, bool out_of_order_output = false, auto mode = PackMode::Default>
ALWI void llk_pack(uint32_t dst, uint32_t cb, uint32_t index = 0) {
  static_assert(!bool(mode), "llk_pack packs only tiles");
  pack_tile<out_of_order_output>(dst, cb, index);
}

// Out of order, every tile goes to the same page, as on silicon.
template <bool fp32, bool out_of_order_output = false, auto mode = PackMode::Default>
ALWI void llk_matmul_pack(uint32_t dst, uint32_t cb, uint32_t count, uint32_t index = 0) {
  for (uint32_t n = 0; n < count; n++) llk_pack<fp32, out_of_order_output, mode>(dst + n, cb, index);
}

}  // namespace ckernel
