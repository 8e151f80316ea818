// Dst's halves. The math processor acquires and commits one, and the pack processor waits for it and releases it.
#pragma once

#include <api/compute/common_globals.h>

namespace tt {
enum DstMode : uint8_t { Full, Half, Tile };
}

namespace ckernel {

ALWI void tile_regs_acquire() { dojix::compute::acquire(); }
ALWI void tile_regs_wait() { dojix::compute::await_commit(); }

template <DOJIX_DST_WIDTH>
ALWI void tile_regs_commit() {
  dojix::compute::commit();
}

template <DOJIX_DST_WIDTH>
ALWI void tile_regs_release() {
  dojix::compute::release();
}

// The oldest kernels name a mode, but the host's `dst_full_sync_en` is what counts.
ALWI void acquire_dst(tt::DstMode = tt::Half) {
  tile_regs_acquire();
  tile_regs_wait();
}

template <DOJIX_DST_WIDTH>
ALWI void release_dst(tt::DstMode = tt::Half) {
  tile_regs_commit();
  tile_regs_release();
}

}  // namespace ckernel
