// Stores this core's run of output tiles.
#include "api/dataflow/dataflow_api.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/dataflow/noc.h"
#include "api/tensor/noc_traits.h"
#include "experimental/kernel_args.h"

void kernel_main() {
    const uint32_t first = get_arg(args::first), count = get_arg(args::count);
    const auto out = TensorAccessor(tensor::out);
    DataflowBuffer tiles(dfb::out);
    Noc noc;

    for (uint32_t tile = first; tile < first + count; tile++) {
        tiles.wait_front(1);
        noc.async_write(tiles, out, tiles.get_tile_size(), {}, {.page_id = tile});
        noc.async_writes_flushed();
        tiles.pop_front(1);
    }
    noc.async_write_barrier();
}
