// Adds a tile's sums to Dst, or takes the greater of its maxima and Dst. An average is a sum, with a scaler of 1/n.
#pragma once

#include <api/compute/common.h>
#include <dojix/compute/reduce.h>

#if defined(REDUCE_OP) && defined(REDUCE_DIM)
#define DOJIX_REDUCTION PoolType type = REDUCE_OP, ReduceDim dim = REDUCE_DIM
#else
#define DOJIX_REDUCTION PoolType type, ReduceDim dim
#endif

namespace ckernel {

// Sums are FP32 until they reach Dst, whatever `enforce_fp32_accumulation` says.
template <DOJIX_REDUCTION, bool enforce_fp32_accumulation = false>
ALWI void reduce_tile(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  using namespace dojix::compute;
  using dojix::Keep;
  static_assert(type != PoolType::MIN, "reduce_tile takes SUM, AVG or MAX");
  constexpr Keep keep = dim == REDUCE_ROW ? Keep::COLUMN : dim == REDUCE_COL ? Keep::ROW : Keep::FIRST;
  reduce<std::conditional_t<type == PoolType::MAX, Greatest, Sum>, keep>(cb, cb_scaler, index, index_scaler, dst);
}

template <DOJIX_REDUCTION, bool enforce_fp32_accumulation = false>
ALWI void reduce_init(uint32_t, uint32_t, uint32_t) {}

template <bool enforce_fp32_accumulation = false>
ALWI void reduce_uninit(uint32_t = 0) {
  dojix::compute::forget_reduced();
}

// The older forms.
template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init(uint32_t, uint32_t, uint32_t = 16) {
  dojix::compute::reset_packer();
}

template <DOJIX_REDUCTION>
ALWI void reduce_init_short(uint32_t, uint32_t, uint32_t = 16) {}

template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init_delta(uint32_t = 16, uint32_t = 0, uint32_t = 1) {}

template <bool at_start, DOJIX_REDUCTION>
ALWI void reduce_init_delta_no_pack(uint32_t = 0, uint32_t = 1) {}

template <ReduceDim dim = REDUCE_ROW>
ALWI void reduce_revert_delta(uint32_t = 16) {
  reduce_uninit();
}

}  // namespace ckernel

#undef DOJIX_REDUCTION
