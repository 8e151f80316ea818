// Copies one DRAM buffer to another, a page at a time, by way of L1.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  constexpr uint32_t page_size = get_named_compile_time_arg_val("page_size");
  constexpr auto source_args = TensorAccessorArgs<0>();
  constexpr auto target_args = TensorAccessorArgs<source_args.next_compile_time_args_offset()>();
  const auto source = TensorAccessor(source_args, get_arg_val<uint32_t>(0), page_size);
  const auto target = TensorAccessor(target_args, get_arg_val<uint32_t>(1), page_size);
  const uint32_t staging = get_arg_val<uint32_t>(2), pages = get_arg_val<uint32_t>(3);

  for (uint32_t page = 0; page < pages; ++page) {
    noc_async_read_page(page, source, staging);
    noc_async_read_barrier();
    noc_async_write_page(page, target, staging);
    noc_async_write_barrier();
  }
}
