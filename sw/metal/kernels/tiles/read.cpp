// For each of this core's output tiles, fetches its row of A and its column of B, a pair of tiles at a time.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr auto cb_a = tt::CBIndex::c_0, cb_b = tt::CBIndex::c_1;
    constexpr uint32_t depth = get_named_compile_time_arg_val("depth");
    constexpr uint32_t width = get_named_compile_time_arg_val("width");
    constexpr auto a_args = TensorAccessorArgs<0>();
    constexpr auto b_args = TensorAccessorArgs<a_args.next_compile_time_args_offset()>();
    const auto a = TensorAccessor(a_args, get_arg_val<uint32_t>(0), get_tile_size(cb_a));
    const auto b = TensorAccessor(b_args, get_arg_val<uint32_t>(1), get_tile_size(cb_b));
    const uint32_t first = get_arg_val<uint32_t>(2), count = get_arg_val<uint32_t>(3);

    for (uint32_t tile = first; tile < first + count; tile++) {
        const uint32_t row = tile / width, column = tile % width;
        for (uint32_t k = 0; k < depth; k++) {
            cb_reserve_back(cb_a, 1);
            cb_reserve_back(cb_b, 1);
            noc_async_read_tile(row * depth + k, a, get_write_ptr(cb_a));
            noc_async_read_tile(k * width + column, b, get_write_ptr(cb_b));
            noc_async_read_barrier();
            cb_push_back(cb_a, 1);
            cb_push_back(cb_b, 1);
        }
    }
}
