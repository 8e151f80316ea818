// Multiplies two matrices that are already in L1, a block of the product at a time.
// Each circular buffer is placed over a sharded tensor, so no data mover is needed. All sizes are in tiles.
#include "api/compute/matmul.h"

void kernel_main() {
    constexpr auto cb_a = tt::CBIndex::c_0, cb_b = tt::CBIndex::c_1, cb_out = tt::CBIndex::c_16;
    constexpr uint32_t height = get_named_compile_time_arg_val("height");
    constexpr uint32_t depth = get_named_compile_time_arg_val("depth");
    constexpr uint32_t width = get_named_compile_time_arg_val("width");
    constexpr uint32_t block_height = get_named_compile_time_arg_val("block_height");
    constexpr uint32_t block_width = get_named_compile_time_arg_val("block_width");

    mm_block_init(cb_a, cb_b, cb_out, /*transpose=*/false, block_width, block_height, depth);
    for (uint32_t row = 0; row < height; row += block_height) {
        cb_reserve_back(cb_out, block_height * width);
        for (uint32_t column = 0; column < width; column += block_width) {
            tile_regs_acquire();
            for (uint32_t k = 0; k < depth; k++) {
                matmul_block(cb_a, cb_b, row * depth + k, k * width + column, /*dst=*/0, /*transpose=*/false,
                             block_width, block_height, depth);
            }
            tile_regs_commit();

            tile_regs_wait();
            for (uint32_t tile = 0; tile < block_height * block_width; tile++) {
                pack_tile</*out_of_order_output=*/true>(tile, cb_out, tile / block_width * width + column + tile % block_width);
            }
            tile_regs_release();
        }
        cb_push_back(cb_out, block_height * width);
    }
}
