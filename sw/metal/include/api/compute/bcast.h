// Operations whose last tile is filled from its column 0, one of its rows, or its first element.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {

// A card broadcasts only from Src B. With no broadcast, it is a copy.
constexpr Setup unary_setup(BroadcastType type) {
  return type == NONE ? Setup{Routine::COPY} : through_b({Routine::UNARY_BCAST, type});
}

DOJIX_INLINE Setup choose_unary(BroadcastType type) { return type == NONE ? choose_copies(false, false) : unary_setup(type); }

}  // namespace dojix::compute

namespace ckernel {

template <BroadcastType type, DOJIX_DST_WIDTH>
ALWI void unary_bcast_init(uint32_t) {
  dojix::compute::init(dojix::compute::choose_unary(type));
}

template <BroadcastType type, DOJIX_DST_WIDTH>
ALWI void unary_bcast(uint32_t cb, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
  load<unary_setup(type)>(cb, index, dst, {.broadcast = broadcast_of(type)});
}

// On Blackhole it has nothing to put back.
template <BroadcastType type>
ALWI void unary_bcast_uninit(uint32_t) {}

template <EltwiseBinaryType op, BroadcastType type>
ALWI void bcast_init(uint32_t, uint32_t, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_binary(op, type));
}

#define DOJIX_OPERANDS uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst

template <EltwiseBinaryType op, BroadcastType type, DOJIX_DST_WIDTH>
ALWI void any_tiles_bcast(DOJIX_OPERANDS, uint32_t row = 0) {
  dojix::compute::binary<op, type>(cb_a, cb_b, index_a, index_b, dst, type == ROW ? row : 0);
}

// Kernels take the addresses of the older inits, and so need the type of each version: the later has a line number.
#define DOJIX_SHORT(name, op, type)                                                \
  ALWI void name(uint32_t a = 0, uint32_t b = 1) { bcast_init<op, type>(a, b); }   \
  ALWI void name(uint32_t a, uint32_t b, uint32_t) { bcast_init<op, type>(a, b); }
#define DOJIX_INITS(name, op, type)                                                          \
  ALWI void name##_init(uint32_t a, uint32_t b, DOJIX_LINE) { bcast_init<op, type>(a, b); }  \
  DOJIX_SHORT(name##_init_short, op, type)
#define DOJIX_BCAST(name, op)                                                    \
  template <BroadcastType type, DOJIX_DST_WIDTH>                                 \
  ALWI void name##_tiles_bcast(DOJIX_OPERANDS, uint32_t row = 0) {               \
    any_tiles_bcast<op, type>(cb_a, cb_b, index_a, index_b, dst, row);           \
  }                                                                              \
  template <DOJIX_DST_WIDTH>                                                     \
  ALWI void name##_tiles_bcast_rows(DOJIX_OPERANDS, uint32_t row = 0) {          \
    any_tiles_bcast<op, ROW>(cb_a, cb_b, index_a, index_b, dst, row);            \
  }                                                                              \
  template <DOJIX_DST_WIDTH>                                                     \
  ALWI void name##_tiles_bcast_cols(DOJIX_OPERANDS) {                            \
    any_tiles_bcast<op, COL>(cb_a, cb_b, index_a, index_b, dst);                 \
  }                                                                              \
  template <DOJIX_DST_WIDTH>                                                     \
  ALWI void name##_tiles_bcast_scalar(DOJIX_OPERANDS) {                          \
    any_tiles_bcast<op, SCALAR>(cb_a, cb_b, index_a, index_b, dst);              \
  }                                                                              \
  DOJIX_INITS(name##_bcast_rows, op, ROW)                                        \
  DOJIX_INITS(name##_bcast_cols, op, COL)                                        \
  DOJIX_INITS(name##_bcast_scalar, op, SCALAR)                                   \
  DOJIX_SHORT(name##_tiles_bcast_scalar_init_short, op, SCALAR)
DOJIX_BCAST(add, ELWADD)
DOJIX_BCAST(sub, ELWSUB)
DOJIX_BCAST(mul, ELWMUL)
#undef DOJIX_BCAST
#undef DOJIX_INITS
#undef DOJIX_SHORT
#undef DOJIX_OPERANDS

// v0.67's long inits.
template <BroadcastType type>
ALWI void unary_bcast_init(uint32_t in, uint32_t out) {
  dojix::compute::full_init(in, in, out, dojix::compute::choose_unary(type));
}

template <BroadcastType old_type, BroadcastType new_type>
ALWI void reconfigure_unary_bcast(uint32_t old_in, uint32_t in, uint32_t old_out, uint32_t out) {
  reconfig_data_format(old_in, in, old_in, in);
  unary_bcast_init<new_type>(in);
  pack_reconfig_data_format(old_out, out);
}

template <EltwiseBinaryType op, BroadcastType type>
ALWI void init_bcast(uint32_t a, uint32_t b, uint32_t out = 16) {
  dojix::compute::full_init(a, b, out, dojix::compute::choose_binary(op, type));
}

}  // namespace ckernel
