// Makes tiles of 32 rows of a row-major matrix.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/tilize.h>

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void tilize_init(uint32_t, uint32_t width, uint32_t = 16, DOJIX_LINE) {
  dojix::compute::tilize_width = width;
  dojix::compute::init({dojix::Routine::TILIZE});
  dojix::compute::init_packer({dojix::Routine::TILIZE});
}

// Makes `block` tiles, and acquires and releases Dst by itself. `in_index` counts as if the matrix were `block` wide.
template <DOJIX_DST_WIDTH>
ALWI void tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  dojix::compute::tilize<dojix::Routine::TILIZE>(in, block, out, in_index, out_index);
}

ALWI void tilize_uninit(uint32_t, uint32_t out = 16) {
  dojix::compute::uninit_unpack(dojix::Routine::TILIZE);
  pack_init(out);
}

template <DOJIX_DST_WIDTH>
ALWI void tilize_init_short_with_dt(uint32_t old_in, uint32_t in, uint32_t width, uint32_t out = 16) {
  reconfig_data_format_srca(old_in, in);
  tilize_init(in, width, out);
}

// With a 32-bit Dst, the fast init and uninit also give the packer `out`'s format.
#define DOJIX_FAST_FORMAT {DST_ACCUM_MODE ? dojix::compute::named(out) : 0}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_init_skip_remap(uint32_t in, uint32_t width, uint32_t out, DOJIX_LINE) {
  if (!dojix::compute::tilizes_fast(width)) return tilize_init(in, width, out);
  dojix::compute::init_remap(false);
  dojix::compute::tilize_width = width;
  dojix::compute::init({dojix::Routine::FAST_TILIZE});
  dojix::compute::init_packer({dojix::Routine::FAST_TILIZE}, DOJIX_FAST_FORMAT);
}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_init(uint32_t in, uint32_t width, uint32_t out, DOJIX_LINE) {
  if (dojix::compute::tilizes_fast(width)) dojix::compute::set_remap(true);
  fast_tilize_init_skip_remap(in, width, out);
}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_init_with_dt(uint32_t in, uint32_t width, uint32_t out) {
  reconfig_data_format(in, in);
  fast_tilize_init(in, width, out);
}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_init_with_dt_skip_remap(uint32_t in, uint32_t width, uint32_t out) {
  reconfig_data_format(in, in);
  fast_tilize_init_skip_remap(in, width, out);
}

// As on silicon, it keeps only the top 16 bits of a float.
template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  if (!dojix::compute::tilizes_fast(block)) return tilize_block(in, block, out, in_index, out_index);
  dojix::compute::need_remap();
  dojix::compute::tilize<dojix::Routine::FAST_TILIZE>(in, block, out, in_index, out_index);
}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_uninit(uint32_t in, uint32_t out, uint32_t width) {
  if (!dojix::compute::tilizes_fast(width)) return tilize_uninit(in, out);
  dojix::compute::uninit_unpack(dojix::Routine::FAST_TILIZE);
  dojix::compute::init_packer({dojix::Routine::PACK_TILES}, DOJIX_FAST_FORMAT);
}
#undef DOJIX_FAST_FORMAT

// Tilizing on the way to a reduction. The options that fill Src A first matter only to tiles smaller than ours.
#define DOJIX_FILLS \
  bool neginf_srcA = true, uint32_t reload_srcB = true, bool zero_srcA = false, bool zero_srcA_reduce = false

template <DOJIX_FILLS>
ALWI void llk_unpack_tilizeA_B_init(uint32_t, uint32_t, uint32_t width) {
  dojix::compute::tilize_width = width;
  dojix::compute::set_unpack({dojix::Routine::TILIZE_TO_REDUCE});
}

#if defined(REDUCE_OP) && defined(REDUCE_DIM)
// Unlike `reduce_init`, it leaves the packer without a mask.
template <bool neginf_srcA = true, bool zero_srcA_reduce = false, DOJIX_DST_WIDTH>
ALWI void tilizeA_B_reduce_init(uint32_t in, uint32_t cb_scaler, uint32_t width, DOJIX_LINE) {
  llk_unpack_tilizeA_B_init(in, cb_scaler, width);
  llk_math_reduce_init<REDUCE_OP, REDUCE_DIM>(in, cb_scaler);
}
#endif

template <DOJIX_FILLS>
ALWI void unpack_tilizeA_B_block(uint32_t in, uint32_t cb_scaler, uint32_t block, uint32_t index_scaler) {
  static_assert(reload_srcB != 0, "unpack_tilizeA_B_block weighs every face by face 0 of the scaler");
  dojix::compute::tilize_to_reduce(in, cb_scaler, block, index_scaler);
}
#undef DOJIX_FILLS

ALWI void unpack_tilizeA_B_uninit(uint32_t) { dojix::compute::uninit_unpack(dojix::Routine::TILIZE_TO_REDUCE); }

// Older names.
ALWI void tilize_init_short(uint32_t in, uint32_t width, uint32_t out = 16) { tilize_init(in, width, out); }

ALWI void fast_tilize_uninit(uint32_t in, uint32_t out) { fast_tilize_uninit(in, out, dojix::compute::tilize_width); }

ALWI void tilize_uninit_with_dt(uint32_t old_in, uint32_t in, uint32_t out = 16) {
  tilize_uninit(old_in, out);
  reconfig_data_format_srca(old_in, in);
}

}  // namespace ckernel
