// Block products with a fidelity of their own, and with the second operand's tiles some way apart.
//
// A card runs them without its macro-op expander, to leave that free. Here they are ordinary block products.
#pragma once

#include <api/compute/matmul.h>

namespace ckernel {

// Until the next init. As on silicon, a block of more rows than columns ignores it.
ALWI void matmul_set_in1_column_stride(uint32_t, uint32_t tiles) { UNPACK(dojix::compute::column_gap = tiles - 1); }

#define DOJIX_PRODUCT_INIT(name)                                                                                  \
  ALWI void name(uint32_t a, uint32_t b, bool transpose = false, uint32_t ct_dim = 1, uint32_t rt_dim = 1,        \
                 uint32_t kt_dim = 1) {                                                                           \
    matmul_block_init(a, b, transpose, ct_dim, rt_dim, kt_dim);                                                   \
  }                                                                                                               \
  template <MathFidelity>                                                                                         \
  ALWI void name##_fidelity(auto... arguments) {                                                                  \
    name(arguments...);                                                                                           \
  }
DOJIX_PRODUCT_INIT(mm_no_mop_init_short)
DOJIX_PRODUCT_INIT(mm_no_mop_reinit_short)
#undef DOJIX_PRODUCT_INIT

template <MathFidelity fidelity>
ALWI void matmul_block_no_mop_fidelity(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                                       bool /* transpose */, uint32_t ct_dim, uint32_t rt_dim, uint32_t kt_dim) {
  dojix::compute::block_product<fidelity>(cb_a, cb_b, index_a, index_b, dst, rt_dim, ct_dim, kt_dim);
}

ALWI void matmul_block_no_mop(auto... arguments) { matmul_block_no_mop_fidelity<MATH_FIDELITY>(arguments...); }

}  // namespace ckernel
