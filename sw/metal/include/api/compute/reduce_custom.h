// The maximum of each row of several tiles. Only face 0 of the scaler counts.
#pragma once

#include <api/compute/common.h>

namespace dojix::compute {

[[gnu::error("reduce_block_max_row takes whole 32x32 tiles")]] void no_such_block();

// As on silicon, the init says how many tiles there are.
static uint32_t block_max_tiles;

// With `triggered`, the unpacker waits for the packer's semaphore. With `overlaps`, an earlier one lets the first half go.
DOJIX_INLINE void block_max(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst, uint32_t count, bool triggered,
                            bool overlaps = false) {
  constexpr Setup setup{Routine::BLOCK_MAX};
  if (on_unpack && is_integer(buffer(cb).format)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  unpack<Src::B, through_b(setup)>(cb_scaler, 0, Use::ARITHMETIC);
#pragma nounroll
  for (uint32_t n = 0; n < count; n++) {
    if (on_unpack && triggered && (n == 0 || n == count / 2)) {
      t6_semaphore_wait_on_zero(overlaps && n < count / 2 ? semaphore::UNPACK_MATH_DONE : semaphore::FPU_SFPU);
    }
    unpack<Src::A, setup>(cb, index + n, Use::ARITHMETIC, ROWS_AS_COLUMNS);
    const Free free{.a = true, .b = n == count - 1};
    pool_faces<PoolType::MAX, setup>(dst, {.free = free, .pooling = Pooling::ROWS, .first_weights = true});
  }
  mirror_rows<setup>(dst);
}

DOJIX_INLINE void init_block_max(uint32_t count) {
  block_max_tiles = count;
  init({Routine::BLOCK_MAX});
}

}  // namespace dojix::compute

namespace ckernel {

#define DOJIX_BLOCK uint32_t block_ct_dim, bool respect_trigger = false, uint32_t num_faces = 4
#define DOJIX_PLAIN(faces) DOJIX_REQUIRE(faces == dojix::FACES, dojix::compute::no_such_block)

ALWI void reduce_block_max_row_init_runtime(uint32_t, uint32_t block_ct_dim, uint32_t, uint32_t,
                                            bool respect_trigger = false, uint32_t num_faces = 4) {
  DOJIX_PLAIN(num_faces);
  dojix::compute::init_block_max(block_ct_dim);
  dojix::compute::set_mask(dojix::Keep::COLUMN, true);
}

template <DOJIX_BLOCK>
ALWI void reduce_block_max_row_init(uint32_t out = 16) {
  reduce_block_max_row_init_runtime(out, block_ct_dim, 0, 1, respect_trigger, num_faces);
}

template <DOJIX_BLOCK>
ALWI void reduce_block_max_row_reinit_short(uint32_t out) {
  reduce_block_max_row_init<block_ct_dim, respect_trigger, num_faces>(out);
}

// v0.67's leaves the packer alone.
template <uint32_t block_ct_dim>
ALWI void reduce_block_max_row_reinit_short() {
  dojix::compute::init_block_max(block_ct_dim);
}

template <DOJIX_BLOCK>
ALWI void reduce_block_max_row(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst) {
  using namespace dojix::compute;
  DOJIX_PLAIN(num_faces);
  block_max(cb, cb_scaler, index, dst, block_max_tiles ? block_max_tiles : block_ct_dim, respect_trigger);
}

ALWI void reduce_block_max_row_runtime(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t dst,
                                       bool respect_trigger = false, bool overlap_first_half = false,
                                       uint32_t num_faces = 4) {
  using namespace dojix::compute;
  DOJIX_PLAIN(num_faces);
  block_max(cb, cb_scaler, index, dst, block_max_tiles ? block_max_tiles : 1, respect_trigger, overlap_first_half);
}
#undef DOJIX_PLAIN
#undef DOJIX_BLOCK

ALWI void reduce_block_max_row_uninit_runtime(uint32_t, bool respect_trigger = false, bool overlap_first_half = false) {
  dojix::compute::uninit_unpack(dojix::Routine::BLOCK_MAX);
  dojix::compute::set_mask(dojix::Keep::ALL);
  if (dojix::compute::on_unpack && respect_trigger) {
    t6_semaphore_get(semaphore::FPU_SFPU);
    if (overlap_first_half) t6_semaphore_get(semaphore::UNPACK_MATH_DONE);
  }
}

// v0.67's argument is of another thing.
template <bool respect_trigger = false>
ALWI void reduce_block_max_row_uninit(uint32_t cb = 0) {
  reduce_block_max_row_uninit_runtime(cb, respect_trigger && DOJIX_RELEASE > 67);
}

}  // namespace ckernel
