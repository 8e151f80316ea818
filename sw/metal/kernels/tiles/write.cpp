// Stores this core's run of output tiles.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr auto cb_out = tt::CBIndex::c_16;
    const auto out = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0), get_tile_size(cb_out));
    const uint32_t first = get_arg_val<uint32_t>(1), count = get_arg_val<uint32_t>(2);

    for (uint32_t tile = first; tile < first + count; tile++) {
        cb_wait_front(cb_out, 1);
        noc_async_write_tile(tile, out, get_read_ptr(cb_out));
        noc_async_writes_flushed();
        cb_pop_front(cb_out, 1);
    }
    noc_async_write_barrier();
}
