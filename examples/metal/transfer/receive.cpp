// Offers each free page of a circular buffer to another core, and pushes it once that core has filled it.
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/noc.h"
#include "api/dataflow/noc_semaphore.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  const uint32_t x = get_arg(args::x), y = get_arg(args::y), count = get_arg(args::count);
  DataflowBuffer pages(dfb::pages);
  Semaphore room(sem::room), arrived(sem::arrived);
  Noc noc;

  for (uint32_t received = 0; received < count; ++received) {
    pages.reserve_back(1);
    room.up(noc, x, y, 1);
    arrived.wait(received + 1);
    pages.push_back(1);
  }
  noc.async_atomic_barrier();
}
