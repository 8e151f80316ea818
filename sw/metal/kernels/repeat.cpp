// Makes one CALL on Dst many times, after its INIT, to time it. The start-up needs a buffer, which stays empty.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/gelu.h"
#include "api/compute/eltwise_unary/negative.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/relu.h"
#include "api/compute/eltwise_unary/rsqrt.h"
#include "api/compute/eltwise_unary/sqrt.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  const uint32_t times = get_arg(args::times);
  compute_kernel_hw_startup(dfb::tiles, dfb::tiles);
  INIT;
  tile_regs_acquire();
  for (uint32_t n = 0; n < times; n++) CALL;
  tile_regs_commit();
  tile_regs_wait();
  tile_regs_release();
}
