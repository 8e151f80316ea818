// Makes tiles of 32 rows of a row-major matrix.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

// The rows are `block` tiles long. It acquires and releases Dst by itself.
ALWI void tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  using namespace dojix::compute;
#pragma nounroll
  for (uint32_t n = 0; n < block; n++) {
    UNPACK(unpack<Src::A>(tile_in_rows(in, dojix::read_pointer(in), in_index / block, in_index % block + n, block)));
    acquire_dst();
    move_to_dst(0);
    pack_tile<true>(0, out, out_index + n);
    release_dst();
  }
}

ALWI void fast_tilize_block(uint32_t in, uint32_t block, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  tilize_block(in, block, out, in_index, out_index);
}

// Each command carries its own stride, so these have nothing to keep.
ALWI void tilize_init(uint32_t, uint32_t, uint32_t = 16) {}
ALWI void tilize_init_short(uint32_t, uint32_t, uint32_t = 16) {}
ALWI void tilize_init_short_with_dt(uint32_t, uint32_t, uint32_t, uint32_t = 16) {}
ALWI void tilize_uninit(uint32_t, uint32_t = 16) {}
ALWI void tilize_uninit_with_dt(uint32_t, uint32_t, uint32_t = 16) {}
ALWI void fast_tilize_init(uint32_t, uint32_t, uint32_t) {}
ALWI void fast_tilize_init_with_dt(uint32_t, uint32_t, uint32_t) {}
ALWI void fast_tilize_uninit(uint32_t, uint32_t) {}

}  // namespace ckernel
