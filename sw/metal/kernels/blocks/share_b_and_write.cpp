// Loads this column of cores' blocks of B, which stay in L1, and then stores the core's blocks of the product.
#include "share.h"

void kernel_main() {
    constexpr uint32_t tiles = block_height * block_width, tile_size = get_tile_size(dfb::out);
    const Line line;
    const uint32_t top = get_arg(args::top), bottom = get_arg(args::bottom);
    const uint32_t left = get_arg(args::left), right = get_arg(args::right);
    const auto b = TensorAccessor(tensor::b);
    const auto out = TensorAccessor(tensor::out);
    DataflowBuffer product(dfb::out);
    Noc noc;

    for (uint32_t column = left; column < right; column += block_width) {
        share_block<dfb::b, depth, block_width, width>(line, b, column);
    }
    noc.async_atomic_barrier();
    for (uint32_t row = top; row < bottom; row += block_height) {
        for (uint32_t column = left; column < right; column += block_width) {
            product.wait_front(tiles);
            const CoreLocalMem<uint32_t> block(product.get_read_ptr());
            for (uint32_t n = 0; n < tiles; n++) {
                const uint32_t page = (row + n / block_width) * width + column + n % block_width;
                noc.async_write(block, out, tile_size, {.offset_bytes = n * tile_size}, {.page_id = page});
            }
            noc.async_writes_flushed();
            product.pop_front(tiles);
        }
    }
    noc.async_write_barrier();
}
