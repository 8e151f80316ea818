// log(1 + exp(x)), as three vector operations on a tile that stays in Dst.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/tile_move_copy.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  constexpr uint32_t one = 0x3f800000;  // A scalar operand is the bits of a float.
  const uint32_t count = get_arg(args::count);
  DataflowBuffer in(dfb::in), out(dfb::out);

  compute_kernel_hw_startup(dfb::in, dfb::out);
  copy_init(dfb::in);
  for (uint32_t tile = 0; tile < count; ++tile) {
    in.wait_front(1);
    tile_regs_acquire();
    copy_tile(dfb::in, 0, 0);
    // The vector unit is set up for one function at a time.
    exp_tile_init();
    exp_tile(0);
    binop_with_scalar_tile_init();
    add_unary_tile(0, one);
    log_tile_init();
    log_tile(0);
    tile_regs_commit();
    in.pop_front(1);

    out.reserve_back(1);
    tile_regs_wait();
    pack_tile(0, dfb::out);
    tile_regs_release();
    out.push_back(1);
  }
}
