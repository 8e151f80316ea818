// Packs tiles into a row-major matrix that is `full_ct_dim` tiles wide, `block_ct_dim` columns of tiles at a time.
#pragma once

#include <api/compute/tile_move_copy.h>

namespace dojix::compute {

[[gnu::error("the packer writes 1 or 2 faces of 1, 2, 4, 8 or 16 rows, or 4 whole faces")]] void no_such_tile();

// The shape that v0.67's arguments give. Their defaults stand for that of the buffer's tiles.
template <bool partial, uint32_t row_num_datums>
DOJIX_INLINE TileShape shape_to_untilize(uint32_t cb, uint32_t face_r_dim, uint32_t num_faces) {
  static_assert(!partial && row_num_datums == TILE, "the packer writes only whole rows of a tile's faces");
  if (face_r_dim == FACE && num_faces == FACES) return tile_shape(cb);
  const bool exists = (num_faces == 1 || num_faces == 2) && face_r_dim <= FACE && is_power_of_2(face_r_dim);
  DOJIX_REQUIRE(exists, no_such_tile);
  return {Height(uint32_t(Height::ROWS_1) - __builtin_ctz(face_r_dim | FACE)), num_faces == 1};
}

constexpr Setup rows_setup(uint32_t block, uint32_t width) { return {Routine::PACK_ROWS, uint16_t(width << 5 | block)}; }

}  // namespace dojix::compute

namespace ckernel {

#define DOJIX_WIDTHS uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim

// It also gives the packer `out`'s format. Only v0.67's takes the size of a face, and ends relu and the mask.
template <DOJIX_WIDTHS, bool narrow_row = false, uint32_t row_num_datums = TILE_C_DIM, bool dense = false,
          bool configure_remap = true, DOJIX_DST_WIDTH>
ALWI void pack_untilize_dest_init(uint32_t out, uint32_t face_r_dim, uint32_t num_faces) {
  using namespace dojix::compute;
  shape_to_untilize<narrow_row || dense, row_num_datums>(out, face_r_dim, num_faces);
  constexpr bool resets = DOJIX_RELEASE == 67;
  init_remap(configure_remap);
  init_packer(starting(rows_setup(block_ct_dim, full_ct_dim), resets ? dojix::Startup::FULL_INIT : dojix::Startup::NONE),
              {named(out)});
  if (resets) reset_packer();
}

// The last argument is v0.81's `call_line`, but v0.67's `face_r_dim`.
template <DOJIX_WIDTHS, bool narrow_row = false, uint32_t row_num_datums = TILE_C_DIM, bool dense = false,
          bool configure_remap = true, DOJIX_DST_WIDTH>
ALWI void pack_untilize_dest_init(uint32_t out, uint32_t last = 16) {
  pack_untilize_dest_init<block_ct_dim, full_ct_dim, narrow_row, row_num_datums, dense, configure_remap>(
      out, DOJIX_RELEASE == 67 ? last : 16, 4);
}

template <DOJIX_WIDTHS, DOJIX_DST_WIDTH>
ALWI void pack_untilize_init(uint32_t in, uint32_t out, DOJIX_LINE) {
  copy_init(in);
  pack_untilize_dest_init<block_ct_dim, full_ct_dim>(out);
}

template <DOJIX_WIDTHS, DOJIX_DST_WIDTH>
ALWI void pack_untilize_init_skip_remap(uint32_t in, uint32_t out, DOJIX_LINE) {
  copy_init(in);
  pack_untilize_dest_init<block_ct_dim, full_ct_dim, false, TILE_C_DIM, false, /*configure_remap=*/false>(out);
}

#define DOJIX_SHAPE                                                                             \
  DOJIX_WIDTHS, bool diagonal = false, bool narrow_row = false, uint32_t row_num_datums = TILE_C_DIM, \
                uint32_t tile_dst_ct_offset = 0, bool dense = false

// From Dst, which holds the block row by row. Each row of tiles takes `full_ct_dim` pages. This is v0.67's form.
template <DOJIX_SHAPE>
ALWI void pack_untilize_dest(uint32_t out, uint32_t block_rt_dim, uint32_t block_c_index, uint32_t face_r_dim,
                             uint32_t num_faces, uint32_t tile_dst_rt_offset = 0) {
  using namespace dojix::compute;
  const auto shape = shape_to_untilize<diagonal || narrow_row || dense, row_num_datums>(out, face_r_dim, num_faces);
  need_remap();
  uint32_t dst = tile_dst_ct_offset + tile_dst_rt_offset;
  for (uint32_t row = 0; row < block_rt_dim; row++) {
    for (uint32_t n = 0; n < block_ct_dim; n++) {
      const uint32_t column = block_c_index * block_ct_dim + n;
      pack_into_rows<rows_setup(block_ct_dim, full_ct_dim)>(dst++, out, row * full_ct_dim, column, full_ct_dim, shape);
    }
  }
}

// The last argument is v0.81's `tile_dst_rt_offset`, but v0.67's `face_r_dim`. No tile of Dst is number 16.
template <DOJIX_SHAPE>
ALWI void pack_untilize_dest(uint32_t out, uint32_t block_rt_dim = 1, uint32_t block_c_index = 0, uint32_t last = 16) {
  const bool is_offset = DOJIX_RELEASE > 67 && last != 16;
  pack_untilize_dest<block_ct_dim, full_ct_dim, diagonal, narrow_row, row_num_datums, tile_dst_ct_offset, dense>(
      out, block_rt_dim, block_c_index, is_offset ? 16 : last, 4, is_offset ? last : 0);
}
#undef DOJIX_SHAPE

// From a buffer. It acquires and releases Dst by itself. As on silicon, every one of `block_rt_dim` is the same row.
template <DOJIX_WIDTHS, DOJIX_DST_WIDTH>
ALWI void pack_untilize_block(uint32_t in, uint32_t block_rt_dim, uint32_t out, uint32_t block_c_index = 0) {
  using namespace dojix::compute;
  need_remap();
  for (uint32_t row = 0; row < block_rt_dim; row++) {
    acquire_dst();
#pragma nounroll
    for (uint32_t n = 0; n < block_ct_dim; n++) {
      copy_tile(in, n, n);
      pack_into_rows<rows_setup(block_ct_dim, full_ct_dim)>(n, out, 0, block_c_index * block_ct_dim + n, full_ct_dim);
    }
    release_dst();
  }
}

template <DOJIX_DST_WIDTH>
ALWI void pack_untilize_uninit(uint32_t out = 16) {
  dojix::compute::init_packer({dojix::Routine::PACK_TILES}, {dojix::compute::named(out)});
}

// Older names.
template <DOJIX_WIDTHS>
ALWI void pack_untilize_init_short(uint32_t in, uint32_t out) {
  pack_untilize_init<block_ct_dim, full_ct_dim>(in, out);
}

template <DOJIX_WIDTHS>
ALWI void pack_untilize_dst_init_short(uint32_t out, uint32_t face_r_dim = 16, uint32_t num_faces = 4) {
  pack_untilize_dest_init<block_ct_dim, full_ct_dim>(out, face_r_dim, num_faces);
}

template <DOJIX_WIDTHS>
ALWI void pack_untilize_dst(uint32_t out, uint32_t block_rt_dim = 1, uint32_t block_c_index = 0,
                            uint32_t face_r_dim = 16, uint32_t num_faces = 4) {
  pack_untilize_dest<block_ct_dim, full_ct_dim>(out, block_rt_dim, block_c_index, face_r_dim, num_faces);
}
#undef DOJIX_WIDTHS

}  // namespace ckernel
