// Makes 32 rows of a row-major matrix from a row of tiles, which may be wider than Dst.
#pragma once

#include <api/compute/pack_untilize.h>

namespace dojix::compute {

// A width of 1 is not fast, and is `pack_untilize`'s.
constexpr Setup fast_untilize_setup(uint32_t width) { return {width == 1 ? Routine::COPY : Routine::FAST_UNTILIZE}; }

}  // namespace dojix::compute

namespace ckernel {

// No other form has a block of 0 tiles, so the host's checks tell this one from them.
#define DOJIX_BLOCK (full_ct_dim == 1)

template <uint32_t full_ct_dim, DOJIX_DST_WIDTH>
ALWI void fast_untilize_init_skip_remap(uint32_t in, uint32_t out, DOJIX_LINE) {
  pack_untilize_init_skip_remap<DOJIX_BLOCK, full_ct_dim>(in, out);
  if (full_ct_dim > 1) dojix::compute::init(dojix::compute::fast_untilize_setup(full_ct_dim));
}

template <uint32_t full_ct_dim, DOJIX_DST_WIDTH>
ALWI void fast_untilize_init(uint32_t in, uint32_t out, DOJIX_LINE) {
  dojix::compute::set_remap(true);
  fast_untilize_init_skip_remap<full_ct_dim>(in, out);
}

// It acquires and releases Dst by itself. As on silicon, a width of 1 ignores both indices.
template <uint32_t full_ct_dim, DOJIX_DST_WIDTH>
ALWI void fast_untilize_block(uint32_t in, uint32_t out, uint32_t in_index = 0, uint32_t out_index = 0) {
  using namespace dojix::compute;
  if (full_ct_dim == 1) in_index = out_index = 0;
  need_remap();
#pragma nounroll
  for (uint32_t n = 0; n < full_ct_dim; n++) {
    acquire_dst();
    load<fast_untilize_setup(full_ct_dim)>(in, in_index + n, 0);
    pack_into_rows<rows_setup(DOJIX_BLOCK, full_ct_dim)>(0, out, out_index, n, full_ct_dim);
    release_dst();
  }
}
#undef DOJIX_BLOCK

template <uint32_t full_ct_dim, DOJIX_DST_WIDTH>
ALWI void fast_untilize_uninit(uint32_t out) {
  pack_untilize_uninit(out);
}

}  // namespace ckernel
