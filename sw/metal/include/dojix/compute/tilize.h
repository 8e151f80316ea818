// Unpacks tiles from 32 rows of a row-major matrix.
#pragma once

#include <dojix/compute/inits.h>
#include <dojix/compute/reduce.h>

namespace dojix::compute {

// The tiles in a row of the matrix. As on silicon, it comes from the init.
static uint32_t tilize_width;

// Only v0.81 has a fast way for Blackhole, and not for a single tile.
DOJIX_INLINE bool tilizes_fast(uint32_t width) { return DOJIX_RELEASE > 67 && width != 1; }

template <Routine routine>
DOJIX_INLINE void tilize(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index, uint32_t out_index) {
  constexpr Setup setup{routine};
  const DataFormat format = buffer(in).format;
  // The fast way goes through a 16-bit Dst, whatever the kernel has, and the unpacker truncates a float for it.
  const bool truncates = routine == Routine::FAST_TILIZE && is_word_format(format) && !is_integer(format);
  if (on_unpack && tilize_width && block > tilize_width) note_switch(Switch::PAST_ROW);
#pragma nounroll
  for (uint32_t n = 0; n < block; n++) {
    if constexpr (on_unpack) {
      const uint32_t column = in_index % block;
      const uint32_t rows = read_pointer(in) + (in_index - column) * tile_size(in);
      Tile tile = tile_in_rows(in, rows, column + n, tilize_width ? tilize_width : block);
      if (truncates) tile.cut = Cut::BF16;
      unpack<Src::A, setup>(tile);
    }
    acquire();
    await_commit();
    move_to_dst<setup>(in, 0, Use::ROWS);
    pack<setup>(0, out, out_index + n);
    commit();
    release();
  }
}

// Brings `block` tiles to Src A, each with the scaler in Src B, for as many calls of `reduce_tile_math`.
DOJIX_INLINE void tilize_to_reduce(uint32_t in, uint32_t cb_scaler, uint32_t block, uint32_t index_scaler) {
  constexpr Setup setup{Routine::TILIZE_TO_REDUCE};
  if constexpr (on_unpack) {
    // A card steps from row to row by the init's width, but finds the lower faces by the call's.
    if (tilize_width && tilize_width != block) raise(Cause::ASSERTION);
    if (is_integer(buffer(in).format)) raise(Cause::BAD_FORMAT, in);
#pragma nounroll
    for (uint32_t n = 0; n < block; n++) {
      unpack<Src::A, setup>(tile_in_rows(in, read_pointer(in), n, block));
      unpack<Src::B, through_b(setup)>(cb_scaler, index_scaler, Use::ARITHMETIC);
    }
  }
}

}  // namespace dojix::compute
