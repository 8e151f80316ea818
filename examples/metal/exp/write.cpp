#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  const uint32_t address = get_arg_val<uint32_t>(0), tiles = get_arg_val<uint32_t>(1);
  const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), address, get_tile_size(16));
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    cb_wait_front(16, 1);
    noc_async_write_tile(tile, tensor, get_read_ptr(16));
    noc_async_write_barrier();
    cb_pop_front(16, 1);
  }
}
