// Operations whose last tile is filled from its column 0, one of its rows, or its first element.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/binary.h>

namespace dojix::compute {
DOJIX_INLINE constexpr Broadcast broadcast_of(BroadcastType type) {
  return type == COL ? Broadcast::COLUMN : type == ROW ? Broadcast::ROW : type == SCALAR ? Broadcast::SCALAR : Broadcast::NONE;
}
}  // namespace dojix::compute

namespace ckernel {

template <BroadcastType type>
ALWI void unary_bcast_init(uint32_t, uint32_t = 16) {
  dojix::compute::reset_packer();
}

template <BroadcastType type>
ALWI void unary_bcast(uint32_t cb, uint32_t index, uint32_t dst) {
  dojix::compute::load(cb, index, dst, {.broadcast = dojix::compute::broadcast_of(type)});
}

template <BroadcastType type>
ALWI void unary_bcast_uninit(uint32_t) {}

template <BroadcastType old_type, BroadcastType new_type>
ALWI void reconfigure_unary_bcast(uint32_t, uint32_t, uint32_t, uint32_t) {}

template <EltwiseBinaryType op, BroadcastType type>
ALWI void init_bcast(uint32_t, uint32_t, uint32_t = 16) {
  dojix::compute::reset_packer();
}

template <EltwiseBinaryType op, BroadcastType type>
ALWI void any_tiles_bcast(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst, uint32_t row = 0) {
  if (type == ROW && row != 0) return dojix::compute::binary_with_row<op>(cb_a, cb_b, index_a, index_b, dst, row);
  dojix::compute::binary<op>(cb_a, cb_b, index_a, index_b, dst, dojix::compute::broadcast_of(type), false);
}

// Each call says what it broadcasts, so the short inits have nothing to keep. Kernels take their addresses, and
// so need the type of each version: the later has a line number.
#define DOJIX_SHORT(name)                       \
  ALWI void name(uint32_t = 0, uint32_t = 1) {} \
  ALWI void name(uint32_t, uint32_t, uint32_t line) {}
#define DOJIX_OPERANDS uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst
#define DOJIX_BCAST(name, op)                                                    \
  template <BroadcastType type>                                                  \
  ALWI void name##_tiles_bcast(DOJIX_OPERANDS, uint32_t row = 0) {               \
    any_tiles_bcast<op, type>(cb_a, cb_b, index_a, index_b, dst, row);           \
  }                                                                              \
  ALWI void name##_tiles_bcast_rows(DOJIX_OPERANDS, uint32_t row = 0) {          \
    any_tiles_bcast<op, ROW>(cb_a, cb_b, index_a, index_b, dst, row);            \
  }                                                                              \
  ALWI void name##_tiles_bcast_cols(DOJIX_OPERANDS) {                            \
    any_tiles_bcast<op, COL>(cb_a, cb_b, index_a, index_b, dst);                 \
  }                                                                              \
  ALWI void name##_tiles_bcast_scalar(DOJIX_OPERANDS) {                          \
    any_tiles_bcast<op, SCALAR>(cb_a, cb_b, index_a, index_b, dst);              \
  }                                                                              \
  DOJIX_SHORT(name##_bcast_rows_init_short)                                      \
  DOJIX_SHORT(name##_bcast_cols_init_short)                                      \
  DOJIX_SHORT(name##_bcast_scalar_init_short)                                    \
  DOJIX_SHORT(name##_tiles_bcast_scalar_init_short)
DOJIX_BCAST(add, ELWADD)
DOJIX_BCAST(sub, ELWSUB)
DOJIX_BCAST(mul, ELWMUL)
#undef DOJIX_BCAST
#undef DOJIX_OPERANDS
#undef DOJIX_SHORT

}  // namespace ckernel
