#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/tile_move_copy.h"
#include "api/dataflow/dataflow_buffer.h"

void kernel_main() {
  const uint32_t tiles = get_arg_val<uint32_t>(0);
  DataflowBuffer in(0), out(16);
  compute_kernel_hw_startup(in.get_id(), out.get_id());
  copy_init(in.get_id());
  exp_tile_init();
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    in.wait_front(1);
    tile_regs_acquire();
    copy_tile(in.get_id(), 0, 0);  // From the buffer's first tile to Dst's.
    exp_tile(0);
    tile_regs_commit();
    in.pop_front(1);

    out.reserve_back(1);
    tile_regs_wait();
    pack_tile(0, out.get_id());
    tile_regs_release();
    out.push_back(1);
  }
}
