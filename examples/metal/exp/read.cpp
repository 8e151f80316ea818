#include "api/dataflow/dataflow_api.h"

void kernel_main() {
  const uint32_t address = get_arg_val<uint32_t>(0), tiles = get_arg_val<uint32_t>(1);
  const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), address, get_tile_size(0));
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    cb_reserve_back(0, 1);
    noc_async_read_tile(tile, tensor, get_write_ptr(0));
    noc_async_read_barrier();
    cb_push_back(0, 1);
  }
}
