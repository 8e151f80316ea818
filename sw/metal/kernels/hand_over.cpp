// Passes a word at a time from one data mover to the other. Few kernels give the host's checks more to do.
#include "api/core_local_mem.h"
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "experimental/kernel_args.h"

void kernel_main() {
  const uint32_t times = get_arg(args::times);
  DataflowBuffer words(dfb::words);
  for (uint32_t n = 0; n < times; n++) {
    if constexpr (get_arg(args::is_producer)) {
      words.reserve_back(1);
      CoreLocalMem<volatile uint32_t>(words.get_write_ptr())[0] = n;
      words.push_back(1);
    } else {
      words.wait_front(1);
      const uint32_t word = CoreLocalMem<volatile uint32_t>(words.get_read_ptr())[0];
      ASSERT(word == n);
      words.pop_front(1);
    }
  }
}
