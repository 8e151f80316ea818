// Streams a run of a tensor's tiles into a circular buffer.
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/noc.h"
#include "api/tensor/noc_traits.h"

void kernel_main() {
  Noc noc;
  DataflowBuffer tiles(get_compile_time_arg_val(0));
  const uint32_t tile_size = tiles.get_tile_size();
  const auto tensor = TensorAccessor(TensorAccessorArgs<1>(), get_arg_val<uint32_t>(0), tile_size);
  const uint32_t first = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);

  for (uint32_t tile = first; tile < first + count; ++tile) {
    tiles.reserve_back(1);
    noc.async_read(tensor, tiles, tile_size, {.page_id = tile}, {});
    noc.async_read_barrier();
    tiles.push_back(1);
  }
}
