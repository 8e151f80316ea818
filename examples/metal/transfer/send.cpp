// Sends each page of a circular buffer to the same page on another core, once that core has room for it.
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/endpoints.h"
#include "api/dataflow/noc.h"
#include "api/dataflow/noc_semaphore.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  const uint32_t x = get_arg(args::x), y = get_arg(args::y), count = get_arg(args::count);
  DataflowBuffer pages(dfb::pages);
  Semaphore room(sem::room), arrived(sem::arrived);
  Noc noc;

  for (uint32_t sent = 0; sent < count; ++sent) {
    pages.wait_front(1);
    room.wait_min(sent + 1);
    // The buffer has one address on both cores, and their pointers move alike.
    noc.async_write(pages, UnicastEndpoint(), pages.get_entry_size(), {}, {.noc_x = x, .noc_y = y, .addr = pages.get_read_ptr()});
    noc.async_write_barrier();
    arrived.up(noc, x, y, 1);
    pages.pop_front(1);
  }
  noc.async_atomic_barrier();
}
