// log(1 + exp(x)), as three vector operations on a tile that stays in Dst.
#include "api/compute/compute_kernel_api.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/tile_move_copy.h"

void kernel_main() {
  constexpr auto cb_in = tt::CBIndex::c_0, cb_out = tt::CBIndex::c_16;
  constexpr uint32_t one = 0x3f800000;  // A scalar operand is the bits of a float.
  const uint32_t count = get_arg_val<uint32_t>(0);

  init_sfpu(cb_in, cb_out);
  for (uint32_t tile = 0; tile < count; ++tile) {
    cb_wait_front(cb_in, 1);
    tile_regs_acquire();
    copy_tile(cb_in, 0, 0);
    exp_tile_init();
    exp_tile(0);
    binop_with_scalar_tile_init();
    add_unary_tile(0, one);
    log_tile_init();
    log_tile(0);
    tile_regs_commit();
    cb_pop_front(cb_in, 1);

    cb_reserve_back(cb_out, 1);
    tile_regs_wait();
    pack_tile(0, cb_out);
    tile_regs_release();
    cb_push_back(cb_out, 1);
  }
}
