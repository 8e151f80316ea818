// Adds, subtracts and multiplies tiles, element by element.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

// Without `with_unpacker`, it programs only the math unit.
template <bool with_unpacker, EltwiseBinaryType op>
ALWI void binary_tiles_init(uint32_t, uint32_t, bool acc_to_dest = false, DOJIX_LINE) {
  const dojix::Setup setup = dojix::compute::choose_binary(op, NONE, acc_to_dest);
  dojix::compute::set_math(setup);
  if (with_unpacker) dojix::compute::set_unpack(setup);
}

#define DOJIX_OPERANDS uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst
#define DOJIX_BINARY(name, op)                                                                         \
  ALWI void name##_init(uint32_t a, uint32_t b, bool acc_to_dest = false, DOJIX_LINE) {                \
    binary_tiles_init<true, op>(a, b, acc_to_dest);                                                    \
  }                                                                                                    \
  template <DOJIX_DST_WIDTH>                                                                           \
  ALWI void name##_tiles(DOJIX_OPERANDS) {                                                             \
    dojix::compute::binary<op, NONE>(cb_a, cb_b, index_a, index_b, dst);                               \
  }                                                                                                    \
  template <DOJIX_DST_WIDTH>                                                                           \
  ALWI void name##_block(DOJIX_OPERANDS, uint32_t count) {                                             \
    for (uint32_t n = 0; n < count; n++) name##_tiles(cb_a, cb_b, index_a + n, index_b + n, dst + n);  \
  }                                                                                                    \
  template <EltwiseBinaryReuseDestType reuse>                                                          \
  ALWI void name##_reuse_dest_init(uint32_t, DOJIX_LINE) {                                             \
    dojix::compute::init(dojix::compute::reuse_setup(op, reuse));                                      \
  }                                                                                                    \
  template <EltwiseBinaryReuseDestType reuse, DOJIX_DST_WIDTH>                                         \
  ALWI void name##_reuse_dest_tiles(uint32_t cb, uint32_t index, uint32_t dst) {                       \
    dojix::compute::binary_with_dst<op, reuse>(cb, index, dst);                                        \
  }
DOJIX_BINARY(add, ELWADD)
DOJIX_BINARY(sub, ELWSUB)
DOJIX_BINARY(mul, ELWMUL)
#undef DOJIX_BINARY
#undef DOJIX_OPERANDS

// Older names. The first programs the unpacker but not the math unit.
ALWI void binary_op_init_common(uint32_t a, uint32_t b, uint32_t out = 16, DOJIX_LINE) {
  dojix::compute::start_up(a, b, out, dojix::compute::binary_setup(ELWADD, NONE), {}, dojix::Startup::FULL_INIT);
}

ALWI void add_tiles_init(uint32_t a = 0, uint32_t b = 1, bool acc_to_dest = false) { add_init(a, b, acc_to_dest); }
ALWI void sub_tiles_init(uint32_t a = 0, uint32_t b = 1, bool acc_to_dest = false) { sub_init(a, b, acc_to_dest); }
ALWI void mul_tiles_init(uint32_t a = 0, uint32_t b = 1, DOJIX_LINE) { mul_init(a, b); }
ALWI void add_tiles_init_nof() { add_tiles_init(); }
ALWI void sub_tiles_init_nof() { sub_tiles_init(); }
ALWI void mul_tiles_init_f() { mul_tiles_init(); }

template <bool with_unpacker = false, EltwiseBinaryType op = ELWADD>
ALWI void binary_op_specific_init(uint32_t a = 0, uint32_t b = 1) {
  binary_tiles_init<with_unpacker, op>(a, b);
}

template <EltwiseBinaryType op = ELWADD, EltwiseBinaryReuseDestType reuse = EltwiseBinaryReuseDestType::NONE>
ALWI void binary_dest_reuse_tiles_init(uint32_t) {
  dojix::compute::init(dojix::compute::reuse_setup(op, reuse));
}

template <EltwiseBinaryType op = ELWADD, EltwiseBinaryReuseDestType reuse = EltwiseBinaryReuseDestType::NONE>
ALWI void binary_dest_reuse_tiles(uint32_t cb, uint32_t index, uint32_t dst) {
  dojix::compute::binary_with_dst<op, reuse>(cb, index, dst);
}

}  // namespace ckernel
