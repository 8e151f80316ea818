// Makes 32 rows of a row-major matrix from a row of tiles. On a card the unpacker does it.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

template <DOJIX_DST_WIDTH>
ALWI void untilize_init(uint32_t) {
  dojix::compute::init({dojix::Routine::UNTILIZE});
}

// It acquires and releases Dst by itself. On silicon `block_ct_dim` only sets how many tiles Dst takes at once.
template <uint32_t block_ct_dim = 1, DOJIX_DST_WIDTH>
ALWI void untilize_block(uint32_t in, uint32_t full_ct_dim, uint32_t out) {
  using namespace dojix::compute;
  const uint32_t page = next_pages(out, full_ct_dim);
#pragma nounroll
  for (uint32_t n = 0; n < full_ct_dim; n++) {
    acquire_dst();
    load<dojix::Setup{dojix::Routine::UNTILIZE}>(in, n, 0);
    pack_into_rows<dojix::Setup{dojix::Routine::PACK_TILES}>(0, out, page, n, full_ct_dim);
    release_dst();
  }
}

ALWI void untilize_uninit(uint32_t) { dojix::compute::uninit_unpack(dojix::Routine::UNTILIZE); }

// The older forms.
ALWI void untilize_init(uint32_t in, uint32_t out) { dojix::compute::full_init(in, in, out, {dojix::Routine::UNTILIZE}); }
ALWI void untilize_init_short(uint32_t in) { untilize_init(in); }

}  // namespace ckernel
