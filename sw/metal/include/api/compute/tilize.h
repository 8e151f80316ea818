// Makes tiles of 32 rows of a row-major matrix.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {
// The tiles in a row of the matrix. As on silicon, it comes from the init.
static uint32_t tilize_width;
}  // namespace dojix::compute

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void tilize_init(uint32_t, uint32_t width, uint32_t = 16, DOJIX_LINE) {
  UNPACK(dojix::compute::tilize_width = width);
  dojix::compute::init({dojix::Routine::TILIZE});
  dojix::compute::set_pack({dojix::Routine::TILIZE});
}

// Makes `block` tiles, and acquires and releases Dst by itself. `in_index` counts as if the matrix were `block` wide.
template <DOJIX_DST_WIDTH>
ALWI void tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  using namespace dojix::compute;
  constexpr dojix::Setup setup{dojix::Routine::TILIZE};
#pragma nounroll
  for (uint32_t n = 0; n < block; n++) {
    if constexpr (on_unpack) {
      const uint32_t column = in_index % block;
      const uint32_t rows = dojix::read_pointer(in) + (in_index - column) * get_tile_size(in);
      unpack<Src::A, setup>(tile_in_rows(in, rows, column + n, tilize_width ? tilize_width : block));
    }
    acquire_dst();
    begin<setup>(0);
    move_to_dst();
    pack<setup>(0, out, out_index + n);
    release_dst();
  }
}

ALWI void tilize_uninit(uint32_t, uint32_t out = 16) {
  dojix::compute::set_unpack({dojix::Routine::ENDED});
  pack_init(out);
}

template <DOJIX_DST_WIDTH>
ALWI void tilize_init_short_with_dt(uint32_t old_in, uint32_t in, uint32_t width, uint32_t out = 16) {
  reconfig_data_format_srca(old_in, in);
  tilize_init(in, width, out);
}

// The fast forms give the same tiles.
#define DOJIX_FAST_INITS(suffix)                                                        \
  template <DOJIX_DST_WIDTH>                                                            \
  ALWI void fast_tilize_init##suffix(uint32_t in, uint32_t width, uint32_t out, DOJIX_LINE) { \
    tilize_init(in, width, out);                                                        \
  }                                                                                     \
  template <DOJIX_DST_WIDTH>                                                            \
  ALWI void fast_tilize_init_with_dt##suffix(uint32_t in, uint32_t width, uint32_t out) { \
    reconfig_data_format(in, in);                                                       \
    tilize_init(in, width, out);                                                        \
  }
DOJIX_FAST_INITS()
DOJIX_FAST_INITS(_skip_remap)
#undef DOJIX_FAST_INITS

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  tilize_block(in, block, out, in_index, out_index);
}

template <DOJIX_DST_WIDTH>
ALWI void fast_tilize_uninit(uint32_t in, uint32_t out, uint32_t /* width */ = 0) {
  tilize_uninit(in, out);
}

// Older names.
ALWI void tilize_init_short(uint32_t in, uint32_t width, uint32_t out = 16) { tilize_init(in, width, out); }

ALWI void tilize_uninit_with_dt(uint32_t old_in, uint32_t in, uint32_t out = 16) {
  tilize_uninit(old_in, out);
  reconfig_data_format_srca(old_in, in);
}

}  // namespace ckernel
