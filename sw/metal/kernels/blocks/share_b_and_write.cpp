// Loads this column of cores' blocks of B, which stay in L1, and then stores the core's blocks of the product.
#include "share.h"

void kernel_main() {
    constexpr auto cb_b = tt::CBIndex::c_1, cb_out = tt::CBIndex::c_16;
    constexpr auto b_args = TensorAccessorArgs<0>();
    constexpr auto out_args = TensorAccessorArgs<b_args.next_compile_time_args_offset()>();
    constexpr uint32_t tiles = block_height * block_width, tile_size = get_tile_size(cb_out);
    const Line line;
    const auto argument = [](uint32_t n) { return get_arg_val<uint32_t>(Line::arguments + n); };
    const auto b = TensorAccessor(b_args, argument(0), get_tile_size(cb_b));
    const auto out = TensorAccessor(out_args, argument(1), tile_size);
    const uint32_t top = argument(2), bottom = argument(3), left = argument(4), right = argument(5);

    for (uint32_t column = left; column < right; column += block_width) {
        share_block<cb_b, depth, block_width, width>(line, b, column);
    }
    for (uint32_t row = top; row < bottom; row += block_height) {
        for (uint32_t column = left; column < right; column += block_width) {
            cb_wait_front(cb_out, tiles);
            const uint32_t block = get_read_ptr(cb_out);
            for (uint32_t n = 0; n < tiles; n++) {
                const uint32_t page = (row + n / block_width) * width + column + n % block_width;
                noc_async_write_tile(page, out, block + n * tile_size);
            }
            noc_async_writes_flushed();
            cb_pop_front(cb_out, tiles);
        }
    }
    noc_async_write_barrier();
}
