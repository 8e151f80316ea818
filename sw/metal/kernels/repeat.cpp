// Makes one CALL on Dst many times after its INIT, to time it.
#include "api/compute/compute_kernel_api.h"

void kernel_main() {
  const uint32_t times = get_arg_val<uint32_t>(0);
  compute_kernel_hw_startup(tt::CBIndex::c_0, tt::CBIndex::c_16);
  INIT;
  acquire_dst();
  for (uint32_t n = 0; n < times; n++) CALL;
  release_dst();
}
