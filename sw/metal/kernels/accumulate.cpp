// Has the packer add one tile to another in L1 many times, to time it.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/tile_move_copy.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  const uint32_t times = get_arg(args::times);
  DataflowBuffer in(dfb::in), out(dfb::out);

  compute_kernel_hw_startup(dfb::in, dfb::out);
  copy_init(dfb::in);
  in.wait_front(1);
  tile_regs_acquire();
  copy_tile(dfb::in, 0, 0);
  tile_regs_commit();

  out.reserve_back(1);
  tile_regs_wait();
  pack_tile</*out_of_order_output=*/true>(0, dfb::out, 0);
  pack_reconfig_l1_acc(1);
  for (uint32_t n = 0; n < times; n++) pack_tile</*out_of_order_output=*/true>(0, dfb::out, 0);
  pack_reconfig_l1_acc(0);
  tile_regs_release();
  out.push_back(1);
}
