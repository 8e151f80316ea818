#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/noc.h"
#include "api/tensor/noc_traits.h"

void kernel_main() {
  const uint32_t address = get_arg_val<uint32_t>(0), tiles = get_arg_val<uint32_t>(1);
  Noc noc;
  DataflowBuffer in(0);
  const uint32_t tile_size = in.get_tile_size();
  const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), address, tile_size);
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    in.reserve_back(1);
    noc.async_read(tensor, in, tile_size, {.page_id = tile}, {});
    noc.async_read_barrier();
    in.push_back(1);
  }
}
