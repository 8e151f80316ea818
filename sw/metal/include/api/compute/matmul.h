// Adds products of tiles to Dst. An init's `transpose` applies to each tile of the second operand.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/matmul.h>

namespace ckernel {

#define DOJIX_BLOCK uint32_t transpose = 0, uint32_t ct_dim = 1, uint32_t rt_dim = 1, uint32_t kt_dim = 1

ALWI void matmul_block_init(uint32_t, uint32_t, DOJIX_BLOCK, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_products(transpose, ct_dim, rt_dim, kt_dim));
}

ALWI void matmul_init(uint32_t a, uint32_t b, uint32_t transpose = 0, DOJIX_LINE) { matmul_block_init(a, b, transpose); }

// On Blackhole it has nothing to put back.
ALWI void mm_uninit(uint32_t, uint32_t) {}

// Older kernels repeat the init's `transpose` at the end.
ALWI void matmul_tiles(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst, uint32_t = 0) {
  dojix::compute::outer_product<false>(cb_a, cb_b, index_a, index_b, dst, 1, 1, 1);
}

// One step of k for a block of rt_dim × ct_dim tiles, which are in Dst row by row. A's rows are kt_dim tiles long.
ALWI void matmul_block(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                       uint32_t /* transpose */, uint32_t ct_dim, uint32_t rt_dim, uint32_t kt_dim, DOJIX_LINE) {
  dojix::compute::block_product(cb_a, cb_b, index_a, index_b, dst, rt_dim, ct_dim, kt_dim);
}

// Older names. Src A takes the second operand, so that is the one that `_with_dt` reconfigures.
ALWI void mm_block_init(uint32_t a = 0, uint32_t b = 1, uint32_t out = 16, DOJIX_BLOCK) {
  dojix::compute::full_init(b, a, out, dojix::compute::choose_products(transpose, ct_dim, rt_dim, kt_dim));
}

ALWI void mm_block_init_short(uint32_t a = 0, uint32_t b = 1, DOJIX_BLOCK) {
  matmul_block_init(a, b, transpose, ct_dim, rt_dim, kt_dim);
}

ALWI void mm_block_init_short_with_dt(uint32_t a = 0, uint32_t b = 1, uint32_t old_b = 2, DOJIX_BLOCK) {
  reconfig_data_format_srca(old_b, b);
  matmul_block_init(a, b, transpose, ct_dim, rt_dim, kt_dim);
}

ALWI void mm_block_init_short_with_both_dt(uint32_t a, uint32_t b, uint32_t old_a, uint32_t old_b, DOJIX_BLOCK) {
  reconfig_data_format(old_b, b, old_a, a);
  matmul_block_init(a, b, transpose, ct_dim, rt_dim, kt_dim);
}
#undef DOJIX_BLOCK

ALWI void mm_init(uint32_t a = 0, uint32_t b = 1, uint32_t out = 16, uint32_t transpose = 0) {
  mm_block_init(a, b, out, transpose);
}

ALWI void mm_init_short(uint32_t a = 0, uint32_t b = 1, uint32_t transpose = 0) { matmul_init(a, b, transpose); }

ALWI void mm_init_short_with_dt(uint32_t a = 0, uint32_t b = 1, uint32_t old_b = 2, uint32_t transpose = 0) {
  mm_block_init_short_with_dt(a, b, old_b, transpose);
}

}  // namespace ckernel
