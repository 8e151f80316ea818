// Takes one tile's first column from several tiles in a row, or multiplies them by it. It is unpacked only once.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {

template <EltwiseBinaryType op>
DOJIX_INLINE void each_with_column(uint32_t cb, uint32_t cb_column, uint32_t index, uint32_t index_column, uint32_t dst,
                                   uint32_t count) {
  constexpr Setup setup = binary_setup(op, COL);
  if (count) unpack<Src::B, through_b(setup)>(cb_column, index_column, Use::ARITHMETIC, {.broadcast = Broadcast::COLUMN});
  for (uint32_t n = 0; n < count; n++) {
    unpack<Src::A, setup>(cb, index + n, Use::ARITHMETIC);
    matrix<setup>(dst + n, {
        .op = matrix_op<op>(),
        .free = {.a = true, .b = n == count - 1},
        .overwrite = op != ELWMUL,
    });
  }
}

}  // namespace dojix::compute

namespace ckernel {

ALWI void sub_bcast_cols_init_short_custom(uint32_t, uint32_t, uint32_t /* ct_dim */, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_binary(ELWSUB, COL));
}

ALWI void sub_tiles_bcast_cols_custom(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                                      uint32_t ct_dim) {
  dojix::compute::each_with_column<ELWSUB>(cb_a, cb_b, index_a, index_b, dst, ct_dim);
}

ALWI void mul_bcast_cols_init_short_custom(uint32_t, uint32_t, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_binary(ELWMUL, COL));
}

// As on silicon, it has one fidelity phase, and adds to Dst.
ALWI void mul_tiles_bcast_cols_custom(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                                      uint32_t ct_dim) {
  dojix::compute::each_with_column<ELWMUL>(cb_a, cb_b, index_a, index_b, dst, ct_dim);
}

}  // namespace ckernel
