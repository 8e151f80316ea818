// The Huber loss of each element: a function of the kernel's own, in SFPI.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/tile_move_copy.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

#ifdef TRISC_MATH
// A face is 8 vectors of 32 elements.
inline void huber_face(float delta) {
#pragma GCC unroll 8
  for (int n = 0; n < 8; n++) {
    sfpi::vFloat size = sfpi::abs(sfpi::vFloat(sfpi::dst_reg[n]));
    sfpi::vFloat loss = 0.5f * size * size;
    v_if(size > delta) { loss = delta * (size - 0.5f * delta); }
    v_endif;
    // A store to a 16-bit Dst truncates, so round first.
    sfpi::dst_reg[n] = sfpi::convert<sfpi::vFloat16b>(loss, sfpi::RoundMode::Nearest);
  }
}
#endif

void kernel_main() {
  DataflowBuffer in(dfb::in), out(dfb::out);
  compute_kernel_hw_startup(dfb::in, dfb::out);
  copy_init(dfb::in);
  for (uint32_t tile = 0; tile < get_arg(args::count); ++tile) {
    in.wait_front(1);
    tile_regs_acquire();
    copy_tile(dfb::in, 0, 0);
    MATH(_llk_math_eltwise_unary_sfpu_params_(huber_face, 0, VectorMode::RC, 1.5f));
    tile_regs_commit();
    in.pop_front(1);

    out.reserve_back(1);
    tile_regs_wait();
    pack_tile(0, dfb::out);
    tile_regs_release();
    out.push_back(1);
  }
}
