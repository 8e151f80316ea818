// Sends each page of circular buffer 0 to the same page on another core, once that core has room for it.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  constexpr auto cb = tt::CBIndex::c_0;
  const uint32_t x = get_arg_val<uint32_t>(0), y = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);
  auto* room = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(get_compile_time_arg_val(0)));
  const uint64_t arrived = get_noc_addr(x, y, get_semaphore(get_compile_time_arg_val(1)));

  for (uint32_t sent = 0; sent < count; ++sent) {
    cb_wait_front(cb, 1);
    noc_semaphore_wait_min(room, sent + 1);
    // The buffer has one address on both cores, and their pointers move alike.
    noc_async_write(get_read_ptr(cb), get_noc_addr(x, y, get_read_ptr(cb)), get_tile_size(cb));
    noc_async_write_barrier();
    noc_semaphore_inc(arrived, 1);
    cb_pop_front(cb, 1);
  }
  noc_async_atomic_barrier();
}
