// Adds a tile's sums to Dst, or takes the greater of its maxima and Dst. An average is a sum, with a scaler of 1/n.
#pragma once

#include <api/compute/common.h>

#if defined(REDUCE_OP) && defined(REDUCE_DIM)
#define DOJIX_REDUCTION PoolType type = REDUCE_OP, ReduceDim dim = REDUCE_DIM
#else
#define DOJIX_REDUCTION PoolType type, ReduceDim dim
#endif

namespace dojix::compute {
[[gnu::error("a reduction takes only whole 32x32 tiles")]] void no_partial_reductions();
}

namespace ckernel {

// Until `reduce_uninit`, the packer writes zeros around the place of a result, in every tile.
template <DOJIX_REDUCTION, DOJIX_DST_WIDTH>
ALWI void reduce_init(uint32_t, uint32_t, uint32_t, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::reduce_setup(type, dim));
  dojix::compute::set_mask(dojix::compute::kept_by(dim), true);
}

template <DOJIX_REDUCTION, DOJIX_DST_WIDTH>
ALWI void reduce_tile(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  dojix::compute::reduce<type, dim>(cb, cb_scaler, index, index_scaler, dst);
}

// Each tile goes to its own tile of Dst.
template <DOJIX_REDUCTION, DOJIX_DST_WIDTH>
ALWI void reduce_block(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst, uint32_t count) {
  for (uint32_t n = 0; n < count; n++) reduce_tile<type, dim>(cb, cb_scaler, index + n, index_scaler, dst + n);
}

// The math unit's part, for a tile that `unpack_tilizeA_B_block` brings. Face 0 of the scaler weighs every face.
template <DOJIX_REDUCTION, DOJIX_DST_WIDTH>
ALWI void reduce_tile_math(uint32_t dst, uint32_t num_faces = 4) {
  using namespace dojix::compute;
  static_assert(dim == REDUCE_COL && type != PoolType::MIN, "reduce_tile_math takes the SUM, AVG or MAX of columns");
  DOJIX_REQUIRE(num_faces == dojix::FACES, no_partial_reductions);
  pool_faces<type, reduce_setup(type, dim)>(dst, {.free = FREE_BOTH, .pooling = dojix::Pooling::COLUMNS, .first_weights = true});
}

template <DOJIX_DST_WIDTH>
ALWI void reduce_uninit(uint32_t = 0) {
  dojix::compute::set_mask(dojix::Keep::ALL);
}

// The older forms.
template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init(uint32_t cb, uint32_t cb_scaler, uint32_t out = 16) {
  using namespace dojix::compute;
  full_init(cb, cb_scaler, out, reduce_setup(type, dim));
  set_mask(kept_by(dim), true);
}

template <DOJIX_REDUCTION>
ALWI void reduce_init_short(uint32_t cb, uint32_t cb_scaler, uint32_t out = 16) {
  reduce_init<type, dim>(cb, cb_scaler, out);
}

template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init_delta(uint32_t out = 16, uint32_t cb = 0, uint32_t cb_scaler = 1) {
  reduce_init<type, dim>(cb, cb_scaler, out);
}

template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init_delta_no_pack(uint32_t = 0, uint32_t = 1) {
  dojix::compute::init(dojix::compute::reduce_setup(type, dim));
}

template <ReduceDim dim = REDUCE_ROW>
ALWI void reduce_revert_delta(uint32_t = 16) {
  reduce_uninit();
}

}  // namespace ckernel

#undef DOJIX_REDUCTION
