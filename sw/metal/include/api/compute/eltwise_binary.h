// Adds, subtracts and multiplies tiles, element by element.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/binary.h>

namespace dojix::compute {
static bool sums_add_to_dst;
}

namespace ckernel {

ALWI void binary_op_init_common(uint32_t, uint32_t, uint32_t = 16) { dojix::compute::reset_packer(); }

template <bool full_init, EltwiseBinaryType op>
ALWI void binary_tiles_init(uint32_t, uint32_t, bool acc_to_dest = false) {
  MATH(dojix::compute::sums_add_to_dst = acc_to_dest);
}

ALWI void add_tiles_init(uint32_t a = 0, uint32_t b = 1, bool acc_to_dest = false) {
  binary_tiles_init<true, ELWADD>(a, b, acc_to_dest);
}

ALWI void sub_tiles_init(uint32_t a = 0, uint32_t b = 1, bool acc_to_dest = false) {
  binary_tiles_init<true, ELWSUB>(a, b, acc_to_dest);
}

ALWI void mul_tiles_init(uint32_t a = 0, uint32_t b = 1, uint32_t line = 0) { binary_tiles_init<true, ELWMUL>(a, b); }

// Metalium has no init for a subtraction of rows, so kernels make these two low-level calls instead.
template <EltwiseBinaryType op, BroadcastType type, int fidelity = 0>
ALWI void llk_math_eltwise_binary_init() {
  binary_tiles_init<false, op>(0, 1);
}

template <BroadcastType type = NONE>
ALWI void llk_unpack_AB_init(uint32_t, uint32_t) {}

// Older names.
ALWI void add_tiles_init_nof() { add_tiles_init(); }
ALWI void sub_tiles_init_nof() { sub_tiles_init(); }
ALWI void mul_tiles_init_f() { mul_tiles_init(); }

template <bool full_init = false, EltwiseBinaryType op = ELWADD>
ALWI void binary_op_specific_init(uint32_t a = 0, uint32_t b = 1) {
  binary_tiles_init<full_init, op>(a, b);
}

#define DOJIX_BINARY(name, op)                                                                           \
  ALWI void name(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst) {       \
    using namespace dojix::compute;                                                                      \
    binary<op>(cb_a, cb_b, index_a, index_b, dst, dojix::Broadcast::NONE, sums_add_to_dst);              \
  }
DOJIX_BINARY(add_tiles, ELWADD)
DOJIX_BINARY(sub_tiles, ELWSUB)
DOJIX_BINARY(mul_tiles, ELWMUL)
#undef DOJIX_BINARY

template <EltwiseBinaryType op = ELWADD, EltwiseBinaryReuseDestType reuse = EltwiseBinaryReuseDestType::NONE>
ALWI void binary_dest_reuse_tiles_init(uint32_t cb) {
  binary_tiles_init<true, op>(cb, cb);
}

// Dst is the first operand with DEST_TO_SRCA, and the second with DEST_TO_SRCB. The result replaces it.
template <EltwiseBinaryType op = ELWADD, EltwiseBinaryReuseDestType reuse = EltwiseBinaryReuseDestType::NONE>
ALWI void binary_dest_reuse_tiles(uint32_t cb, uint32_t index, uint32_t dst) {
  static_assert(reuse != EltwiseBinaryReuseDestType::NONE, "choose DEST_TO_SRCA or DEST_TO_SRCB");
  dojix::compute::binary_with_dst<op, reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA>(cb, index, dst);
}

}  // namespace ckernel
