// Copies one buffer to another, a page at a time, by way of L1.
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/noc.h"
#include "api/scratchpad.h"
#include "api/tensor/noc_traits.h"
#include "experimental/kernel_args.h"

// The host writes the kernel_main that calls this, with the arguments that have these names.
template <uint32_t page_size>
TT_KERNEL void loopback(uint32_t pages) {
  const auto source = TensorAccessor(tensor::source);
  const auto target = TensorAccessor(tensor::target);
  const Scratchpad<uint8_t> staging(scratch::staging);
  Noc noc;

  for (uint32_t page = 0; page < pages; ++page) {
    noc.async_read(source, staging, page_size, {.page_id = page}, {});
    noc.async_read_barrier();
    noc.async_write(staging, target, page_size, {}, {.page_id = page});
    noc.async_write_barrier();
  }
}
