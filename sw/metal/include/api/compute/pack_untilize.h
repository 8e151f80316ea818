// Packs tiles into a row-major matrix that is `full_ct_dim` tiles wide, `block_ct_dim` columns of tiles at a time.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {

[[gnu::error("the packer writes only whole 32x32 tiles")]] void no_partial_tiles();

template <bool partial, uint32_t row_num_datums>
DOJIX_INLINE void require_whole_tiles(uint32_t face_r_dim, uint32_t num_faces) {
  static_assert(!partial && row_num_datums == TILE, "the packer writes only whole 32x32 tiles");
  const bool whole = face_r_dim == FACE && num_faces == FACES;
  DOJIX_REQUIRE(whole, no_partial_tiles);
}

}  // namespace dojix::compute

namespace ckernel {

template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim, bool narrow_row = false,
          uint32_t row_num_datums = TILE_C_DIM, bool dense = false>
ALWI void pack_untilize_dest_init(uint32_t, uint32_t face_r_dim = 16, uint32_t num_faces = 4) {
  dojix::compute::require_whole_tiles<narrow_row || dense, row_num_datums>(face_r_dim, num_faces);
  dojix::compute::reset_packer();
}

template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim>
ALWI void pack_untilize_init(uint32_t, uint32_t out) {
  dojix::compute::set_copies(false, false);
  pack_untilize_dest_init<block_ct_dim, full_ct_dim>(out);
}

// From Dst, which holds the block row by row.
template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim, bool diagonal = false, bool narrow_row = false,
          uint32_t row_num_datums = TILE_C_DIM, uint32_t tile_dst_ct_offset = 0, bool dense = false>
ALWI void pack_untilize_dest(uint32_t out, uint32_t block_rt_dim = 1, uint32_t block_c_index = 0,
                             uint32_t face_r_dim = 16, uint32_t num_faces = 4, uint32_t tile_dst_rt_offset = 0) {
  dojix::compute::require_whole_tiles<diagonal || narrow_row || dense, row_num_datums>(face_r_dim, num_faces);
  uint32_t dst = tile_dst_ct_offset + tile_dst_rt_offset;
  for (uint32_t row = 0; row < block_rt_dim; row++) {
    for (uint32_t n = 0; n < block_ct_dim; n++) {
      dojix::compute::pack_into_rows(dst++, out, 0, row, block_c_index * block_ct_dim + n, full_ct_dim);
    }
  }
}

// From a buffer, which holds the block row by row. It acquires and releases Dst by itself.
template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim>
ALWI void pack_untilize_block(uint32_t in, uint32_t block_rt_dim, uint32_t out, uint32_t block_c_index = 0) {
  for (uint32_t row = 0; row < block_rt_dim; row++) {
    acquire_dst();
#pragma nounroll
    for (uint32_t n = 0; n < block_ct_dim; n++) {
      dojix::compute::load(in, row * block_ct_dim + n, n);
      dojix::compute::pack_into_rows(n, out, 0, row, block_c_index * block_ct_dim + n, full_ct_dim);
    }
    release_dst();
  }
}

ALWI void pack_untilize_uninit(uint32_t = 16) {}

// Older names.
template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim>
ALWI void pack_untilize_init_short(uint32_t, uint32_t) {}

template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim>
ALWI void pack_untilize_dst_init_short(uint32_t out, uint32_t face_r_dim = 16, uint32_t num_faces = 4) {
  pack_untilize_dest_init<block_ct_dim, full_ct_dim>(out, face_r_dim, num_faces);
}

template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim>
ALWI void pack_untilize_dst(uint32_t out, uint32_t block_rt_dim = 1, uint32_t block_c_index = 0,
                            uint32_t face_r_dim = 16, uint32_t num_faces = 4) {
  pack_untilize_dest<block_ct_dim, full_ct_dim>(out, block_rt_dim, block_c_index, face_r_dim, num_faces);
}

}  // namespace ckernel
