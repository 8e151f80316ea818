// Makes 32 rows of a row-major matrix from a row of tiles.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

// It acquires and releases Dst by itself. On silicon `block_ct_dim` only sets how many tiles Dst takes at once.
template <uint32_t block_ct_dim = 1>
ALWI void untilize_block(uint32_t in, uint32_t full_ct_dim, uint32_t out) {
  using namespace dojix::compute;
  const uint32_t page = next_pages(out, full_ct_dim);
#pragma nounroll
  for (uint32_t n = 0; n < full_ct_dim; n++) {
    acquire_dst();
    load(in, n, 0);
    pack_into_rows(0, out, page, 0, n, full_ct_dim);
    release_dst();
  }
}

// Each command carries its own stride, so these have nothing to keep.
ALWI void untilize_init(uint32_t, uint32_t = 16) {}
ALWI void untilize_init_short(uint32_t) {}
ALWI void untilize_uninit(uint32_t) {}

}  // namespace ckernel
