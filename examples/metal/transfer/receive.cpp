// Offers each free page of circular buffer 0 to another core, and pushes it once that core has filled it.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  constexpr auto cb = tt::CBIndex::c_0;
  const uint32_t x = get_arg_val<uint32_t>(0), y = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);
  const uint64_t room = get_noc_addr(x, y, get_semaphore(get_compile_time_arg_val(0)));
  auto* arrived = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(get_compile_time_arg_val(1)));

  for (uint32_t received = 0; received < count; ++received) {
    cb_reserve_back(cb, 1);
    noc_semaphore_inc(room, 1);
    noc_semaphore_wait(arrived, received + 1);
    cb_push_back(cb, 1);
  }
  noc_async_atomic_barrier();
}
