// Adds products of tiles to Dst. `transpose` applies to each tile of the second operand.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/matmul.h>

namespace dojix::compute {
static bool products_transpose;
}

namespace ckernel {

ALWI void mm_init_short(uint32_t = 0, uint32_t = 1, uint32_t transpose = 0) {
  UNPACK(dojix::compute::products_transpose = transpose);
}

ALWI void mm_init(uint32_t a = 0, uint32_t b = 1, uint32_t = 16, uint32_t transpose = 0) {
  mm_init_short(a, b, transpose);
  dojix::compute::reset_packer();
}

ALWI void mm_init_short_with_dt(uint32_t a = 0, uint32_t b = 1, uint32_t = 2, uint32_t transpose = 0) {
  mm_init_short(a, b, transpose);
}

// `matmul_block` is told its shape again, so these need not keep it.
#define DOJIX_BLOCK uint32_t transpose = 0, uint32_t ct_dim = 1, uint32_t rt_dim = 1, uint32_t kt_dim = 1
ALWI void mm_block_init(uint32_t a = 0, uint32_t b = 1, uint32_t out = 16, DOJIX_BLOCK) { mm_init(a, b, out, transpose); }
ALWI void mm_block_init_short(uint32_t a = 0, uint32_t b = 1, DOJIX_BLOCK) { mm_init_short(a, b, transpose); }

ALWI void mm_block_init_short_with_dt(uint32_t a = 0, uint32_t b = 1, uint32_t = 2, DOJIX_BLOCK) {
  mm_init_short(a, b, transpose);
}

ALWI void mm_block_init_short_with_both_dt(uint32_t a, uint32_t b, uint32_t, uint32_t, DOJIX_BLOCK) {
  mm_init_short(a, b, transpose);
}
#undef DOJIX_BLOCK

// Only older kernels pass `transpose` here.
ALWI void matmul_tiles(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                       uint32_t transpose = 0) {
  using namespace dojix::compute;
  product({cb_a, true}, {cb_b, transpose || products_transpose}, index_a, index_b, dst);
}

// One step of k for a block of rt_dim × ct_dim tiles, which are in Dst row by row. A's rows are kt_dim tiles long.
ALWI void matmul_block(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                       uint32_t transpose, uint32_t ct_dim, uint32_t rt_dim, uint32_t kt_dim) {
  using namespace dojix::compute;
  outer_product({cb_a, true}, {cb_b, transpose || products_transpose}, index_a, index_b, dst, rt_dim, ct_dim, kt_dim);
}

}  // namespace ckernel
