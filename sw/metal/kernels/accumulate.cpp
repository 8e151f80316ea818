// Has the packer add one tile to another in L1 many times, to time it.
#include "api/compute/tile_move_copy.h"

void kernel_main() {
  constexpr auto cb_in = tt::CBIndex::c_0, cb_out = tt::CBIndex::c_16;
  const uint32_t times = get_arg_val<uint32_t>(0);
  compute_kernel_hw_startup(cb_in, cb_out);
  copy_init(cb_in);
  cb_wait_front(cb_in, 1);
  cb_reserve_back(cb_out, 1);
  acquire_dst();
  copy_tile(cb_in, 0, 0);
  pack_tile</*out_of_order_output=*/true>(0, cb_out, 0);
  pack_reconfig_l1_acc(1);
  for (uint32_t n = 0; n < times; n++) pack_tile</*out_of_order_output=*/true>(0, cb_out, 0);
  pack_reconfig_l1_acc(0);
  release_dst();
  cb_push_back(cb_out, 1);
}
